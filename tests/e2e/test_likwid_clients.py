"""What the tools that are built on LIKWID expect of the stand-in, `pmugate stat` and the library."""
import csv
import ctypes
import math
import os
import re

import pytest

import harness
from launching import INSTRUCTIONS, OPENMP, PERFCTR, STAT, both_faces, counts, launched_program, likwid_rows, measure
from likwid_remote import LIBRARIES

BRANCH = ("-C", "0", "-g", "BRANCH")
SLICES = 4


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(cpu="skx", sockets=2, cores=SLICES)


@pytest.fixture(scope="module")
def program(compile_program):
    return launched_program(compile_program)


def on_slices(spelling, boxes):
    return ",".join(spelling.format(box) for box in boxes)


@pytest.mark.parametrize("spelling", ["TOR_INSERTS_IA_MISS:CBOX{}C0", "unc_cha_tor_inserts.ia_miss:cbox{}c1",
                                      "GENERIC_EVENT:CBOX{}C0:CONFIG=0x35:UMASK=0x21", "r2135:CBOX{}C0"])
def test_slices_that_the_node_lacks_count_0_however_the_event_is_spelled(load, node, program, spelling, tmp_path):
    events = on_slices(spelling, range(28))
    lines = (" ".join(reversed(event.split(":", 1))) for event in events.split(","))
    (tmp_path / "ALL.txt").write_text("\n".join(["EVENTSET", *lines, ""]))
    expected = [10 * node.rate("cha", 0x2135, box) for box in range(SLICES)] + [0] * (28 - SLICES)
    for group in events, tmp_path / "ALL.txt":
        done = node.run(*PERFCTR, "-O", "-C", "0", "-g", group, "-m", program, "region", "r", "10", env=OPENMP)
        assert [int(row[2]) for row in likwid_rows(done.stdout) if row[1].startswith("CBOX")] == expected
    result, _ = measure(node, "-C", "0", "-g", events, program, "work", "10")
    assert [column[0] for column in result["tables"][0]["counts"][:28]] == expected

    caller = load(node)
    caller.count(events, [0])
    node.work(0, 10)
    caller.perfmon_stopCounters()
    assert [caller.perfmon_getResult(0, event, 0) for event in range(28)] == expected


@pytest.mark.parametrize("events, cause", [
    (on_slices("r2135:CBOX{}C0", [0, 1, 2, 9]), "no counter CBOX9C0"),
    (on_slices("r2135:CBOX{}C0", range(SLICES)) + ",NO_SUCH_EVENT:CBOX9C0", "no event NO_SUCH_EVENT"),
    (on_slices("r2135:CBOX{}C0", range(SLICES)) + ",r2135:CBOX9C0:THRESHOLD=0x100", "too large"),
], ids=["a present slice is left out", "unknown event", "bad option"])
def test_an_absent_slice_hides_no_mistake(node, events, cause):
    done = node.run(*PERFCTR, "-O", "-C", "0", "-g", events, "true", check=False)
    assert done.returncode == 1 and cause in done.stderr and re.search(r"CBOX9C0[^,]*,-", done.stdout)


def test_slices_that_the_policy_withholds_are_not_taken_for_absent(simulator):
    own = simulator(cpu="skx", policy=f'[users]\n{os.geteuid() or "nobody"} = ["core"]\n')
    events = "INSTR_RETIRED_ANY:FIXC0," + on_slices("r2135:CBOX{}C0", range(4))
    done = own.run(*harness.UNPRIVILEGED, *PERFCTR, "-O", "-C", "0", "-g", events, "true", check=False)
    assert done.returncode == 1 and len(re.findall(r"CBOX\dC0,-", done.stdout)) == 4


def test_threads_share_a_cpu_that_is_listed_twice_and_it_is_measured_once(node, program):
    rate = node.rate("fixed", 0)
    # Thread n does n + 1 times the work.
    for flags, region in ([], None), (["-m"], "r"):
        result, done = measure(node, "-C", "1,1,3", "-g", "BRANCH", *flags, program, "region", "r", "10")
        assert counts(result, region=region) == [30 * rate, 30 * rate] and "repeats a CPU" in done.stderr
    done = node.run(*PERFCTR, "-O", "-c", "0-7,2", "-g", "BRANCH", "true")
    assert re.findall(r"HWThread (\d)", done.stdout)[:9] == list("012345670") and "repeats" not in done.stderr
    node.run("taskset", "-c", "2", *PERFCTR, "-C", "0,0", "-g", "BRANCH", "true")


def test_perfmon_gives_a_repeated_cpu_its_own_counts_again_and_shared_ones_once(load, node):
    caller = load(node)
    caller.count("MEM", [1, 1, 4, 1])
    node.work(1, 10), node.work(4, 3)
    assert caller.perfmon_stopCounters() == 0 and caller.perfmon_getNumberOfThreads() == 4

    def by_thread(getter, name_getter, name):
        index = next(n for n in range(99) if name_getter(0, n) == name)
        return [getter(0, index, thread) for thread in range(4)]

    rate, reads = node.rate("fixed", 0), node.rate("imc", 0x0304)
    assert by_thread(caller.perfmon_getResult, caller.perfmon_getEventName, INSTRUCTIONS) == [
        10 * rate, 10 * rate, 3 * rate, 10 * rate]
    assert by_thread(caller.perfmon_getResult, caller.perfmon_getCounterName, "MBOX0C0") == [
        10 * reads, 0, 3 * reads, 0]
    volume = by_thread(caller.perfmon_getMetric, caller.perfmon_getMetricName, "Memory data volume [GBytes]")
    assert volume[0] == pytest.approx(volume[2] * 10 / 3) and volume[0] > 0 == volume[1] == volume[3]
    assert by_thread(caller.perfmon_getMetric, caller.perfmon_getMetricName, "CPI") == pytest.approx([3000 / 4500] * 4)
    assert math.isnan(caller.perfmon_getResult(0, 0, 4))
    assert caller.perfmon_init(2, [1, 4]) == 0 and caller.perfmon_getNumberOfThreads() == 2
    assert caller.perfmon_getResult(0, 0, 1) == 3 * rate


@both_faces
def test_an_option_takes_one_dash_or_two(node, face, program, tmp_path):
    node.run(*face, "--C", "0", "-group", "BRANCH", "-marker", "-force", "-verbose=0", "-output", "out.csv", program,
             "region", "tagged", "1", cwd=tmp_path, env=OPENMP)
    assert os.listdir(tmp_path) == ["out.csv"] and "tagged" in (tmp_path / "out.csv").read_text()
    assert "Usage:" in node.run(*face, "-help").stdout
    assert INSTRUCTIONS in node.run(*face, "-fC0", "-gBRANCH", "true").stdout


@pytest.mark.parametrize("flags, env", [("-execpid -M 1", {}), ("--perfpid 1 -perfflags 0x99 --execpid -M 0", {}),
                                        ("-execpid", {"LIKWID_MODE": 1})])
def test_the_stand_in_ignores_perfs_flags_in_other_modes(node, program, flags, env):
    done = node.run(*PERFCTR, *BRANCH, "-O", *flags.split(), "-m", program, "region", "r", "10", env=OPENMP | env)
    assert f"{INSTRUCTIONS},FIXC0,{10 * node.rate('fixed', 0)}" in done.stdout and "no effect" in done.stderr


def test_without_a_mode_perfs_flags_choose_it_only_if_it_counts_everything(node, who):
    done = node.run(*PERFCTR, "-C", "0", "-O", "-execpid", "-g", "GENERIC_EVENT:TMP0,r2135:CBOX0C0", "true")
    assert "TMP0,60" in done.stdout and "no effect" in done.stderr
    env = {"PMUGATE_SOCKET": node.socket}
    done = harness.run(*who, *PERFCTR, "-O", "-execpid", "-g", "SOFTWARE", "true", env=env)
    assert "Page faults" in done.stdout and "no effect" not in done.stderr


def test_stat_refuses_perfs_flags_in_other_modes(node):
    done = node.run(*STAT, *BRANCH, "-M", "1", "--execpid", "true", check=False)
    assert done.returncode == 1 and "only in perf mode" in done.stderr


@both_faces
def test_a_lone_word_that_names_no_file_is_split(node, face, tmp_path):
    def run(*command):
        done = node.run(*face, *BRANCH, "-o", "/dev/null", *command, cwd=tmp_path, check=False)
        return done.returncode, done.stdout or done.stderr

    assert run(" printf <%s>  a\t'b  c' \"it's\" '' $HOME * ;") == (0, "<a><b  c><it's><><$HOME><*><;>")
    for name in "echo split", "sh -c":
        (tmp_path / name).write_text("#!/bin/sh\necho whole\n")
    (tmp_path / "echo split").chmod(0o755)
    assert run("./echo split") == (0, "whole\n")
    for command, cause in [(["echo split"], "did you mean ./echo split?"), (["./sh -c"], "Permission denied"),
                           (["echo a", "b"], "cannot run echo a:"), (["echo 'a"], "cannot run echo 'a:"),
                           (["absent a"], "nor its first word absent"), ([" "], "no such program")]:
        status, text = run(*command)
        assert status == 127 and cause in text


@pytest.mark.parametrize("minor", [3, 4, 5])
def test_perfmon_init_maps_returns_an_int_from_5_3_on(compile_program, load, node, minor, tmp_path):
    source = tmp_path / "maps.c"
    source.write_text("#include <likwid.h>\nint (*call)(void) = perfmon_init_maps;\nint main(void) { return 0; }\n")
    compile_program(source, "-Werror", f"-DPMUGATE_LIKWID_MINOR={minor}")
    assert ctypes.c_int(load(node, LIBRARIES / f"liblikwid.so.5.{minor}").raw("perfmon_init_maps")).value == 0


def test_a_configuration_that_is_held_shows_a_new_mode(load, node):
    caller = load(node)
    held = caller.get_configuration()
    for mode in 0, -1, 1:
        caller.HPMmode(mode)
        assert caller.fields(held, "4Pi")[-1] == mode


def test_a_running_timer_gives_the_time_so_far(load, node):
    caller, timer = load(node), bytearray(16)
    for _ in "fresh", "restarted":
        caller.timer_start(timer)
        caller.timer_sleep(1000)
        so_far = caller.timer_print(timer)
        caller.timer_stop(timer)
        assert 0.001 <= so_far <= caller.timer_print(timer)
    caller.timer_reset(timer)
    assert caller.timer_print(timer) == 0 < caller.timer_getBaseline()


@pytest.mark.likwid
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_likwid_mpirun_runs_the_stand_in_and_merges_its_files(mocknode, program, open_path):
    script = open_path / "rank"
    script.write_text(f'#!/bin/sh\necho ${{PMUGATE_REGIONS:+ours}} >>log\nexec {program} region r 10\n')
    script.chmod(0o755)
    env = {"PATH": f"{PERFCTR[0].parent}:{os.environ['PATH']}", "OMPI_ALLOW_RUN_AS_ROOT": 1,
           "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_plm": "isolated",
           "OMPI_MCA_rmaps_base_oversubscribe": 1}
    done = mocknode("likwid-mpirun", "-mpi", "openmpi", "-np", 2, "-g", "BRANCH", "-O", "-m", script,
                    env=env, cwd=open_path)
    rows = {row[0]: row[2:4] for row in csv.reader(done.stdout.splitlines())}
    # Each rank does 10 units of work, for which the mock node counts 31 instructions each.
    assert rows[INSTRUCTIONS] == ["310", "310"] and rows["Region calls STAT"][0] == "2"
    assert (open_path / "log").read_text().count("ours") == 2
