"""Which lists each family takes its events from, and the readers of Intel's and AMD's."""
from __future__ import annotations

import csv
import gzip
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Source(NamedTuple):
    family: str  # as in the tables: with .p, .e or .l for one kind of core
    files: str  # a pattern for the vendor's lists
    units: str  # ours, of which events are taken
    likwid: str = ""  # LIKWID's lists; where two have a name, the first holds
    same_core: str = ""  # a family whose vendor list settles the names of LIKWID that this one's lacks
    sbox: str = ""  # the unit that LIKWID's SBOX counters belong to


CORE = "core fixed topdown"
CLIENT = CORE + " imc_free ubox_clock"
UNCORE = "imc imc_clock cha upi pcu ubox ubox_clock"
XEON = f"{CORE} {UNCORE}"
ZEN = "core l3 df umc"

SOURCES = [
    Source("hsx", "intel/HSX/events/*", XEON + " ha sbox", "hsx", sbox="sbox"),
    Source("bdx", "intel/BDX/events/*", XEON + " ha sbox", "bdx", sbox="sbox"),
    Source("skl", "intel/SKL/events/*", CLIENT, "skl", "skx"),
    Source("skx", "intel/SKX/events/*", XEON + " m2m", "skx", "clx", sbox="upi"),
    Source("clx", "intel/CLX/events/*", XEON + " m2m", "clx", "skx", sbox="upi"),
    Source("icl", "intel/ICL/events/*", CLIENT, "icl", "tgl"),
    Source("tgl", "intel/TGL/events/*", CLIENT, "tgl", "icl"),
    Source("rkl", "intel/ICL/events/*", CLIENT, "icl", "tgl"),
    Source("icx", "intel/ICX/events/*", XEON + " m2m", "icx", "icl"),
    Source("spr", "intel/SPR/events/*", XEON + " m2m hbm", "spr"),
    Source("emr", "intel/EMR/events/*", XEON + " m2m hbm", "emr", "spr"),
    Source("gnr", "intel/GNR/events/*", XEON + " m2m", "gnr"),
    Source("srf", "intel/SRF/events/*", XEON + " m2m", "srf"),
    Source("cwf", "intel/SRF/events/*uncore*", UNCORE + " m2m", "srf"),  # its cores are in cwf.txt
    Source("adl", "intel/ADL/events/*uncore*", CLIENT),
    Source("adl.p", "intel/ADL/events/*goldencove*", CORE),
    Source("adl.e", "intel/ADL/events/*gracemont*", CORE),
    Source("mtl", "intel/MTL/events/*uncore*", CLIENT),
    Source("mtl.p", "intel/MTL/events/*redwoodcove*", CORE),
    Source("mtl.e", "intel/MTL/events/*crestmont*", CORE),
    Source("lnl.p", "intel/LNL/events/*lioncove*", CORE),
    Source("lnl.e", "intel/LNL/events/*skymont*", CORE),
    Source("arl", "intel/ARL/events/*uncore*", CLIENT),
    Source("arl.p", "intel/ARL/events/*lioncove*", CORE),
    Source("arl.e", "intel/ARL/events/*skymont*", CORE),
    Source("arl.l", "intel/ARL/events/*crestmont*", CORE),
    Source("zen2", "amd/zen2.tsv", ZEN, "zen2"),
    Source("zen3", "amd/zen3.tsv", ZEN, "zen3"),
    Source("zen4", "amd/zen4.tsv", ZEN, "zen4 zen4c"),
    Source("zen5", "amd/zen5.tsv", ZEN, "zen5"),
]

INTEL_UNITS = {"": "core", "IMC": "imc", "MCHBM": "hbm", "M2M": "m2m", "B2CMI": "m2m", "CHA": "cha", "CBO": "cha",
               "HA": "ha", "SBO": "sbox", "QPI LL": "upi", "UPI LL": "upi", "PCU": "pcu", "UBOX": "ubox", "NCU": "ubox"}
INTEL_OPTIONS = {"CounterMask": "THRESHOLD", "EdgeDetect": "EDGEDETECT", "Invert": "INVERT", "AnyThread": "ANYTHREAD"}
# By number: the unit of each fixed counter, and the umask and code that count the same on a general counter.
FIXED_UNITS = {3: "topdown"}
FIXED_ON_GENERAL = {0: 0x00C0, 1: 0x003C, 3: 0x01A4}
# The same for the fixed counters that are not served, whose events therefore take a general counter.
ONLY_ON_GENERAL = {4: 0x0073, 5: 0x019C, 6: 0x02C2}
FREE_RUNNING = ["TOTAL_REQ", "RDCAS", "WRCAS"]  # the counters of a client's memory controller, in order
CORE_FILTERS = {0x1A6: "filter0", 0x3F7: "filter2"}
SAMPLING_REGISTERS = {0x3F6: "MSR_PEBS_LD_LAT"}

# What a pattern for "NAME FILTER" asks for. The rules of intel_rules.txt give the filters that follow from a code.
INTEL_FILTERS: list[tuple[str, dict[str, int | str]]] = [
    (r"HA_AddrMatch", {"needs": "HA_AddrMatch"}),
    (r"QPIMatch", {"needs": "QPIMatch"}),
    (r"FILTER_MATCH.*UBoxFilter", {"needs": "UBoxFilter"}),
    (r"M2M_PKT_MATCH", {"needs": "M2M_OpcodeMatch"}),
    (r"CBoFilter1\[(15:0|17:10)\]", {"filter1": 0xFFFF}),  # every node, unless the option NID names some
    (r"CBoFilter1", {"filter1": 0}),
    (r"HA_OpcodeMatch|PCUFilter|CHAFilter0\[12:0\]", {"filter0": 0}),
    (r" (|na|null|CBoFilter0.*|CHA[Ff]ilter.*|Filter1|UBoxFilter.*|CtrCtrl.*)$", {}),
]


@dataclass
class Event:
    name: str
    unit: str
    code: int
    umask: int
    options: dict[str, int] = field(default_factory=dict)
    attributes: dict[str, int | str] = field(default_factory=dict)


def intel_event(entry: dict[str, str], units: list[str]) -> Event | None:
    def number(key: str) -> int:
        text = entry.get(key, "0").split(",")[0]
        return int(text, 16 if "x" in text.lower() else 10)

    # The oldest offcore names have the form OFFCORE_RESPONSE:request=A:response=B.
    name = re.sub(r":\w+=", ".", entry["EventName"])
    event = Event(name, INTEL_UNITS.get(entry.get("Unit", "").upper(), ""),
                  number("EventCode") | number("ExtSel") << 8, number("UMask") | number("UMaskExt") << 8,
                  {option: number(key) for key, option in INTEL_OPTIONS.items() if number(key)})
    counters = entry.get("CounterHTOff", entry["Counter"])
    fixed = int(counters.split()[-1]) if counters.startswith("Fixed counter") else None
    if counters == "FIXED":
        event = Event(name, event.unit + "_clock", 0, 0)
    elif free := re.search(rf"MC(\d)_({'|'.join(FREE_RUNNING)})\w*_FREERUN", name):
        event = Event(name, "imc_free", 0, 0, {}, {"at": f"MBOX#C{FREE_RUNNING.index(free[2])}", "box": int(free[1])})
    elif fixed in ONLY_ON_GENERAL:
        event.umask, event.code = divmod(ONLY_ON_GENERAL[fixed], 0x100)
    elif fixed is not None:
        event.unit = FIXED_UNITS.get(fixed, "fixed")
        event.attributes["at"] = f"FIXC{fixed}"
        if fixed in FIXED_ON_GENERAL:
            event.attributes["general"] = FIXED_ON_GENERAL[fixed]
    elif event.unit == "core" or counters != ("0,1" if event.unit == "ubox" else "0,1,2,3"):
        event.attributes["on"] = sum(1 << int(counter) for counter in counters.split(","))
    if event.unit not in units or (entry.get("CounterType") == "FREERUN" and event.unit != "imc_free"):
        return None
    if any(map(number, ("PortMask", "FCMask", "Equal"))):
        sys.exit(f"{name} needs a field that the tables cannot hold")
    if number("MSRIndex") in CORE_FILTERS:
        event.attributes[CORE_FILTERS[number("MSRIndex")]] = number("MSRValue")
    elif number("MSRIndex"):
        event.attributes["needs"] = SAMPLING_REGISTERS[number("MSRIndex")]
    asked = next((it for pattern, it in INTEL_FILTERS if re.search(pattern, f"{name} {entry.get('Filter', '')}")), None)
    if asked is None:
        sys.exit(f"{name} needs the unknown filter {entry['Filter']}")
    event.attributes.update(asked)
    if number("FILTER_VALUE"):
        event.attributes["filter1"] = number("FILTER_VALUE")
    return event


def amd_event(row: dict[str, str]) -> Event:
    def number(key: str) -> int:
        return 0 if row[key] == "-" else int(row[key], 16)

    if row["slice_id"] != "-" and (number("en_all_cores"), number("en_all_slices"), number("thread_mask")) != (1, 1, 3):
        sys.exit(f"{row['name']} counts only a part of the L3")
    bits = number("rd_wr_mask") << 8 | number("slice_id") << 48
    return Event(row["name"], row["unit"], number("event"), number("umask"), {}, {"bits": bits} if bits else {})


def vendor_events(source: Source, folder: Path) -> Iterator[Event]:
    paths = sorted(path for path in folder.glob(source.files) if path.suffix != ".json")
    if not paths:
        sys.exit(f"there is no {folder / source.files}; see docs/vendor-data.md")
    for path in paths:
        if path.suffix == ".tsv":
            yield from map(amd_event, csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
        else:
            entries = json.loads(gzip.decompress(path.read_bytes()))["Events"]
            yield from filter(None, (intel_event(entry, source.units.split()) for entry in entries))
