"""How the daemon starts, confines itself and stops."""
import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import harness
import pytest
from borrower import ALICE
from harness import PMUGATE, PMUGATED, PREFIX, run, wait_until

CONFINED = {"CapInh": "0" * 16, "CapPrm": "0" * 16, "CapEff": "0" * 16, "CapAmb": "0" * 16, "NoNewPrivs": "1"}
# With no capability at all, unlike the simulator's clients.
AS_ALICE = {"user": ALICE, "group": ALICE, "extra_groups": [], "cwd": "/"}


def parse_status(text):
    return {name: value.strip() for name, _, value in (line.partition(":") for line in text.splitlines())}


def status_of(pid):
    return parse_status(Path(f"/proc/{pid}/status").read_text())


def helper_of(pid):
    return int(run("ps", "-o", "pid=", "--ppid", pid).stdout)


def has_ended(pid):
    return run("ps", "-o", "stat=", "-p", pid, check=False).stdout[:1] in ("", "Z")


def test_it_is_confined_by_the_time_its_socket_appears(simulator):
    node = simulator()
    status = status_of(node.pid)
    assert status.items() >= CONFINED.items()
    assert "0" not in status["Uid"].split()
    assert int(status["Seccomp_filters"]) == int(status_of("self")["Seccomp_filters"]) + 1
    # The kernel gives the files of a process that cannot be dumped to root.
    assert os.stat(f"/proc/{node.pid}/mem").st_uid == 0


@pytest.mark.root
def test_root_is_given_up_whole_and_the_helper_holds_no_device(mocknode):
    script = """cat /proc/$DAEMON_PID/status; echo ---; pmugate status >/dev/null; kill -HUP $DAEMON_PID
        helper=$(ps -o pid= --ppid $DAEMON_PID | tr -d ' ')
        until grep -q '^NoNewPrivs:.1' /proc/$helper/status; do sleep 0.01; done
        cat /proc/$helper/status; echo ---; ls -l /proc/$DAEMON_PID/fd; echo ---; ls -l /proc/$helper/fd"""
    daemon, helper, daemon_files, helper_files = mocknode("sh", "-ec", script).stdout.split("---\n")
    for status in map(parse_status, (daemon, helper)):
        assert status.items() >= (CONFINED | {"CapBnd": "0" * 16, "Groups": ""}).items()
        assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
    assert "/dev/cpu/0/msr" in daemon_files and "/config" in daemon_files
    assert "msr" not in helper_files and "/config" not in helper_files


@pytest.mark.root
def test_discovery_has_ended_and_left_no_device_that_was_only_probed(mocknode):
    script = "ps -o comm= --ppid $DAEMON_PID; echo ---; ls -l /proc/$DAEMON_PID/fd"
    children, files = mocknode("sh", "-ec", script).stdout.split("---\n")
    assert children.split() == ["pmugate-policy"]
    # The six memory channels, each once for both of its units, and not the function that names the socket.
    assert files.count("/config") == 6


@pytest.mark.parametrize("stand_in, message", [
    (None, "cannot start"), ("#!/bin/sh\nprintf half >&0", "pmugate-discover has ended without an answer")])
def test_it_stops_if_discovery_gives_no_answer(open_path, stand_in, message):
    for file in "sbin/pmugated", "libexec/pmugate/pmugate-policy":
        (open_path / file).parent.mkdir(parents=True)
        shutil.copy(PREFIX / file, open_path / file)
    if stand_in:
        (open_path / "libexec/pmugate/pmugate-discover").write_text(stand_in)
        (open_path / "libexec/pmugate/pmugate-discover").chmod(0o755)
    done = run(open_path / "sbin/pmugated", "--socket", open_path / "socket", "--state-dir", open_path / "state",
               check=False)
    assert done.returncode == 1 and message in done.stderr and not (open_path / "socket").exists()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_no_process_outlives_it(simulator, end):
    node = simulator()
    helper = helper_of(node.pid)
    getattr(node, end)()
    wait_until(lambda: has_ended(helper))


def test_it_stops_unless_seccomp_takes_hold(simulator, compile_program):
    node = simulator()
    node.kill()
    node.socket.unlink()
    hollow = compile_program("programs/hollow_seccomp.c", "-shared", "-fPIC", against=None)
    done = run(*node.command, env={"LD_PRELOAD": hollow}, check=False)
    assert done.returncode == 1 and "the seccomp filter has no effect" in done.stderr
    assert not node.socket.exists()
    wait_until(lambda: not list(node.folder.glob(".*")), "the draft of the socket to go")


@pytest.mark.root
def test_it_will_not_serve_as_root():
    assert "refusing to serve as root" in run(PMUGATED, "--user", "root", check=False).stderr


def test_a_dead_socket_is_replaced_and_a_live_one_is_not(simulator):
    node = simulator()
    assert "another daemon listens" in run(*node.command, check=False).stderr
    other_socket = [node.folder / "other" if word == node.socket else word for word in node.command]
    assert "another pmugated is running" in run(*other_socket, check=False).stderr
    node.pmugate("status")

    node.kill()
    successor = node.popen(*node.command)
    assert "serving 2 CPUs" in successor.stderr.readline()
    node.pmugate("status")


def test_a_file_is_never_taken_for_a_dead_socket(open_path):
    (open_path / "notes").write_text("keep me")
    done = run(PMUGATED, "--socket", open_path / "notes", "--state-dir", open_path / "state", check=False)
    assert done.returncode == 1 and "is not a socket" in done.stderr
    assert (open_path / "notes").read_text() == "keep me"


@pytest.mark.parametrize("words, message", [
    (["--sockets", "x"], "unknown option '--sockets'"), (["stray"], "unknown option 'stray'"),
    (["--socket"], "--socket needs a value"), (["--config="], "--config= needs a value"),
    (["--user", "no-such-user"], "no user 'no-such-user'"), (["--socket", "/tmp/" + "x" * 200], "too long"),
    (["--config", "/nonexistent.toml"], "cannot read /nonexistent.toml")])
def test_bad_options_name_the_cause(words, message):
    done = run(PMUGATED, *words, check=False)
    assert done.returncode == 1 and message in done.stderr


def test_it_links_no_parser_and_looks_up_no_name():
    needs = run("readelf", "--wide", "--dynamic", "--dyn-syms", PMUGATED).stdout
    assert "libseccomp" in needs and not re.search("toml|systemd|getpw|getgr|initgroups", needs)


def test_a_moved_tree_uses_its_own_helper(open_path):
    helper = "libexec/pmugate/pmugate-policy"
    for file in "sbin/pmugated", helper:
        (open_path / file).parent.mkdir(parents=True)
    shutil.copy(PMUGATED, open_path / "sbin")
    shutil.copy("/bin/echo", open_path / helper)
    assert "site.toml" in run(open_path / "sbin/pmugated", "--check", "--config", "site.toml").stdout


@pytest.mark.parametrize("abstract", [False, True])
def test_socket_activation_serves_the_request_that_started_it(simulator, abstract):
    node = simulator()
    node.stop()
    node.socket.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, \
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        listener.bind(str(node.socket))
        listener.listen()
        name = node.folder / "notices"
        notices.bind("\0" * abstract + str(name))
        if not abstract:
            name.chmod(0o666)
        client = node.popen(PMUGATE, "status")
        activate = f'exec 3<&{listener.fileno()}; LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"'
        daemon = node.popen("bash", "-c", activate, "-", *node.command, pass_fds=[listener.fileno()],
                            env={"NOTIFY_SOCKET": "@" * abstract + str(name), "LD_PRELOAD": ""})
        assert "No counter is lent" in client.communicate()[0]
        assert notices.recv(100) == b"READY=1"
    daemon.send_signal(signal.SIGINT)
    assert daemon.wait() == 0 and node.socket.exists()


@pytest.mark.root
@pytest.mark.skipif(not shutil.which("setcap") or bool(harness.sanitizers()), reason="needs setcap, and no sanitizer")
def test_file_capabilities_help_with_no_path_of_the_caller(open_path):
    program, own, closed = open_path / "pmugate-sim", open_path / "own", open_path / "closed"
    shutil.copy(harness.SIMULATOR / "pmugate-sim", program)
    run("setcap", "cap_dac_override=ep", program)
    for folder in own, closed:
        folder.mkdir(0o700)
    os.chown(own, ALICE, ALICE)
    for policy in open_path / "policy.toml", own / "policy.toml", closed / "policy.toml":
        harness.write_public(policy, "")
    os.chown(own / "policy.toml", ALICE, ALICE)

    def command(socket=own, state=own, policy=open_path):
        return [program, "--socket", socket / "socket", "--state-dir", state / "s", "--config", policy / "policy.toml"]

    for place in "socket", "state", "policy":
        assert "Permission denied" in run(*command(**{place: closed}), check=False, **AS_ALICE).stderr
    assert "belongs to root" in run(*command(policy=own), check=False, **AS_ALICE).stderr
    assert os.listdir(closed) == ["policy.toml"]
    with subprocess.Popen(command(), **AS_ALICE) as daemon:
        try:
            wait_until((own / "socket").exists)
            for pid in daemon.pid, helper_of(daemon.pid):
                assert status_of(pid).items() >= CONFINED.items()
        finally:
            daemon.terminate()
    assert daemon.returncode == 0 and not (own / "socket").exists()


def test_an_idle_daemon_never_wakes(simulator):
    node = simulator()
    node.pmugate("reg", "write", "0x186", "0x4100C0")

    def switches():
        status = status_of(node.pid)
        return status["voluntary_ctxt_switches"], status["nonvoluntary_ctxt_switches"], status["State"][0]

    def stays_asleep(seconds):
        before = switches()
        time.sleep(seconds)
        return before == switches() and before[2] == "S"

    wait_until(lambda: stays_asleep(1))
    # A lease starts timers of 10 s, for the check of counters and the review of rights. Its end must stop them.
    assert stays_asleep(10)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_exposes_little():
    unit = PREFIX / "lib/systemd/system/pmugate.service"
    assert "pmugate" not in run("systemd-analyze", "verify", "--man=no", unit, unit.with_suffix(".socket")).stderr
    report = run("systemd-analyze", "security", "--offline=true", unit).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 1.8


def test_installing_again_keeps_the_sites_policy(tmp_path):
    install = [harness.ROOT / "systemd/install-policy", harness.ROOT / "systemd/policy.toml", "/etc/p/policy.toml"]
    run(*install, env={"DESTDIR": tmp_path})
    run(PMUGATED, "--check", "--config", tmp_path / "etc/p/policy.toml")
    (tmp_path / "etc/p/policy.toml").write_text("# ours")
    run(*install, env={"DESTDIR": tmp_path})
    assert (tmp_path / "etc/p/policy.toml").read_text() == "# ours"
    (tmp_path / "etc/p/policy.toml").unlink()
    (tmp_path / "etc/p/policy.toml").symlink_to("/a/share/that/is/not/mounted")
    run(*install, env={"DESTDIR": tmp_path})
    assert (tmp_path / "etc/p/policy.toml").is_symlink()


def test_the_default_policy_is_that_of_the_first_release():
    """With any change, even to a comment, dpkg stops an upgrade to ask at each site that has edited the file."""
    policy = (harness.ROOT / "systemd/policy.toml").read_bytes()
    assert hashlib.md5(policy).hexdigest() == "56267d1bff2f6f1e4dbf4c6175d34399"
