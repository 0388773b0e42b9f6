"""How both command lines treat the program: arguments, environment, signals and exit status."""
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from launching import INSTRUCTIONS, PERFCTR, STAT, both_faces, counts, launched_program, likwid_rows, measure

BRANCH = ("-C", "0", "-g", "BRANCH")


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(cores=4)


@pytest.fixture(scope="module")
def program(compile_program):
    return launched_program(compile_program)


def wait_for_line(process, text):
    assert any(text in line for line in iter(process.stdout.readline, "")), process.stderr.read()


def environment_under(node, *command, **options):
    lines = node.run(*command, "env", **options).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


@both_faces
@pytest.mark.parametrize("separator", [[], ["--"]])
def test_arguments_arrive_untouched(node, face, separator):
    words = ["a b", "", "--", "-g", "--help", "[x,y]", "%%", "{}", "$HOME", "'\"", "new\nline", "++", "%p"]
    done = node.run(*face, *BRANCH, *separator, "printf", "<%s>", *words)
    assert "".join(f"<{word}>" for word in words) in done.stdout


@both_faces
@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143)])
def test_exit_status_is_the_programs_and_results_are_printed(node, face, script, status):
    done = node.run(*face, *BRANCH, "sh", "-c", script, check=False)
    assert done.returncode == status and INSTRUCTIONS in done.stdout


@both_faces
def test_a_program_that_cannot_run_gives_127_and_leaves_the_output_alone(node, face, tmp_path):
    (tmp_path / "data").write_text("text")
    for name, text in [("orphan", "#!/no/such/shell\n"), ("local", "true\n")]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    output = tmp_path / "old.csv"
    output.write_text("earlier results")
    causes = {"absent": "on PATH", "./data": "Permission denied", "./orphan": "interpreter", "local": "mean ./local?",
              "/": "Is a directory"}
    for name, cause in causes.items():
        done = node.run(*face, *BRANCH, "-o", output, name, cwd=tmp_path, check=False)
        assert (done.returncode, done.stdout) == (127, "") and cause in done.stderr
    assert output.read_text() == "earlier results"
    node.run(*face, *BRANCH, "./local", cwd=tmp_path)


@both_faces
@pytest.mark.parametrize("arguments, cause", [
    ("-g BRANHC", "did you mean BRANCH"),
    ("-g BRANCH -g NO_SUCH_EVENT", "NO_SUCH_EVENT"),
    ("-g BRANCH -m -t 1s", "-m cannot be combined"),
    ("-g BRANCH -S 1s", "no program"),
    ("-g BRANCH -t 100", "s, ms or us"),
    ("-g BRANCH -C 99", "CPU 99 does not exist"),
    ("-g BRANCH -C 0 -c 1", "either -c"),
    ("-g BRANCH -C 0 -s xyz", "hex mask"),
    ("-g BRANCH -M 7", "daemon (1)"),
    ("-g BRANCH --markre", "did you mean --marker"),
    ("-g BRANCH -o absent/out.csv", "cannot write absent/out.csv"),
    ("-g BRANCH -t 1s -o .", "it is a folder"),
])
def test_a_mistake_fails_before_the_program_runs(node, face, arguments, cause, tmp_path):
    done = node.run(*face, *arguments.split(), "touch", "ran", cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
    assert not list(tmp_path.iterdir())


@both_faces
def test_no_program_and_no_daemon_are_failures_that_name_the_cause(node, face):
    done = node.run(*face, *BRANCH, check=False)
    assert done.returncode == 1 and "no program to run" in done.stderr
    done = harness.run(*face, *BRANCH, "-M", "1", "echo", "ran", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "/nonexistent/pmugate.socket" in done.stderr


def test_a_forgotten_file_name_does_not_cost_the_program(node, tmp_path):
    script = tmp_path / "solver"
    script.write_text("#!/bin/sh\n")
    done = node.run(*STAT, "--json", script, "true", check=False)
    assert done.returncode == 1 and "is a program" in done.stderr and script.read_text() == "#!/bin/sh\n"


@both_faces
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_is_forwarded_and_results_follow(node, face, program, number):
    process = node.popen(*face, *BRANCH, "-m", program, "region", "done", "10", "pause",
                         preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    wait_for_line(process, "paused")
    process.send_signal(number)
    assert process.wait(harness.PATIENCE) == 128 + number
    assert "Region done" in process.stdout.read()
    node.wait_restored()


def test_ctrl_c_reaches_the_program_once(node):
    # Signals of one number merge while pending, so the launcher is held until the program has taken the terminal's.
    script = ("import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2, 10]); print('ready', flush=True)\n"
              "for _ in 1, 2: print('got', int(s.sigwait([2, 10])), flush=True)")
    keyboard, terminal = pty.openpty()
    process = node.popen("setsid", "--ctty", *STAT, *BRANCH, sys.executable, "-c", script, stdin=terminal)
    wait_for_line(process, "ready")
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "got 2\n"
    process.send_signal(signal.SIGUSR1)
    process.send_signal(signal.SIGCONT)
    assert process.stdout.readline() == "got 10\n"
    assert INSTRUCTIONS in process.stdout.read() and process.wait(harness.PATIENCE) == 0
    for end in (keyboard, terminal):
        os.close(end)


def test_an_interrupt_ends_a_timed_measurement_with_results(node):
    process = node.popen(*PERFCTR, "-c", "0", "-g", "BRANCH", "-S", "1000s")
    wait_for_line(process, "CPU clock")
    process.send_signal(signal.SIGINT)
    assert INSTRUCTIONS in process.stdout.read() and process.wait(harness.PATIENCE) == 0


def test_the_program_inherits_signal_settings_and_descriptors_unchanged(node, tmp_path):
    def settings():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for probe in [("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"), ("ls", "/proc/self/fd")]:
        wrapped = node.run(*STAT, *BRANCH, "-t", "1s", "-o", tmp_path / "out", *probe, preexec_fn=settings)
        assert wrapped.stdout == node.run(*probe, preexec_fn=settings).stdout
    assert node.run(*STAT, *BRANCH, "false", preexec_fn=settings, check=False).returncode == 1


def test_a_killed_launcher_leaves_no_counter_in_use(node, program):
    process = node.popen(*PERFCTR, *BRANCH, program, "pause")
    wait_for_line(process, "paused")
    assert node.changed()
    process.kill()
    node.wait_restored()
    process.stdin.close()
    node.run(*PERFCTR, *BRANCH, "true")


def test_busy_counters_fail_and_name_their_holder(simulator, program):
    node = simulator(cpu="zen3")
    all_six = ",".join(f"GENERIC_EVENT:PMC{n}:CONFIG={0x40 + n:#x}:UMASK=1" for n in range(6))
    holder = node.popen(*STAT, "-C", "0", "-g", all_six, program, "pause")
    wait_for_line(holder, "paused")
    for force in ([], ["-f"]):
        done = node.run(*PERFCTR, *force, *BRANCH, "echo", "ran", check=False)
        assert (done.returncode, done.stdout) == (1, "") and str(holder.pid) in done.stderr
    holder.communicate("\n", harness.PATIENCE)
    assert holder.returncode == 0


def test_counts_that_may_not_be_had_are_unavailable_and_a_failure(simulator):
    node = simulator(policy=f'[users]\n{os.geteuid()} = ["core"]\n')
    user = {"prefix": harness.UNPRIVILEGED}
    if harness.UNPRIVILEGED:
        node.reload('[users]\nnobody = ["core"]\n')
    done = node.run(*PERFCTR, "-O", "-C", "0", "-g", "MEM", "true", check=False, **user)
    values = {row[0]: row[1] for row in likwid_rows(done.stdout)}
    assert done.returncode == 1 and values["Memory bandwidth [MBytes/s]"] == "-" and "uncore" in done.stderr
    assert node.run(*STAT, "true", **user).returncode == 0


def test_the_program_outlives_the_daemon_and_nothing_is_made_up(simulator, program):
    node = simulator()
    process = node.popen(*STAT, *BRANCH, "-t", "1ms", "--json", node.folder / "run.json", "-o", "/dev/null", program,
                         "pause", "work", "5", "pause")
    wait_for_line(process, "paused")
    node.kill()
    assert process.communicate("\n\n", harness.PATIENCE)[0] == "paused\n" and process.returncode == 1
    result = json.loads((node.folder / "run.json").read_text())
    assert counts(result) == [None] and result["problems"]


def test_the_program_outlives_the_reader_of_the_timeline(node, tmp_path):
    process = node.popen(*STAT, *BRANCH, "-t", "1ms", "sh", "-c", "read line; touch finished", cwd=tmp_path)
    wait_for_line(process, "Total")
    process.stdout.close()
    assert "Broken pipe" in process.stderr.readline()
    process.stdin.close()
    assert process.wait(harness.PATIENCE) == 1 and (tmp_path / "finished").exists()


def test_results_that_cannot_be_saved_go_to_standard_error(node, tmp_path):
    (tmp_path / "gone").mkdir()
    done = node.run(*STAT, *BRANCH, "-o", tmp_path / "gone/out.csv", "rmdir", tmp_path / "gone", check=False)
    assert done.returncode == 1 and INSTRUCTIONS in done.stderr


def test_output_to_the_programs_own_file_keeps_both(node, tmp_path):
    with open(tmp_path / "log", "w") as log:
        process = node.popen(*STAT, *BRANCH, "-o", "/dev/stdout", "echo", "its own line", stdout=log)
    assert process.wait(harness.PATIENCE) == 0
    text = (tmp_path / "log").read_text()
    assert text.startswith("its own line\n") and INSTRUCTIONS in text


def test_the_environment_is_likwids(node, tmp_path):
    script = 'env; stat -c FOLDER_MODE=%a "${LIKWID_FILEPATH%/*}"; touch "$LIKWID_FILEPATH.draft"; exit 3'
    seen = environment_under(node, *PERFCTR, "-C", "2,0,1", "-g", "BRANCH", "-g", "CLOCK", "-s", "1", "-m", "sh", "-c",
                             script, env={"TMPDIR": tmp_path, "LD_LIBRARY_PATH": "/mine"}, check=False)
    libraries = harness.PREFIX / "lib/pmugate"
    expected = {
        "LIKWID_EVENTS": "BRANCH|CLOCK", "LIKWID_THREADS": "2,0,1", "LIKWID_HWTHREADS": "2,0,1", "LIKWID_PIN": "0,1,2",
        "LIKWID_MODE": "1", "LIKWID_FORCE": "-1", "LIKWID_DEBUG": "0", "LIKWID_SKIP": "0x1", "LIKWID_SILENT": "true",
        "KMP_INIT_AT_FORK": "FALSE", "KMP_AFFINITY": "disabled", "OMP_NUM_THREADS": "3", "CILK_NWORKERS": "3",
        "TBB_MAX_NUM_THREADS": "3", "LD_LIBRARY_PATH": f"{libraries}:/mine", "FOLDER_MODE": "700",
        "LD_PRELOAD": f"{libraries}/libpmugate-pin.so:{node.env['LD_PRELOAD']}",
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert Path(seen["LIKWID_FILEPATH"]).parent.parent == tmp_path and not list(tmp_path.iterdir())

    seen = environment_under(node, *PERFCTR, "-c", "0,1", "-g", "BRANCH", env={"LD_LIBRARY_PATH": ""})
    assert {name for name in seen if name.startswith(("LIKWID_", "OMP_"))} == {"LIKWID_HWTHREADS", "LIKWID_SILENT"}
    assert seen["LD_LIBRARY_PATH"] == str(libraries)


def test_a_moved_tree_with_a_space_in_its_path_finds_its_libraries(node, compile_program, tmp_path):
    moved = tmp_path / "my tools"
    (moved / "bin").mkdir(parents=True)
    (moved / "lib").symlink_to(harness.PREFIX / "lib")
    subprocess.run(["cp", harness.PMUGATE, moved / "bin"], check=True)
    seen = environment_under(node, moved / "bin/pmugate", "stat")
    assert seen["LD_LIBRARY_PATH"] == str(harness.PREFIX / "lib/pmugate")

    (moved / "lib").unlink()
    (moved / "lib/pmugate").mkdir(parents=True)
    subprocess.run(["cp", harness.PREFIX / "lib/pmugate/libpmugate-pin.so", moved / "lib/pmugate"], check=True)
    threads = compile_program("programs/placed_threads.c", against=None)
    done = node.run(moved / "bin/pmugate", "stat", "-C", "3,1", "-o", "/dev/null", threads, "thread", "main")
    assert (done.stdout, done.stderr) == ("thread 1\nmain 3\n", "")


def test_in_a_cpuset_numbers_are_indexes_and_the_note_stays_off_standard_output(node, program):
    done = node.run("taskset", "-c", "2,3", *PERFCTR, "-O", "-C", "1", "-g", "BRANCH", program, "work", "7")
    rows = likwid_rows(done.stdout)
    assert ["Event", "Counter", "HWThread 3"] in rows
    assert [INSTRUCTIONS, "FIXC0", str(7 * node.rate("fixed", 0))] in rows
    assert "counts within them" in done.stderr and "within" not in done.stdout
    done = node.run("taskset", "-c", "2,3", *STAT, "--json", "-", "true")
    assert [cpu["id"] for cpu in json.loads(done.stdout)["cpus"]] == [2, 3]


def test_cpus_that_are_left_unmeasured_are_named(node):
    assert "on CPU 2-3 is not counted" in measure(node, "-c", "0,1", "true")[1].stderr
