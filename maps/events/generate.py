#!/usr/bin/env python3
"""Usage: generate.py [--check]

Makes the tables in listed/ and docs/event-differences.md from the vendors' and LIKWID's lists, in the folder that
docs/vendor-data.md describes. With --check it writes nothing, and fails if a file is out of date.
"""
from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from compile import Family, key_of, merge, read_table, without_prefix
from likwid_list import LikwidList, VendorIndex
from vendor_lists import CORE, SOURCES, Event, Source, vendor_events

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

HEADING = "# Written by ../generate.py; do not edit. Names and numbers only, from:\n"
INTEL = "# Intel's perfmon data (github.com/intel/perfmon), copyright Intel Corporation, BSD-3-Clause.\n"
CREDITS = {
    "intel_core": INTEL,
    "intel_uncore": INTEL,
    "amd": "# The event lists of Linux perf (tools/perf/pmu-events), by AMD and the Linux perf contributors.\n",
    "likwid": "# LIKWID 5.5.1 (github.com/RRZE-HPC/likwid), by its authors at RRZE and NHR@FAU.\n",
}
DIFFERENCES = """# Where encodings differ

<!-- Written by maps/events/generate.py; do not edit. -->

Each row names events that pmugate encodes otherwise than another list. An encoding is written as code/umask, in
hexadecimal, with the event's own options. [Events](events.md#how-the-encodings-are-checked) gives the reasons.
"""


def option_words(event: Event) -> list[str]:
    return [f"{name}={value:X}" if name in ("THRESHOLD", "STATE") else name
            for name, value in sorted(event.options.items(), reverse=True)]


def encoding_text(event: Event) -> str:
    attributes = [f"{name}={value:X}" if isinstance(value, int) else f"{name}={value}"
                  for name, value in event.attributes.items()]
    return " ".join([f"{event.code:02X} {event.umask:02X}", *option_words(event), *attributes])


def table_lines(source: Source, vendors: dict[str, list[Event]], likwid: list[Event]) -> Iterator[tuple[str, str, str]]:
    """Each line of a family, after its table and unit."""
    own = VendorIndex(source.family, vendors[source.family])
    related = VendorIndex(source.same_core, vendors.get(source.same_core, []))
    short = set()
    for event in likwid:
        same = own.same_event(event)
        if same is None:
            borrowed = related.same_event(event) if event.unit == "core" else None
            if result := own.reconciled(replace(borrowed, name=event.name) if borrowed else event):
                yield "likwid", event.unit, f"{event.name} {encoding_text(result)}"
        elif event.name != key_of(without_prefix(same.name)):
            yield "likwid", event.unit, f"{event.name}={same.name}"
        elif event.name != key_of(same.name):
            short.add(same.name)
    for event in vendors[source.family]:
        table = "amd" if source.files.startswith("amd") else "intel_core" if event.unit in CORE else "intel_uncore"
        name = event.name if "." in event.name else "=" + event.name
        yield table, event.unit, f"{name} {encoding_text(event)}{' short' if event.name in short else ''}"


def table_text(lines: dict[tuple[str, str], list[str]]) -> str:
    """Puts the lines that the same families have under one heading."""
    order = [source.family for source in SOURCES]
    sections: dict[tuple[str, tuple[int, ...]], set[str]] = defaultdict(set)
    for (unit, line), families in lines.items():
        sections[unit, tuple(sorted({order.index(family) for family in families}))].add(line + "\n")
    return "".join(f"\n[{' '.join(order[n] for n in families)}] {unit}\n" + "".join(sorted(section))
                   for (unit, families), section in sorted(sections.items()))


def differences(theirs: dict[str, list[Event]], ours: dict[str, Family]) -> Iterator[str]:
    """The rows of a table in the manual. Events of which only the code differs, in the same way, share a row."""
    found: dict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    for family, events in theirs.items():
        rows = ours[family]
        for event in events:
            row = rows.by_vendor_name.get(event.name) or rows.rows.get((event.unit, event.name))
            if event.unit in ("fixed", "topdown") or ("fixed", event.name) in rows.rows:
                continue
            other, mine = [f"{event.code:02X}/{event.umask:02X}", *option_words(event)], ["left out"]
            if row:
                code, umask, *words = row.encoding
                options = sorted((word for word in words if word[0].isupper()), reverse=True)
                mine = [f"{int(code, 16):02X}/{int(umask, 16):02X}", *options]
                if mine[1:] == other[1:] and int(umask, 16) == event.umask:
                    mine, other = [f"code {int(code, 16):02X}"], [f"code {event.code:02X}"]
            if mine != other:
                found[event.unit, event.name, " ".join(mine), " ".join(other)].append(family)
    shared: dict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    for (unit, name, *encodings), families in found.items():
        shared[" ".join(families), unit, encodings[0], encodings[1]].append(name)
    yield "| Families | Unit | Events | pmugate | There |\n|---|---|---|---|---|\n"
    for (family, unit, *encodings), names in sorted(shared.items(), key=lambda item: (item[0][:2], item[1])):
        listed = f"{len(names)} of `{os.path.commonprefix(names)}*`" if len(names) > 8 else f"`{'`, `'.join(names)}`"
        yield f"| {family} | {unit} | {listed} | {' | '.join(encodings)} |\n"


def generated_files(folder: Path) -> dict[Path, str]:
    vendors = {source.family: list(vendor_events(source, folder)) for source in SOURCES}
    likwid_list = LikwidList(folder)
    likwid = {source.family: list(likwid_list.events(source)) for source in SOURCES}
    tables: dict[str, dict[tuple[str, str], list[str]]] = {name: defaultdict(list) for name in CREDITS}
    for source in SOURCES:
        for table, unit, line in table_lines(source, vendors, likwid[source.family]):
            tables[table][unit, line].append(source.family)
    files = {HERE / f"listed/{name}.txt": HEADING + CREDITS[name] + table_text(tables[name]) for name in tables}
    every_table = {**files, **{path: path.read_text() for path in sorted(HERE.glob("*.txt")) if path.stem != "libpfm"}}
    ours = merge(line for path, text in every_table.items() for line in read_table(text, path))
    files[ROOT / "docs/event-differences.md"] = "".join([
        DIFFERENCES, "\n## From the vendors' lists\n\n", *differences(vendors, ours),
        "\n## From LIKWID 5.5.1\n\n", *differences(likwid, ours)])
    return files


def main() -> None:
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit(__doc__)
    folder = Path(os.environ.get("PMUGATE_VENDOR_EVENTS") or ROOT.parent / "shared/events")
    for path, text in generated_files(folder).items():
        if path.exists() and path.read_text() == text:
            continue
        if sys.argv[1:]:
            sys.exit(f"{path} is out of date; run maps/events/generate.py")
        path.write_text(text)


if __name__ == "__main__":
    main()
