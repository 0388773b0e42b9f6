"""The roofs of `pmugate peaks` against likwid-bench's best kernels, on this machine's real CPUs.

likwid-bench runs every kernel that could be the best for a moment. The best two then run for longer, by turns with
`pmugate peaks`.
"""
import json
import os
import re
import shutil
import sys
from pathlib import Path

import rig
from rig import harness

ALLOWED = sorted(os.sched_getaffinity(0))
FLAGS = Path("/proc/cpuinfo").read_text().split()
WIDEST = "avx512" if "avx512f" in FLAGS else "avx"
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # as pmugate has them
TRANSFERS = "load|sum|ddot|store|copy|update|daxpy|stream|triad"


def likwid_bench(kernel, kilobytes, threads, iterations):
    """The FLOP/s, the bytes/s and the seconds of one run."""
    work = f"N:{kilobytes * threads}kB:{threads}"
    text = harness.run("likwid-bench", "-t", kernel, "-W", work, "-i", iterations, env=HUGE_PAGES).stdout
    flops, bandwidth, seconds = (float(re.search(rf"^{name}:\s+(\S+)", text, re.M)[1])
                                 for name in ["MFlops/s", "MByte/s", "Time"])
    return 1e6 * flops, 1e6 * bandwidth, seconds


def finalists(pattern, kilobytes, threads, column):
    """For the two fastest kernels whose names match: a function that gives the rate of a longer run, and the name."""
    listed = re.findall(rf"^({pattern}) - ", harness.run("likwid-bench", "-a").stdout, re.M)
    short = max(2, 2_000_000 // kilobytes)
    first = {kernel: likwid_bench(kernel, kilobytes, threads, short) for kernel in listed}
    best = sorted(first, key=lambda kernel: first[kernel][column])[-2:]
    return lambda: max((likwid_bench(kernel, kilobytes, threads, max(2, int(short * 0.3 / first[kernel][2])))[column],
                        kernel) for kernel in best)


def pmugate_peaks(cpus):
    """The roofs of one run, and its seconds."""
    file = rig.scratch() / "roofs.json"
    seconds = rig.seconds(lambda: harness.run(harness.PMUGATE, "peaks", "-C", cpus, "--json", file,
                                              env={"XDG_CACHE_HOME": rig.scratch()}))
    return json.loads(file.read_text()) | {"seconds": seconds}


def compare(threads):
    cpus = harness.run(harness.PMUGATE, "topology", f"E:N:{threads}").stdout.strip()
    # By the start of the names of our roofs. Memory comes last, and so is timed next to ours.
    rivals = {"dp": finalists(f"peakflops_{WIDEST}(?:_fma)?", 16, threads, 0),
              "sp": finalists(f"peakflops_sp_{WIDEST}(?:_fma)?", 16, threads, 0),
              "l1": finalists(f"(?:{TRANSFERS})_{WIDEST}(?:_fma)?", 24, threads, 1),
              "memory": finalists(f"(?:{TRANSFERS})(?:_mem)?_{WIDEST}(?:_fma)?", max(100_000, 1_000_000 // threads),
                                  threads, 1)}
    theirs, ours = zip(*(({roof: run() for roof, run in rivals.items()}, pmugate_peaks(cpus))
                         for _ in range(rig.TRIES)))
    where = f"{threads} CPU{'s' * (threads > 1)}{' of a busy node' * any(run['busy'] for run in ours)}"
    rig.below(f"pmugate peaks on {where}", min(run["seconds"] for run in ours), "s", goal=10)
    for roof, title, unit in [("dp", "DP", "GFLOP/s"), ("sp", "SP", "GFLOP/s"), ("l1", "L1", "GB/s"),
                              ("memory", "Memory", "GB/s")]:
        their_rate, kernel = max(run[roof] for run in theirs)
        our_rate = max(rate for run in ours for name, rate in run.items() if name.split("_")[0] == roof)
        rig.reaches(f"{title} on {where}", our_rate / 1e9, their_rate / 1e9, unit, 0.95, of=kernel)


if not shutil.which("likwid-bench") or "avx" not in FLAGS:
    print("skip  these rows need likwid-bench and AVX")
    sys.exit()
for count in sorted({1, len(ALLOWED)}):
    compare(count)
rig.finish()
