"""What the benchmarks share. Each is a script beside this file that prints rows; run.py runs them all.

A row compares two figures from the same run, each the best of a few interleaved tries.
"""
import atexit
import contextlib
import functools
import os
import re
import shutil
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
import harness  # noqa: E402

TRIES = int(os.environ.get("PMUGATE_BENCH_TRIES", 3))
# For tries that are so short that one disturbance can span three.
QUICK_TRIES = 3 * TRIES
# The simulator answers far faster than hardware, so a loop of reads would pass the default limit.
UNLIMITED = f'[users]\n{os.geteuid()} = "all"\n[limits]\nremote_accesses_per_second = 4000000000\n'
shortfalls = []


@functools.cache
def scratch():
    folder = harness.open_folder()
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def build(source, *flags, against="pmugate"):
    """As the tests' compile_program, but optimised; `source` is relative to this folder."""
    return harness.compile_program(HERE / source, scratch(), "-O2", *flags, against=against)


def has_mocknode():
    """Says so if not."""
    if os.geteuid() != 0:
        print("skip  the rows on the mock node need root")
    return os.geteuid() == 0


def on_bare_node(*command, cpu="skylakex", flags=(), **options):
    """Standard output of a command on the mock node, where it meets Debian's LIKWID and the bare devices."""
    return harness.run(harness.MOCKNODE / "mocknode", "--cpu", cpu, *flags, "--", *command, **options).stdout


def on_pmugate(*command, cpu="skylakex", flags=(), **options):
    """The same with pmugated running, and our liblikwid in place of Debian's."""
    rig = [harness.MOCKNODE / "on-pmugate", harness.PREFIX, "--cpu", cpu, *flags]
    return harness.run(*rig, "--", *command, **options).stdout


@contextlib.contextmanager
def simulator(*arguments, policy=UNLIMITED, **options):
    node = harness.Simulator(*arguments, policy=policy, **options)
    try:
        yield node.start()
    finally:
        node.close()


def figure(text, unit="us"):
    """The first number that a line of `text` has before `unit`."""
    return float(re.search(rf"([\d.]+(?:e[+-]?\d+)?) {unit}\b", text)[1])


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best(*trials, tries=TRIES):
    """The least result of each function, with the tries interleaved so that all meet the same conditions."""
    results = [min(column) for column in zip(*([trial() for trial in trials] for _ in range(tries)))]
    return results if len(results) > 1 else results[0]


def _row(holds, text):
    print("     " if holds is None else "ok   " if holds else "SHORT", text, flush=True)
    if holds is False:
        shortfalls.append(text)


def faster(name, ours, theirs, unit, goal=2, rival="LIKWID"):
    """We should take at most 1/goal of what the rival takes."""
    ratio = theirs / ours
    _row(ratio >= goal, f"{name}: {rival} {theirs:.4g} {unit}, pmugate {ours:.4g} {unit}, {ratio:.1f}x (goal {goal}x)")


def within(name, ours, baseline, unit, goal, of):
    """We should take at most `goal` times the baseline, which `of` names."""
    ratio = ours / baseline
    _row(ratio <= goal, f"{name}: {ours:.4g} {unit}, {of} {baseline:.4g} {unit}, {ratio:.2f}x (goal at most {goal}x)")


def reaches(name, ours, theirs, unit, goal, of):
    """Our rate should be at least `goal` times the other, which `of` names."""
    ratio = ours / theirs
    _row(ratio >= goal, f"{name}: {ours:.4g} {unit}, {of} {theirs:.4g} {unit}, {ratio:.0%} (goal at least {goal:.0%})")


def below(name, value, unit, goal=None):
    """A figure of its own, with or without a limit."""
    limit = "" if goal is None else f" (goal at most {goal:g})"
    _row(None if goal is None else value <= goal, f"{name}: {value:.4g} {unit}{limit}")


def finish():
    sys.exit(1 if shortfalls else 0)
