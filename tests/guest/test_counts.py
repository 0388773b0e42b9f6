"""Known loops give their counts in every mode, and other tools agree."""
import json
import statistics

import pytest
from pytest import approx

from actors import Lease, Papi, events, known, making_way_for_likwid, perf_counts, perf_events, totals, verdicts
from guest import MODES

# Whole CPUs are counted, so a run must be long enough for the start of its program to stay below 1%.
UNITS = 200000
each_mode = pytest.mark.parametrize("mode", MODES)


@each_mode
def test_whole_run(guest, mode):
    result = guest.stat(mode, f"-C 1 -g {events(guest)} plain work {UNITS}")
    assert totals(result) == approx(known(guest, UNITS), rel=0.01)


@each_mode
def test_events_of_the_long_table(guest, mode):
    """The first counts the loop's FLOPs. The emulator gives the other two a rate by a hash of their encoding."""
    if guest.amd:
        names = ["fp_ret_sse_avx_ops.add_sub_flops", "RETIRED_NEAR_RETURNS:PMC4", "rc8:PMC5"]
    else:
        names = ["FP_ARITH_INST_RETIRED.VECTOR:PMC0", "L2_RQSTS_ALL_CODE_RD:PMC1", "re424:PMC2"]
    flops, by_name, by_number = totals(guest.stat(mode, f"-C 1 -g {','.join(names)} plain work {UNITS}"))
    assert flops == approx(known(guest, UNITS)[2], rel=0.01)
    assert by_name > UNITS / 2 and by_name == approx(by_number, rel=0.01)


@each_mode
def test_regions(guest, mode):
    result = guest.stat(mode, f"-C 1 -g {events(guest)} -m marked work 20000")
    assert totals(result) == approx(known(guest, 5 * 20000), rel=0.01)
    assert result["tables"][0]["calls"] == [5]


@each_mode
def test_markers_add_no_flops(guest, mode):
    """The known loop has no scalar operation, so each one that is counted would be the library's."""
    if guest.amd:
        group, expected = "RETIRED_SSE_AVX_FLOPS_ALL:PMC2", known(guest, 5 * 100)[2]
    else:
        group, expected = "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE:PMC1", 0
    assert totals(guest.stat(mode, f"-C 1 -g {group} -m marked work 100"))[0] == expected


@each_mode
def test_timeline(guest, mode):
    result = guest.stat(mode, f"-C 1 -g {events(guest)} -t 100ms plain work {4 * UNITS}")
    intervals = [[row[0] for row in interval["counts"][:3]] for interval in result["timeline"]]
    assert [sum(column) for column in zip(*intervals)] == approx(known(guest, 4 * UNITS), rel=0.01)
    # The first loop, which is nearly all of the run, has two instructions to a branch. Counters are read one
    # by one from the other CPU, and the emulator may let this one run for a while in between.
    ratios = [instructions / branches for instructions, branches, _ in intervals if branches > 1e6]
    assert statistics.median(ratios) == approx(2, rel=0.1)


@each_mode
def test_perfmon_calls(guest, mode):
    lease = Lease(guest, 1, mode)
    for units in (1, 1000, 30000):
        lease.measure(units)
    assert [verdicts(guest, interval) for interval in lease.finish()] == [["right"] * 3] * 3


def test_the_daemon_s_engine_perf(guest, perf_engine):
    """The boots under lockdown try it in full."""
    result = guest.stat("daemon", f"-C 1 -g {events(guest)} -m marked work 20000")
    assert result["engine"] == "perf" and totals(result) == approx(known(guest, 5 * 20000), rel=0.01)


def test_perf_stat_agrees(guest):
    theirs, whole = perf_counts(guest.run(f"perf stat -x, -e {perf_events(guest)} plain work {UNITS}").err)
    assert whole and theirs == approx(known(guest, UNITS), rel=0.01)
    assert totals(guest.stat("daemon", f"-C 1 -g {events(guest)} plain work {UNITS}")) == approx(theirs, rel=0.01)


def test_papi_agrees(guest):
    papi = Papi(guest, 1)
    papi.measure(100000)
    theirs = papi.finish()[0].counts
    assert theirs == approx(known(guest, 100000), rel=0.01)
    assert totals(guest.stat("daemon", f"-C 1 -g {events(guest)} -m marked work 20000")) == approx(theirs, rel=0.01)


@pytest.mark.cpus("clx", "zen3")
def test_likwid_agrees(guest):
    with making_way_for_likwid(guest):
        out = guest.run(f"/usr/bin/likwid-perfctr -f -O -C 1 -g {events(guest)} -m marked work 20000").out
    rows = {tuple(line.split(",")[:2]): line.split(",") for line in out.splitlines()}
    theirs = [float(rows[tuple(event.split(":"))][2]) for event in events(guest).split(",")]
    assert theirs == approx(known(guest, 100000), rel=0.01)
    assert totals(guest.stat("daemon", f"-C 1 -g {events(guest)} -m marked work 20000")) == approx(theirs, rel=0.01)


@each_mode
def test_selftest(guest, mode):
    """The model has no caches, loads or stores, so only the groups of instructions, branches and FLOPs can pass."""
    done = guest.run(f"{guest.environment(mode)} pmugate selftest -M {mode} --json - BRANCH")
    report = json.loads(done.out)
    assert report["passed"] and report["mode"] == mode and report["kernel"].startswith(guest.kernel + ".")
    assert report["cpu"]["family"] == guest.cpu
    assert {check["verdict"] for check in report["checks"]} == {"ok"}
    assert {check["way"] for check in report["checks"]} == {"run", "region", "threads"}
    assert all(unit["present"] or unit["absence"] for unit in report["units"])


def test_selftest_finds_what_the_model_does_not_count(guest):
    done = guest.run("pmugate selftest --json - DATA", check=False)
    found = {check["quantity"]: check["verdict"] for check in json.loads(done.out)["checks"] if check["way"] == "run"}
    assert done.status == 1 and found == {"instructions": "ok", "loads per store": "wrong"}
