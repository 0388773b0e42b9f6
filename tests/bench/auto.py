"""What --auto adds to a program, and what a region costs in Python."""
import json
import os
import sys

import rig
from rig import harness

CPUS = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
RESULT = rig.scratch() / "auto.json"
PYTHON = {"PYTHONPATH": harness.PREFIX / "lib/pmugate/python", "PYTHONDONTWRITEBYTECODE": 1}
PYTHON_PAIRS = """
import pmugate, time
with pmugate.region("first"):
    start = time.perf_counter()
for _ in range(50000):
    with pmugate.region("x"):
        pass
print((time.perf_counter() - start) / 50000 * 1e6, "us")
"""


def program(compiler, *flags):
    path = rig.scratch() / f"auto-{compiler}{''.join(flags)}"
    harness.run(compiler, "-O2", "-g", "-fopenmp", *flags, rig.HERE / "auto_regions.c", "-o", path)
    return path


def stat(mode, *arguments):
    return [harness.PMUGATE, "stat", "-o", RESULT, "-C", CPUS, *mode, *arguments]


def slowdown(name, mode, env, *command, goal=1.05):
    """Both times are of the whole `pmugate stat`, so starting the markers and naming the regions are in it."""
    def trial(*flags):
        return lambda: rig.seconds(lambda: harness.run(*stat(mode, *flags, *command), env=env))

    plain, ours = rig.best(trial(), trial("--auto"))
    name += ", folded" if "folded" in json.loads(RESULT.read_text()) else ", every call measured"
    if goal:
        rig.within(f"--auto, {name}", ours, plain, "s", goal, "without")
    else:
        rig.below(f"--auto, {name}: added to a call", (ours - plain) / command[2] * 1e9, "ns")


def rows(where, mode, env):
    for compiler in ("gcc", "clang"):
        openmp = program(compiler)
        slowdown(f"a million parallel regions of 5 us, {compiler}, {where}", mode, env, openmp, "parallel", 10**6, 5000)
        slowdown(f"2,000 parallel regions of 1 ms, {compiler}, {where}", mode, env, openmp, "parallel", 2000, 10**6)
    cost = rig.best(lambda: rig.figure(harness.run(*stat(mode, "-m", sys.executable, "-c", PYTHON_PAIRS),
                                                   env=env | PYTHON).stdout))
    rig.below(f"a Python region, {where}", cost, "us")


speed = {"STEPS_PER_US": max(int(harness.run(program("gcc")).stdout) for _ in range(3))}
with rig.simulator(cores=max(os.sched_getaffinity(0)) + 1) as node:
    # Without the simulator's preloaded library, so the threads run on real CPUs.
    daemon = speed | {"PMUGATE_SOCKET": node.socket}
    rows("FLOPS_DP from a simulated node's daemon", ["-g", "FLOPS_DP"], daemon)
    instrumented = program("gcc", "-finstrument-functions")
    # Successive calls overlap in the pipeline, so each needs a longer chain to take 200 ns.
    took = rig.best(lambda: rig.figure(harness.run(instrumented, "functions", 10**6, 200, env=speed).stderr, "s")) * 1e3
    slowdown("instrumented functions of 200 ns", ["-g", "FLOPS_DP"], daemon, instrumented, "functions", 10**7,
             round(200 + (200 - took)))
    slowdown("an empty instrumented function", ["-g", "FLOPS_DP"], daemon, instrumented, "functions", 2 * 10**8, 0,
             goal=None)
if harness.run("perf", "stat", "-e", "page-faults", "true", check=False).returncode == 0:
    rows("SOFTWARE by perf_event", ["-M", "perf", "-g", "SOFTWARE"], speed)
rig.below("a Python region while nobody measures",
          rig.best(lambda: rig.figure(harness.run(sys.executable, "-c", PYTHON_PAIRS, env=PYTHON).stdout)), "us")
rig.finish()
