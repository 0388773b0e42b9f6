"""The perfmon API on the simulator, as monitors use it."""
import errno
import math
import os
import re
from pathlib import Path

import harness
import pytest

INSTRUCTIONS, READS = 4500, 40  # per unit of work
CORE = "INSTR_RETIRED_ANY:FIXC0"
ALL_ZEN_COUNTERS = ",".join(f"RETIRED_BRANCH_INSTR:PMC{n}" + f":THRESHOLD={n}" * (n > 0) for n in range(6))


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(sockets=2, cores=2)


def metric(program, group, name, thread=0):
    names = [program.perfmon_getMetricName(group, n) for n in range(program.perfmon_getNumberOfMetrics(group))]
    return program.perfmon_getMetric(group, names.index(name), thread)


def test_totals_survive_a_restart_and_last_is_the_interval(load, node):
    program = load(node)
    group = program.count(CORE, [3, 1])
    assert program.perfmon_getResult(group, 0, 0) == 0
    node.work(3, 10), node.work(1, 1)
    assert program.perfmon_stopCounters() == 0
    node.work(3, 1000)
    assert program.perfmon_startCounters() == 0
    node.work(3, 5)
    assert program.perfmon_readCounters() == 0
    assert [program.perfmon_getResult(-1, 0, thread) / INSTRUCTIONS for thread in (0, 1)] == [15, 1]
    assert [program.perfmon_getLastResult(-1, 0, thread) / INSTRUCTIONS for thread in (0, 1)] == [5, 0]
    assert program.perfmon_getTimeOfGroup(group) > program.perfmon_getLastTimeOfGroup(group) > 0


def test_the_first_listed_cpu_of_a_socket_has_its_counts(load, node):
    program = load(node)
    program.count("CAS_COUNT_RD:MBOX0C0", [1, 3, 0, 2])
    node.work(0, 10), node.work(2, 7)
    program.perfmon_readCounters()
    assert [program.perfmon_getLastResult(0, 0, thread) / READS for thread in range(4)] == [10, 7, 0, 0]


def test_a_bad_event_keeps_its_place_and_counters_can_be_left_out(load, node):
    program = load(node)
    program.count("NO_SUCH_EVENT:PMC0,BR_INST_RETIRED_ALL_BRANCHES", [0])
    node.work(0, 2)
    program.perfmon_readCounters()
    assert math.isnan(program.perfmon_getResult(0, 0, 0)) and "NO_SUCH_EVENT" in program.errors
    assert program.perfmon_getResult(0, 1, 0) == 1200 and re.fullmatch(r"PMC\d", program.perfmon_getCounterName(0, 1))


def test_a_metric_over_a_missing_count_is_nan(load, simulator):
    own = simulator(policy=f'[users]\n{os.geteuid()} = ["core"]\n')
    program = load(own)
    if os.geteuid() == 0:
        program.seteuid(65534)
        own.reload('[users]\n65534 = ["core"]\n')
    group = program.count("MEM_DP", [0])
    own.work(0, 10)
    program.perfmon_stopCounters()
    assert math.isnan(metric(program, group, "Memory data volume [GBytes]")) and "uncore" in program.errors
    assert metric(program, group, "CPI") == pytest.approx(3000 / 4500)


def test_errors_name_the_cause_and_leave_the_state_usable(load, node):
    program = load(node)

    def refused(result, code, message):
        assert result == -code and re.search(message, program.errors.splitlines()[-1])

    refused(program.perfmon_addEventSet("BRANCH"), errno.EINVAL, "call perfmon_init first")
    refused(program.perfmon_init(2, [0, 9]), errno.ENODEV, "CPU 9 does not exist.*choose from 0-3")
    refused(program.perfmon_init(1, None), errno.EINVAL, "NULL")
    refused(program.perfmon_init(0, [0]), errno.EINVAL, "needs 1 to")
    assert program.perfmon_init(1, [0]) == 0
    refused(program.perfmon_addEventSet("BRANHC"), errno.EINVAL, "BRANHC.*BRANCH")
    refused(program.perfmon_addEventSet(None), errno.EINVAL, "NULL")
    refused(program.perfmon_setupCounters(0), errno.ENOENT, "no group 0")
    assert program.perfmon_addEventSet("BRANCH") == 0
    refused(program.perfmon_startCounters(), errno.EINVAL, "set one up first")
    assert program.perfmon_setupCounters(0) == 0
    refused(program.perfmon_readCounters(), errno.EINVAL, "start them first")
    assert program.perfmon_startCounters() == 0
    refused(program.perfmon_startCounters(), errno.EINVAL, "stop them first")
    assert program.perfmon_readCountersCpu(1) == 1
    assert program.perfmon_stopCounters() == 0
    refused(program.perfmon_stopCounters(), errno.EINVAL, "start them first")
    for bad in (1, 0, 0), (0, 99, 0), (0, -1, 0), (0, 0, 1):
        assert math.isnan(program.perfmon_getResult(*bad)) and math.isnan(program.perfmon_getLastMetric(*bad))
        assert program.perfmon_getLastResult(*bad) == 0
    assert program.perfmon_getEventName(0, 99) is None and program.finish() == 0


def test_a_set_with_nothing_usable_is_refused(load, simulator):
    program = load(simulator("zen3"))
    program.perfmon_init(1, [0])
    assert program.perfmon_addEventSet("RETIRED_INSTRUCTION:PMC0") == -errno.EINVAL
    assert "RETIRED_INSTRUCTIONS" in program.errors and program.perfmon_getNumberOfGroups() == 0


def test_no_daemon_is_an_error_at_once(load):
    program = load()
    assert program.HPMinit() == program.perfmon_init(1, [0]) == -errno.ENOENT
    assert re.fullmatch(r"pmugate: .*/nonexistent/pmugate.socket.*systemctl.*\n", program.errors)
    assert program.topology_init() == 0 and program.finish() == 0


def test_no_access_lets_a_program_get_as_far_as_setup(load):
    program = load(LIKWID_NO_ACCESS=1)
    assert program.perfmon_init(1, [0]) == 0 and program.errors == ""
    assert program.perfmon_addEventSet("CPI") == 0 and program.perfmon_getGroupName(0) == "CPI"
    assert program.perfmon_setupCounters(0) == -errno.ENOENT and "systemctl" in program.errors


def test_busy_counters_name_their_holder_and_are_never_taken(load, simulator):
    own = simulator("zen3")
    job, other = load(own), load(own, LIKWID_FORCE=1)
    job.count(ALL_ZEN_COUNTERS, [0])
    other.perfmon_init(1, [0]), other.perfmon_addEventSet("RETIRED_MISP_BRANCH_INSTR:PMC0")
    assert other.perfmon_setupCounters(0) == -errno.EBUSY and f"pid {job.process.pid}" in other.errors
    own.work(0, 2)
    job.perfmon_readCounters()
    assert job.perfmon_getResult(0, 0, 0) == 1200
    job.process.kill()
    own.wait_restored()
    assert other.perfmon_setupCounters(0) == 0


def test_a_yielding_monitor_gives_way_and_is_told(load, simulator):
    own = simulator("zen3")
    monitor, job = load(own), load(own)
    monitor.perfmon_init(1, [0])
    monitor.setenv("PMUGATE_YIELD", "1", 1)
    monitor.count("RETIRED_MISP_BRANCH_INSTR:PMC0", [0])
    job.count(ALL_ZEN_COUNTERS, [0])
    assert monitor.perfmon_readCounters() == 0
    assert math.isnan(monitor.perfmon_getLastResult(0, 0, 0)) and "RETIRED_MISP" in monitor.errors


def test_a_monitor_outlives_the_daemon_and_has_no_children(load, simulator):
    own = simulator()
    program = load(own)
    assert program.HPMinit() == 0
    program.count(CORE, [0])
    own.kill()
    assert program.perfmon_readCounters() < 0 and math.isnan(program.perfmon_getLastResult(0, 0, 0))
    program.perfmon_finalize()
    own.start()
    program.count(CORE, [0])
    own.work(0, 3)
    assert program.perfmon_stopCounters() == 0 and program.perfmon_getResult(0, 0, 0) == 3 * INSTRUCTIONS
    process = Path(f"/proc/{program.process.pid}")
    assert len(os.listdir(process / "task")) == 1 and program.waitpid(-1, None, os.WNOHANG) == -1
    assert harness.sanitizers() or re.search(r"SigCgt:\t0+\n", (process / "status").read_text())
    for info in (process / "fdinfo").iterdir():
        assert int(info.name) <= 2 or int(re.search(r"flags:\t(\d+)", info.read_text())[1], 8) & os.O_CLOEXEC


def test_a_forked_child_can_finalize_and_measure_for_itself(load, node):
    program = load(node)
    program.count(CORE, [0])
    with program.child():
        program.perfmon_finalize()
        program.count(CORE, [1])
        node.work(0, 2), node.work(1, 5)
        assert program.perfmon_stopCounters() == 0 and program.perfmon_getResult(0, 0, 0) == 5 * INSTRUCTIONS
    assert program.perfmon_stopCounters() == 0 and program.perfmon_getResult(0, 0, 0) == 2 * INSTRUCTIONS


def test_names_outlive_finalize(load, node):
    program = load(node)
    program.count("BRANCH", [0])
    name = program.raw("perfmon_getMetricName", 0, 0)
    program.perfmon_finalize()
    program.count("MEM_DP", [0, 1])
    assert program.text(name) == "Runtime (RDTSC) [s]"


def test_group_path(load, node, tmp_path):
    (tmp_path / "CLX").mkdir()
    (tmp_path / "CLX/MINE.txt").write_text("SHORT Mine\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\n\nMETRICS\nTwice 2*FIXC0\n")
    program = load(node)
    assert program.config_setGroupPath(str(tmp_path / "absent")) == -errno.ENOTDIR
    assert program.config_setGroupPath(str(tmp_path)) == 0
    assert program.text(program.fields(program.get_configuration(), "4P")[3]) == str(tmp_path)
    program.count("MINE", [0])
    node.work(0, 1)
    program.perfmon_stopCounters()
    assert metric(program, 0, "Twice") == 2 * INSTRUCTIONS


def test_cycles_from_racing_threads_leak_nothing(compile_program, node):
    growth, descriptors = map(int, node.run(compile_program("likwid/cycles.c"), 40).stdout.split())
    # The least that malloc hands out is 32 bytes. The sanitizers have a heap, and a leak check, of their own.
    assert descriptors == 0 and (growth < 32 or harness.sanitizers())
