"""The marker pair through the daemon's engine perf, on the kernel's software events, beside bare round trips."""
import os

import rig
from rig import harness

import staged_pmu

EVENTS = staged_pmu.events(staged_pmu.PAGE_FAULTS, staged_pmu.CONTEXT_SWITCHES, staged_pmu.MIGRATIONS,
                           staged_pmu.MINOR_FAULTS)


def pair(kind, env=None):
    floors = rig.build("pair_floors.c")
    return rig.figure(harness.run(floors, kind, 30000, env=env).stdout)


if os.geteuid() != 0 or not staged_pmu.kernel_allows():
    print("skip  the engine perf needs root, and a kernel that lets root count whole CPUs")
else:
    with staged_pmu.daemon() as daemon:
        markers = {"LIKWID_EVENTS": EVENTS, "LIKWID_THREADS": "0", "LIKWID_MODE": 1, "LIKWID_FILEPATH": "/dev/null"}
        ours, bare = rig.best(lambda: pair("markers", daemon.env | markers), lambda: pair("served"))
    rig.within("a pair of 4 software events through the engine perf", ours, bare, "us", 1.25,
               "bare round trips with a read each")
rig.finish()
