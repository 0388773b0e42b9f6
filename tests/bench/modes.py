"""The marker pair in direct and perf mode beside what it cannot do without."""
import rig
from rig import harness

FLOORS = rig.build("pair_floors.c")
GENERAL = ",".join(f"GENERIC_EVENT:PMC{n}:CONFIG=0xC{n + 2}" for n in range(4))
PAPI_EVENTS = "perf::TASK-CLOCK,perf::PAGE-FAULTS,perf::CONTEXT-SWITCHES,perf::CPU-MIGRATIONS"


def markers(mode, events):
    return {"LIKWID_EVENTS": events, "LIKWID_THREADS": "0", "LIKWID_MODE": mode, "LIKWID_FILEPATH": "/dev/null"}


def here(*command, **options):
    return rig.figure(harness.run(*command, **options).stdout)


def on_devices(*arguments, cpu, **options):
    """The journals stay on the mock node."""
    command = ["sh", "-c", 'mount -t tmpfs run /run && exec "$@"', "sh", FLOORS, *arguments]
    flags = ["--cpuid-in", harness.PREFIX / "lib/pmugate/liblikwid.so.5.2"]
    return rig.figure(rig.on_bare_node(*command, cpu=cpu, flags=flags, **options))


def direct_rows():
    # Intel's fixed counters come with any set.
    for cpu, events, registers in (("skylakex", GENERAL, 7), ("zen3", GENERAL, 4)):
        ours, bare = rig.best(lambda: on_devices("markers", 20000, cpu=cpu, env=markers(0, events)),
                              lambda: on_devices("registers", 20000, registers, cpu=cpu), tries=rig.QUICK_TRIES)
        rig.within(f"a direct pair of {registers} counters, on the mock node", ours, bare, "us", 1.3, "bare reads")


def perf_rows():
    if harness.run(FLOORS, "read", 100, check=False).returncode != 0:
        print("skip  the kernel refuses perf_event to this user")
        return
    for name, who in (("", []), (", unprivileged", harness.UNPRIVILEGED))[:2 if harness.UNPRIVILEGED else 1]:
        ours, bare = rig.best(lambda: here(*who, FLOORS, "markers", 100000, env=markers(-1, "SOFTWARE")),
                              lambda: here(*who, FLOORS, "read", 100000), tries=rig.QUICK_TRIES)
        rig.within(f"a perf pair of SOFTWARE{name}", ours, bare, "us", 1.2, "bare reads")


def papi_rows():
    """PAPI counts nothing on a CPU that its libpfm4 does not know, so the mock node shows it a Zen 3."""
    papi = rig.build("pair_floors.c", "-DWITH_PAPI", "-lpapi")
    node = {"cpu": "zen3", "flags": ["--cpuid-in", "/usr/lib/x86_64-linux-gnu/libpfm.so.4"]}
    settings = {"PAPI_EVENTS": PAPI_EVENTS, "PAPI_OUTPUT_DIRECTORY": rig.scratch()}
    ours, theirs = rig.best(
        lambda: here(FLOORS, "markers", 20000, env=markers(-1, "SOFTWARE")),
        lambda: rig.figure(rig.on_bare_node(papi, "papi", 2000, env=settings, **node)))
    rig.below("a perf pair of SOFTWARE, times as fast as PAPI", theirs / ours, "x")


if rig.has_mocknode():
    direct_rows()
    papi_rows()
perf_rows()
rig.finish()
