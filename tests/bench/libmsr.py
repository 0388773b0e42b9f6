"""libmsr's reading calls on a small and a large simulated node, beside bare round trips with as long an answer."""
import os

import rig

CALLS = rig.build("libmsr_calls.c", against="pmugate-msr")
# The daemon and the bare server both share the caller's CPU.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

for sockets, cores, threads in (1, 2, 1), (2, 64, 2):
    with rig.simulator(sockets=sockets, cores=cores, threads=threads) as node:
        def time(*arguments):
            return rig.figure(node.run(CALLS, *arguments).stdout)

        cpus = sockets * cores * threads
        for name, kind, registers, trips in [("poll_rapl_data", "energy", 2 * sockets, 1),
                                             ("read_batch(CLOCKS_DATA)", "clocks", 2 * cpus, 1),
                                             ("get_therm_stat", "thermal", sockets * cores, 1),
                                             ("dump_therm_data_terse", "dump", sockets * cores, 2),
                                             ("read_batch(COUNTERS_DATA)", "counters", 4 * cpus, 1)]:
            ours, bare = rig.best(lambda: time(kind), lambda: trips * time("bare", registers))
            # A simulated access costs up to an 80th of a round trip. A counter's control is read as well as its count.
            goal = round(1.6 + registers * (2 if kind == "counters" else 1) / 80, 1)
            rig.within(f"{name}, {cpus} CPUs", ours, bare, "us", goal,
                       "a bare round trip" if trips == 1 else f"{trips} bare round trips")
        cycle = rig.best(lambda: time("start"))
        rig.below(f"init_msr, rapl_init, a poll and finalize_msr, {cpus} CPUs", cycle, "us", 2000)
rig.finish()
