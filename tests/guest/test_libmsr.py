"""libmsr's energy and clocks on the kernel's msr driver, and inside a job's cpuset."""
import pytest

from guest import CYCLES_PER_INSTRUCTION

WATTS = 200


def run(guest, mode, before=""):
    """Checks energy and APERF. Returns CPU 0's APERF, the result of enable_pmc with AnyThread, and the messages."""
    library = f"$(ls {guest.prefix}/lib/{{,*/}}pmugate/libpmugate-msr.so.0 2>/dev/null | head -1)"
    done = guest.run(f"({before} {guest.environment(mode)} LD_PRELOAD={library} libmsr)")
    joules, cycles, [other], [any_thread] = (list(map(float, line.split())) for line in done.out.splitlines())
    for (least, value, most), rate in (joules, WATTS), (cycles, CYCLES_PER_INSTRUCTION):
        assert 0 < 0.99 * rate * least <= value <= 1.01 * rate * most
    return other, any_thread, done.err


@pytest.mark.parametrize("mode", ("daemon", "direct"))
def test_libmsr_reads_energy_and_clocks(guest, mode):
    other, any_thread, _ = run(guest, mode)
    assert other >= 0 and any_thread == (0 if guest.cpu == "clx" else -1)


@pytest.mark.cpus("clx")
@pytest.mark.kernels("6.12")
def test_libmsr_in_a_cpuset_of_half_a_core(guest):
    guest.run("groupadd -f pmugate")
    guest.stop_daemon()
    guest.start_daemon()
    had_cpusets = "cpuset" in guest.text("/sys/fs/cgroup/cgroup.subtree_control")
    guest.run("(cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control; mkdir -p half; echo 1 >half/cpuset.cpus)")
    job = "echo 0 >/sys/fs/cgroup/half/cgroup.procs; setpriv --reuid 4000 --regid 4000 --groups pmugate env"
    other, any_thread, said = run(guest, "daemon", job)
    guest.run("rmdir /sys/fs/cgroup/half")
    if not had_cpusets:
        guest.run("echo -cpuset >/sys/fs/cgroup/cgroup.subtree_control")
    assert (other, any_thread) == (-1, -1) and "APERF and MPERF only on CPU 1" in said and "AnyThread" in said
