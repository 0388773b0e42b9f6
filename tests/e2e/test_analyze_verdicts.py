"""The verdicts of `pmugate analyze` on textbook kernels, and its top-down trees against Intel's own formulas."""
import gzip
import json
import random

import pytest
import textbook
import vendor_events


@pytest.fixture
def analyze(compile_program, tmp_path):
    """analyze(node, script) plays the lines of a script, and returns the result file and its regions by name."""
    def run(node, script, cpus="0,1"):
        (tmp_path / "script").write_text("\n".join([*script, ""]))
        program = compile_program("programs/kernels.c", "-DLIKWID_PERFMON")
        result = json.loads(node.pmugate("analyze", "-C", cpus, "--json", "-", program,
                                         env=textbook.settings(tmp_path / "script")).stdout)
        return result, {region["region"]: region for region in result["analysis"]["regions"] if region["region"]}

    return run


def bottleneck(region):
    return [node["name"] for node in region["topdown"] if node["bottleneck"]]


@pytest.mark.parametrize("family, runs", [("clx", 14), ("spr", 8), ("zen4", 7),
                                          *(pytest.param(*each, marks=pytest.mark.slow)
                                            for each in [("icx", 10), ("gnr", 9), ("zen5", 7)])])
def test_textbook_kernels_get_their_verdicts_beside_the_watchdog(simulator, analyze, family, runs):
    node = simulator(cpu=family, cores=2, threads=2, watchdog=True)
    script = textbook.script(node, family, textbook.KERNELS)
    result, regions = analyze(node, [*script, "uneven triangle", "sleep sleep 1000"])

    wanted = {name: kernel.verdict for name, kernel in textbook.KERNELS.items()}
    assert {name: region["verdict"]["rule"] for name, region in regions.items()} == (
        wanted | {"triangle": "imbalance", "sleep": "waiting"})
    assert {region["verdict"]["certainty"] for region in regions.values()} == {"clear"}
    assert all(len(regions[name]["verdict"]["evidence"]) in (2, 3) for name in wanted)

    assert result["analysis"]["runs"] == len(result["groups"]) == runs
    assert [problem for problem in result["problems"] if "stands in" not in problem] == []
    levels = 2 if "zen" in family else 3
    memory = "DRAM_Bound" if family == "clx" else "L3_Miss_Bound"
    for name, path in {"stream": ["Backend_Bound", "Memory_Bound", memory],
                       "divide": ["Backend_Bound", "Core_Bound", "Divider"],
                       "big-code": ["Frontend_Bound", "Fetch_Latency", "ICache_Misses"]}.items():
        assert bottleneck(regions[name]) == path[:levels]
        assert None not in [node["percent"] for node in regions[name]["topdown"]]
    assert bottleneck(regions["branchy"])[:2] == ["Bad_Speculation", "Branch_Mispredicts"]
    assert bottleneck(regions["dgemm"])[:2] in (["Retiring", "Light_Operations"], ["Backend_Bound", "Core_Bound"])
    assert regions["dgemm"]["quantities"]["flops_per_cycle"] == pytest.approx(16, rel=0.01)


QUICK_CORES = ("arl.p", "arl.l")


@pytest.mark.parametrize("core", [pytest.param(core, marks=[] if core in QUICK_CORES else pytest.mark.slow)
                                  for core in ["tgl", "adl.p", "mtl.p", "lnl.p", "arl.p", *textbook.ATOMS]])
def test_each_kind_of_core_gets_its_own_tree_and_verdicts(simulator, analyze, tmp_path, core):
    family, _, kind = core.partition(".")
    node = simulator(cpu=family, cores=4, watchdog=True)
    wanted = {name: kernel.verdict for name, kernel in textbook.KERNELS.items()}
    if core in textbook.ATOMS:
        # They count neither reads in flight nor scalar arithmetic, and Gracemont no FLOPs at all.
        arithmetic = "instructions" if core == "adl.e" else "arithmetic"
        wanted |= {"stream": "dram", "chase": "dram", "dgemm": arithmetic, "stencil": arithmetic}
    result, regions = analyze(node, textbook.script(node, core, textbook.KERNELS), textbook.CPUS[kind])
    assert {name: region["verdict"]["rule"] for name, region in regions.items()} == wanted
    for name, path in {"stream": ["Backend_Bound", "Memory_Bound", "DRAM_Bound"],
                       "chase-l3": ["Backend_Bound", "Memory_Bound", "L3_Bound"],
                       "divide": ["Backend_Bound", "Core_Bound", "Divider"],
                       "big-code": ["Frontend_Bound", "Fetch_Latency", "ICache_Misses"]}.items():
        assert bottleneck(regions[name]) == path
        assert None not in [each["percent"] for each in regions[name]["topdown"]]
    # The file alone tells which kind of core its counts are from.
    (tmp_path / "run.json").write_text(json.dumps(result))
    assert json.loads(node.pmugate("report", "--json", "-", tmp_path / "run.json").stdout) == result


def test_cores_of_several_kinds_get_the_first_level_and_a_note(simulator):
    node = simulator(cpu="arl", cores=4, watchdog=True, free_run=True)
    done = node.pmugate("analyze", "-C", "0,2,3", "--no-regions", "--json", "-", "true")
    analysis = json.loads(done.stdout)["analysis"]
    shares = {each["name"]: each["percent"] for each in analysis["regions"][0]["topdown"]}
    assert list(shares) == ["Frontend_Bound", "Bad_Speculation", "Backend_Bound", "Retiring"]
    assert sum(shares.values()) == pytest.approx(100)
    assert any("one kind with -C" in note for note in analysis["notes"])


def test_two_causes_of_like_size_are_called_mixed(simulator, analyze):
    node = simulator(cpu="zen4")
    search = textbook.Kernel("", 8, accesses=1, mispredictions=0.5, lines={"L3": 0.14})
    region = analyze(node, textbook.script(node, "zen4", {"search": search}))[1]["search"]
    assert region["verdict"]["certainty"] == "mixed"
    assert region["verdict"]["text"] == "the L3 cache and branch mispredictions (mixed)"
    assert "wait for L3" in region["verdict"]["evidence"][0] and "wrong guesses" in region["verdict"]["evidence"][-1]


# They need different values in the front end's one filter.
NEED_FRONTEND_REGISTER = {"Branch_Resteers", "MS_Switches", "MS", "Few_Uops_Instructions", "Microcode_Sequencer"}
# Cascade Lake's formulas need these only with SMT.
BOTH_THREADS = {"CPU_CLK_UNHALTED.THREAD_ANY", "INT_MISC.RECOVERY_CYCLES_ANY"}
SHARES = ["RETIRING", "BAD_SPECULATION", "FRONTEND_BOUND", "BACKEND_BOUND", "HEAVY_OPERATIONS", "BRANCH_MISPREDICTS",
          "FETCH_LATENCY", "MEMORY_BOUND"]
FIXED = {"INST_RETIRED.ANY": ("fixed", 0), "CPU_CLK_UNHALTED.THREAD": ("fixed", 1),
         "TOPDOWN.SLOTS:perf_metrics": ("topdown", 0),
         **{f"PERF_METRICS.{name}": ("topdown", 1 + index) for index, name in enumerate(SHARES)}}


class IntelCounts:
    """Random rates for the simulator, by Intel's names and encodings."""

    def __init__(self, node, family, seed):
        self.node, self.random, self.rates = node, random.Random(seed), {}
        self.entries = {entry["EventName"]: entry for path, _ in vendor_events.intel_files(family)
                        for entry in vendor_events.intel_entries(path)}

    def rate(self, key, least, most):
        if key not in self.rates:
            self.rates[key] = self.random.randint(least, most)
            self.node.set_rate(*key, self.rates[key])
        return self.rates[key]

    def __getitem__(self, name):
        if name in FIXED:
            return self.node.rate(*FIXED[name])
        name, *options = name.split(":")
        entry = self.entries[name]
        fields = {"u": entry["UMask"], "c": entry["CounterMask"], "e": entry["EdgeDetect"]}
        fields = {key: int(text, 0) for key, text in (fields | {each[0]: each[1:] for each in options}).items()}
        code = int(entry["EventCode"], 16)
        # An instruction has one width and precision, so the count of several is their sum.
        if code == 0xC7:
            return sum(self.rate(("core", code | 1 << 8 + bit), 1, 20) for bit in range(8) if fields["u"] >> bit & 1)
        # Sizes that a program could have. Intel lets Cascade Lake's differences fall below 0, where ours stop at 0.
        least, most = ((6000, 7000) if name == "UOPS_ISSUED.ANY" else
                       (4600, 5000) if name.startswith("UOPS_RETIRED.") and "SLOTS" in name else
                       (200, 900) if name in ("INT_MISC.CLEARS_COUNT", "IDQ_UOPS_NOT_DELIVERED.CORE") else
                       (10, 40) if name.startswith(("MACHINE_CLEARS", "BR_MISP", "INT_MISC", "IDQ_UOPS")) else (1, 900))
        return self.rate(("core", code | fields["u"] << 8 | fields["e"] << 18 | fields["c"] << 24), least, most)


@pytest.mark.parametrize("family, threads", [("clx", 1), ("icx", 2), ("spr", 1), ("gnr", 2)])
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_the_tree_is_intels_on_the_same_counts(simulator, analyze, family, threads, seed):
    path = vendor_events.reference_files(f"intel/{family.upper()}/metrics/*_metrics.json.gz")[0]
    metrics = {metric["MetricName"]: metric for metric in json.loads(gzip.decompress(path.read_bytes()))["Metrics"]}
    tree = {name: metric for name, metric in metrics.items() if metric["Category"] == "TMA" and metric["Level"] <= 3
            and (metric.get("ParentCategory") or "TmaL1" in metric["MetricGroup"] and "Info" not in name)
            and not (family in ("spr", "gnr") and name in NEED_FRONTEND_REGISTER)}
    node = simulator(cpu=family, cores=2, threads=threads)
    counts = IntelCounts(node, family, seed)

    def intels(metric):
        names = {event["Alias"]: counts[event["Name"]] for event in metric["Events"]
                 if event["Name"] not in BOTH_THREADS}
        names |= {constant["Alias"]: threads > 1 for constant in metric["Constants"]}
        return eval(metric["Formula"], {"__builtins__": {"min": min, "max": max}}, names)

    wanted = {name: intels(metric) for name, metric in tree.items()}
    fourth = {"many_reads": intels(metrics["MEM_Bandwidth"]), "few_reads": intels(metrics["MEM_Latency"])}
    region = analyze(node, ["run all"])[1]["all"]

    assert {node["name"]: node["percent"] for node in region["topdown"]} == pytest.approx(wanted, rel=1e-6, abs=1e-6)
    assert {name: region["quantities"][name] for name in fourth} == pytest.approx(fourth)
    parents = []
    for each in region["topdown"]:
        parents[each["depth"]:] = [each["name"]]
        # Cascade Lake's file puts this node on the third level, but names a parent on the fourth.
        if (family, each["name"]) != ("clx", "Serializing_Operation"):
            assert [None, *parents][-2] == tree[each["name"]].get("ParentCategory"), each
