"""A booted guest that runs shell commands for the tests.

The tests themselves run on the host, so that little but the measured programs runs on the guest's counters.
"""
import json
import os
import selectors
import subprocess
import time
from collections import namedtuple
from pathlib import Path

HERE = Path(__file__).resolve().parent
CPUS = ("clx", "spr", "zen3", "zen4")
HYBRID = "lnl"  # it has tests of its own
KERNELS = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODES = ("daemon", "direct", "perf")
CYCLES_PER_INSTRUCTION = 16
SOCKET = "/run/test/socket"
END_OF_OUTPUT = b"\n--end-of-output-- "

Done = namedtuple("Done", "status out err")


def as_user(name):
    return f"setpriv --reuid {name} --regid {name} --init-groups"


class Guest:
    def __init__(self, cpu, kernel, threads, share, lockdown=False):
        """`share` has the test programs, and either the Debian packages or an installed tree named prefix.

        Under `lockdown`, the measuring commands run as a member of the group pmugate, and meet the packages' service.
        """
        self.lockdown, self.engine = lockdown, "perf" if lockdown else "registers"
        self.cpu, self.kernel, self.amd = cpu, kernel, cpu.startswith("zen")
        self.packaged = not (share / "prefix").exists()
        self.prefix = "/usr" if self.packaged else f"{share}/prefix"
        self.share, self.daemon, self.actors, self.killed = share, None, [], False
        self.process = subprocess.Popen(
            [HERE / "guest-run", "--pmu", f"{cpu},cpi={CYCLES_PER_INSTRUCTION}", "--kernel", KERNELS[kernel],
             "--threads", str(threads), "--init", "systemd" if self.packaged else "shell", "--stdin", "yes",
             *(["--kernel-arg", "lockdown=integrity"] if lockdown else []), "--timeout", "7200", "--", "bash"],
            cwd=share, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)

    def set_up(self):
        self.run("true", timeout=1200)  # the first boot builds QEMU
        assert self.run("uname -r").out.startswith(self.kernel + ".")
        if self.packaged:
            self.run("dpkg -i --no-triggers ./*.deb", timeout=600)  # the indexes of manuals and libraries are slow
        self.run(f"export PATH={self.prefix}/bin:{self.prefix}/sbin:$PWD:$PATH PMUGATE_SOCKET={SOCKET}")
        if self.lockdown:
            # Root and the member share the tests' files.
            self.run("groupadd -f pmugate && useradd -M -U -G pmugate member && chmod 0777 /tmp && umask 0")
            self.run("unset PMUGATE_SOCKET" if self.packaged else "modprobe -aq amd_uncore rapl || true")

    def close(self):
        try:
            self.process.communicate(b"echo o >/proc/sysrq-trigger\n", timeout=20)
        except subprocess.TimeoutExpired:
            self.process.terminate()
            self.process.wait()

    def run(self, command, check=True, timeout=300):
        """Runs it as root in the guest's one shell, so variables and background jobs stay."""
        end = END_OF_OUTPUT.decode().replace("\n", r"\n")
        script = f"{{ {command}\n}} </dev/null; printf '{end}%d\\n' $?; printf '{end}\\n' >&2\n"
        self.process.stdin.write(script.encode())
        output = {self.process.stdout: b"", self.process.stderr: b""}
        deadline = time.monotonic() + timeout
        with selectors.DefaultSelector() as selector:
            for stream in output:
                selector.register(stream, selectors.EVENT_READ)
            while selector.get_map():
                ready = selector.select(deadline - time.monotonic())
                if not ready:
                    self.process.terminate()
                    raise TimeoutError(f"{command}: {list(output.values())}")
                for key, _ in ready:
                    more = os.read(key.fd, 1 << 16)
                    output[key.fileobj] += more
                    if not more:
                        raise EOFError(f"the guest ended in {command}: {self.process.stderr.read().decode()} {output}")
                    if output[key.fileobj].partition(END_OF_OUTPUT)[2].endswith(b"\n"):
                        selector.unregister(key.fileobj)
        (out, _, status), (err, _, _) = (text.partition(END_OF_OUTPUT) for text in output.values())
        done = Done(int(status.split()[0]), out.decode(errors="replace"), err.decode(errors="replace"))
        assert done.status == 0 or not check, f"{command} gave status {done.status}\n{done.out}\n{done.err}"
        return done

    def text(self, path):
        return self.run(f'echo "$(<{path})"').out

    def start_daemon(self):
        """One of the tests' own, which they may kill. The packages' service stays as it was installed."""
        self.run(f"[[ -e /dev/cpu/0/msr ]] || modprobe msr; mkdir -p /run/test; rm -f {SOCKET}")
        engine = "auto" if self.lockdown else self.engine
        self.run(f"(umask 022; echo 'engine = \"{engine}\"' >/run/test/policy.toml)")
        config = "--config /run/test/policy.toml"
        self.daemon = int(self.run(f"pmugated --socket {SOCKET} --state-dir /run/test/state --user nobody {config} "
                                   "&>>/tmp/daemon.log & echo $!").out)
        self.run(f"until [[ -S {SOCKET} ]] || ! kill -0 {self.daemon}; do sleep 0.05; done; "
                 f"[[ -S {SOCKET} ]] || ! cat /tmp/daemon.log")

    def stop_daemon(self, signal="TERM"):
        self.run(f"kill -{signal} {self.daemon}; wait {self.daemon}", check=signal == "TERM")
        self.daemon = None

    def environment(self, mode):
        """Assignments for a command line. Direct mode would use the daemon if it found the socket."""
        if self.lockdown:
            return f"{as_user('member')} env"
        return f"LIKWID_MODE={mode}" + ("" if mode == "daemon" else " PMUGATE_SOCKET=/run/test/none")

    def stat(self, mode, arguments, check=True):
        """The result file of a `pmugate stat`."""
        done = self.run(f": >/tmp/result.json; {self.environment(mode)} pmugate stat -o /tmp/result.json {arguments}",
                        check=check)
        text = self.text("/tmp/result.json")
        assert text.strip(), done
        result = json.loads(text)
        assert result["mode"] == mode and not result["simulated"]
        assert mode != "daemon" or result["engine"].startswith(self.engine)
        return result

    def msr(self, cpu, address, value=""):
        return int(self.run(f"plain msr {cpu} {address} {value}").out)

    def sysctl(self, **settings):
        self.run(" && ".join(f"echo {value} >/proc/sys/kernel/{name}" for name, value in settings.items()))

    def nmis(self):
        """How many each CPU has had."""
        return [int(word) for word in self.run("grep NMI: /proc/interrupts").out.split()[1:3]]
