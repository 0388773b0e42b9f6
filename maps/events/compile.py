#!/usr/bin/env python3
"""Usage: compile.py COMMON OTHERS TABLE...

Merges the event tables into the two sorted texts that client/events/table.hpp searches. COMMON gets the names that
have a summary, so that most programs never touch the much longer OTHERS. README.md describes the tables' syntax.
"""
from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

RULE = "?"


class Row(NamedTuple):
    name: str
    vendor_name: str
    unit: str
    encoding: tuple[str, ...]  # code, umask and attributes; empty in a row that refers to another
    summary: str


class Line(NamedTuple):
    place: str
    families: tuple[str, ...]
    row: Row


def key_of(name: str) -> str:
    return name.upper().replace(".", "_").replace("-", "_")


def without_prefix(name: str) -> str:
    """CAS_COUNT.RD for UNC_M_CAS_COUNT.RD."""
    return re.sub("^UNC_[^_.]+_", "", name)


def rows_of(text: str, unit: str) -> Iterator[Row]:
    definition, _, summary = text.partition(";")
    names, *words = definition.split()
    count = next((int(word.split("=")[1]) for word in words if word.startswith("series=")), 1)
    encoding = [word for word in words if not word.startswith(("series=", "short"))]
    encoding[:2] = [f"{int(word, 16):x}" for word in encoding[:2]]
    for number in range(count):
        name, _, vendor_name = names.replace("#", str(number)).partition("=")
        if not name or ("." in name and not vendor_name):
            vendor_name = vendor_name or name
            name = key_of(vendor_name)
        yield Row(name, vendor_name, unit, tuple(encoding), summary.strip().replace("#", str(number)))
        if "short" in words:
            yield Row(key_of(without_prefix(vendor_name)), vendor_name, unit, (), "")


def read_table(text: str, path: object) -> Iterator[Line]:
    sets: dict[str, tuple[str, ...]] = {}
    families: tuple[str, ...] = ()
    unit = ""

    def expanded(words: str) -> tuple[str, ...]:
        return tuple(family for word in words.split() for family in sets.get(word, [word]))

    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.startswith("@"):
                name, members = line.split("=")
                sets[name.strip()] = expanded(members)
            elif line.startswith("["):
                members, unit = line[1:].split("] ")
                families = expanded(members)
            elif line and not line.startswith("#"):
                yield from (Line(f"{path}:{number}", families, row) for row in rows_of(line, unit))
        except ValueError as failure:
            sys.exit(f"{path}:{number}: {failure}")


class Family:
    """The events of one family, or of one of its kinds of core."""

    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], Row] = {}
        self.by_vendor_name: dict[str, Row] = {}

    def add(self, row: Row) -> None:
        self.rows[row.unit, row.name] = row
        if row.vendor_name:
            listed = self.by_vendor_name[row.vendor_name] = row._replace(name=key_of(row.vendor_name), summary="")
            if (row.unit, listed.name) in self.rows and listed.name != row.name:
                self.rows[row.unit, listed.name] = listed

    def remove(self, row: Row) -> None:
        """Forgets the events that have one of the row's names."""
        self.by_vendor_name.pop(row.vendor_name, None)
        for name in (row.name, key_of(row.vendor_name)):
            self.rows.pop((row.unit, name), None)

    def refer(self, row: Row) -> bool:
        """Gives the event that `row` refers to a further name or a summary, if the family has that event."""
        known = self.by_vendor_name.get(row.vendor_name) if row.vendor_name else self.rows.get((row.unit, row.name))
        if known and (row.summary or (known.unit, row.name) not in self.rows):
            self.rows[known.unit, row.name] = known._replace(name=row.name, summary=row.summary)
        return known is not None

    def events(self) -> list[Row]:
        """An uncore event that also has its name without the prefix is listed under that alone."""
        shortened = {(row.unit, key_of(row.vendor_name)) for row in self.rows.values()
                     if row.name == key_of(without_prefix(row.vendor_name)) != key_of(row.vendor_name)}
        return [row for place, row in self.rows.items() if place not in shortened or row.summary]


def merge(lines: Iterable[Line]) -> dict[str, Family]:
    """Our own lines, which are those with a summary, take precedence over the generated ones."""
    families: dict[str, Family] = defaultdict(Family)

    def with_kinds(name: str) -> list[Family]:
        return [families[each] for each in (name, name + ".p", name + ".e", name + ".l") if each in families]

    for place, names, row in sorted(lines, key=lambda line: (not line.row.encoding, bool(line.row.summary))):
        if row.name == RULE:
            continue
        if not row.encoding:
            if not any([family.refer(row) for name in names for family in with_kinds(name)]):
                sys.exit(f"{place}: none of these families has {row.vendor_name or row.name}")
            continue
        for name in names:
            families[name].add(row)
            for kind in with_kinds(name)[1:] if row.summary else []:
                kind.remove(row)
    return families


def records(row: Row, families: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The row's lines in the form of client/events/table.hpp, each after its key."""
    def record(word: str, name: str, vendor_name: str) -> tuple[str, str]:
        words = [word, ",".join(families), name, vendor_name, row.unit, *row.encoding]
        return key_of(word), " ".join(words) + (f";{row.summary}\n" if row.summary else "\n")

    short = without_prefix(row.vendor_name)
    if row.name == row.vendor_name != key_of(row.name):
        yield record(row.name, row.name, "+")
        return
    if row.name in (key_of(short), key_of(row.vendor_name)):
        yield record(short, "=" if row.name == key_of(short) else "+", row.vendor_name[:-len(short)] + "+")
        return
    yield record(row.name, "=", row.vendor_name or "-")
    if row.summary and row.vendor_name:
        yield record(row.vendor_name, row.name, "+")


def main() -> None:
    common, others, *tables = map(Path, sys.argv[1:])
    lines = [line for path in tables for line in read_table(path.read_text(), path)]
    shared: dict[Row, list[str]] = defaultdict(list)
    for name, family in merge(lines).items():
        for row in family.events():
            shared[row].append(name)
    # Of the lines with one key, a look-up takes the first among equals.
    rows = sorted(shared, key=lambda row: (not row.summary, row.name != key_of(row.vendor_name), row.vendor_name))
    keyed = [record for line in lines if line.row.name == RULE for record in records(line.row, line.families)]
    keyed += [record for row in rows for record in records(row, shared[row])]
    keyed.sort(key=lambda record: record[0])
    common_keys = {RULE, *(key for key, text in keyed if ";" in text)}
    common.write_text("".join(text for key, text in keyed if key in common_keys))
    others.write_text("".join(text for key, text in keyed if key not in common_keys))


if __name__ == "__main__":
    main()
