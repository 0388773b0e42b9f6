"""The vendors' event lists, in the folder PMUGATE_VENDOR_EVENTS, and the register values that they call for."""
import csv
import functools
import gzip
import json
import os
import re
from pathlib import Path

import harness
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
CHOSEN = os.environ.get("PMUGATE_VENDOR_EVENTS")
REFERENCE = Path(CHOSEN) if CHOSEN else SHARED / "events"
INTEL = ["hsx", "bdx", "skl", "skx", "clx", "icl", "tgl", "rkl", "icx", "spr", "emr", "gnr", "srf", "adl", "mtl", "lnl",
         "arl"]
SAME_LISTS = {"rkl": "icl"}
CORE_KINDS = {"cove": "performance", "arrowlake_crestmont": "low-power", "mont_": "efficiency"}
AMD = ["zen2", "zen3", "zen4", "zen5"]


def events(*arguments, data="/nonexistent", env=None, **options):
    """Runs `pmugate events`, with imported tables under `data`."""
    return harness.run(harness.PREFIX / "bin/pmugate", "events", *arguments,
                       env={"XDG_DATA_HOME": data} | (env or {}), **options)


def listing(family, *arguments, **options):
    return json.loads(events("--cpu", family, "--json", *arguments, **options).stdout)


def reference_files(pattern):
    """The lists that match. Without any, the test fails where the lists are expected, and is skipped elsewhere."""
    found = sorted(REFERENCE.glob(pattern))
    if not found:
        give_up = pytest.fail if CHOSEN or SHARED.exists() else pytest.skip
        give_up(f"needs {REFERENCE / pattern}; see PMUGATE_VENDOR_EVENTS in docs/vendor-data.md")
    return found


def intel_files(family):
    """Each with its kind of core."""
    return [(path, next((kind for word, kind in CORE_KINDS.items() if word in path.name), "any"))
            for path in reference_files(f"intel/{SAME_LISTS.get(family, family).upper()}/events/*.json.gz")]


@functools.cache
def intel_entries(path):
    return json.loads(gzip.decompress(path.read_bytes()))["Events"]


def intel_name(entry):
    """An event string cannot hold OFFCORE_RESPONSE:request=A:response=B, so it is written as in Linux."""
    return re.sub(r":\w+=", ".", entry["EventName"])


def check_intel(family, event, entry, all_counters=True):
    def number(field):
        text = entry.get(field, "0").split(",")[0]
        return int(text, 16 if "x" in text.lower() else 10)

    where = (family, event, entry)
    counters = entry["Counter"]
    if counters.startswith("Fixed"):
        control = hex(2 | number("AnyThread") << 2)
        assert (event["counters"], event["control"]) == ([f"FIXC{counters[-1]}"], control), where
        assert (event["code"], event["umask"]) == (number("EventCode"), number("UMask")), where
        return
    if counters == "FIXED":
        assert event["unit"].endswith("_clock"), where
        return
    if entry["EventName"].endswith("FREERUN"):
        endings = {"REQCOUNT": "C0", "RDCAS": "C1", "WRCAS": "C2", "CLOCKTICKS": "C4"}
        expected = [endings[word] for word in endings if word in entry["EventName"]]
        assert [name[-2:] for name in event["counters"]] == expected, where
        return
    fields = (number("EventCode") | number("ExtSel") << 8, number("UMask"), number("UMaskExt"))
    assert (event["code"], event["umask"], event["umask_extension"]) == fields, where
    core = "Unit" not in entry
    always = 0x410000 if core else 0 if family in ("spr", "emr", "gnr", "srf", "cwf") else 0x400000
    assert int(event["control"], 16) == always | sum(number(field) << shift for field, shift in {
        "EventCode": 0, "UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "ExtSel": 21, "Invert": 23, "CounterMask": 24,
        "UMaskExt": 40 if core else 32}.items()), where
    if number("MSRIndex"):
        assert number("MSRValue") == int(event["filters"][{0x1A6: 0, 0x3F7: 2}[number("MSRIndex")]], 16), where
    if number("FILTER_VALUE"):
        assert int(event["filters"][1], 16) == number("FILTER_VALUE"), where
    if "Filter1" in entry.get("Filter", "") or "Filter0" in entry.get("Filter", ""):
        assert event["filters"]["Filter1" in entry["Filter"]] is not None, where
    ours, theirs = [name[-1] for name in event["counters"]], entry.get("CounterHTOff", counters).split(",")
    assert ours == theirs if all_counters else set(ours) <= set(theirs), where


@functools.cache
def amd_rows(family):
    with open(reference_files(f"amd/{family}.tsv")[0]) as file:
        return {row["name"]: {key: text if key in ("name", "unit") else 0 if text == "-" else int(text, 16)
                              for key, text in row.items()} for row in csv.DictReader(file, delimiter="\t")}


def amd_control(family, row):
    code, umask = row["event"], row["umask"]
    low = code & 0xFF | (umask & 0xFF) << 8
    if row["unit"] == "umc":
        return 1 << 31 | code | row["rd_wr_mask"] << 8
    if row["unit"] == "l3":
        return low | 1 << 22 | (0xFF0F << 48 if family == "zen2" else 0x0300C << 44) | row["slice_id"] << 48
    return low | (code >> 8) << 32 | (umask >> 8) << 24 | 1 << 22 | (1 << 16 if row["unit"] == "core" else 0)
