"""libmsr's energy, clock and thermal calls, through a daemon on a simulated node."""
import os
import re

import harness
import pytest

ROWS = harness.ROOT / "tests/e2e/programs/libmsr_readings.c"
SHAPE = {"sockets": 2, "cores": 2, "threads": 2}
# What a row must say on standard error, besides that the node is simulated. The others must say nothing.
MESSAGES = {
    "power_info": ["there is no socket 2"],
    "thermal_dumps": ["cannot read the settings of thermal interrupts"],
    "single_registers": ["0x610", "no logical processor 8", "no core 2", "no thread 2", ":1: there is no socket 2"],
    "changes_are_refused": ["leaves power limits to the administrator", "the CPU's frequency", "batch 13"],
    "what_is_not_read_is_unknown": ["cannot read the clock modulation", "IA32_MISC_ENABLE", "turbo", "CSR calls"],
    "errors_and_memory": ["Error: <libmsr> failure at run time: 100%s: :main.c::7\n", "unknown error -2147483648"],
    "no_daemon_to_return_to": ["/nonexistent"],
    "null_pointers": ["NULL was passed for the stream"],
    "child_outlives_the_lease": ["cannot read the energy"],
}


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(**SHAPE)


@pytest.fixture(scope="module")
def rows(compile_program):
    return compile_program(ROWS, against="pmugate-msr")


@pytest.mark.parametrize("row", re.findall(r"^ROW\(([a-z]\w+)\)", ROWS.read_text(), re.M))
def test_row(node, rows, row):
    writes = node.accesses()[1]
    said = re.sub(".*come from a simulator.*\n", "", node.run(rows, row).stderr)
    assert [text for text in MESSAGES.get(row, []) if text not in said] == [] and (row in MESSAGES or not said), said
    assert node.accesses()[1] == writes


def test_a_lost_daemon_costs_the_intervals_without_it(simulator, rows):
    node = simulator(**SHAPE)
    process = node.popen(rows, "_lost_daemon")
    for step in node.kill, node.start:
        assert "waiting\n" in iter(process.stdout.readline, ""), process.stderr.read()
        step()
        print(file=process.stdin, flush=True)
    output, errors = process.communicate()
    assert process.returncode == 0 and "pmugated" in errors and "MPERF were interrupted" in errors, output + errors


def test_without_the_class_energy_only_the_clocks_are_known(simulator, rows):
    node = simulator(policy=f'[users]\n{os.geteuid() or "nobody"} = ["core"]\n')
    done = node.run(*harness.UNPRIVILEGED, rows, "_no_energy")
    assert done.stdout.startswith("nan nan Socket 0:\n  bits            = nan\n  current p-state = nan MHz\n")
    assert done.stdout.split()[-6:-4] == ["0", "0"] and "class 'energy'" in done.stderr


def test_without_a_daemon_nothing_is_known(rows):
    done = harness.run(rows, "_no_energy")
    assert done.stdout == "" and "pmugated" in done.stderr
    harness.run(rows, "null_pointers")
    harness.run(rows, "_no_daemon")


def test_energy_goes_on_past_a_wrap(simulator, rows):
    simulator(near_wrap=True).run(rows, "_wrap")


def test_amd_has_the_packages_energy_and_the_clocks(simulator, rows):
    assert "has no such register" in simulator(cpu="zen4").run(rows, "_amd").stderr


@pytest.mark.parametrize("cpu", ["spr", "adl"])
def test_the_example_runs_without_root(simulator, compile_program, cpu):
    node = simulator(cpu=cpu, free_run=True, policy=f'[users]\n{os.geteuid() or "nobody"} = ["core", "energy"]\n')
    example = compile_program(harness.ROOT / "docs/examples/libmsr_power.c", "-Wall", "-Werror", against="pmugate-msr")
    assert re.fullmatch(r"socket 0: [1-9]\d*\.\d W, 65 C\nCPU 0: \d+\.\d\d times the nominal clock\n",
                        node.run(*harness.UNPRIVILEGED, example).stdout)


@pytest.mark.root
def test_power_limits_are_the_kernels(node, rows, tmp_path):
    # Zones are numbered in another order than packages, and the second package has dies and no DRAM zone.
    files = {"cpu/cpu0/topology/physical_package_id": 0, "cpu/cpu2/topology/physical_package_id": 1,
             "cpu/cpu2/topology/die_id": 0}
    for zone, name, limits in [("intel-rapl-mmio:0", "package-0", [(1, 1), (1, 1)]), ("intel-rapl:0", "psys", [(2, 2)]),
                               ("intel-rapl:1", "package-1-die-0", [(95_500_000, 999_424), (114_000_000, 2440)]),
                               ("intel-rapl:2", "package-0", [(205_000_000, 1_000_000), (246_000_000, 7808)]),
                               ("intel-rapl:2/intel-rapl:2:0", "core", [(3, 3)]),
                               ("intel-rapl:2/intel-rapl:2:1", "dram", [(30_125_000, 976)])]:
        files[f"class/powercap/{zone}/name"] = name
        for number, (microwatts, microseconds) in enumerate(limits):
            files[f"class/powercap/{zone}/constraint_{number}_power_limit_uw"] = microwatts
            files[f"class/powercap/{zone}/constraint_{number}_time_window_us"] = microseconds
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    script = 'mount --bind "$0/cpu" /sys/devices/system/cpu && mount --bind "$0/class" /sys/class && exec "$@"'
    done = node.run("unshare", "--mount", "sh", "-c", script, tmp_path, rows, "_limits")
    assert " ".join(re.sub(r"bits    = 0\n|\w+ += |(?<=\d)0+$", "", done.stdout, flags=re.M).split()) == (
        "0 1.0 205.0 0.007808 246.0 0 0.000976 30.125 "
        "0 0.999424 95.5 0.00244 114.0 -1 nan nan "
        "-1 nan nan nan nan -1 nan nan")
    assert "no such DRAM power limit for CPU 2" in done.stderr


@pytest.mark.skipif(bool(harness.sanitizers()), reason="the sanitizers call the kernel")
def test_a_poll_is_one_round_trip(simulator, compile_program, tmp_path):
    source = tmp_path / "polls.c"
    source.write_text("""#include <msr_rapl.h>
#include <msr_thermal.h>
#include <stdlib.h>
int main(int count, char** words) {
    struct therm_stat cores;
    for (int n = atoi(words[1]); n > 0; n--) {
        get_therm_stat(&cores);
        if (poll_rapl_data() != 0 || read_batch(CLOCKS_DATA) != 0 || cores.readout[63] != 40) return 1;
    }
}
""")
    node, program = simulator(sockets=4, cores=16), compile_program(source, against="pmugate-msr")

    def messages(polls):
        node.run("strace", "-e", "trace=%network", "-o", tmp_path / "trace", program, polls)
        return len(re.findall(r"^send", (tmp_path / "trace").read_text(), re.M))

    assert messages(15) - messages(5) == 3 * 10


def test_direct_mode_reads_the_devices(bare, compile_program):
    example = compile_program(harness.ROOT / "docs/examples/libmsr_power.c", "-Wall", "-Werror", against="pmugate-msr")
    library = (harness.PREFIX / "lib/pmugate/libpmugate-msr.so.0").resolve()
    done = bare(f"LIKWID_MODE=0 {example}", flags=["--free-run", "--cpuid-in", library])
    assert re.match(r"socket 0: [1-9]\d*\.\d W, \d\d C\nCPU 0: ", done.stdout), done.stdout + done.stderr
