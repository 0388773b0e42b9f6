"""Textbook kernels, a simple model of a core that runs them, and the counts that follow for each vendor's events.

The model knows nothing of the analysis's formulas. It overlaps execution with waiting for data, adds the penalties of
wrong guesses and code misses, and then says what each event would have counted.
"""
import json
from dataclasses import dataclass, field

import harness

LATENCY = {"L2": 16, "L3": 60, "memory": 280}  # cycles
WRONG_PATH, RECOVERY, REFETCH, CODE_MISS = 8, 4, 4, 12
SPR_CHANNELS = 12  # as simulated; each also has a little traffic of its own
# The pipeline's width. A suffix names a kind of core, of which `CPUS` has one on a simulated socket of four cores.
ATOMS = {"adl.e": 5, "mtl.e": 6, "arl.l": 6, "srf": 6, "lnl.e": 8, "arl.e": 8, "cwf": 8}
SUNNY, GOLDEN = {"icx": 5, "tgl": 5}, {"spr": 6, "gnr": 6, "adl.p": 6, "mtl.p": 6, "lnl.p": 8, "arl.p": 8}
WIDTHS = {"clx": 4, "zen4": 6, "zen5": 8, **SUNNY, **GOLDEN, **ATOMS}
KINDS, CPUS = {"": "any", "p": "performance", "e": "efficiency", "l": "low-power"}, {"": 0, "p": 0, "e": 2, "l": 3}
CYCLES = 3000  # in one unit of the simulator's work


@dataclass
class Kernel:
    """One iteration of a loop."""
    verdict: str
    instructions: float  # of one operation each
    accesses: float = 0
    branches: float = 1
    scalar: float = 0  # FLOPs
    vector: float = 0  # FLOPs, four to an instruction
    divisions: float = 0  # vector instructions, of 8 cycles each
    chain: float = 0  # cycles of the longest chain of dependent arithmetic
    lines: dict = field(default_factory=dict)  # that come from each level
    in_flight: float = 1  # how many of those the hardware can fetch at once
    mispredictions: float = 0
    code_misses: float = 0


KERNELS = {
    # a[i] = b[i] + s * c[i] on 8 doubles: 4 loads, 2 FMAs, 2 stores, 2 for the loop; 3 lines.
    "stream": Kernel("memory-bandwidth", 10, accesses=6, vector=16, lines={"memory": 3}, in_flight=14),
    # p = p->next in a gigabyte, and in a few megabytes.
    "chase": Kernel("memory-latency", 3, accesses=1, lines={"memory": 1}),
    "chase-l3": Kernel("l3", 3, accesses=1, lines={"L3": 1}),
    # One step of a 4 x 12 register block: 12 FMAs on two ports, 3 loads, 4 broadcasts, 3 for the loop.
    "dgemm": Kernel("arithmetic", 22, accesses=7, vector=96, chain=6, lines={"L2": 0.5}, in_flight=8),
    # if (random[i] & 1) sum += i: every other guess is wrong.
    "branchy": Kernel("mispredictions", 6, accesses=1, branches=2, mispredictions=0.5),
    # a[i] = b[i] / c[i] on 4 doubles in L1.
    "divide": Kernel("division", 6, accesses=3, vector=4, divisions=1),
    # sum += a[i] in L1, in order: each addition takes 4 cycles.
    "sum": Kernel("dependencies", 3, accesses=1, scalar=1, chain=4),
    # The tutorial's stencil without vectors: 3 loads, 4 FLOPs on two ports, a store, and the loop.
    "stencil": Kernel("scalar", 9, accesses=4, scalar=4, chain=2),
    # 16 instructions, which is one line, of straight code that is far larger than the instruction cache.
    "big-code": Kernel("front-end", 16, accesses=4, code_misses=1),
}


class Run:
    """The cycles and slots of one iteration on a core of some width."""

    def __init__(self, kernel, width):
        self.divider = 8 * kernel.divisions
        self.busy = max(kernel.instructions / width, kernel.chain, self.divider)
        waits = {level: lines * LATENCY[level] / kernel.in_flight for level, lines in kernel.lines.items()}
        self.fetching = sum(waits.values())
        self.stalled = max(self.fetching - self.busy, 0)
        self.stalls = {level: self.stalled * waits.get(level, 0) / (self.fetching or 1) for level in LATENCY}
        self.beyond_l2 = waits.get("L3", 0) + waits.get("memory", 0)
        self.starved = kernel.code_misses * CODE_MISS + kernel.mispredictions * REFETCH
        self.wasted = kernel.mispredictions * (WRONG_PATH + RECOVERY)
        self.cycles = self.busy + self.stalled + self.starved + self.wasted
        self.back_end_slots = width * (self.busy + self.stalled) - kernel.instructions
        self.issued = kernel.instructions + width * kernel.mispredictions * WRONG_PATH
        # Cycles with no operation ready, and those with one or two.
        self.no_port = max(self.busy - kernel.instructions, 0)
        per_cycle = kernel.instructions / (self.busy - self.no_port)
        self.ports = {ports: (self.busy - self.no_port) * max(1 - abs(per_cycle - ports), 0) for ports in (1, 2, 3)}


def intel_counts(kernel, run, width):
    lines = {level: kernel.lines.get(level, 0) for level in LATENCY}
    counts = {
        "IDQ_UOPS_NOT_DELIVERED_CORE": width * run.starved,
        "IDQ_UOPS_NOT_DELIVERED_CYCLES_0_UOPS_DELIV_CORE": run.starved,
        "UOPS_ISSUED_ANY": run.issued, "UOPS_EXECUTED_THREAD": run.issued, "IDQ_MITE_UOPS": run.issued,
        "UOPS_RETIRED_RETIRE_SLOTS": kernel.instructions, "UOPS_RETIRED_SLOTS": kernel.instructions,
        "INT_MISC_RECOVERY_CYCLES": kernel.mispredictions * RECOVERY,
        "INT_MISC_CLEAR_RESTEER_CYCLES": kernel.mispredictions * REFETCH,
        "INT_MISC_CLEARS_COUNT": kernel.mispredictions, "BR_MISP_RETIRED_ALL_BRANCHES": kernel.mispredictions,
        "BR_INST_RETIRED_ALL_BRANCHES": kernel.branches,
        "ICACHE_16B_IFDATA_STALL": kernel.code_misses * CODE_MISS, "ICACHE_DATA_STALLS": kernel.code_misses * CODE_MISS,
        "CYCLE_ACTIVITY_STALLS_TOTAL": run.stalled + run.no_port + run.starved,
        "CYCLE_ACTIVITY_STALLS_MEM_ANY": run.stalled, "EXE_ACTIVITY_BOUND_ON_LOADS": run.stalled,
        "EXE_ACTIVITY_EXE_BOUND_0_PORTS": run.no_port, "EXE_ACTIVITY_1_PORTS_UTIL": run.ports[1],
        "EXE_ACTIVITY_2_PORTS_UTIL": run.ports[2], "EXE_ACTIVITY_2_3_PORTS_UTIL": run.ports[2] + run.ports[3],
        "MEM_LOAD_RETIRED_L2_HIT": lines["L2"], "MEM_LOAD_RETIRED_L1_MISS": sum(lines.values()),
        "MEM_INST_RETIRED_ALL": kernel.accesses, "MEM_UOP_RETIRED_ANY": kernel.accesses,
        "OFFCORE_REQUESTS_OUTSTANDING_CYCLES_WITH_DATA_RD": run.beyond_l2,
        "OFFCORE_REQUESTS_OUTSTANDING_ALL_DATA_RD:THRESHOLD=0x4": run.beyond_l2 * (kernel.in_flight >= 4),
        "OFFCORE_REQUESTS_OUTSTANDING_ALL_DATA_RD:THRESHOLD=0xC": run.beyond_l2 * (kernel.in_flight >= 12),
        "ARITH.DIVIDER_ACTIVE": run.divider, "ARITH_DIVIDER_ACTIVE": run.divider, "ARITH_DIV_ACTIVE": run.divider,
        "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE": kernel.scalar,
        "FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE": kernel.vector / 4,
        # The sibling thread is halted.
        "CPU_CLK_UNHALTED_REF_XCLK": run.cycles / 100, "CPU_CLK_UNHALTED_ONE_THREAD_ACTIVE": run.cycles / 100,
        "CPU_CLK_UNHALTED_DISTRIBUTED": run.cycles,
    }
    for prefix in ("CYCLE_ACTIVITY", "MEMORY_ACTIVITY"):
        counts[f"{prefix}_STALLS_L1D_MISS"] = run.stalled
        counts[f"{prefix}_STALLS_L2_MISS"] = run.stalls["L3"] + run.stalls["memory"]
        counts[f"{prefix}_STALLS_L3_MISS"] = run.stalls["memory"]
    counts |= {f"MEMORY_STALLS_{level[:3].upper()}": stalls for level, stalls in run.stalls.items()}
    counts["OFFCORE_REQUESTS_OUTSTANDING_DATA_RD:THRESHOLD=0x4"] = run.beyond_l2 * (kernel.in_flight >= 4)
    return counts


def atom_counts(kernel, run, width):
    slots = {"RETIRING": kernel.instructions, "BAD_SPECULATION": width * run.wasted, "FE_BOUND": width * run.starved,
             "BE_BOUND": run.back_end_slots}
    stalls = {"L2_HIT": run.stalls["L2"], "L2_MISS": run.stalls["L3"] + run.stalls["memory"],
              "LLC_HIT": run.stalls["L3"],
              **dict.fromkeys(["DRAM_HIT", "LLC_MISS", "LLC_MISS_LOCALMEM"], run.stalls["memory"])}
    return {
        **{f"TOPDOWN_{name}_ALL{suffix}": count for name, count in slots.items() for suffix in ("", "_P")},
        **{f"MEM_BOUND_STALLS_LOAD_{name}": count for name, count in stalls.items()},
        "TOPDOWN_BAD_SPECULATION_MISPREDICT": width * run.wasted,
        "TOPDOWN_FE_BOUND_FRONTEND_LATENCY": width * run.starved,
        "TOPDOWN_FE_BOUND_ICACHE": width * kernel.code_misses * CODE_MISS,
        "LD_HEAD_ANY_AT_RET": run.stalled, "LD_HEAD_L1_MISS_AT_RET": run.stalled, "ARITH_DIV_ACTIVE": run.divider,
        "BR_MISP_RETIRED_ALL_BRANCHES": kernel.mispredictions, "BR_INST_RETIRED_ALL_BRANCHES": kernel.branches,
        **dict.fromkeys(["FP_FLOPS_RETIRED_FP64", "FP_FLOPS_RETIRED_DP"], kernel.scalar + kernel.vector),
    }


def amd_counts(kernel, run, width):
    # A prefetcher brings a stream into L2, from where it then enters L1.
    memory = kernel.lines.get("memory", 0)
    prefetched = memory * (kernel.in_flight > 1)
    return {
        "CPU_CLOCKS_UNHALTED": run.cycles, "RETIRED_INSTRUCTIONS": kernel.instructions,
        "RETIRED_UOPS": kernel.instructions, "UOPS_DISP_FROM_ANY": kernel.instructions + width * run.wasted,
        "DISPATCH_STALLS_PER_SLOT_FRONTEND": width * run.starved,
        f"DISPATCH_STALLS_PER_SLOT_FRONTEND:THRESHOLD={width:#x}": run.starved,
        "DISPATCH_STALLS_PER_SLOT_BACKEND": run.back_end_slots,
        "EX_NO_RETIRE_LOAD_NOT_COMPLETE": run.stalled, "EX_NO_RETIRE_NOT_COMPLETE": run.back_end_slots / width,
        "RETIRED_MISP_BRANCH_INSTR": kernel.mispredictions,
        "RETIRED_SSE_AVX_FLOPS_ALL": kernel.scalar + kernel.vector,
        "FP_OPS_RETIRED_BY_WIDTH_SCALAR_UOPS_RETIRED": kernel.scalar,
        "FP_OPS_RETIRED_BY_WIDTH_ALL": kernel.scalar + kernel.vector / 4,
        "FP_OPS_RETIRED_BY_TYPE_VECTOR_DIV": kernel.divisions,
        "LS_ANY_FILLS_FROM_SYS_LOCAL_L2": kernel.lines.get("L2", 0) + prefetched,
        "LS_ANY_FILLS_FROM_SYS_LOCAL_CCX": kernel.lines.get("L3", 0),
        "LS_ANY_FILLS_FROM_SYS_DRAM_IO_ALL": memory - prefetched, "L2_PF_MISS_IN_L3": prefetched,
        "LS_ALLOC_MAB_COUNT": run.fetching * kernel.in_flight,
    }


def settings(script):
    """The environment that programs/kernels.c needs."""
    return {"KERNELS_SCRIPT": script, "KERNELS_SIMCTL": harness.SIMULATOR / "pmugate-simctl"}


def encodings(node, family):
    """The simulator's name for each core event that `analyze` counts: its control value without the mode bits."""
    family, _, kind = family.partition(".")
    core = [event for event in json.loads(node.pmugate("events", "--cpu", family, "--json").stdout)
            if event["unit"] == "core" and event["core_kind"] in ("any", KINDS[kind])]
    listed = {event["vendor_name"].replace(".", "_"): event for event in core if event["vendor_name"]}
    listed |= {event["vendor_name"]: event for event in core}
    listed |= {event["name"]: event for event in core if event["name"] not in listed}
    trial = node.pmugate("analyze", "-C", CPUS[kind], "--once", "--no-regions", "--json", "-", "true")
    found = {}
    for event in (event for group in json.loads(trial.stdout)["groups"] for event in group["events"]):
        # Of events that are joined by a slash, a core counts the first that it has.
        name = next((each for each in event["name"].split("/") if each in listed), None) if kind else event["name"]
        if name and event["counter"].startswith("PMC") and event["kind"] == "count":
            control = int(listed[name]["control"], 16) & ~0x410000
            for option in event["options"].split(":")[1:]:
                control |= 1 << 18 if option == "EDGEDETECT" else int(option.removeprefix("THRESHOLD="), 16) << 24
            if "EDGEDETECT" in event["options"] and not control >> 24 & 0xFF:
                control |= 1 << 24
            found[name + event["options"]] = control
    return found


def rates(kernel, family, known):
    """The simulator's rates while the kernel runs, by unit and encoding. `known` is from `encodings`."""
    width = WIDTHS[family]
    run = Run(kernel, width)
    scale = CYCLES / run.cycles
    counts = (amd_counts if "zen" in family else atom_counts if family in ATOMS else intel_counts)(kernel, run, width)
    found = {("core", encoding): scale * counts.get(name, 0) for name, encoding in known.items()}
    found["fixed", 0] = scale * kernel.instructions
    if family in SUNNY | GOLDEN:
        slots = [kernel.instructions, width * run.wasted, width * run.starved, run.back_end_slots]
        slots += [0, width * run.wasted, width * run.starved, width * run.stalled] if family in GOLDEN else []
        found["topdown", 0] = width * CYCLES
        found |= {("topdown", 1 + index): 255 * each / (width * run.cycles) for index, each in enumerate(slots)}
    if family == "spr":
        found |= {("imc", 0xCF05): scale * kernel.lines.get("memory", 0) / SPR_CHANNELS + 0.6, ("imc", 0xF005): 0}
    return {key: round(rate) for key, rate in found.items()}


def script(node, family, kernels, play="run {name}".format):
    """The lines for programs/kernels.c that give each kernel its rates, and then `play(name=...)`."""
    known, lines, now = encodings(node, family), [], {}
    for name, kernel in kernels.items():
        wanted = rates(kernel, family, known)
        lines += [f"set-rate {unit} {encoding} {rate}" for (unit, encoding), rate in wanted.items() - now.items()]
        lines.append(play(name=name))
        now = wanted
    return lines
