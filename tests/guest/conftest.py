"""One boot for each CPU and kernel, which all tests share. See README.md."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from guest import CPUS, HERE, HYBRID, KERNELS, Guest

PROGRAMS = {"plain": [], "marked": ["-llikwid"], "perfmon": ["-llikwid"], "papi": ["-lpapi"],
            "pairs": ["-llikwid", "-lpapi"], "spin": ["-llikwid"],
            "libmsr": [f"-I{HERE.parents[1]}/client/api/msr/include", "-Wl,--unresolved-symbols=ignore-all,-E"],
            "unmarked": ["-g", "-O3", "-mavx2", "-mfma", "-fopenmp"],
            "triad": ["-O3", "-mavx2", "-mfma", "-fopenmp", "-llikwid"]}
# Made once, as pytest boots again for a parameter that is equal but not the same object.
BOOTS = [(cpu, kernel) for kernel in KERNELS for cpu in CPUS]
BOOTS += [(cpu, kernel, "lockdown") for cpu, kernel in zip(CPUS, ("6.1", "6.12", "6.1", "6.12"))]
BOOTS += [(HYBRID, "6.12")]
# What a boot under lockdown repeats, in daemon mode, before test_lockdown.py.
UNDER_LOCKDOWN = {"test_a_member_measures_a_marked_triad", "test_whole_run", "test_regions", "test_timeline",
                  "test_markers_add_no_flops", "test_perfmon_calls", "test_selftest",
                  "test_top_down_gives_the_model_s_shares"}
# The first two need a machine on which no other tool has run: LIKWID's traces hide some of the kernel's effects.
ORDER = [f"test_{name}" for name in ("main_job", "kernel", "model", "neighbours", "perf_mode", "counts", "auto",
                                     "libmsr", "analyze", "rdpmc", "slurm_labels", "soak", "lockdown", "hybrid")]
KERNEL_WARNING = re.compile(r"WARNING:|BUG:|Oops|Call Trace|unchecked MSR access|NMI received for unknown|LOCKUP")


def pytest_addoption(parser):
    parser.addoption("--cpu", action="append", choices=(*CPUS, HYBRID), help="only this CPU; may be repeated")
    parser.addoption("--kernel", action="append", choices=KERNELS, help="only this kernel; may be repeated")
    parser.addoption("--prefix", type=Path, help="an installed tree to test without systemd, in place of the packages")
    parser.addoption("--seed", type=int, default=1, help="of the soak")


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    cpus = option.cpu or (*CPUS, HYBRID)
    boots = [boot for boot in BOOTS if boot[0] in cpus and boot[1] in (option.kernel or KERNELS)]
    metafunc.parametrize("booted", boots, ids="-".join, indirect=True, scope="session")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Leaves out what does not apply to a boot, and keeps each boot's tests together, in order."""
    def boot(item):
        return item.callspec.params["booted"]

    def applies(item):
        if (HYBRID in boot(item)) != (item.path.stem == "test_hybrid"):
            return False
        repeated = item.originalname in UNDER_LOCKDOWN and item.callspec.params.get("mode", "daemon") == "daemon"
        if ("lockdown" in boot(item)) != (item.path.stem == "test_lockdown") and not repeated:
            return False
        return (all(boot(item)[0] in mark.args for mark in item.iter_markers("cpus"))
                and all(boot(item)[1] in mark.args for mark in item.iter_markers("kernels")))

    items[:] = sorted(filter(applies, items),
                      key=lambda item: (BOOTS.index(boot(item)), ORDER.index(item.path.stem), item.location[1]))


def pytest_configure(config):
    config.addinivalue_line("markers", "cpus(*names): the test is for these CPUs only")
    config.addinivalue_line("markers", "kernels(*versions): the test is for these kernels only")


@pytest.fixture(scope="session")
def share(request, tmp_path_factory):
    """The folder that the guests see. The programs are built against LIKWID itself, as users' are."""
    folder = tmp_path_factory.mktemp("share")
    folder.chmod(0o755)
    for name, flags in PROGRAMS.items():
        subprocess.run(["cc", "-O2", "-Wall", "-DLIKWID_PERFMON", HERE / f"programs/{name}.c", "-o", folder / name,
                        *flags], check=True)
    shutil.copy(HERE / "programs/arrays.py", folder)
    if request.config.option.prefix:
        shutil.copytree(request.config.option.prefix, folder / "prefix", symlinks=True)
    else:
        for name in ("pmugated", "pmugate"):
            [package] = HERE.parents[1].glob(f"build/deb/{name}_*.deb")
            shutil.copy(package, folder)
    return folder


@pytest.fixture(scope="session")
def booted(request, share):
    cpu, kernel, *lockdown = request.param
    # The newer kernel's two CPUs are SMT siblings, which covers both topologies without more boots.
    guest = Guest(cpu, kernel, 2 if kernel == "6.12" and cpu != HYBRID else 1, share, bool(lockdown))
    try:
        guest.set_up()
        guest.run("dmesg --clear")
        yield guest
    finally:
        guest.close()


@pytest.fixture
def untouched(booted):
    """The guest, with the watchdog on. Afterwards the kernel must have logged no warning."""
    assert booted.text("/proc/sys/kernel/nmi_watchdog") == "1\n"
    yield booted
    for actor in list(booted.actors):
        actor.kill()
    if booted.killed and not booted.lockdown:  # the next process in direct mode restores what a killed one left
        booted.killed = False
        booted.stat("direct", "-g BRANCH true", check=False)
    log = booted.run("dmesg --read-clear").out
    if KERNEL_WARNING.search(log):
        pytest.fail(log, pytrace=False)


@pytest.fixture
def guest(untouched):
    """The same, with the tests' daemon running."""
    if not untouched.daemon and not (untouched.lockdown and untouched.packaged):
        # Emulated NMIs are so slow that perf would lower its sampling rate until it stops the watchdog at each one.
        untouched.sysctl(perf_cpu_time_max_percent=0)
        untouched.start_daemon()
    return untouched


@pytest.fixture
def perf_engine(guest):
    """The tests' daemon counts with the engine perf."""
    def restart(engine):
        guest.stop_daemon()
        guest.engine = engine
        guest.start_daemon()

    restart("perf")
    yield
    restart("registers")


@pytest.fixture
def eager_watchdog(guest):
    """The watchdog's NMI comes after a second's worth of cycles. A busy host must not pass for a soft lockup."""
    guest.sysctl(soft_watchdog=0, watchdog_thresh=1)
    yield
    guest.sysctl(watchdog_thresh=10, soft_watchdog=1)
