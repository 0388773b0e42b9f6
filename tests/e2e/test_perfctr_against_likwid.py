"""The same command lines on Debian's likwid-perfctr and on the stand-in, on the same mock node.

Each allowance that is made here is a line of docs/moving-from-likwid.md.
"""
import concurrent.futures
import json
import re
import shlex

import pytest

import harness
from launching import OPENMP, PERFCTR, launched_program, likwid_rows

pytestmark = [pytest.mark.root, pytest.mark.likwid]

WORK = "PROGRAM settle work 1000"
REGIONS = "-m PROGRAM settle region first 1000 region second 30 region first 5"
BRANCHES = "BR_INST_RETIRED_ALL_BRANCHES"
LINES = {"skylakex": [
    f"-O -C 0 -g BRANCH {WORK}",
    f"-O -C 0,1 -g BRANCH {WORK}",
    f"-O -C 1,0 -g FLOPS_DP {WORK}",
    f"-O -C 1-0 -g FLOPS_SP {WORK}",
    f"-O -C S0:1 -g L2 {WORK}",
    f"-O -C L:N:0-1 -g DATA {WORK}",
    f"-O -C E:N:2 -g MEM {WORK}",
    f"-O -C E:S0:1:1:2:1 -g MEM_DP {WORK}",
    f"-O -C S:scatter -g DIVIDE {WORK}",
    f"-O -C M:balanced:1 -g L2CACHE {WORK}",
    f"-O -C M0:1@C0:0 -g ENERGY {WORK}",
    f"-O -C N:5 -g FLOPS_AVX {WORK}",
    f"-O -C 0,999 --group BRANCH --stats {WORK}",
    f"-f -O -M 1 -V 0 -C 0,1 -s 0x0 -g TLB_DATA -- {WORK}",
    f"-O -C 0 -g {BRANCHES}:PMC0 {WORK}",
    f"-O -C 0,1 -g {BRANCHES}:PMC2:KERNEL,INSTR_RETIRED_ANY:FIXC0 {WORK}",
    f"-O -C 0 -g {BRANCHES}:PMC0:INVERT:THRESHOLD=0x2 {WORK}",
    f"-O -C 0 -g GENERIC_EVENT:PMC1:CONFIG=0xC4:UMASK=0x20 {WORK}",
    f"-O -C 1,0 -g CAS_COUNT_RD:MBOX0C0,CAS_COUNT_WR:MBOX5C1 {WORK}",
    f"-O -C 0 -g NO_SUCH_EVENT:PMC0,{BRANCHES}:PMC1 {WORK}",
    f"-O -Z -C 0 -g NO_SUCH_EVENT:PMC0,{BRANCHES}:PMC1 {WORK}",
    f"-O -C 0 -g BRANCH {REGIONS}",
    f"-O -C 0,1 -g FLOPS_DP {REGIONS}",
    f"-f -O -g MEM_DP -C S0:0 {REGIONS}",
    f"-O -C 0,1 -g {BRANCHES}:PMC3 --stats {REGIONS}",
    "-O -C 0 -g BRANCH -m PROGRAM settle start outer region inner 10 work 7 stop outer",
    "-O -C 0,1 -g BRANCH -g DATA -m PROGRAM settle region r 10 switch region r 20",
    f"-O -c 0,1 -g {BRANCHES}:PMC0 -S 20ms",
    "-O -c 1 -g FLOPS_DP -S 0.02s",
    "-O -c 0 -g BRANCH -g DATA -T 10ms PROGRAM settle nap",
    f"-C 0,1 -g BRANCH {WORK}",
    f"-C 0 -g FLOPS_DP {REGIONS}",
    f"-C 0,1 -g BRANCH -o out.csv {WORK}",
    f"-C 0 -g BRANCH --output out_%j_%r.txt {WORK}",
    f"-C 0,1 -g BRANCH -o out.json {WORK}",
    f"-C 0 -g BRANCH -o out.xml {WORK}",
    "-O -c 0,1 -g BRANCH -t 50ms PROGRAM settle nap",
    f"-c 0 -g {BRANCHES}:PMC0 -t 50ms --outprefix node7: PROGRAM settle nap",
], "zen3": [
    f"-O -C 0,1 -g FLOPS_DP {WORK}",
    f"-O -C 0 -g BRANCH {REGIONS}",
    f"-O -C 1 -g DATA {WORK}",
    f"-O -C 0,1 -g RETIRED_INSTRUCTIONS:PMC0,CPU_CLOCKS_UNHALTED:PMC5 {WORK}",
]}
CASES = [(cpu, line) for cpu, lines in LINES.items() for line in lines]
# Values that follow the clock or the machine.
TIMED = re.compile(r"\[(s|J|W|C|MHz|\S+/s)\]|^PWR_|^RAPL_|^TEMP_|^CPU (name|type|clock):")
COUNTER = re.compile(r"[A-Z]+\d*")


def outcome(folder):
    """The exit status, both streams, and the output file's name and text."""
    streams = {name: (folder / name).read_text() for name in ("status", "stdout", "stderr")}
    return streams | {"files": {path.name: path.read_text() for path in folder.glob("out*")}}


@pytest.fixture(scope="module")
def outcomes(mocknode, compile_program, tmp_path_factory):
    program = launched_program(compile_program, against="likwid")
    root = tmp_path_factory.mktemp("perfctr")

    def run(side, cpu, numbers):
        script = ""
        for number in numbers:
            folder = root / f"{side}-{number}"
            folder.mkdir()
            line = CASES[number][1]
            tool = "/usr/bin/likwid-perfctr" if side == "likwid" else shlex.quote(str(PERFCTR[0]))
            script += f"cd {folder}; {tool} {line.replace('PROGRAM', str(program))} >stdout 2>stderr; echo $? >status\n"
        mocknode("sh", "-c", script, cpu=cpu, daemon=side == "ours", env=OPENMP, timeout=600)

    # A mock node has one set of registers, so each runs its lines in turn; LIKWID mostly sleeps, and gets many nodes.
    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        jobs = []
        for cpu in LINES:
            numbers = [number for number, case in enumerate(CASES) if case[0] == cpu]
            jobs.append(pool.submit(run, "ours", cpu, numbers))
            jobs += [pool.submit(run, "likwid", cpu, numbers[at:at + 3]) for at in range(0, len(numbers), 3)]
        for job in jobs:
            job.result()
    return [[outcome(root / f"{side}-{number}") for side in ("likwid", "ours")] for number in range(len(CASES))]


def same_cell(name, theirs, ours):
    """Counts must be equal. A metric may differ in its last digit, as LIKWID rounds before it sums."""
    if TIMED.search(name) and theirs and ours and not COUNTER.fullmatch(theirs):
        return True
    try:
        return float(ours) == (float(theirs) if theirs.isdigit() else pytest.approx(float(theirs), rel=1e-6, abs=2e-4))
    except ValueError:
        return theirs == ours


def same_row(theirs, ours):
    pairs = zip(theirs[1:], ours[1:])
    return len(theirs) == len(ours) and theirs[0] == ours[0] and all(same_cell(ours[0], *pair) for pair in pairs)


def table_rows(text):
    lines = [re.sub(r"^\+[-+]+", "+", line) for line in text.splitlines() if line]
    return [[part.strip() for part in re.split(r"[|\t]", line.strip("|"))] for line in lines]


def json_rows(value, path=()):
    if isinstance(value, dict):
        return sorted(row for key, inner in value.items() for row in json_rows(inner, (key, *path)))
    return [[" ".join(path), *map(str, value if isinstance(value, list) else [value])]]


def xml_rows(text):
    """Without a parser, as LIKWID leaves elements open."""
    entries = (dict(re.findall(r"<(\w+)>([^<]*?)\s*</", body)) for body in re.split("<(?:event|metric)>", text)[1:])
    return [[f"{each.pop('name')} [{each.pop('unit', '')}] {list(each)}", *each.values()] for each in entries]


def rows_of(name, text):
    if name.endswith(".json"):
        return json_rows(json.loads(text))
    if name.endswith(".xml"):
        return xml_rows(text)
    return likwid_rows(text) if "STRUCT," in text else table_rows(text)


def timeline_shapes(text):
    """Of each row, the fields before the time, and how many there are."""
    rows = [re.split("[ ,]", line) for line in text.splitlines() if not line.startswith("pmugate:")]
    return {(*row[:3], len(row)) for row in rows}


def differences(line, theirs, ours):
    failed = "NO_SUCH_EVENT" in line
    if (theirs["status"], ours["status"]) != ("0\n", "1\n" if failed else "0\n"):
        yield "status", theirs["status"], ours["status"] + ours["stderr"]
    if theirs["files"].keys() != ours["files"].keys():
        yield "files", list(theirs["files"]), list(ours["files"])
    if " -t " in line and timeline_shapes(theirs["stderr"]) != timeline_shapes(ours["stderr"]):
        yield "timeline", theirs["stderr"], ours["stderr"]
    for name, text in (theirs["files"] or {"stdout": theirs["stdout"]}).items():
        expected = rows_of(name, text)
        found = rows_of(name, ours["files"].get(name, ours["stdout"]))
        assert len(expected) > 5
        if len(expected) != len(found):
            yield "rows", [row[0] for row in expected], [row[0] for row in found]
            continue
        for left, right in zip(expected, found):
            if not same_row(left, right):
                yield name, left, right


def test_structure_names_and_counts_are_likwids(outcomes):
    assert len(CASES) >= 40
    report = [f"{cpu}: {line}\n  {what}\n    LIKWID  {theirs}\n    pmugate {ours}"
              for (cpu, line), sides in zip(CASES, outcomes) for what, theirs, ours in differences(line, *sides)]
    assert not report, "\n".join(report)


def test_listings_can_be_scraped_like_likwids(mocknode):
    def both(*flags):
        return [mocknode(tool, *flags, daemon=tool != "/usr/bin/likwid-perfctr").stdout.splitlines()
                for tool in ("/usr/bin/likwid-perfctr", PERFCTR[0])]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        groups, events, info, everything = pool.map(
            lambda flags: both(*flags.split()), ["-a", "-E fp_arith_inst_retired_512B", "-i", "-e"])

    theirs, ours = ({line.split("\t")[0].strip() for line in lines} for lines in groups)
    assert theirs - ours <= {"PMM", "UPI", "CACHES"}
    assert events[0][:5] == events[1][:5]
    assert sorted(line.split(",")[0] for line in events[0][5:]) == [line.split(",")[0] for line in events[1][5:]]
    assert [line.split("\t")[0] for line in info[0][:16]] == [line.split("\t")[0] for line in info[1][:16]]
    assert info[0][4:8] == info[1][4:8] and info[0][11:15] == info[1][11:15]
    for lines in everything:
        counters = int(re.fullmatch(r"This architecture has (\d+) counters\.", lines[0])[1])
        assert len(lines) == counters + 7 + int(re.search(r"(\d+) events", lines[counters + 5])[1])
        assert f"{BRANCHES}, 0xC4, 0x0, PMC" in lines


def test_a_program_that_was_built_for_likwid_needs_no_setting(simulator, compile_program):
    node = simulator()
    program = launched_program(compile_program, against="likwid")
    done = node.run(*PERFCTR, "-O", "-C", "1", "-g", "BRANCH", "-m", program, "region", "r", "3")
    assert ["INSTR_RETIRED_ANY", "FIXC0", str(3 * node.rate("fixed", 0))] in likwid_rows(done.stdout)
    assert harness.run(*PERFCTR, "-v").stdout.startswith("likwid-perfctr -- Version 5.2.2 ")
