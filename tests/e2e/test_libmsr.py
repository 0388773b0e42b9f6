"""The libmsr interface, through a daemon on a simulated node."""
import os
import re

import harness
import pytest

ROWS = harness.ROOT / "tests/e2e/programs/libmsr_rows.c"
NAMES = re.findall(r"^ROW\((\w+)\)", ROWS.read_text(), re.M)
INCLUDE = harness.ROOT / "client/api/msr/include"
PROTOTYPE = re.compile(r"^\w+\*? (\w+)\(", re.M)
ONLY_CORE = f'[users]\n{os.geteuid() or "nobody"} = ["core"]\n'


@pytest.fixture(scope="module")
def node(module_simulator):
    node = module_simulator(sockets=2)
    for rate in (("core", 0xC4, 10), ("core", 0xC5, 3), ("fixed", 0, 80), ("fixed", 1, 160), ("fixed", 2, 240),
                 ("pcu", 5, 7)):
        node.set_rate(*rate)
    return node


@pytest.fixture
def user(compile_program):
    return compile_program("programs/libmsr_user.c", against="pmugate-msr")


@pytest.mark.parametrize("row", NAMES)
def test_row(node, compile_program, row):
    node.run(compile_program(ROWS, against="pmugate-msr"), row)
    node.wait_restored()


def test_every_struct_and_function_has_a_check_and_nothing_else_is_exported(prefix):
    counters = (INCLUDE / "msr_counters.h").read_text()
    structs = {"struct_" + name for name in re.findall(r"^struct (\w+) \{", counters, re.M)}
    assert set(NAMES) >= set(PROTOTYPE.findall(counters)) | structs
    functions = {name for header in INCLUDE.iterdir() for name in PROTOTYPE.findall(header.read_text())}
    assert functions - set(NAMES) <= set(re.findall(r"\w+", ROWS.with_name("libmsr_readings.c").read_text()))
    assert harness.exported(prefix / "lib/pmugate/libpmugate-msr.so") == functions


def test_clearing_moves_only_the_callers_zero(node, user):
    def ask(process, line):
        print(line, file=process.stdin, flush=True)
        return int(process.stdout.readline().split()[0])

    one, other = (node.popen(user, "41", "c4") for _ in range(2))
    assert one.stdout.readline() == other.stdout.readline() == "0\n"
    node.work(0, 5)
    assert ask(one, "clear") == 0
    node.work(0, 1)
    assert (ask(one, ""), ask(other, "")) == (10, 60)
    for process in (one, other):
        process.communicate()


@pytest.mark.skipif(bool(harness.sanitizers()), reason="the sanitizers call the kernel")
def test_reading_all_cpus_is_one_round_trip(simulator, user, tmp_path):
    node = simulator(sockets=2, cores=32)

    def messages(reads):
        node.run("strace", "-e", "trace=%network,write", "-o", tmp_path / "trace", user, "41", "c4",
                 input=f"read {reads}\n")
        return len(re.findall(r"^send", (tmp_path / "trace").read_text(), re.M))

    assert messages(30) - messages(10) == 20


@pytest.mark.parametrize("flags, bit", [("43", 17), ("49", 19), ("67", 17), ("51", 20)])
def test_a_refusal_names_the_bit_and_leaves_no_number(simulator, user, flags, bit):
    node = simulator(policy=ONLY_CORE)
    done = node.run(*harness.UNPRIVILEGED, user, flags, "c4", input="clear\ndump\n")
    assert done.stdout.startswith("-1\n-1 0\n") and "pmc0: nan" in done.stdout
    assert f"bit {bit}" in done.stderr and "user mode only" in done.stderr


def test_the_flags_of_libmsrs_examples_count_both_modes_and_both_threads(simulator, user):
    node = simulator(cores=1, threads=2)
    # 0x67 includes the edge bit, which makes another event of it.
    node.set_rate("core", 0x400C4, 16)
    process = node.popen(user, "67", "c4")
    assert process.stdout.readline() == "0\n"
    node.work(1, 10)
    print("read", file=process.stdin, flush=True)
    assert int(process.stdout.readline().split()[0]) == 10 * (16 + 16 // 8 + 1)


@pytest.mark.parametrize("cpu", ["icx", "zen3"])
def test_where_the_cpu_lacks_any_thread_those_flags_work_only_without_smt(simulator, user, cpu):
    done = simulator(cpu=cpu, cores=1, threads=2).run(user, "67", "c4", input="")
    assert done.stdout.startswith("-1\n") and "cannot count a core's other thread" in done.stderr
    node = simulator(cpu=cpu, cores=2, threads=1)
    node.set_rate("core", 0x400C4, 16)
    process = node.popen(user, "67", "c4")
    assert process.stdout.readline() == "0\n"
    node.work(0, 10), node.work(1, 7)
    print("read", file=process.stdin, flush=True)
    assert int(process.stdout.readline().split()[0]) == 10 * (16 + 16 // 8 + 1)


@pytest.mark.parametrize("cpu", ["icx", "zen3"])
@pytest.mark.parametrize("threads", [1, 2])
def test_and_so_does_any_thread_of_a_fixed_counter(simulator, user, cpu, threads):
    done = simulator(cpu=cpu, cores=1, threads=threads).run(user, "41", "c4", input="any\n")
    assert done.stdout == ("0\n0 0\n" if threads == 1 else "0\n0 -1\n")
    assert ("cannot count a core's other thread" in done.stderr) == (threads == 2)


def test_amd_has_general_and_fixed_counters(simulator, user):
    node = simulator(cpu="zen3")
    process = node.popen(user, "41", "1a0")
    assert process.stdout.readline() == "0\n"
    node.work(0, 4)
    assert process.communicate("\n")[0] == f"{4 * node.rate('core', 0x1000000A0)} {4 * node.rate('fixed', 0)}\n"


def test_without_a_daemon_the_error_names_it(user):
    done = harness.run(user, "41", "c4", check=False)
    assert done.returncode == 2 and "pmugated" in done.stderr


@pytest.mark.parametrize("shape", [{}, {"cpu": "spr", "watchdog": True}, {"cpu": "clx", "watchdog": True}], ids=str)
def test_the_example_counts_what_the_perfmon_api_counts_without_root(simulator, compile_program, shape):
    node = simulator(policy=ONLY_CORE, **shape)
    example = compile_program(harness.ROOT / "docs/examples/libmsr_counters.c", against="pmugate-msr")
    perfmon = [compile_program("programs/mode_user.c"), 1, "BR_INST_RETIRED_ALL_BRANCHES:PMC0"]
    lines = node.run(*harness.UNPRIVILEGED, example, *perfmon).stdout.splitlines()
    for cpu in (0, 1):
        branches, instructions, cycles, reference = lines[cpu].split()
        assert int(branches) == 1000 * (cpu + 1) * node.rate("core", 0xC4)
        assert lines[2 + cpu] == f"thread {cpu}: {branches} branches"
        assert lines[4 + cpu] == f"IR0{cpu}: {instructions} UCC0{cpu}:{cycles} URC0{cpu}:{reference}"


def test_cycles_give_their_general_counter_up_to_the_callers_events(simulator, compile_program, tmp_path):
    source = tmp_path / "crowded.c"
    source.write_text("""#include <msr_counters.h>
#include <unistd.h>
int main() {
    init_msr();
    enable_fixed_counters();
    for (int n = 1; n <= 8; n++) set_all_pmc_ctrl(0, 0x41, n, 0xC4, n);
    if (enable_pmc() != 0) return 1;
    usleep(50000);
    dump_fixed_counter_data_terse(stdout);
}
""")
    node = simulator(cpu="spr", watchdog=True, free_run=True)
    done = node.run(compile_program(source, against="pmugate-msr"))
    assert int(done.stdout.split()[1]) >= 50000 * node.rate("clock", 0)
    assert "APERF stands in" in done.stderr


@pytest.mark.parametrize("folder, suffix", [("", ".c"), ("msr/", ".cpp")])
def test_each_header_stands_alone_with_or_without_the_originals_prefix(folder, suffix, tmp_path):
    for header in INCLUDE.iterdir():
        (tmp_path / (header.stem + suffix)).write_text(f"#include <{folder}{header.name}>\n" * 2 + "int nothing;\n")
    (tmp_path / f"own{suffix}").write_text(f"#define PMUGATE_NO_LIBMSR_CPUID\n#include <{folder}cpuid.h>\n"
                                           "int cpuid(void) { return __get_cpuid_max(0, 0) != bit_AVX; }\n")
    flags = harness.run("pkg-config", "--cflags", "pmugate-msr",
                        env={"PKG_CONFIG_PATH": harness.PREFIX / "lib/pkgconfig"})
    harness.run("gcc", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags.stdout.split(),
                *tmp_path.iterdir())
