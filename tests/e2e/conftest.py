"""Fixtures of the end-to-end tests. PMUGATE_BUILD and PMUGATE_PREFIX name the built and the installed tree."""
import contextlib
import functools
import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("borrower", "harness")
import engines  # noqa: E402
import harness  # noqa: E402
import likwid_remote  # noqa: E402
from borrower import Borrower  # noqa: E402

DEBIAN_LIKWID = Path("/usr/lib/x86_64-linux-gnu/liblikwid.so.5.2")


def pytest_addoption(parser):
    parser.addoption("--both-engines", action="store_true",
                     help="run every test on the simulator over the engine perf too, not only those of engines.py")


def pytest_generate_tests(metafunc):
    name = f"{metafunc.module.__name__}::{metafunc.function.__name__}"
    if "engine" in metafunc.fixturenames and engines.is_repeated(name, metafunc.config.option.both_engines):
        metafunc.parametrize("engine", [None, "perf"], ids=["registers", "perf_engine"], indirect=True, scope="module")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only when asked for with -m, as by ./dev test-long")
    config.addinivalue_line("markers", "root: needs root, and mount namespaces")
    config.addinivalue_line("markers", "likwid: needs Debian's LIKWID")
    config.option.markexpr = config.option.markexpr or "not slow"


def need_root():
    if os.geteuid() != 0 or harness.run("unshare", "--mount", "true", check=False).returncode != 0:
        pytest.skip("needs root, with the right to make mount namespaces")


def need_likwid():
    if not DEBIAN_LIKWID.exists():
        pytest.skip("needs Debian 12's likwid package")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root"):
        need_root()
    if item.get_closest_marker("likwid"):
        need_likwid()


@pytest.fixture(scope="session")
def build_dir():
    return harness.BUILD


@pytest.fixture(scope="session")
def prefix():
    return harness.PREFIX


@pytest.fixture
def open_path():
    """Like tmp_path, but other users can enter it, and it is short enough for a socket."""
    folder = harness.open_folder()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def engine(request):
    """The engine of the test's simulators: None for the default, or "perf" where the test is repeated."""
    return getattr(request, "param", None)


def simulators(engine):
    with contextlib.ExitStack() as stack:
        def start(*arguments, **options):
            node = harness.Simulator(*arguments, **{"engine": engine} | options)
            stack.callback(node.close)
            return node.start()

        yield start


@pytest.fixture
def simulator(engine):
    """simulator(cpu="zen3", sockets=2, cores=64, threads=2, watchdog=True, ...) starts a harness.Simulator."""
    yield from simulators(engine)


@pytest.fixture(scope="module")
def module_simulator(engine):
    """The same, for a module's own fixtures."""
    yield from simulators(engine)


@pytest.fixture(scope="session")
def compile_program():
    """compile_program(source, *flags, against="pmugate") builds a C, C++ or Fortran file once and returns the program.

    `source` is absolute or relative to tests/e2e. `against` is one of our pkg-config names, "likwid" for Debian's
    LIKWID (run it on ours with LD_LIBRARY_PATH=PREFIX/lib/pmugate), or None.
    """
    folder = harness.open_folder()

    @functools.cache
    def build(source, *flags, against="pmugate"):
        if against == "likwid":
            need_likwid()
        if "-fopenmp" in flags and harness.blind_to_openmp():
            pytest.skip("ThreadSanitizer cannot follow OpenMP")
        return harness.compile_program(Path(__file__).parent / source, folder, "-O1", *flags, against=against)

    yield build
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def mocknode():
    """mocknode(*command, cpu="skylakex", flags=["--watchdog"], daemon=True, ...) runs a command on the mock node.

    With `daemon` the installed pmugated serves it, our liblikwid stands in for Debian's, and a register that is left
    changed fails the run. Without, the command meets the bare devices. Other options are those of harness.run.
    """
    need_root()
    if harness.sanitizers():
        pytest.skip("mocknode and the sanitizers both stand in for the C library's file calls")

    def run(*command, cpu="skylakex", flags=(), daemon=True, **options):
        rig = [harness.MOCKNODE / "on-pmugate", harness.PREFIX, "--expect-restored"]
        rig = rig if daemon else [harness.MOCKNODE / "mocknode"]
        return harness.run(*rig, "--cpu", cpu, *flags, "--", *command, **options)

    return run


@pytest.fixture(scope="session")
def probe(compile_program):
    """The mock node's own client, built against Debian's LIKWID."""
    return compile_program(harness.MOCKNODE / "probe.c", against="likwid")


@pytest.fixture
def borrower(compile_program):
    """borrower(node, **subprocess options) starts a client of that simulator."""
    return lambda node, **options: Borrower(node.popen(compile_program("programs/borrower.c"), **options))


@pytest.fixture
def load(compile_program):
    """load(simulator or None, NAME=value, ...) starts a program that has loaded liblikwid: a likwid_remote.Remote."""
    yield from likwid_remote.loaders(compile_program("likwid/caller.c", against=None))


@pytest.fixture
def bare(mocknode):
    """Runs a shell script on the mock node with no daemon. Direct mode's journals stay there."""
    def run(script, flags=(), **options):
        flags = ["--cpuid-in", harness.PREFIX / "lib/pmugate/liblikwid.so.5.2", "--cpuid-in", harness.PMUGATE,
                 "--expect-restored", *flags]
        return mocknode("bash", "-ec", "mount -t tmpfs run /run; " + script, daemon=False, flags=flags, **options)

    return run


@pytest.fixture(params=["caller", "unprivileged"])
def who(request):
    """What to put before a command that uses perf_event."""
    prefix = harness.UNPRIVILEGED if request.param == "unprivileged" else []
    refusal = harness.run(*prefix, "perf", "stat", "-e", "page-faults", "true", check=False)
    if refusal.returncode != 0:
        pytest.skip("the kernel refuses perf_event to this user; see kernel.perf_event_paranoid")
    return prefix
