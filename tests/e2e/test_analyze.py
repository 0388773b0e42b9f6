"""`pmugate analyze` as a command: its runs, its outputs and its first screen; and merging in `report`."""
import json
import os
import re
import shlex
import signal

import harness
import pytest
import result_files
from pytest import approx
from result_files import group, result, save, table
from test_clusters import ranks, run_as_ranks  # noqa: F401

ZEN4_RUNS = 7
COUNTED = ["-C", "0", "--no-regions"]


def report(*arguments, **options):
    return harness.run(harness.PMUGATE, "report", *arguments, **options)


def by_name(document):
    return {region["region"]: region for region in document["analysis"]["regions"]}


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(cpu="zen4", free_run=True)


def test_it_says_how_often_it_runs_and_shows_the_output_once(node, tmp_path):
    done = node.pmugate("analyze", *COUNTED, "--json", "run.json", "sh", "-c", "echo >>runs; echo out; echo err >&2",
                        cwd=tmp_path)
    assert done.stderr.startswith(f"pmugate: {ZEN4_RUNS} runs")
    assert re.findall(r"run (\d+) of (\d+)", done.stderr) == [(str(n), str(ZEN4_RUNS)) for n in range(2, ZEN4_RUNS + 1)]
    assert len((tmp_path / "runs").read_text()) == ZEN4_RUNS
    assert done.stdout.startswith("out\nsh -c") and done.stderr.splitlines().count("err") == 1
    assert "Simulated node" in done.stdout
    assert report(tmp_path / "run.json").stdout == done.stdout.removeprefix("out\n")
    assert "TOPDOWN_1" in report("--tables", tmp_path / "run.json").stdout
    assert node.changed() == []


@pytest.mark.parametrize("source", ["cat input |", "<input"])
def test_every_run_reads_the_same_input(node, tmp_path, source):
    (tmp_path / "input").write_bytes(bytes(range(256)) * 1000)
    node.run("sh", "-c", f"{source} pmugate analyze {shlex.join(COUNTED)} sh -c 'cksum >>sums'", cwd=tmp_path)
    wanted = harness.run("sh", "-c", "cksum <input", cwd=tmp_path).stdout
    assert (tmp_path / "sums").read_text() == wanted * ZEN4_RUNS


def test_an_input_that_never_ends_does_not_hold_it_up(node):
    process = node.popen(harness.PMUGATE, "analyze", *COUNTED, "-o", "/dev/null", "true")
    assert process.wait(harness.PATIENCE) == 0


def test_a_run_that_fails_ends_it_with_the_earlier_counts(node, tmp_path):
    script = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || { echo broken >&2; exit 5; }"
    done = node.pmugate("analyze", *COUNTED, "--json", "-", "sh", "-c", script, cwd=tmp_path, check=False)
    document = json.loads(done.stdout)
    assert (done.returncode, document["exit_status"], len(document["groups"])) == (5, 5, 2)
    assert document["problems"][0] == f"stopped early, with the counts of 2 of {ZEN4_RUNS} runs"
    assert "broken" in done.stderr and len((tmp_path / "runs").read_text()) == 3


def test_an_interrupt_ends_it_with_the_earlier_counts(node, tmp_path):
    script = "echo >>runs; [ $(wc -l <runs) -lt 2 ] || { touch waiting; exec sleep 100; }"
    process = node.popen(harness.PMUGATE, "analyze", *COUNTED, "sh", "-c", script, cwd=tmp_path)
    harness.wait_until((tmp_path / "waiting").exists)
    process.send_signal(signal.SIGTERM)
    assert "stopped early, with the counts of 1 of" in process.communicate(timeout=harness.PATIENCE)[0]
    assert process.returncode == 128 + signal.SIGTERM and node.changed() == []


@pytest.mark.parametrize("arguments, status, complaint", [
    ([], 1, "no program to analyse"), (["./absent"], 127, "cannot run ./absent"),
    (["-o", "no/folder", "touch", "ran"], 1, "cannot write no/folder"),
    (["-o", "x.json", "--json", "./x.json", "touch", "ran"], 1, "cannot both go to"),
    (["-C", "99", "touch", "ran"], 1, "99"), (["--once", "-T", "0ms", "touch", "ran"], 1, "-T")])
def test_mistakes_are_found_before_the_program_runs(node, tmp_path, arguments, status, complaint):
    done = node.pmugate("analyze", *arguments, cwd=tmp_path, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (status, []) and complaint in done.stderr


def test_once_takes_turns_inside_a_region_and_scales_the_counts(node, compile_program, tmp_path):
    # The region lasts until every group has been seen on the counters.
    (tmp_path / "wait.c").write_text("""#include <likwid-marker.h>
        #include <stdio.h>
        int main(void) {
            LIKWID_MARKER_INIT;
            LIKWID_MARKER_START("long");
            puts("inside");
            fflush(stdout);
            getchar();
            LIKWID_MARKER_STOP("long");
            LIKWID_MARKER_CLOSE;
        }""")
    program = compile_program(tmp_path / "wait.c", "-DLIKWID_PERFMON")
    process = node.popen(harness.PMUGATE, "analyze", "-C", "0", "--once", "-T", "5ms", "--json", tmp_path / "run.json",
                         program)
    assert process.stdout.readline() == "inside\n"
    seen = set()

    def all_groups_seen():
        controls = frozenset(node.changed())
        seen.add(controls if len(controls) >= 5 else None)
        return len(seen - {None}) >= ZEN4_RUNS

    harness.wait_until(all_groups_seen)
    text, errors = process.communicate("\n", timeout=harness.PATIENCE)
    assert process.returncode == 0 and f"1 run, in which {ZEN4_RUNS} groups take turns" in errors
    assert "Scaled: the groups took turns" in text

    document = json.loads((tmp_path / "run.json").read_text())
    assert (document["analysis"]["runs"], document["analysis"]["scaled"]) == (1, True)
    tables = [each for each in document["tables"] if each["region"] == "long"]
    region = by_name(document)["long"]
    assert len(tables) > 1 and region["calls"] == 1
    # Nothing counts during a switch, and that time is made up for.
    stretch = document["seconds"] / sum(each["total"]["seconds"] for each in document["tables"] if not each["region"])
    stretch = max(stretch, 1)
    assert region["seconds"] == approx(stretch * sum(each["total"]["seconds"] for each in tables))
    # Each count is of one group's turns, and stands for the cycles of all.
    names = [[event["name"] for event in each["events"]] for each in document["groups"]]
    counts = [dict(zip(names[each["group"]], each["total"]["counts"])) for each in tables]
    cycles = stretch * sum(each["CPU_CLOCKS_UNHALTED"] for each in counts)
    name = list(counts[-1])[-1] if tables[-1]["group"] else "RETIRED_INSTRUCTIONS"
    assert region["quantities"][name] == approx(counts[-1][name] * cycles / counts[-1]["CPU_CLOCKS_UNHALTED"])
    assert node.changed() == []


def other_group(name):
    changed = group(name=name)
    changed["events"][2]["name"] = "BR_MISP_RETIRED_ALL_BRANCHES"
    del changed["metrics"][2:]
    return changed


def test_report_merges_runs_of_different_groups(tmp_path):
    sockets, work = [0, 0], {"instructions": 4e9, "cycles": 4e9}
    first = save(tmp_path / "a.json", result(sockets, [table(sockets, "solve", seconds=1, **work)]))
    # Twice as slow, with 5% of the instructions mispredicted.
    slower = table(sockets, "solve", instructions=4e9, cycles=8e9, flops=2e8)
    second = save(tmp_path / "b.json", result(sockets, [slower], groups=[other_group("BRANCH")], seconds=8))
    text = report(first, second).stdout
    assert "merged from 2 runs" in text and "branch mispredictions" in text and "The runs differ: solve" in text
    tables = report("--tables", first, second).stdout
    assert re.search(r"solve +BRANCH +2 +2 +25.0%\n +solve +MEM_DP +1 +2 +50.0%", tables), tables

    report(first, second, "-o", tmp_path / "both.json")
    assert report("--tables", tmp_path / "both.json").stdout == tables
    solve = by_name(json.loads((tmp_path / "both.json").read_text()))["solve"]
    assert (solve["seconds"], solve["share"], solve["calls"]) == (1.5, 0.3, 2)
    assert solve["quantities"]["cycles"] == approx(12e9) and solve["quantities"]["mispredictions"] == approx(3e8)
    assert "would replace" in report(first, second, "-o", first, check=False).stderr


@pytest.mark.parametrize("change, complaint", [
    ({}, "measured the same group"), ({"groups": [other_group("B")], "first_cpu": 4}, "the other CPU 4 of node1"),
    ({"groups": [other_group("B")], "simulated": False}, "(simulated clx)")])
def test_runs_that_do_not_fit_are_not_merged(tmp_path, change, complaint):
    first = save(tmp_path / "a.json", result([0], [table([0])]))
    second = save(tmp_path / "b.json", result([0], [table([0])], **change))
    done = report(first, second, check=False)
    assert done.returncode == 1 and complaint in done.stderr


def test_jobs_of_different_groups_merge_rank_by_rank_and_are_written_as_json(tmp_path):
    for job, groups in [("17", [group()]), ("18", [other_group("BRANCH")])]:
        (tmp_path / job).mkdir()
        for rank, seconds in enumerate([2, 0.5]):
            tables = [table([0], "solve", seconds=seconds), table([0], "MPI_Barrier", seconds=2.001 - seconds)]
            save(tmp_path / f"{job}/rank-{rank}.json",
                 result([0], tables, first_cpu=rank, rank=rank, ranks=2, job=job, groups=groups))
    report(tmp_path / "17", tmp_path / "18", "-o", tmp_path / "job.json")
    job = json.loads((tmp_path / "job.json").read_text())
    assert (job["format"], job["nodes"], job["ranks"]) == ("pmugate-job", ["node1"], [0, 1])
    assert [each["name"] for each in job["groups"]] == ["MEM_DP", "BRANCH"]
    first = job["tables"][0]
    assert (first["region"], first["total"]["counts"][0], first["nodes"][0]["counts"][0]) == ("solve", 2000, 2000)
    assert [rank["seconds"] for rank in first["ranks"]] == [2, 0.5]
    regions = by_name(job)
    assert (regions["solve"]["seconds"], regions["solve"]["verdict"]["rule"]) == (1.25, "imbalance")
    assert regions["solve"]["verdict"]["evidence"][0] == "38% idle on average"
    assert regions["MPI_Barrier"]["verdict"]["rule"] == "mpi"
    assert "name the job's folder" in report(tmp_path / "job.json", check=False).stderr


@pytest.mark.parametrize("work, more, rule", [
    ({"accesses": 1.4e9}, {}, "memory-bandwidth"),  # 90 of 100 GB/s
    ({"accesses": 0.7e9}, {}, "no-topdown"), ({"accesses": 4e9}, {}, "no-topdown"),
    ({"accesses": 1.4e9}, {"roofs": []}, "no-topdown"), ({"flops": 640e9}, {}, "peak"),  # 320 of 400 GFLOP/s
    ({"accesses": 1.4e9}, {"other_programs": {"seconds": 3, "busy_seconds": 4}}, "others"),
    ({"cycles": 500}, {}, "short")])
def test_without_top_down_counts_only_a_roof_gives_a_verdict(tmp_path, work, more, rule):
    tables = [table([0], **{"instructions": 4e9, "cycles": 4e9} | work)]
    path = save(tmp_path / "run.json", result([0], tables, **{"roofs": [result_files.roofs([0])]} | more))
    verdict = by_name(json.loads(report("--json", path).stdout))[None]["verdict"]
    assert (verdict["rule"], verdict["certainty"] == "clear") == (rule, rule in ("memory-bandwidth", "peak"))


def test_ranks_that_share_cpus_count_one_group(node, tmp_path):
    rank = {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2, "PMIX_NAMESPACE": 7}
    done = [node.pmugate("analyze", "--json", "ranks", "true", cwd=tmp_path,
                         env=rank | {"OMPI_COMM_WORLD_RANK": number}) for number in (1, 0)]
    assert done[0].stdout == "" and "bind each to cores" in done[1].stderr and "2 ranks" in done[1].stdout
    [counted] = json.loads((tmp_path / "ranks/rank-1.json").read_text())["groups"]
    assert counted["name"] == "SUMMARY"


def test_the_first_screen_is_short_and_names_stay_text(tmp_path):
    names = result_files.HOSTILE_TAGS + ["x" * 300 + end for end in "ab"] + [f"region {n}" for n in range(200)]
    tables = [table([0], name, seconds=0.15 if index < 11 else 0.001, parents=[None])
              for index, name in enumerate(names)]
    path = save(tmp_path / "run.json", result([0], tables, from_analyze=True))
    lines = report(path).stdout.splitlines()
    assert len(lines) < 45 and max(map(len, lines)) <= 120 and "  and 200 shorter, which --all shows" in lines
    assert not re.search("[\x00-\x09\x0b-\x1f]", "\n".join(lines))
    assert len({line.split()[0] for line in lines if line.startswith("    xxx")}) == 2
    assert "region 199" in report("--all", path).stdout
    assert set(by_name(json.loads(report("--json", path).stdout))) == {None, *names}


def test_software_events_give_the_tree_the_time_and_the_imbalance(compile_program, who, open_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    open_path.chmod(0o777)
    program = compile_program("programs/uneven.c", "-fopenmp", "-g", against=None)
    done = harness.run(*who, harness.PMUGATE, "analyze", "-C", "N:0,1", "--json", open_path / "run.json", program,
                       env={"OMP_WAIT_POLICY": "passive"})
    document = json.loads((open_path / "run.json").read_text())
    whole, region = document["analysis"]["regions"]
    assert (whole["region"], region["region"], region["depth"]) == (None, "omp lopsided (uneven.c:12)", 1)
    assert 0.2 <= region["seconds"] <= whole["seconds"] and region["verdict"]["rule"] == "imbalance"
    assert re.search(r"\n    omp lopsided \(uneven.c:12\) .*%  load imbalance\n", done.stdout), done.stdout
    if document["groups"][0]["name"] == "SOFTWARE":
        assert "1 run, with software events only" in done.stderr and "Top-down" not in done.stdout


def test_under_mpirun_it_runs_once_and_rank_0_shows_the_job(simulator, ranks, tmp_path):  # noqa: F811
    node = simulator(cpu="zen4", free_run=True)
    settings = [f"{name}={value}" for name, value in node.env.items()]
    analyze = [harness.PMUGATE, "analyze", "--json", "job.json", ranks]
    done = run_as_ranks([["env", *settings, "taskset", "-c", rank, *analyze] for rank in range(2)], tmp_path)
    assert done.stdout.count("worker on") == 2 and done.stderr.count("1 run, in which") == 1
    assert done.stdout.count("1 node, 2 ranks") == 1 and "Missing" not in done.stdout

    regions = by_name(json.loads((tmp_path / "job.json").read_text()))
    assert [regions[name]["depth"] for name in (None, "solve", "MPI_Barrier")] == [0, 1, 2]
    assert (regions["MPI_Barrier"]["calls"], regions["MPI_Barrier"]["verdict"]["rule"]) == (4, "mpi")
    [folder] = tmp_path.glob("pmugate-*")
    assert done.stdout.endswith(report(folder).stdout)
