"""Every name of the vendors and of LIKWID 5.5.1 resolves to its encoding, but for those of event_exceptions.txt.

The expected values are worked out here from the lists themselves, with none of the code that makes the tables.
"""
import csv
import functools
import gzip
import re
import sys
from pathlib import Path

import harness
import pytest
import vendor_events
from vendor_events import events, listing

ROOT = Path(__file__).resolve().parents[2]
EXCEPTIONS = [line.split(maxsplit=2) for line in (ROOT / "tests/e2e/event_exceptions.txt").read_text().splitlines()
              if line and not line.startswith("#")]
SUFFIXES = {"any": "", "performance": ".p", "efficiency": ".e", "low-power": ".l"}

# (family, vendor name): our umask. Only the low four bits have a meaning there, and libpfm4 sets only those.
AMD_EXCEPTIONS = {("zen2", "fp_ret_sse_avx_ops.all"): 0x0F, ("zen3", "fp_ret_sse_avx_ops.all"): 0x0F}

# Patterns for "FAMILY UNIT" of the units that pmugate does not serve, as Intel and as LIKWID call them.
CLIENTS = "skl|icl|tgl|rkl|adl|mtl|lnl|arl"
INTEL_UNSERVED = (rf"\w+ (IIO|IRP|R2PCIe|R3QPI|M2PCIe|M3UPI|MDF|CXL..|M2HBM|B2HOT|B2UPI|B2CXL|CHACMS)"
                  rf"|({CLIENTS}) (ARB|CBO|HAC_ARB|HAC_CBO|SANTA|iMC)")
LIKWID_UNSERVED = (rf"\w+ (PBOX|RBOX|IBOX|IBAND|IUTIL|IIO|IRP|MDF|TCBOX|MEM)\w*|icx SBOX\w*|({CLIENTS}) (CBOX|UBOX0?)"
                   r"|srf TMA\d")
SINGLE_PURPOSE = rf"\w+ ((FIXC|PWR|TMA|TMP|VTG)\d|.PERF|\w+FIX|MDEV\w+)|({CLIENTS}) MBOX\w+"
PREFIXES = {"imc": ["M"], "hbm": ["MCHBM"], "m2m": ["M2M", "B2CMI"], "cha": ["CHA", "C"], "ha": ["H"], "sbox": ["S"],
            "upi": ["UPI", "Q"], "pcu": ["P"], "ubox": ["U"]}
LIKWID_LISTS = {name: name for name in "hsx bdx skl skx clx icl tgl icx spr emr gnr srf zen2 zen3 zen4 zen5".split()}
LIKWID_LISTS |= {"zen4c": "zen4", "rkl": "rkl"}

# Patterns for "LIST NAME" of the names without a vendor's event that have other numbers than in LIKWID.
REPAIRED = (r"gnr ARITH_\w+_COUNT|srf OFFCORE_RESPONSE_._OPTIONS|(icl|tgl|rkl|icx) ARITH_DIVIDER_COUNT"
            r"|(skl|skx|clx) UOPS_RETIRED_\w+|zen2 RETIRED_LOCK_INSTR|zen4c CYCLES_NO_RETIRE_LOAD_\w+"
            r"|zen5 (L2_WCB_REQUEST_CLOSE|RETIRED_PACKED_FP_OPS_FP128_MOVE)|zen4c SWPREF_DATA_CACHE_FILLS_\w+"
            # These have the numbers of the vendor's list for the same core in another CPU.
            r"|icx (L2_RQSTS_(MISS|REFERENCES)|INST_RETIRED_STALL_CYCLES|IDQ_MS_CYCLES_ANY)")


def key_of(name):
    return name.upper().replace(".", "_")


def reason_for(family, text):
    return next((reason for families, names, reason in EXCEPTIONS
                 if re.fullmatch(families, family) and re.fullmatch(names, text)), None)


def resolved(family, texts):
    """For each event, the objects that `pmugate events --json` gives. An event that does not resolve fails the test."""
    found = []
    for start in range(0, len(texts), 1000):
        objects = listing(family, "".join(f"TASK_CLOCK,{text}," for text in texts[start:start + 1000]))
        for event in objects:
            found.append([]) if event["unit"] == "software" else found[-1].append(event)
    assert len(found) == len(texts) and all(event["problem"] is None for variants in found for event in variants)
    return found


def check_refusals(family, reasons):
    text = events("--cpu", family, ",".join(reasons) + ",", check=False).stdout if reasons else ""
    problems = re.findall(r"^\S.*\n  (.*)", text, re.M)
    assert len(problems) == len(reasons)
    for (name, reason), problem in zip(reasons.items(), problems):
        assert reason in problem, name


@functools.cache
def intel_entries(family):
    """By name and kind of core. The events of the fixed counters that are not served count as their general forms."""
    entries = {(vendor_events.intel_name(entry), kind): entry
               for path, kind in vendor_events.intel_files(family) for entry in vendor_events.intel_entries(path)}
    return {(name, kind): entries[name + "_P", kind] if re.fullmatch("Fixed counter [456]", entry["Counter"]) else entry
            for (name, kind), entry in entries.items()
            if re.search(r"MC\d_.*FREERUN", name) or not re.fullmatch(INTEL_UNSERVED, f"{family} {entry.get('Unit')}")}


def check_amd(family, event, row):
    umask = AMD_EXCEPTIONS.get((family, row["name"]), row["umask"])
    assert (event["unit"], event["code"], event["umask"]) == (row["unit"], row["event"], umask), event
    assert int(event["control"], 16) == vendor_events.amd_control(family, row | {"umask": umask}), event


def test_the_manual_claims_vendor_data_only_for_the_families_that_are_compared_here():
    sections = re.findall(r"^### .*?: `(\w+)`$(.*?)(?=^#|\Z)", (ROOT / "docs/cpus.md").read_text(), re.M | re.S)
    assert {family for family, text in sections if "vendor data" in text} == {*vendor_events.INTEL, *vendor_events.AMD}


@pytest.mark.parametrize("family", vendor_events.INTEL)
def test_every_name_of_intel_encodes_as_intel_lists_it(family):
    entries = intel_entries(family)
    reasons = {(name, kind): reason_for(family + SUFFIXES[kind], name) for name, kind in entries}
    names = list(dict.fromkeys(name for (name, _), reason in reasons.items() if not reason))
    found = dict(zip(names, resolved(family, names)))
    check_refusals(family, {name: reason for (name, _), reason in reasons.items() if name not in found})
    assert len(names) > 200
    for (name, kind), entry in entries.items():
        variants = [event for event in found.get(name, []) if event["core_kind"] in (kind, "any")]
        assert len(variants) == (not reasons[name, kind]), (name, kind)
        for event in variants:
            vendor_events.check_intel(family, event, entry)


@pytest.mark.parametrize("family", vendor_events.AMD)
def test_every_name_of_amd_encodes_as_linux_lists_it(family):
    rows = vendor_events.amd_rows(family)
    for row, (event,) in zip(rows.values(), resolved(family, list(rows))):
        check_amd(family, event, row)


@functools.cache
def likwid_rows():
    with gzip.open(vendor_events.reference_files("likwid/events.tsv.gz")[0], "rt") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def as_typed(name, row):
    """NAME:COUNTER for the first counter of each served unit that the row names."""
    texts = {}
    for limit in row["counters"].split("|"):
        if re.fullmatch(LIKWID_UNSERVED, f"{name} {limit}"):
            continue
        unit = re.match(r"M2M|[A-Z]+", limit)[0]
        if limit in ("PMC", "CPMC", "DFC", "UBOX") or (limit == "WBOX" and name in "hsx bdx skx clx icx"):
            limit += "0"
        elif limit in ("WBOX", "PCU", "PCU0"):
            # For these two, LIKWID's lists of events and of counters disagree.
            limit = "WBOX0C0" if name in ("spr", "emr") else "PCU0C0"
        elif limit == unit and limit not in ("APERF", "MPERF", "PPERF", "UBOXFIX"):
            limit += "0C0"
        texts.setdefault(unit, f"{row['name']}:{limit}")
    return list(texts.values())


def likwid_encoding(row, unit):
    """Code, umask, flags and offcore response, as LIKWID would write them."""
    code, umask, response = int(row["code"], 16), int(row["umask"], 16), None
    options = {name: int(value, 16) for name, value in re.findall(r"(\w+)=(\w+)", row["options"])}
    first, second = (0, 0) if row["further"] == "-" else (int(word, 16) for word in row["further"].split())
    if row["name"].startswith("OFFCORE_RESPONSE"):
        code = {0xBB: 0xB7, 0x2B: 0x2A}.get(code, code)
        matched = options.get("MATCH0", 0) | options.get("MATCH1", 0) << 16
        response = matched if first == 0xFF else 1 << first | 1 << second
    elif unit == "upi" and row["family"] in ("hsx", "bdx"):
        code |= first << 8
    elif unit != "core":
        umask |= (first | second | options.get("MATCH0", 0)) << 8
    flags = [options.get(name, 0) for name in ("THRESHOLD", "EDGE", "INVERT", "ANYTHREAD")]
    return [code, umask, *flags, response]


def our_encoding(event):
    flags = [event["options"].get(name, 0) for name in ("THRESHOLD", "EDGEDETECT", "INVERT", "ANYTHREAD")]
    response = event["filters"][0] if event["unit"] == "core" else None
    return [event["code"], event["umask"] | event["umask_extension"] << 8, *flags, response and int(response, 16)]


def check_against_vendor(family, event):
    if family in vendor_events.AMD:
        check_amd(family, event, vendor_events.amd_rows(family)[event["vendor_name"]])
    elif event["unit"] != "core" or event["vendor_name"] != "INST_RETIRED.ANY":
        vendor_events.check_intel(family, event, intel_entries(family)[event["vendor_name"], "any"])


@functools.cache
def listed_differences(family):
    """A pattern for the names that the manual lists for this family."""
    rows = [line.split("|") for line in (ROOT / "docs/event-differences.md").read_text().splitlines() if "`" in line]
    return "|".join(name.replace("*", ".*") for row in rows if family in row[1].split()
                    for name in re.findall("`(.*?)`", row[3]))


@pytest.mark.parametrize("name", LIKWID_LISTS)
def test_every_name_of_likwid_resolves_as_it_is_typed(name):
    family, source = LIKWID_LISTS[name], vendor_events.SAME_LISTS.get(name, name)
    rows = {text: row for row in likwid_rows() if row["family"] == source for text in as_typed(name, row)}
    reasons = {text: reason for text in rows if (reason := reason_for(name, text))}
    check_refusals(family, reasons)
    names, counted = ({rows[text]["name"] for text in texts} for texts in (rows, rows.keys() - reasons.keys()))
    assert len(names) > 150 and len(counted) >= 0.98 * len(names)

    vendors = vendor_events.amd_rows(family) if family in vendor_events.AMD else dict(intel_entries(family).keys())
    vendor_keys = {key_of(each) for each in vendors}
    texts = [text for text in rows if text not in reasons]
    for text, (event,) in zip(texts, resolved(family, texts)):
        row, key = rows[text], key_of(rows[text]["name"])
        assert event["source"] == "built-in" and key in (event["name"], key_of(event["vendor_name"] or "")), text
        if vendor_keys & {key, *(f"UNC_{prefix}_{key}" for prefix in PREFIXES.get(event["unit"], []))}:
            assert event["vendor_name"] or key == "ARITH_DIVIDER_ACTIVE", text  # docs/events.md gives the reason
        if event["vendor_name"]:
            check_against_vendor(family, event)
        counter = text.split(":")[1]
        if re.fullmatch(SINGLE_PURPOSE, f"{name} {counter}"):
            assert [each.replace("#", "0") for each in event["counters"]] == [counter], text
            continue
        ours, theirs = our_encoding(event), likwid_encoding(row, event["unit"])
        if ours != theirs:
            only_threshold = theirs[2] == 0 and any(theirs[3:5]) and ours == [*theirs[:2], 1, *theirs[3:]]
            assert event["vendor_name"] or only_threshold or re.fullmatch(REPAIRED, f"{name} {key}"), (text, event)
            assert re.fullmatch(listed_differences(family), key) or name == "zen4c", text
        elif event["unit"] == "umc":
            assert int(event["control"], 16) >> 8 & 3 == int(row["options"].replace("-", "0")[-1]), text


def test_the_tables_and_the_list_of_differences_are_current():
    vendor_events.reference_files("likwid/events.tsv.gz")
    harness.run(sys.executable, "-B", ROOT / "maps/events/generate.py", "--check",
                env={"PMUGATE_VENDOR_EVENTS": vendor_events.REFERENCE})
