"""MEM_DP on simulated nodes of 2 sockets, from 8 to 512 CPUs."""
import contextlib
import re
from pathlib import Path

import rig

PROGRAM = "../e2e/big_node.c"


def trials(node, cpus):
    """Set-up in ms, a read in us, and the markers' run in ms."""
    markers = {"LIKWID_EVENTS": "MEM_DP", "LIKWID_MODE": 1, "LIKWID_FILEPATH": "/dev/null",
               "LIKWID_THREADS": ",".join(map(str, range(cpus)))}

    def run(job, unit, **options):
        return rig.figure(node.run(rig.build(PROGRAM), job, cpus, "MEM_DP", **options).stdout, unit)

    return [lambda: run("cycle", "ms"), lambda: run("cycle", "us"), lambda: run("markers", "ms", env=markers)]


with contextlib.ExitStack() as stack:
    nodes = {cpus: stack.enter_context(rig.simulator(sockets=2, cores=cpus // 4, threads=2)) for cpus in (8, 64, 512)}
    times = rig.best(*(trial for cpus, node in nodes.items() for trial in trials(node, cpus)), tries=rig.QUICK_TRIES)
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{nodes[512].pid}/status").read_text())[1]
small, middle, large = times[:3], times[3:6], times[6:]
rig.below("set-up on 512 CPUs", large[0], "ms", 50)
rig.below("a read of 512 CPUs", large[1], "us")
rig.below("the daemon's peak memory with 512 threads, simulator included", int(peak) / 1000, "MB", 64)
for index, (job, unit) in enumerate([("set-up", "ms"), ("a read", "us"), ("a thread with 21 marker pairs", "ms")]):
    rig.within(f"{job}, per CPU, with 512", large[index] / 512, max(small[index] / 8, middle[index] / 64), unit, 1.5,
               "with 8 or 64")
rig.finish()
