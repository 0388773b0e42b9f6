"""Encoding must not slow down with the number of events that a table holds, and lists of them must stay quick."""
import json

import rig
from rig import harness

STAND_IN = harness.PREFIX / "lib/pmugate/bin/likwid-perfctr"
DATA = {"XDG_DATA_HOME": rig.scratch()}


def encode(family, text, when="first"):
    return lambda: rig.figure(harness.run(harness.BUILD / "tests/bench/bench-events", family, text, env=DATA).stdout,
                              f"us {when}")


def command(*arguments, **options):
    return lambda: 1e3 * rig.seconds(lambda: harness.run(harness.PMUGATE, "events", *arguments, env=DATA, **options))


def import_events(family, count):
    path = rig.scratch() / f"{family}.json"
    path.write_text(json.dumps([{"EventName": f"MADE_UP.N{n}", "EventCode": "0x99", "UMask": hex(n % 256),
                                 "BriefDescription": "words " * 15} for n in range(count)]))
    harness.run(harness.PMUGATE, "events", "import", "--cpu", family, path, env=DATA)


MEMORY = "INSTR_RETIRED_ANY,FP_ARITH_INST_RETIRED_SCALAR_DOUBLE,PWR_PKG_ENERGY,CAS_COUNT_RD,CAS_COUNT_WR"
rig.below("encode 15 built-in events, first call", rig.best(encode("clx", MEMORY)), "us", 1000)
rig.below("encode 256 CHA events", rig.best(encode("gnr", "REQUESTS_READS_LOCAL,TOR_INSERTS_IA_MISS")), "us")

common, rare = rig.best(encode("clx", "L1D_REPLACEMENT:PMC0"), encode("clx", "OCR.ALL_READS.L3_HIT.ANY_SNOOP:PMC0"))
rig.within("encode one event of the long table, first call", rare, common, "us", 3, "a common one")
rig.below("encode 4 rare events in each of 144 CHAs", rig.best(encode("gnr", ",".join(
    f"UNC_CHA_TOR_INSERTS.IA_{name}" for name in ("HIT_CRD", "HIT_RFO", "MISS_CRD", "MISS_RFO")))), "us", 2000)

# Zen 2 has the fewest names, and Cascade Lake the most.
for family in "zen2", "clx":
    rig.below(f"pmugate events, {family}", rig.best(command("--cpu", family)), "ms", 50)
    rig.below(f"pmugate events --json, {family}", rig.best(command("--cpu", family, "--json")), "ms", 100)
    rig.below(f"pmugate events, a search, {family}", rig.best(command("--cpu", family, "l2", "miss")), "ms", 100)
    rig.below(f"pmugate events, a mistyped name, {family}",
              rig.best(command("--cpu", family, "RETIRED_INSTRUCTION_COUNT:PMC0", check=False)), "ms", 50)
for family in "zen2", "clx", "gnr":
    with rig.simulator(cpu=family) as node:
        maps, stand_in = rig.best(lambda: rig.figure(node.run(rig.build("event_map.c")).stdout, "ms"),
                                  lambda: 1e3 * rig.seconds(lambda: node.run(STAND_IN, "-e")))
    rig.below(f"perfmon_init_maps, {family}", maps, "ms", 50)
    rig.below(f"likwid-perfctr -e, {family}", stand_in, "ms", 100)

import_events("spr", 10)
import_events("emr", 40_000)
rig.below("load a table of 40,000 events and encode one", rig.best(encode("emr", "MADE_UP.N7")), "us", 1000)
large, small = rig.best(encode("emr", "MADE_UP.N7", "later"), encode("spr", "MADE_UP.N7", "later"))
rig.within("the same again", large, small, "us", 4, "a table of 10")
rig.below("load libpfm4 and encode one of its events", rig.best(encode("skx", "L2_RQSTS.DEMAND_RFO_MISS")), "us")
rig.finish()
