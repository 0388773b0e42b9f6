"""A Lunar Lake, whose CPU 0 is a P-core and CPU 1 an E-core. Linux programs both through the registers' aliases."""
import json

import pytest
from pytest import approx

from actors import known, totals
from guest import MODES

GENERAL_COUNTERS = {0: 10, 1: 8}
EVENTS = "INSTR_RETIRED_ANY,BR_INST_RETIRED_ALL_BRANCHES,r10c7"
on_each_core = pytest.mark.parametrize("cpu", GENERAL_COUNTERS)


def others(count):
    """Events that each need a general counter of their own."""
    return ",".join(f"r{umask:02x}ee" for umask in range(1, count + 1))


def test_linux_and_pmugate_see_the_same_cores(guest):
    assert [guest.text(f"/sys/devices/{pmu}/cpus") for pmu in ("cpu_core", "cpu_atom")] == ["0\n", "1\n"]
    assert guest.text("/sys/devices/cpu_core/format/umask") == "config:8-15,40-47\n"
    result = guest.stat("daemon", "-c 0,1 -g BRANCH true")
    assert (result["node"]["family"], [cpu["kind"] for cpu in result["cpus"]]) == ("lnl", ["performance", "efficiency"])


@on_each_core
@pytest.mark.parametrize("mode", MODES)
def test_the_last_general_counters_count_beside_the_watchdog(guest, mode, cpu):
    """The cycles take a general counter, since the watchdog has the fixed one."""
    result = guest.stat(mode, f"-C {cpu} -g {others(GENERAL_COUNTERS[cpu] - 3)},{EVENTS} plain work 200000")
    counts = dict(zip((event["name"] for event in result["groups"][0]["events"]),
                      result["tables"][0]["total"]["counts"]))
    assert [counts[name] for name in EVENTS.split(",")] == approx(known(guest, 200000), rel=0.01)
    assert None not in counts.values()


@on_each_core
def test_the_engine_perf_counts_on_either_pmu(guest, perf_engine, cpu):
    result = guest.stat("daemon", f"-C {cpu} -g {EVENTS} plain work 200000")
    assert totals(result) == approx(known(guest, 200000), rel=0.01)


@on_each_core
@pytest.mark.parametrize("mode", MODES)
def test_rdpmc_reads_every_general_counter(guest, mode, cpu):
    events = f"{EVENTS},{others(GENERAL_COUNTERS[cpu] - 3)}"
    result = guest.stat(mode, f"-C {cpu} --rdpmc -g {events} -m marked work 40000")
    assert totals(result) == approx(known(guest, 200000), rel=0.01)
    assert not [problem for problem in result["problems"] if "rdpmc" in problem]


@on_each_core
def test_the_watchdog_s_nmi_costs_nothing(guest, eager_watchdog, cpu):
    earlier = guest.nmis()[cpu]
    result = guest.stat("daemon", f"-C {cpu} -g {EVENTS} plain work 2500000")
    assert totals(result) == approx(known(guest, 2500000), rel=0.01)
    assert guest.nmis()[cpu] > earlier + 1


@pytest.mark.parametrize("mode", ("perf", "daemon"))
def test_the_p_core_s_top_down_register_gives_the_model_s_shares(guest, mode):
    result = guest.stat(mode, "-C 0 -g RETIRING,BAD_SPECULATION,FRONTEND_BOUND plain work 200000")
    assert totals(result) == approx([part / 255 for part in (102, 26, 51)], abs=0.015)


@on_each_core
def test_selftest(guest, cpu):
    report = json.loads(guest.run(f"pmugate selftest -C {cpu} --json - BRANCH").out)
    assert {check["verdict"] for check in report["checks"]} == {"ok"}


@pytest.mark.parametrize("mode", MODES)
def test_a_program_that_moves_between_the_kinds_is_counted_whole(guest, mode):
    moves = "taskset -c 0 plain work 200000; taskset -c 1 plain work 400000"
    result = guest.stat(mode, f"-c 0,1 -g r10c7 sh -c '{moves}'")
    assert result["tables"][0]["counts"][0] == approx([200000, 400000], rel=0.01)


@pytest.mark.parametrize("mode", MODES)
def test_flops_add_up_over_both_kinds(guest, mode):
    moves = "taskset -c 0 plain work 200000; taskset -c 1 plain work 400000"
    result = guest.stat(mode, f"-c 0,1 -g FLOPS_DP sh -c '{moves}'")
    metrics = result["tables"][0]["total"]["metrics"]
    assert 1e6 * metrics["DP [MFLOP/s]"] * metrics["Runtime (RDTSC) [s]"] == approx(4 * 600000, rel=0.01)
