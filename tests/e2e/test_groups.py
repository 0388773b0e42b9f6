"""pmugate groups and selftest, and the built-in groups beside LIKWID's."""
import gzip
import json
import math
import re

import pytest

import vendor_events
from harness import PMUGATE, run, sanitizers
from launching import counts, measure

OWN_GROUP = """SHORT Lines per load
EVENTSET
PMC0 L1D_REPLACEMENT
PMC1 MEM_INST_RETIRED_ALL_LOADS
METRICS
Lines per load PMC0/max(PMC1,1)
"""


def groups(*arguments, **options):
    return run(PMUGATE, "groups", *arguments, **options)


def names(listing):
    """Those of an installed LIKWID are left out."""
    return [line.split()[0] for line in listing.stdout.splitlines() if "/share/likwid/" not in line]


def test_lists_the_daemons_node(simulator):
    listed = names(simulator(cpu="zen3").pmugate("groups"))
    assert {"MEM1", "FLOPS_DP", "SUMMARY"} <= set(listed)
    assert not {"UPI", "SOFTWARE"} & set(listed)


def test_explains_a_group_of_another_family():
    text = groups("flops_dp", "--cpu", "BDX").stdout
    assert text.startswith("# FLOPS_DP\nSHORT Double-precision FLOP rate\n")
    assert "Known errors:" in text
    assert re.search(r"PMC2 +FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE\n", text)
    assert re.search(r"\nDP \[MFLOP/s\] +1e-6\*\(PMC1\+2\*PMC0\+\(4\*PMC2\)\)/time\n", text)


def test_searches_summaries_events_and_metrics():
    assert names(groups("intensity", "--cpu", "spr")) == ["HBM_DP", "HBM_HP", "HBM_SP", "MEM_DP", "MEM_HP", "MEM_SP"]
    assert names(groups("L2 Heavy Ops", "--cpu", "spr")) == ["TMA"]
    assert names(groups("txl_flits", "--cpu", "spr")) == ["UPI"]
    assert names(groups("--search", "TLB", "--cpu", "spr")) == ["TLB", "TLB_DATA", "TLB_INSTR"]


@pytest.mark.parametrize("arguments, message", [
    (["BRUNCH", "--cpu", "clx"], "did you mean BRANCH"),
    (["UPI", "--cpu", "bdx"], "use the group QPI"),
    (["FLOPS_DP", "--cpu", "hsx"], "no events that count floating-point"),
    (["FLOPS_HP", "--cpu", "srf"], "no half-precision"),
    (["--dump", "--cpu", "clx"], "--dump needs a group's name"),
    (["--dump", "BRUNCH", "--cpu", "clx"], "did you mean BRANCH"),
    (["--search", "teapot", "--cpu", "clx"], "mentions 'teapot'"),
    (["--cpu", "zen9"], "zen9"),
])
def test_refuses_with_the_cause(arguments, message):
    done = groups(*arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_checks_a_file(tmp_path):
    (tmp_path / "OWN.txt").write_text(OWN_GROUP)
    assert groups(tmp_path / "OWN.txt", "--cpu", "clx").stdout.startswith("# OWN\nSHORT Lines per load\n")
    (tmp_path / "OWN.txt").write_text(OWN_GROUP + "Rate PMC0/tme\n")
    assert "OWN.txt:7: unknown name 'tme'" in groups(tmp_path / "OWN.txt", "--cpu", "clx", check=False).stderr


@pytest.mark.parametrize("right, wrong, line", [("L1D_REPLACEMENT", "L1D_REPLACMENT", 3), ("PMC0/", "PMC2/", 6)])
def test_a_file_with_an_unavailable_row_fails_the_check(tmp_path, right, wrong, line):
    (tmp_path / "BAD.txt").write_text(OWN_GROUP.replace(right, wrong))
    done = groups("./BAD.txt", "--cpu", "clx", check=False, cwd=tmp_path)
    assert done.returncode == 1 and f"BAD.txt:{line}" in done.stderr


def test_a_metric_leaves_the_thread_unpinned(simulator, compile_program):
    node = simulator()
    env = {"PMUGATE_SOCKET": node.socket, "OMP_PROC_BIND": "true"}
    before, value, after = run(compile_program("groups_metric.c"), "FLOPS_DP", 1, env=env).stdout.split()[:3]
    assert math.isfinite(float(value))
    assert before == after


def metrics_of(node, group, *flags, **options):
    result, _ = measure(node, "-g", group, *flags, "sleep", 0.02, **options)
    return result["tables"][0]["total"]["metrics"], result


@pytest.mark.parametrize("group", ["FLOPS_DP", "FLOPS_SP", "MEM_DP", "MEM_SP"])
def test_zen5_counts_one_precision_beside_the_watchdog(simulator, group):
    metrics, result = metrics_of(simulator(cpu="zen5", watchdog=True, free_run=True), group, "-c", 0)
    flops = sum(counts(result, f"RETIRED_SSE_AVX_FLOPS_ALL_{group[-2:]}_{width}")[0] for width in ("SCALAR", "PACKED"))
    assert metrics[f"{group[-2:]} [MFLOP/s]"] == pytest.approx(1e-6 * flops / metrics["Runtime (RDTSC) [s]"])
    assert result["problems"] == []


def test_the_first_level_of_tma_covers_both_kinds_of_core(simulator):
    node = simulator(cpu="adl", cores=4, watchdog=True, free_run=True)
    metrics, _ = metrics_of(node, "TMA", "-c", "N", check=False)
    assert sum(metrics[f"{name} [%]"] for name in ("Front End", "Speculation", "Retiring", "Back End")) == (
        pytest.approx(100))
    assert metrics["Memory Bound [%]"] is None


@pytest.mark.skipif(sanitizers() == "thread", reason="too slow under TSan")
@pytest.mark.parametrize("sockets, cores", [(2, 128), (4, 86)])
def test_numa_runs_on_the_largest_granite_rapids(simulator, sockets, cores):
    node = simulator(cpu="gnr", sockets=sockets, cores=cores, threads=2, free_run=True)
    metrics, result = metrics_of(node, "NUMA", "-c", "N", "--repeat", 6)
    assert metrics["Total data volume [GByte]"] > 0 and result["problems"] == []


def test_selftest_fails_counters_that_do_not_see_its_kernels(simulator):
    node = simulator()
    done = node.pmugate("selftest", "-C", 1, "branch", check=False)
    assert done.returncode == 1
    assert "CPU 1 (simulated" in done.stdout
    assert re.search(r"BRANCH +branches +branches +33554432 +0 +-100.0% +2%  WRONG", done.stdout)
    assert not node.changed()


@pytest.mark.parametrize("cpu, group", [("zen3", "TLB"), ("zen4", "TMA")])
def test_a_substitute_is_named_and_is_no_failure(simulator, cpu, group):
    node = simulator(cpu=cpu, threads=2, watchdog=True, free_run=True)
    metrics, result = metrics_of(node, group, "-c", 0)
    assert None not in metrics.values()
    problem, = result["problems"]
    assert "INST_RETIRED_ANY stands in" in problem
    done = node.pmugate("stat", "-c", 0, "-g", group, "true")
    assert problem in (done.stdout + done.stderr).partition("Notes")[2]


def test_aperf_stands_in_on_a_node_with_four_counters(mocknode):
    done = mocknode(PMUGATE, "stat", "-c", 0, "-g", "FLOPS_DP", "sleep", 0.02, flags=["--watchdog", "--free-run"])
    assert "APERF stands in" in done.stderr and "n/a" not in done.stdout + done.stderr


INTELS_TOPDOWN = {
    "Frontend_Bound": "Front End", "Bad_Speculation": "Speculation", "Retiring": "Retiring",
    "Backend_Bound": "Back End", "Fetch_Latency": "Fetch Latency", "Fetch_Bandwidth": "Fetch Bandwidth",
    "Branch_Mispredicts": "Branch Mispredicts", "Machine_Clears": "Machine Clears", "Memory_Bound": "Memory Bound",
    "Core_Bound": "Core Bound", "Heavy_Operations": "Heavy Operations", "Light_Operations": "Light Operations"}
OUR_TOPDOWN_EVENTS = {"BRANCH_MISPREDICTS": "BR_MISPREDICT", "MEMORY_BOUND": "MEM_BOUND",
                      "HEAVY_OPERATIONS": "HEAVY_OPS"}


@pytest.mark.parametrize("cpu, shown", [("icx", 4), ("spr", 12), ("emr", 12), ("gnr", 12)])
def test_tma_agrees_with_intels_own_formulas(simulator, cpu, shown):
    (events_file, _), *_ = vendor_events.intel_files(cpu)
    path = min((events_file.parents[1] / "metrics").glob("*s_metrics.json.gz" if cpu != "icx" else "*.gz"))
    theirs = {metric["MetricName"]: metric for metric in json.loads(gzip.decompress(path.read_bytes()))["Metrics"]}
    node = simulator(cpu=cpu, free_run=True)
    node.set_rate("topdown", 1, 90)  # so that the shares do not add up to 1
    node.set_rate("core", 0x0104010D, 6)  # Ice Lake's clears, few enough to leave some speculation
    metrics, result = metrics_of(node, "TMA", "-c", 0)

    def count(name):
        name = name.partition(":")[0].removeprefix("PERF_METRICS.").replace(".", "_")
        return counts(result, OUR_TOPDOWN_EVENTS.get(name, name))[0]

    compared = {name: ours for name, ours in INTELS_TOPDOWN.items() if f"{ours} [%]" in metrics}
    assert len(compared) == shown
    for name, ours in compared.items():
        values = {event["Alias"]: count(event["Name"]) for event in theirs[name]["Events"]}
        assert metrics[f"{ours} [%]"] == pytest.approx(arithmetic(theirs[name]["Formula"], values)), name


def arithmetic(formula, values):
    assert re.fullmatch(r"(max|\b[a-z]\b|[-+*/(), .0-9])+", formula), formula
    return eval(formula, {"__builtins__": {}, "max": max}, values)


def test_tma_of_sierra_forest_agrees_with_intels_own_formulas(simulator):
    path, = vendor_events.reference_files("intel/SRF/metrics/*t_metrics.json.gz")
    theirs = {metric["MetricName"]: metric for metric in json.loads(gzip.decompress(path.read_bytes()))["Metrics"]}
    metrics, result = metrics_of(simulator(cpu="srf", free_run=True), "TMA", "-c", 0)
    for name in "Frontend_Bound", "Bad_Speculation", "Retiring", "Backend_Bound":
        values = {event["Alias"]: counts(result, event["Name"].replace(".", "_"))[0]
                  for event in theirs[name]["Events"]}
        assert metrics[f"{INTELS_TOPDOWN[name]} [%]"] == pytest.approx(arithmetic(theirs[name]["Formula"], values))


@pytest.mark.parametrize("cpu", ["mtl", "arl"])
def test_flops_add_up_over_every_kind_of_core(simulator, cpu):
    node = simulator(cpu=cpu, cores=8, watchdog=True, free_run=True)
    metrics, result = metrics_of(node, "FLOPS_DP", "-c", "N")
    by_width = [counts(result, f"FP_ARITH_INST_RETIRED_{width}_DOUBLE/0")
                for width in ("SCALAR", "128B_PACKED", "256B_PACKED")]
    large = [scalar + 2 * sse + 4 * avx for scalar, sse, avx in zip(*by_width)]
    small = counts(result, "FP_FLOPS_RETIRED_FP64/0")
    assert all((one == 0) != (other == 0) for one, other in zip(large, small)) and any(large) and any(small)
    assert metrics["DP [MFLOP/s]"] == pytest.approx(1e-6 * sum(large + small) / metrics["Runtime (RDTSC) [s]"])
    assert result["problems"] == []
