"""What pmugate finds on a board. The mock node's registers were modelled apart from the descriptions."""
import re

import pytest
from harness import PMUGATE
from launching import launched_program, measure

FREEZE = "import os; os.pwrite(os.open('/dev/cpu/0/msr', os.O_WRONLY), (1 << 63).to_bytes(8, 'little'), 0x700)"
MODELLED = {
    "skylakex": "INSTR_RETIRED_ANY:FIXC0,BR_INST_RETIRED_ALL_BRANCHES:PMC3,APERF:APERF,TEMP_CORE:TMP0,"
                "CAS_COUNT_RD:MBOX5C3,WBOX_CLOCKTICKS:WBOX3",
    "zen3": "ACTUAL_CPU_CLOCK:FIXC1,RETIRED_INSTRUCTIONS:PMC5,L3_CACHE_REQ:CPMC5,DRAM_CHANNEL_7:DFC3",
}


def counts(output):
    return {line.split()[0]: float(line.split()[-1]) for line in output.splitlines()}


@pytest.mark.parametrize("cpu", MODELLED)
def test_every_modelled_unit_counts(mocknode, probe, cpu):
    found = counts(mocknode(probe, "counts", MODELLED[cpu], cpu=cpu).stdout)
    assert all(found[event.split(":")[0]] > 0 for event in MODELLED[cpu].split(",")), found


@pytest.mark.slow
@pytest.mark.parametrize("cpu, event", [
    ("skylakex", "PWR_DRAM_ENERGY:PWR3"), ("zen3", "RAPL_CORE_ENERGY:PWR0"), ("zen3", "RAPL_PKG_ENERGY:PWR1")])
def test_every_modelled_energy_counter_advances(mocknode, probe, cpu, event):
    assert float(mocknode(probe, "watts", event, cpu=cpu).stdout.split()[0]) > 0


def test_what_the_node_lacks_is_absent_with_its_reason(mocknode):
    report = mocknode(PMUGATE, "doctor", check=False).stdout
    assert re.findall(r"no (\w+) counters", report) == ["cha", "upi", "m2m"]
    assert "8086:2083" in report


def test_an_uncore_that_another_tool_left_frozen_counts(mocknode, probe):
    events = "CAS_COUNT_RD:MBOX0C0,WBOX_CLOCKTICKS:WBOX0"
    usual = mocknode(probe, "counts", events).stdout
    after = mocknode("sh", "-c", '/usr/bin/python3 -c "$0" && exec "$@"', FREEZE, probe, "counts", events).stdout
    assert after == usual and all(counts(usual).values())


def test_reg_reads_the_global_freeze_but_does_not_write_it(mocknode):
    assert mocknode("pmugate", "reg", "read", "0x700").stdout == "0x0\n"
    assert "only counters' controls" in mocknode("pmugate", "reg", "write", "0x700", "0", check=False).stderr


@pytest.mark.parametrize("markers", [[], ["-m"]])
def test_a_half_filled_zen_board_has_its_own_channels_counted(simulator, compile_program, markers):
    node = simulator(cpu="zen3", free_run=True, empty_channels=0b00110011)
    work = 10**11
    result, _ = measure(node, "-C", "0", "-g", "MEM", *markers, launched_program(compile_program), "region", "r", work)
    channels = [event["name"][-1] for event in result["groups"][0]["events"] if event["name"].startswith("DRAM_")]
    assert channels == ["2", "3", "6", "7"]
    lines = sum(node.rate("df", event) for event in (0x3887, 0x38C7, 0x1_0000_3887, 0x1_0000_38C7))
    volume = result["tables"][0]["total"]["metrics"]["Memory data volume [GBytes]"]
    assert volume == pytest.approx(1e-9 * 64 * lines * work, rel=1e-3)
