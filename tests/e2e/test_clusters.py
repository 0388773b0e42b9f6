"""`pmugate stat` as a rank: under Open MPI, under Slurm, and with the variables of other launchers."""
import json
import os
import shlex
import shutil
import sys
import time

import pytest

import harness
from launching import INSTRUCTIONS, PERFCTR, STAT, counts, records

# The ranks talk through shared memory. Open MPI 4 must be told to need neither ssh nor a network; 5 refuses that.
IS_OPEN_MPI_4 = shutil.which("mpirun") and ") 4." in harness.run("mpirun", "--version").stdout
ONE_HOST = ("--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated") if IS_OPEN_MPI_4 else ()
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader",
          *ONE_HOST, "--mca", "mpi_yield_when_idle", "1")
# Open MPI keeps memory to the end, and is not built for ThreadSanitizer.
UNCHECKED = {"LSAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0"}


def run_as_ranks(commands, cwd):
    """Runs each command as one rank of a job. A shell picks it, as Open MPI 5.0.7 crashes on `mpirun A : B`."""
    cases = "".join(f"{rank}) exec {shlex.join(map(str, words))};; " for rank, words in enumerate(commands))
    return harness.run(*MPIRUN, "--bind-to", "none", "-n", len(commands), "sh", "-c",
                       f"case $OMPI_COMM_WORLD_RANK in {cases}esac", cwd=cwd, env=UNCHECKED | {"NO_COLOR": 1})


@pytest.fixture(scope="module")
def ranks(compile_program):
    if not shutil.which("mpicc"):
        pytest.skip("needs Open MPI")
    flags = [flag for kind in ("compile", "link") for flag in harness.run("mpicc", f"--showme:{kind}").stdout.split()]
    return compile_program("programs/ranks.c", "-DLIKWID_PERFMON", *flags)


def merged(folder, name, level):
    """An event's counts in `pmugate report`, summed over its boxes, by the id at that level."""
    totals = {}
    for row in records(harness.run(harness.PMUGATE, "report", "--csv", folder).stdout):
        if (row["name"], row["level"]) == (name, level):
            totals[row["id"]] = totals.get(row["id"], 0) + int(row["value"])
    return totals


def test_four_ranks_on_two_nodes_merge_to_the_known_counts(simulator, ranks, tmp_path):
    nodes = [simulator(cores=2), simulator(cores=2)]
    commands = []
    for rank in range(4):
        settings = [f"{name}={value}" for name, value in nodes[rank // 2].env.items()]
        commands.append(["env", *settings, f"PMUGATE_NODE_NAME=node{rank // 2}", "taskset", "-c", rank % 2,
                         *STAT, "-g", "MEM_DP", "-m", ranks])
    done = run_as_ranks(commands, tmp_path)

    folder, = tmp_path.iterdir()
    assert sorted(path.name for path in folder.iterdir()) == [f"rank-{rank}.json" for rank in range(4)]
    assert done.stderr.count(f"pmugate report {folder.name}") == 1 and INSTRUCTIONS not in done.stdout
    rate = nodes[0].rate("fixed", 0)
    assert merged(folder, INSTRUCTIONS, "rank") == {str(rank): 1000 * (rank + 1) * rate for rank in range(4)}
    assert merged(folder, INSTRUCTIONS, "total") == {"": 10000 * rate}
    # Both ranks of a node saw all of its memory traffic, which counts once.
    reads = sum(nodes[0].rate("imc", 0x0304, box) for box in range(6))
    assert merged(folder, "CAS_COUNT_RD", "node") == {"node0": 3000 * reads, "node1": 7000 * reads}
    assert merged(folder, "CAS_COUNT_RD", "total") == {"": 10000 * reads}

    (folder / "rank-2.json").unlink()
    assert "Missing: rank 2" in harness.run(harness.PMUGATE, "report", folder).stdout


@pytest.mark.usefixtures("ranks")
def test_each_rank_measures_what_mpirun_bound_it_to(simulator, tmp_path):
    node = simulator(cores=os.cpu_count())
    probe = "import os; print(*os.sched_getaffinity(0), file=open(os.environ['OMPI_COMM_WORLD_RANK'], 'w'), flush=True)"
    node.run(*MPIRUN, "-n", "2", "--bind-to", "hwthread:overload-allowed",
             *STAT, "--json", tmp_path / "job", sys.executable, "-c", probe, cwd=tmp_path, env={"LD_PRELOAD": ""})
    for rank in range(2):
        said = tmp_path / str(rank)
        result = json.loads((tmp_path / f"job/rank-{rank}.json").read_text())
        assert [cpu["id"] for cpu in result["cpus"]] == [int(said.read_text())]
        assert (result["job"]["rank"], result["job"]["ranks"]) == (rank, 2)


def test_open_mpis_threads_take_no_workers_cpu(simulator, ranks):
    node = simulator(cores=8)
    settings = [f"{name}={value}" for name, value in node.env.items()]
    done = harness.run(*MPIRUN, "-n", "1", "--bind-to", "none", "env", *settings, *PERFCTR, "-C", "0,5,6,7", "-g",
                       "BRANCH", ranks, env=UNCHECKED)
    assert "worker on 5\n" in done.stdout


SRUN = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 2, "SLURM_PROCID": 3, "SLURM_STEP_NUM_TASKS": 4}


@pytest.mark.parametrize("variables, written", [
    (SRUN, "pmugate-7.2-n4/rank-3.json"),
    (SRUN | {"PMI_RANK": 3, "PMI_SIZE": 4}, "pmugate-7.2-n4/rank-3.json"),
    (SRUN | {"PMI_RANK": 9, "PMI_SIZE": 16}, "pmugate-7-n16/rank-9.json"),
    ({"PMI_RANK": 1, "PMI_SIZE": 2}, "pmugate-n2/rank-1.json"),
    ({"PALS_APID": "f3-9", "PALS_RANKID": 1, "PBS_JOBID": 8}, "pmugate-8.f3-9-n0/rank-1.json"),
    ({"PALS_APID": "f3-9", "PALS_RANKID": 1, "PMI_RANK": 1, "PMI_SIZE": 2}, "pmugate-f3-9-n2/rank-1.json"),
    (SRUN | {"PALS_APID": "7.2", "PALS_RANKID": 3}, "pmugate-7.2-n4/rank-3.json"),
    ({"PMIX_RANK": 1, "PMIX_NAMESPACE": "../a b"}, "pmugate-.._a_b-n0/rank-1.json"),
    ({"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}, None),
    (SRUN | {"SLURM_STEP_ID": 4294967290}, None),
    (SRUN | {"SLURM_PTY_PORT": 1}, None),
])
def test_only_a_rank_writes_a_file_in_place_of_tables(simulator, variables, written, tmp_path):
    done = simulator().run(*STAT, "true", env=variables, cwd=tmp_path)
    assert [str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")] == ([written] if written else [])
    assert (INSTRUCTIONS in done.stdout) == (not written)


def test_ranks_never_write_over_other_results(simulator, tmp_path):
    node = simulator()
    for flags in ([], [], ["-o", "out.csv"], ["--json", "run.json"], ["-o", "r%r.txt"]):
        node.run(*STAT, *flags, "true", env=SRUN, cwd=tmp_path)
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()} == {
        "pmugate-7.2-n4/rank-3.json", "pmugate-7.2-n4-2/rank-3.json", "out.3.csv", "run.3.json", "r3.txt"}


def test_a_rank_with_nothing_to_report_does_not_bring_the_job_down(simulator, tmp_path):
    simulator().run(*STAT, "-m", "--json", tmp_path, "true", env=SRUN)
    result = json.loads((tmp_path / "rank-3.json").read_text())
    assert "no markers" in result["problems"][0]


def test_a_rank_measures_only_its_cpus(simulator, tmp_path):
    node = simulator(sockets=2, cores=4, threads=2)
    node.run("taskset", "-c", "4,5,12,13", *STAT, "--json", tmp_path, "true", env=SRUN)
    result = json.loads((tmp_path / "rank-3.json").read_text())
    assert [cpu["id"] for cpu in result["cpus"]] == [4, 5, 12, 13] and counts(result) == [0] * 4


def test_a_nameless_launch_keeps_out_of_an_earlier_ones_folder(simulator, tmp_path):
    node = simulator()

    def launch(*ranks):
        script = "".join(f"PMI_RANK={rank} pmugate stat true; " for rank in ranks)
        # Start times come in ticks of 10 ms.
        time.sleep(0.05)
        node.run("sh", "-ec", script + ":", env={"PMI_SIZE": 2}, cwd=tmp_path)

    launch(0)
    launch(1, 0)
    for rank in (0, 1):
        node.run(*STAT, "true", env={"PMI_RANK": rank, "PMI_SIZE": 2}, cwd=tmp_path)
    found = {folder.name: len(list(folder.iterdir())) for folder in tmp_path.iterdir()}
    assert found == {"pmugate-n2": 1, "pmugate-n2-2": 2, "pmugate-n2-3": 2}


def test_a_file_that_a_nameless_launch_left_behind_is_pointed_out(simulator, tmp_path):
    node = simulator()

    def launch(*ranks):
        started = [node.popen(*STAT, "--json", tmp_path, "sh", "-c", "echo; cat", env={"PMI_RANK": rank, "PMI_SIZE": 2})
                   for rank in ranks]
        assert all(process.stdout.readline() for process in started)
        for process in started:
            process.communicate("", harness.PATIENCE)
        return harness.run(harness.PMUGATE, "report", tmp_path).stdout

    assert "earlier run" not in launch(0, 1)
    assert "of an earlier run: rank 1," in launch(0)


def test_a_rank_with_too_few_cpus_is_told_so(simulator):
    done = simulator(cores=4).run("taskset", "-c", "2", *STAT, "-C", "N:0-3", "true", env=SRUN, check=False)
    assert done.returncode == 1 and "this rank may use only 1: CPU 2" in done.stderr
