"""The names of LIKWID 5.5.1's groups and metrics."""
import collections
import csv
import gzip
import json
import re
import sys

import pytest

import harness
import vendor_events
from launching import PERFCTR, likwid_rows, measure
from test_groups import groups
from test_python import INSTALLED

NEWER = ["spr", "emr", "gnr", "srf", "zen4", "zen4c", "zen5"]  # than LIKWID 5.2
NO_LOOKUPS = "TLB has no counter left for the look-ups in the L1 ITLB"
# Each name that is missing, as family, group and metric, with the reason.
EXCEPTIONS = {(family, "TLB", "L1 ITLB miss ratio"): NO_LOOKUPS for family in ("zen4", "zen4c", "zen5")}


def likwids_metrics():
    """By family and group."""
    path, = vendor_events.reference_files("likwid/groups.tsv.gz")
    metrics = collections.defaultdict(lambda: collections.defaultdict(list))
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            metrics[row["family"]][row["group"]] += [row["name"]] * (row["kind"] == "metric")
    return metrics


def printed_names(group, cpu):
    """The names that LIKWID's command and API give the group's metrics."""
    head, body = groups(group, "--dump", "--cpu", cpu).stdout.partition("\nLONG\n")[0].split("\nMETRICS\n")
    aliases = dict(re.findall(r"^ALIAS (.*?)(?: / 100)? = (.*)", head, re.MULTILINE))
    return [aliases.get(name, name) for name in (line.rsplit(None, 1)[0] for line in body.splitlines())]


def test_every_group_is_built_in_and_newer_cpus_have_the_metrics():
    missing = set()
    for family, theirs in likwids_metrics().items():
        cpu = family.removesuffix("c")
        built_in = {line.split()[0] for line in groups("--cpu", cpu).stdout.splitlines() if ".txt)" not in line}
        absent = {(family, group, None) for group in theirs if group not in built_in}
        assert len(absent) <= 0.02 * len(theirs), absent
        missing |= absent
        if family in NEWER:
            ours = {group: printed_names(group, cpu) for group in theirs if group in built_in}
            absent = {(family, group, name) for group in ours for name in theirs[group] if name not in ours[group]}
            assert len(absent) <= 0.02 * sum(map(len, theirs.values())), absent
            missing |= absent
    assert missing == set(EXCEPTIONS)


def stand_in_metrics(node, group):
    rows = likwid_rows(node.run(*PERFCTR, "-O", "-c", 0, "-g", group, "-S", "10ms").stdout)
    start = next(at for at, row in enumerate(rows) if row[0] == "Metric")
    return {row[0]: float(row[1]) for row in rows[start + 1:]}


@pytest.mark.parametrize("cpu, wanted", [
    ("icx", {"SPECI2M": "SpecI2M ratio", "MEM_DP": "Operational intensity"}),
    ("spr", {"MEM_DP": "Operational intensity [FLOP/Byte]", "TMA": "Bad Speculation [%]", "FLOPS_HP": "HP [MFLOP/s]",
             "MEM_HP": "AVX HP [MFLOP/s]", "SPECI2M": "SpecI2M ratio", "FLOPS_DP": "Vectorization ratio"}),
    ("gnr", {"FLOPS_DP": "Vectorization ratio [%]", "L2": "L2 bandwidth [MBytes/s]", "ENERGY": "Uncore Clock [MHz]"}),
    ("zen4", {"MEMREAD": "Memory read bandwidth [MBytes/s]", "MEMWRITE": "Memory write bandwidth [MBytes/s]"}),
    ("zen5", {"MEMREAD": "Memory read bandwidth [MBytes/s]", "FLOPS_BF16": "BF16 [MFLOP/s]", "TMA": "Frontend Bound"}),
])
def test_the_stand_in_prints_likwids_names(simulator, cpu, wanted):
    node = simulator(cpu=cpu, threads=2, free_run=True)
    for group, name in wanted.items():
        assert stand_in_metrics(node, group)[name] > 0, group


ASK = """
import ctypes, json, os, sys, pmugate
os.sched_setaffinity(0, {0})
work = ctypes.CDLL(None).simulator_work
with pmugate.Measurement("TMA", cpus=[0]) as measurement:
    work(ctypes.c_uint64(1000))
found = {name: measurement.total[name] for name in ("Front End [%]", "frontend bound", "Retiring", "Retiring [%]")}
found["on CPU 0"] = measurement.total.per_cpu("Frontend Bound")[0]
likwid = ctypes.CDLL(sys.argv[1])
likwid.perfmon_getMetricName.restype, likwid.perfmon_getMetric.restype = ctypes.c_char_p, ctypes.c_double
likwid.perfmon_init(1, (ctypes.c_int * 1)(0))
likwid.perfmon_setupCounters(likwid.perfmon_addEventSet(b"TMA"))
likwid.perfmon_startCounters()
work(ctypes.c_uint64(1000))
likwid.perfmon_stopCounters()
found["likwid"] = {likwid.perfmon_getMetricName(0, n).decode(): likwid.perfmon_getMetric(0, n, 0)
                   for n in range(likwid.perfmon_getNumberOfMetrics(0))}
print(json.dumps(found))
"""


@pytest.mark.skipif(bool(harness.sanitizers()), reason="Python cannot load a library that has a sanitizer")
def test_a_name_without_the_percent_sign_has_a_fraction_on_zen5(simulator):
    node = simulator(cpu="zen5")
    share = node.rate("core", 0x1_0000_01A0) / (8 * node.rate("core", 0x76))
    found = json.loads(node.run(sys.executable, "-c", ASK, harness.PREFIX / "lib/pmugate/liblikwid.so.5.2",
                                env=INSTALLED).stdout)
    assert found["Front End [%]"] == pytest.approx(100 * share)
    assert [found["frontend bound"], found["on CPU 0"], found["likwid"]["Frontend Bound"]] == pytest.approx([share] * 3)
    # A metric's own name goes first, with or without its unit.
    assert found["Retiring"] == found["Retiring [%]"] == pytest.approx(100 * found["likwid"]["Retiring"])


def test_the_stand_in_has_fractions_in_tables_and_timelines(simulator):
    node = simulator(cpu="zen5", free_run=True)
    shares = ["Frontend Bound", "Bad Speculation", "Retiring", "Backend Bound", "SMT contention"]
    assert sum(map(stand_in_metrics(node, "TMA").get, shares)) == pytest.approx(1, abs=0.001)
    with node.popen(*PERFCTR, "-O", "-c", 0, "-g", "TMA", "-t", "10ms", "sh", "-c", "read line") as timeline:
        first = next(line for line in timeline.stderr if line.startswith("1,"))
        head, _ = timeline.communicate("\n")
    names = re.split("[,|]", next(line for line in head.splitlines() if line.startswith("# GID")))
    row = dict(zip(names, first.split(",")))
    assert sum(float(row[name]) for name in shares) == pytest.approx(1)


def test_a_result_without_aliases_compares_under_either_name(simulator, tmp_path):
    result, done = measure(simulator(cpu="spr", free_run=True), "-c", 0, "-g", "MEM_DP", "sleep", 0.01)
    (tmp_path / "new.json").write_text(done.stdout)
    intensity, = (each for each in result["groups"][0]["metrics"] if "alias" in each)
    alias, _ = intensity.pop("alias"), intensity.pop("alias_scale")
    (tmp_path / "old.json").write_text(json.dumps(result))
    # As from LIKWID's own file for the group.
    (tmp_path / "theirs.json").write_text(json.dumps(result).replace(intensity["name"], alias))
    for before in "old.json", "theirs.json":
        for name in "Operational intensity", alias:
            harness.run(harness.PMUGATE, "diff", before, "new.json", f"--fail-below={name}=0%", cwd=tmp_path)
