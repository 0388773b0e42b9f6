"""Reads LIKWID's list of events, and reconciles it with a vendor's."""
from __future__ import annotations

import csv
import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import and_
from pathlib import Path

from compile import key_of, without_prefix
from vendor_lists import Event, Source

# Patterns for LIKWID's counters. Those that count one thing only are in our own tables, but for the uncore's clocks.
UNITS = {r"PMC\d?": "core", r"MBOX": "imc", r"MBOX\d+FIX": "imc_clock", r"HBM": "hbm", r"M2M": "m2m",
         r"CBOX(\d+C\d)?": "cha", r"BBOX(\d+C\d)?": "ha", r"QBOX|UPI": "upi", r"WBOX|PCU0?": "pcu", r"UBOX0?": "ubox",
         r"UBOXFIX": "ubox_clock", r"CPMC": "l3", r"DFC": "df", r"UMC": "umc"}
SECOND_OFFCORE_CODES = {0xBB: 0xB7, 0x2B: 0x2A}

# LIKWID's names that respell the vendor's. Each replacement is tried on the name as it stands, and holds if the
# vendor has the result.
RESPELLINGS = [
    (r"^(B2CMI|CHA|HA|HBM|M|M2M|P|PCU|QPI|R2R|UMC|UPI|[BCMQSUW]BOX)_", ""),
    (r"^MEM_CLOCKTICKS|^MBOX_CLOCKTICKS_DCLK", "CLOCKTICKS"),
    (r"^MBOX_CLOCKTICKS_HCLK", "HCLOCKTICKS"),
    (r"^CPU_CLOCK_", "CPU_CLK_"),
    (r"^INT_(?!MISC)", "INT_MISC_"),
    (r"_(PORT|XSNP|ALL|INSERTS)_\1_", r"_\1_"),
    (r"^L2_RQSTS_ALL_(DEMAND_DATA_RD_(HIT|MISS))", r"L2_RQSTS_\1"),
    (r"_MISSES_CAUSES", "_MISSES_MISS_CAUSES"),
    (r"^SNOOPS_", "SNOOP_"),
    (r"_CHN(\d)$", r"_CH\1"),
    (r"EVICION", "EVICTION"),
    (r"_CREDITS_OCCUPANCY", "_CREDIT_OCCUPANCY"),
    (r"^(LLC_VICTIMS|SF_EVICTION)_([MESF])$", r"\1_\2_STATE"),
    (r"^TOR_INSERTS_ALL_LOCAL_ALL", "TOR_INSERTS_LOC_ALL"),
    (r"^RETIRED_SERIALIZING_OPS_(SSE|X87)_BOTTOM", r"FP_RETIRED_SER_OPS_\1_BOT_RET"),
    (r"^RETIRED_SERIALIZING_OPS_(SSE|X87)_CONTROL", r"FP_RETIRED_SER_OPS_\1_CTRL_RET"),
    (r"^RETIRED_FP_OPS_BY", "FP_OPS_RETIRED_BY"),
    (r"^RETIRED_INT_OPS_", "SSE_AVX_OPS_RETIRED_"),
    (r"^RETIRED_PACKED_FP_OPS_", "FP_PACK_OPS_RETIRED_"),
    (r"^RETIRED_PACKED_INT_OPS_", "PACKED_INT_OP_TYPE_"),
    (r"^DEMAND_DATA_CACHE_FILLS_(?!LOCAL_ALL|REMOTE)", "LS_DMND_FILLS_FROM_SYS_"),
    (r"^ANY_DATA_CACHE_FILLS_(?!LOCAL_ALL|REMOTE)", "LS_ANY_FILLS_FROM_SYS_"),
    (r"^([SH]W)PREF_DATA_CACHE_FILLS_(?!LOCAL_ALL|REMOTE)", r"LS_\1_PF_DC_FILLS_"),
    (r"^L2_FILL_BY_", "L2_FILL_RSP_SRC_"),
    (r"^L2_PF_HIT_IN_L2_", "L2_PF_HIT_L2_"),
    (r"^L2_PF_HIT_IN_L3_", "L2_PF_MISS_L2_HIT_L3_"),
    (r"^L2_PF_MISS_IN_L3_", "L2_PF_MISS_L2_L3_"),
    (r"^L1_TLB_FETCH_HIT_IF_ANY", "BP_L1_TLB_FETCH_HIT_ALL"),
    (r"^L1_TLB_FETCH_HIT_IF_", "BP_L1_TLB_FETCH_HIT_IF"),
    (r"^L1_ITLB_MISS_L2_ITLB_MISS$", "BP_L1_TLB_MISS_L2_TLB_MISS"),
    (r"^PREF_INSTR_DISPATCHED$", "LS_PREF_INSTR_DISP"),
    (r"^TLB_FLUSHES$", "ALL_TLBS_FLUSHED"),
    (r"^CYCLES_NO_RETIRE_LOAD_(MISS_)?NOT_COMPLETE", "EX_NO_RETIRE_LOAD_NOT_COMPLETE"),
    (r"^L3_MISS_REQ", "XI_CCX_SDP_REQ1_ALL_L3_MISS_REQ_TYPS"),
    (r"^(L3_XI_.*)_NEAR_CACHE_FAR_CACHE_(NEAR|FAR)", r"\1_\2_CACHE"),
    (r"^(L3_XI_.*)_ANY", r"\1_ALL"),
    (r"^DATA_OUT_TO_REMOTE", "REMOTE_OUTBOUND_DATA_CONTROLLER"),
    (r"^DRAM_DMA_(READ|WRITE)S_(LOCAL|REMOTE)_", r"\2_SOCKET_UPSTREAM_\1_BEATS_IOM"),
    (r"^(\w+_CMD)_(RD|WR)", r"UMC_\1_\2"),
    (r"^(\w+_CMD)_ANY", r"UMC_\1_ALL"),
    (r"^DATASLOT_CLOCKTICKS_ANY", "UMC_DATA_SLOT_CLKS_ALL"),
    (r"^DATASLOT_CLOCKTICKS", "UMC_DATA_SLOT_CLKS"),
]

# Patterns for "FAMILY UNIT NAME CODE UMASK" of events that only LIKWID names, but whose siblings in the vendor's list
# contradict its numbers; then the code and umask that follow from those siblings, where they differ.
REPAIRS = [
    (r"gnr core ARITH_\w+ D0 ", 0xB0, None),
    (r"(icl|tgl|rkl|icx) core ARITH_\w+ 14 1$", None, 0x09),
    (r"srf core OFFCORE_RESPONSE_\w+ 2A ", 0xB7, None),
    (r"(skl|skx|clx) core UOPS_RETIRED_\w+ C2 1$", None, 0x02),
    (r"zen2 core RETIRED_LOCK_INSTR 25 0$", None, 0x0F),
    (r"zen4 core CYCLES_NO_RETIRE_LOAD_\w+ D6 51$", None, 0xA1),
    (r"zen4 core CYCLES_NO_RETIRE_LOAD_\w+ D6 58$", None, 0xA8),
    (r"zen4 core CYCLES_NO_RETIRE_LOAD_\w+ D6 60$", None, 0xB0),
    (r"zen5 core L2_WCB_REQUEST_CLOSE 64 ", 0x63, None),
    (r"zen5 core RETIRED_PACKED_FP_OPS_FP128_MOVE C A0$", None, 0x0A),
]
# Likewise those whose numbers count something else, and cannot be repaired.
MISTAKES = [
    r"(skx|clx) cha FLOWQ_",  # the code of a UPI event
    r"(spr|emr) cha TOR_INSERTS_\w+ 35 1$",  # without the upper umask, which selects the requests
    r"zen2 df DATA_OUT_TO_REMOTE_",  # the codes of Zen 1's links
]


def likwid_event(row: dict[str, str], unit: str) -> Event:
    event = Event(key_of(row["name"]), unit, int(row["code"], 16), int(row["umask"], 16))
    options = {name: int(value, 16) for name, value in re.findall(r"(\w+)=(\w+)", row["options"])}
    further = [int(word, 16) for word in re.findall(r"\w+", row["further"])]
    if unit.endswith("_clock"):
        return replace(event, code=0, umask=0)
    if event.name.startswith("OFFCORE_RESPONSE"):
        event.code = SECOND_OFFCORE_CODES.get(event.code, event.code)
        # `further` holds the numbers of a request bit and a response bit, or 0xFF where options give them.
        response = sum(1 << bit for bit in further if bit != 0xFF)
        event.attributes["filter0"] = response | options.pop("MATCH0", 0) | options.pop("MATCH1", 0) << 16
    elif event.name.startswith("FRONTEND_RETIRED") and further:
        event.attributes["filter2"] = further[1]
    elif unit == "upi" and row["family"] in ("hsx", "bdx"):
        event.code |= max(further, default=0) << 8
    elif unit != "core":
        event.umask |= max([options.pop("MATCH0", 0), *further]) << 8
    if bits := options.pop("MASK0", 0) << 8 | options.pop("SLICE", 0) << 48:
        event.attributes["bits"] = bits
    event.options = {name.replace("EDGE", "EDGEDETECT"): value for name, value in options.items() if value}
    if counters := set(re.findall(r"(?:^PMC|\dC)(\d)\b", row["counters"])):
        event.attributes["on"] = sum(1 << int(counter) for counter in counters)
    return event


class LikwidList:
    def __init__(self, folder: Path) -> None:
        self.rows: dict[str, list[dict[str, str]]] = defaultdict(list)
        with gzip.open(folder / "likwid/events.tsv.gz", "rt") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                self.rows[row["family"]].append(row)

    def events(self, source: Source) -> Iterator[Event]:
        """The events as LIKWID encodes them, once for each of the family's units that has them."""
        patterns = {pattern: unit for pattern, unit in {**UNITS, "SBOX": source.sbox}.items()
                    if unit in source.units.split()}
        seen = set()
        for row in (row for name in source.likwid.split() for row in self.rows[name]):
            for pattern, unit in patterns.items():
                if (unit, row["name"]) not in seen and re.search(rf"(^|\|)({pattern})($|\|)", row["counters"]):
                    seen.add((unit, row["name"]))
                    yield likwid_event(row, unit)


class VendorIndex:
    """A family's vendor events, by LIKWID's way of naming them and by their code."""

    def __init__(self, family: str, events: list[Event]) -> None:
        self.family = family
        self.by_name: dict[tuple[str, str], Event] = {}
        self.by_code: dict[tuple[str, int], list[Event]] = defaultdict(list)
        # UNC_CHA sorts before its deprecated forms, UNC_C and UNC_H.
        for event in sorted(events, key=lambda event: event.name):
            unit = "core" if "general" in event.attributes else event.unit
            self.by_name.setdefault((unit, key_of(without_prefix(event.name))), event)
            self.by_code[event.unit, event.code].append(event)

    def same_event(self, event: Event) -> Event | None:
        if (event.unit, event.name) in self.by_name:
            return self.by_name[event.unit, event.name]
        names = (re.sub(pattern, replacement, event.name) for pattern, replacement in RESPELLINGS)
        return next((self.by_name[event.unit, name] for name in names if (event.unit, name) in self.by_name), None)

    def reconciled(self, event: Event) -> Event | None:
        """An event that the vendor does not name, with what the vendor's events of the same code need."""
        text = f"{self.family} {event.unit} {event.name} {event.code:X} {event.umask:X}"
        if any(re.match(pattern, text) for pattern in MISTAKES):
            return None
        event = replace(event, options=dict(event.options), attributes=dict(event.attributes))
        for pattern, code, umask in REPAIRS:
            if re.match(pattern, text):
                event.code, event.umask = code or event.code, umask or event.umask
        # Both work on the result of the threshold's comparison, so they need one.
        if event.options.keys() & {"EDGEDETECT", "INVERT"}:
            event.options.setdefault("THRESHOLD", 1)
        siblings = self.by_code[event.unit, event.code]
        twins = [each for each in siblings if each.umask == event.umask]
        nearest = [each for each in twins if each.options == event.options] or twins or siblings
        masks = [mask for each in nearest if isinstance(mask := each.attributes.get("on"), int)]
        common: int = reduce(and_, masks, -1)
        if common > 0:
            event.attributes["on"] = common
        for name in ("needs", "filter0", "filter1", "filter2"):
            values = {each.attributes.get(name) for each in twins}
            if len(values) == 1 and (value := values.pop()) is not None:
                event.attributes.setdefault(name, value)
        return event
