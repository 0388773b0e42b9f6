"""A daemon that was built from other CPU descriptions than its client: see tests/other_description/families.cpp."""
import shutil

import harness
import launching
import pytest
from borrower import BRANCHES

OTHER = harness.BUILD / "tests/other_description"


@pytest.fixture
def other_simulator():
    nodes = []

    def start(**options):
        nodes.append(harness.Simulator(**options))
        nodes[-1].command[0] = OTHER / "pmugate-sim"
        return nodes[-1].start()

    yield start
    for node in nodes:
        node.close()


@pytest.fixture(scope="module")
def program(compile_program):
    return launching.launched_program(compile_program)


def measure(node, program, events, cpus="0"):
    """The counts of each event on each CPU, by the name of its counter; and what was said."""
    result, done = launching.measure(node, "-C", cpus, "-g", events, program, "work", 1000, check=False)
    names = [event["counter"] for event in result["groups"][0]["events"]]
    return dict(zip(names, result["tables"][0]["counts"])), done.stderr


def test_what_both_know_counts_the_same(simulator, other_simulator, program):
    usual, other = simulator(), other_simulator()
    expected, _ = measure(usual, program, "MEM_DP")
    assert len({expected[name][0] for name in ("FIXC0", "FIXC1", "FIXC2", "PMC0", "PWR0", "PWR3", "MBOX0C0")}) == 7
    assert measure(other, program, "MEM_DP")[0] == expected


def test_what_the_daemon_lacks_is_missing_and_the_rest_is_counted(other_simulator, program):
    events = "BR_INST_RETIRED_ALL_BRANCHES:PMC0,OFFCORE_RESPONSE_0_OPTIONS:PMC1:MATCH0=0x1:MATCH1=0x1," \
             "VOLTAGE_CORE:VTG0,PWR_PP0_ENERGY:PWR1"
    counts, said = measure(other_simulator(), program, events)
    assert counts["PMC0"] == [600 * 1000] and counts["PMC1"] == counts["VTG0"] == counts["PWR1"] == [None]
    assert "another release than this client, and does not know them" in said
    assert "lacks some of that unit's counters or filters" in said


def test_a_daemon_without_the_bridges_to_memory_counts_the_rest(other_simulator, program):
    counts, said = measure(other_simulator(), program, "M2M_CLOCKTICKS:M2M1C0,CAS_COUNT_RD:MBOX0C0")
    assert counts["M2M1C0"] == [None] and counts["MBOX0C0"] == [40 * 1000]
    assert "another release than this client, and does not know them" in said


def test_a_reason_names_the_clients_counter(simulator, other_simulator, program):
    said = [measure(start(watchdog=True), program, "CPU_CLK_UNHALTED_CORE:FIXC1," + ",".join(
        f"GENERIC_EVENT:PMC{n}:CONFIG={n + 1}" for n in range(8)))[1] for start in (simulator, other_simulator)]
    assert "the kernel holds FIXC1" in said[0] and said[1] == said[0]


@pytest.mark.parametrize("register", [["0x38D", "0x200"], ["--unit", "imc", "--box", "1", "0xD8", "0x400304"]])
def test_a_write_reaches_the_register_that_was_named(other_simulator, register):
    node = other_simulator()
    node.popen(harness.PMUGATE, "reg", "write", "--hold", "100s", *register)
    harness.wait_until(lambda: "granted" in node.log)
    assert int(node.pmugate("reg", "read", *register[:-1]).stdout.split()[-1], 16) == int(register[-1], 16)


def test_a_client_follows_a_daemon_that_is_updated_under_it(simulator, borrower):
    node = simulator()
    client = borrower(node)
    assert client.start(BRANCHES) == 0
    node.stop()
    node.registers.unlink()
    node.command[0] = OTHER / "pmugate-sim"
    node.start()
    assert client.start(BRANCHES) == 0
    assert "0x4100c4" in node.pmugate("status").stdout.lower()


def test_a_family_that_only_the_daemon_knows_is_generic_on_each_kind_of_core(other_simulator, program):
    counts, _ = measure(other_simulator(cpu="toy"), program, "BRANCH", cpus="0,1")
    assert counts["FIXC0"] == [4500 * 1000, 4500 * 2000] and counts["PMC0"] == [600 * 1000, 600 * 2000]


@pytest.mark.root
@pytest.mark.parametrize("cpu, events", [
    ("skylakex", "GENERIC_EVENT:PMC0:CONFIG=0xC4,CAS_COUNT_RD:MBOX1C0"), ("zen3", "GENERIC_EVENT:PMC0:CONFIG=0xC2")])
def test_the_real_daemon_counts_the_same_on_the_mock_node(mocknode, compile_program, open_path, cpu, events):
    """On Zen 3 only the client knows the family."""
    for folder in "sbin", "libexec/pmugate":
        (open_path / folder).mkdir(parents=True)
    shutil.copy(OTHER / "pmugated", open_path / "sbin")
    for helper in OTHER / "pmugate-discover", harness.PREFIX / "libexec/pmugate/pmugate-policy":
        shutil.copy(helper, open_path / "libexec/pmugate")
    command = [compile_program("programs/mode_user.c"), 1, events]
    other = harness.run(harness.MOCKNODE / "on-pmugate", open_path, "--expect-restored", "--cpu", cpu, "--", *command)
    assert other.stdout == mocknode(*command, cpu=cpu).stdout and float(other.stdout.split()[0]) > 0

    # A helper and a daemon share indices, so they must be of one build.
    shutil.copy(harness.PREFIX / "libexec/pmugate/pmugate-discover", open_path / "libexec/pmugate")
    mixed = harness.run(harness.MOCKNODE / "on-pmugate", open_path, "--cpu", cpu, "--", "true", check=False)
    assert mixed.returncode == 1 and "install the same release of both" in mixed.stderr
