"""Desktop and laptop CPUs from Ice Lake on, through the daemon and both of its engines."""
import pytest
from launching import counts, launched_program, measure

ENGINES = ("registers", "perf")
WORK = 1000


@pytest.fixture(scope="module")
def program(compile_program):
    return launched_program(compile_program)


@pytest.mark.parametrize("family, unit, controllers, engine", [
    ("icl", "imc", 1, "perf"), ("rkl", "imc", 1, "registers"), ("tgl", "imc_free", 2, "registers"),
    ("adl", "imc_free", 2, "perf"), ("mtl", "imc_free", 2, "registers"), ("lnl", "imc_free", 2, "perf"),
    ("arl", "imc_free", 2, "registers")])
def test_memory_traffic_is_that_of_all_controllers(simulator, program, family, unit, controllers, engine):
    node = simulator(family, engine=engine, watchdog=True)
    node.set_rate(unit, 1, 40)
    node.set_rate(unit, 2, 15)
    result, _ = measure(node, "-C", 0, "-g", "MEM", program, "work", WORK)
    volume = result["tables"][0]["total"]["metrics"]["Memory data volume [GBytes]"]
    assert volume == pytest.approx(1e-9 * 64 * (40 + 15) * WORK * controllers)
    assert result["engine"] == engine and node.changed() == []


@pytest.mark.parametrize("engine", ENGINES)
def test_each_of_three_kinds_of_core_counts_its_own_encoding(simulator, program, engine):
    node = simulator("arl", cores=4, engine=engine, watchdog=True)
    events = "TOPDOWN_BE_BOUND_ALL_P,BR_INST_RETIRED_COND_TAKEN_FWD"
    # Intel's codes. None stands for a core that lacks the event, and bit 40 begins Lion Cove's second umask.
    for cpu, encodings in {0: (None, 1 << 40 | 0xC4), 2: (0x02A4, None), 3: (0x0074, None)}.items():
        result, _ = measure(node, "-C", cpu, "-g", f"{events},INSTR_RETIRED_ANY", program, "work", WORK, check=False)
        assert [counts(result, event) for event in events.split(",")] == [
            [encoding and WORK * node.rate("core", encoding)] for encoding in encodings]


def test_doctor_misses_no_kind_of_core_that_the_model_lacks(simulator):
    assert "no core of that kind" not in simulator("arl", cores=2).pmugate("doctor").stdout


def test_topology_lists_the_cpus_of_each_kind(simulator):
    assert "P-core    0-1\nE-core    2\nLP E-core 3\n" in simulator("arl", cores=4).pmugate("topology").stdout
