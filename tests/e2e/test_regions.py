"""Regions under `pmugate stat -m`, in programs that recurse, fork, move, close descriptors and take signals."""
import errno
import json
import os
import signal

import pytest

import harness
from launching import STAT, counts, measure
from likwid_remote import marker_environment, parse_marker_file

INSTRUCTIONS, BRANCHES = 4500, 600  # per unit of work


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(cores=4)


@pytest.fixture(scope="module")
def program(compile_program):
    return compile_program("programs/misbehaving.c", "-fopenmp")


def work(result, region="r", group=0):
    return [None if each is None else each / INSTRUCTIONS for each in counts(result, region=region, group=group)]


def total(result, region="r"):
    return next(table["total"] for table in result["tables"] if table["region"] == region)


def test_recursion_counts_the_outermost_call(node, program):
    result, _ = measure(node, "-C", "0", "-g", "BRANCH", "-m", program, "recursion")
    assert (work(result), total(result)["calls"], result["problems"]) == ([1000], 1, [])


def test_a_call_left_open_makes_its_region_partial(node, program):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", program, "left-open", check=False)
    assert (done.returncode, work(result)) == (1, [100])
    assert any("region 'r' is partial" in problem for problem in result["problems"])


def test_each_group_has_its_part_when_another_process_switches(node, program):
    result, _ = measure(node, "-C", "0", "-g", "BRANCH", "-g", "FLOPS_DP", "-m", program, "across-a-switch")
    assert (work(result, group=0), work(result, group=1), result["problems"]) == ([100], [900], [])


def test_programs_in_turn_each_get_and_reset_only_their_own(node, program):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "sh", "-c", f"{program} warm-up; {program} warm-up")
    assert work(result) == [200] and done.stderr.count(f"got 1 call of {100 * INSTRUCTIONS}\n") == 2


def test_a_refused_init_is_in_the_result(node, program):
    script = f"{program} recursion; PMUGATE_SOCKET=/nonexistent/socket {program} recursion"
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "sh", "-c", script, check=False)
    assert (done.returncode, work(result)) == (1, [1000])
    assert any("left out" in problem and "/nonexistent/socket" in problem for problem in result["problems"])


def test_the_launcher_keeps_the_counters_between_programs(node, program):
    rival = "pmugate stat -c 0 -g r01a1,r02a1,r04a1,r08a1,r10a1,r20a1 -S 1ms 2>&1 | grep -c 'pid' >&2"
    result, done = measure(node, "-C", "0", "-g", "FLOPS_DP", "-m", "sh", "-c", f"{rival}; {program} recursion")
    assert work(result) == [1000] and "\n1\n" in "\n" + done.stderr


def intensity(result):
    value, = (value for name, value in total(result)["metrics"].items() if "intensity" in name)
    return value


def test_one_threads_counts_are_not_set_against_its_teams_traffic(node, program):
    result, _ = measure(node, "-C", "0-3", "-g", "MEM_DP", "-m", program, "around-a-team")
    assert intensity(result) is None and any("--all-cpus" in problem for problem in result["problems"])
    alone, _ = measure(node, "-C", "0-3", "-g", "MEM_DP", "-m", program, "recursion")
    assert intensity(alone) == pytest.approx(0.1736, rel=1e-3)


@pytest.mark.parametrize("flags, name", [(["--all-cpus"], "around-a-team"), ([], "around-a-team-on-all")])
def test_a_region_can_cover_all_cpus(node, program, flags, name):
    result, _ = measure(node, "-C", "0-3", "-g", "MEM_DP", "-m", *flags, program, name)
    assert (work(result), total(result)["calls"]) == ([100] * 4, 1)
    assert intensity(result) == pytest.approx(0.1736, rel=1e-3)


@pytest.mark.parametrize("kind", ["file", "stream", "datagram", "tcp"])
def test_descriptors_that_the_program_reuses_are_left_alone(node, program, kind, tmp_path):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", program, "reusing-descriptors", kind, cwd=tmp_path)
    assert "some reused, 0 written to, 0 closed" in done.stderr and work(result) == [1000]


def test_threads_use_up_none_of_the_programs_descriptors(node, program):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "sh", "-c", f"ulimit -Sn 32; {program} many-threads")
    assert "next descriptor: 3\n" in done.stderr and work(result) == [1000]


def test_a_thread_with_no_connection_leaves_no_count_that_passes_for_the_total(node, program):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "sh", "-c", f"ulimit -n 64; {program} many-threads",
                           check=False)
    assert (done.returncode, work(result)) == (1, [None]) and "next descriptor: 3\n" in done.stderr
    assert any("ulimit" in problem for problem in result["problems"])


def test_close_from_a_signal_handler_delivers_the_regions(node, program, tmp_path):
    for _ in range(20):
        (file := tmp_path / "regions.txt").unlink(missing_ok=True)
        node.run(program, "closing-in-a-handler", env=marker_environment(file, "BRANCH", "0-3"))
        assert parse_marker_file(file)["before", 0][0][1][0] == 100 * INSTRUCTIONS


def test_workers_that_close_in_their_handlers_do_not_wait_for_each_other(node, program):
    for _ in range(40):
        result, done = measure(node, "-C", "0-3", "-g", "BRANCH", "-m", program, "workers-closing-in-handlers",
                               check=False)
        assert sum(work(result, "before")) == 400 and "has been stopped" not in done.stderr


@pytest.mark.parametrize("script", ["{0} recursion; {1} {0} recursion", "{1} {0} recursion; {1} {0} recursion",
                                    "{1} {0} left-open"])
def test_what_programs_lose_outside_the_launchers_reach_is_in_the_result(node, program, script):
    script = script.format(program, "PMUGATE_REGIONS=/nonexistent")
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "sh", "-c", script, check=False)
    assert done.returncode == 1 and any("left out" in problem for problem in result["problems"])


@pytest.mark.slow
def test_a_stopped_daemon_times_out_under_an_interval_timer(simulator, program):
    own = simulator()
    marked = own.popen(program, "under-a-timer", env=marker_environment("/dev/null", "BRANCH", "0,1"))
    assert "ready\n" in iter(marked.stderr.readline, "")
    own.process.send_signal(signal.SIGSTOP)
    try:
        said = marked.communicate("\n", harness.PATIENCE)[1]
    finally:
        own.process.send_signal(signal.SIGCONT)
    assert f"Start gave {-errno.ETIMEDOUT}" in said


def test_an_unpinned_thread_is_held_but_passes_on_its_own_affinity(node, program):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    result, done = measure(node, "-g", "BRANCH", "-m", program, "creating-inside")
    said = [line for line in done.stderr.splitlines() if not line.startswith("pmugate:")]
    assert said == ["itself: 4", "thread: 4", "child: 4", "program: 4", "inside held: 1", "after held: 0"]
    assert sum(work(result)) == 100


@pytest.mark.parametrize("form", ["execv", "execvp", "execl", "execlp", "execle", "fexecve"])
def test_a_program_that_replaces_a_held_thread_gets_its_own_affinity(node, program, form):
    _, done = measure(node, "-g", "BRANCH", "-m", program, "replaced-inside", form, check=False)
    assert "program: 4\n" in done.stderr


def test_a_region_follows_a_thread_that_the_program_moves(node, program):
    result, _ = measure(node, "-g", "BRANCH", "-m", program, "moving-inside")
    assert (work(result), total(result)["calls"], result["problems"]) == ([100, 200, 300, 400], 1, [])


def test_an_interference_costs_only_the_region_that_it_fell_in(load, simulator, tmp_path):
    own = simulator()
    event = "BR_INST_RETIRED_ALL_BRANCHES"
    program = load(own, wrapper=[*STAT, "-C", "0", "-g", event, "-m", "-o", tmp_path / "out.json"])
    program.likwid_markerInit()
    with program.region("before"):
        program.simulator_work(10)
        program.usleep(2000)
    with program.region("during"):
        for control in range(0x186, 0x18E):
            own.poke(0, control, 0)
    assert program.end_by("_exit", 0) == 1
    result = json.loads((tmp_path / "out.json").read_text())
    assert [counts(result, event, region) for region in ("before", "during")] == [[10 * BRANCHES], [None]]
    assert any("CPU 0" in problem for problem in result["problems"])


def test_line_protocol_keeps_regions_apart_and_has_all_flops(node, program, tmp_path):
    (tmp_path / "BOTH.txt").write_text("EVENTSET\nFIXC0 INSTR_RETIRED_ANY\nMETRICS\n"
                                       "DP [MFLOP/s] FIXC0/4.5\nSP [MFLOP/s] FIXC0/45\n")
    lines = node.run(*STAT, "-C", "0", "-g", "./BOTH.txt", "-m", "--format", "influx", program, "recursion",
                     cwd=tmp_path).stdout.splitlines()
    line, = (line for line in lines if line.startswith("flops_any,"))
    assert ",stype-id=r," in line and float(line.split("value=")[1].split()[0]) == pytest.approx(2100)


@pytest.mark.parametrize("cpus", ["01", "00"], ids=["apart", "on one CPU"])
@pytest.mark.parametrize("order, units", [("0s 0e 1s 1e", 22), ("0s 1s 0e 1e", 33), ("0s 1s 1e 0e", 33)],
                         ids=["in turn", "staggered", "nested"])
def test_ranks_on_a_socket_count_its_traffic_once(load, node, tmp_path, order, units, cpus):
    ranks = []
    for rank in range(2):
        # Tests that run side by side have folders of the same name, and must not be taken for one job.
        job = f"{os.getpid()}-{tmp_path.name}"
        variables = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": job}
        stat = [*STAT, "-C", cpus[rank], "-g", "MEM_DP", "-m", "--json", tmp_path]
        ranks.append(load(node, wrapper=stat, **variables))
        ranks[-1].likwid_markerInit()
    for rank, call in order.split():
        marker = "likwid_markerStartRegion" if call == "s" else "likwid_markerStopRegion"
        assert getattr(ranks[int(rank)], marker)("r") == 0
        node.work(0, 11)
    for rank in ranks:
        assert rank.finish() == 0
    rows = harness.run(harness.PMUGATE, "report", "--csv", tmp_path).stdout.splitlines()
    reads = sum(int(row.split(",")[9]) for row in rows if ",total," in row and ",CAS_COUNT_RD," in row)
    assert reads == units * sum(node.rate("imc", 0x0304, box) for box in range(6))
    if cpus == "00":
        totals = [int(row.split(",")[9]) for row in rows if ",total," in row and ",FIXC0," in row]
        assert totals == [units * INSTRUCTIONS]
