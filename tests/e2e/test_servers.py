"""The units that only some servers have, on simulated nodes."""
import pytest
from launching import counts, launched_program, measure

WORK = 1000
each_engine = pytest.mark.parametrize("engine", ["registers", "perf"])


@pytest.fixture(scope="module")
def program(compile_program):
    return launched_program(compile_program)


def by_counter(result):
    """The counts on the first CPU."""
    names = [event["counter"] for event in result["groups"][0]["events"]]
    return {name: row[0] for name, row in zip(names, result["tables"][0]["counts"])}


@each_engine
@pytest.mark.parametrize("cpu, sockets, boxes, encoding", [
    ("clx", 8, 2, 0), ("icx", 2, 4, 0), ("spr", 16, 20, 1), ("gnr", 8, 12, 1), ("cwf", 2, 12, 1)])
def test_each_bridge_to_memory_counts_on_the_largest_node(simulator, program, engine, cpu, sockets, boxes, encoding):
    node = simulator(cpu, sockets=sockets, cores=1, engine=engine, hbm=cpu == "spr")
    result, _ = measure(node, "-C", f"0-{sockets - 1}", "-g", "M2M_CLOCKTICKS", program, "work", WORK)
    # Each of the simulator's boxes counts one more than the one before.
    assert {name: count for name, count in by_counter(result).items() if name.startswith("M2M")} == {
        f"M2M{box}C0": WORK * (node.rate("m2m", encoding) + box) for box in range(boxes)}
    assert all(count is not None for row in result["tables"][0]["counts"] for count in row)
    assert node.changed() == []


@each_engine
def test_clearwater_forest_counts_slots_with_all_general_counters_taken(simulator, program, engine):
    node = simulator("cwf", engine=engine, watchdog=True)
    events = [f"GENERIC_EVENT:PMC{n}:CONFIG={n + 1}" for n in range(7)]  # the watchdog moves cycles to the eighth
    events += ["TOPDOWN_BAD_SPECULATION_ALL:FIXC4", "TOPDOWN_FE_BOUND_ALL:FIXC5", "TOPDOWN_RETIRING_ALL:FIXC6"]
    result, _ = measure(node, "-C", 0, "-g", ",".join(events), program, "work", WORK)
    found = by_counter(result)
    assert [found[f"FIXC{4 + n}"] for n in range(3)] == [WORK * node.rate("fixed_slots", n) for n in range(3)]
    assert None not in found.values()


def test_a_socket_that_does_not_report_the_platforms_energy_gives_none(simulator):
    node = simulator("gnr", free_run=True)
    node.set_rate("rapl", 4, 0)
    result, done = measure(node, "-C", 0, "-g", "ENERGY", "sleep", 1)
    metrics = result["tables"][0]["total"]["metrics"]
    assert metrics["Energy [J]"] > 0 and metrics["Energy PLATFORM [J]"] is metrics["Power PLATFORM [W]"] is None
    assert "only one socket of a node reports it" in done.stderr


def test_sierra_forest_counts_the_platforms_energy_in_whole_joules(simulator, program):
    result, _ = measure(simulator("srf"), "-C", 0, "-g", "PWR_PKG_ENERGY,PWR_PLATFORM_ENERGY", program, "work", 2**20)
    assert counts(result, "PWR_PKG_ENERGY") == [192] and counts(result, "PWR_PLATFORM_ENERGY") == [256]
