#!/usr/bin/env python3
"""perfmon_getMetric beside LIKWID's, and what it costs to find, write and load groups, small and large."""
import rig

if rig.has_mocknode():
    program = rig.build("../e2e/groups_metric.c", against="likwid")
    for cpu, group in [("zen3", "FLOPS_DP"), ("skylakex", "FLOPS_DP"), ("skylakex", "MEM_DP")]:
        ours, theirs = rig.best(lambda: rig.figure(rig.on_pmugate(program, group, 50000, cpu=cpu)),
                                lambda: rig.figure(rig.on_bare_node(program, group, 1000, cpu=cpu)))
        rig.faster(f"{cpu} {group} perfmon_getMetric", ours, theirs, "us", goal=20)


def milliseconds(action):
    return lambda: 1000 * rig.seconds(action)


for cpu, cores, group in [("zen4", 2, "MEMREAD"), ("mtl", 4, "MEM_DP"), ("gnr", 128, "SPECI2M")]:
    with rig.simulator(cpu=cpu, cores=cores, free_run=True) as node:
        def stat(name, env=None):
            return milliseconds(lambda: node.pmugate("stat", "-c", 0, "-g", name, "true", env=env))

        title, dump = f"{cpu}, {cores} cores, {group}", rig.scratch() / "DUMP.txt"
        dump.write_text(node.pmugate("groups", group, "--dump").stdout)
        rig.below(f"{title}: groups --dump",
                  rig.best(milliseconds(lambda: node.pmugate("groups", group, "--dump"))), "ms")
        rig.within(f"{title}: stat with its dump", *rig.best(stat(dump), stat(group)), "ms", 1.25, "the built-in group")
        if cpu != "zen4":
            continue
        for files in 10, 1000:
            site = {"PMUGATE_GROUP_PATH": rig.scratch()}
            for number in range(files):
                (site["PMUGATE_GROUP_PATH"] / f"SITE{number}.txt").write_text(dump.read_text())
            rig.within(f"{title}: stat beside {files} groups of the site", *rig.best(stat(group, site), stat(group)),
                       "ms", 1.25, "none")
            rig.below(f"listing {files} groups of the site",
                      rig.best(milliseconds(lambda: node.pmugate("groups", env=site))), "ms")

rig.below("listing the groups of the largest family",
          rig.best(milliseconds(lambda: rig.harness.run(rig.harness.PMUGATE, "groups", "--cpu", "gnr"))), "ms")
rig.finish()
