"""What `pmugate stat` and likwid-perfctr measure and write, on a simulated node whose counts are known."""
import json
import os
import re
import signal
import xml.etree.ElementTree as xml

import pytest

import harness
from launching import (INSTRUCTIONS, OPENMP, PERFCTR, STAT, both_faces, counts, launched_program, likwid_rows, measure,
                       records)

TAGS = ["a,b", 'say "hi"', "two\nlines", "<script>alert(1)</script>", "=cmd|' /C calc'!A0", "\x1b[31mred", "a b-1:2"]


@pytest.fixture(scope="module")
def node(module_simulator):
    return module_simulator(sockets=2, cores=2)


@pytest.fixture(scope="module")
def rate(node):
    return node.rate("fixed", 0)


@pytest.fixture(scope="module")
def program(compile_program):
    return launched_program(compile_program)


def test_with_no_flags_it_summarises_the_allowed_cpus(node, program, rate):
    result, done = measure(node, program, "on", "0", "work", "9")
    assert [group["name"] for group in result["groups"]] == ["SUMMARY"] and counts(result) == [9 * rate, 0, 0, 0]
    assert result["command"][1:] == ["on", "0", "work", "9"] and result["simulated"] and done.stderr == ""
    table = node.run(*STAT, "true").stdout
    assert "Simulated" in table and "MBytes/s" in table and "\x1b" not in table


def test_a_large_node_fits_the_screen_unless_detail_is_asked_for(simulator, program):
    node = simulator(sockets=2, cores=64, threads=2)
    result, _ = measure(node, "-C", "0-255", "-g", "BRANCH", "-m", program, "region", "all", "3")
    assert counts(result, region="all") == [3 * (cpu + 1) * node.rate("fixed", 0) for cpu in range(256)]
    table = node.run(*STAT, "true").stdout
    assert "Socket 1" in table and max(map(len, table.splitlines())) <= 120 and len(table.splitlines()) < 50
    assert "CPU 255" in node.run(*STAT, "--per-cpu", "true").stdout


def test_threads_in_different_regions_keep_their_names_and_numbers(node, program, rate):
    result, _ = measure(node, "-C", "0,1", "-g", "MEM", "-m", program, "on", "1", "region", "second", "5", "on", "0",
                        "region", "first", "7", "stop", "never started")
    assert counts(result, region="first") == [7 * rate, 0] and counts(result, region="second") == [0, 10 * rate]
    # Memory traffic is measured whichever thread ran the region.
    first, second = (counts(result, "CAS_COUNT_RD", region) for region in ("first", "second"))
    assert first[0] > 0 and second == [0, first[0] / 7 * 10]


@pytest.mark.parametrize("end, status, remark",
                         [("leave", 1, "never stopped"), ("crash", 137, "without closing its markers")])
def test_completed_regions_survive_an_early_end(node, program, rate, end, status, remark):
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", program, "region", "kept", "4", "start", "open", end,
                           check=False)
    assert done.returncode == status and remark in done.stderr
    assert [table["region"] for table in result["tables"]] == ["kept"] and counts(result, region="kept") == [4 * rate]
    assert any("'open'" in problem for problem in result["problems"])


def test_regions_of_several_processes_add_up(node, program, rate):
    script = f"{program} region step 2; {program} region step 3"
    assert counts(measure(node, "-C", "1", "-g", "BRANCH", "-m", "sh", "-c", script)[0], region="step") == [5 * rate]


def test_a_program_that_cannot_reach_the_store_reports_through_its_file(node, program, rate):
    result, _ = measure(node, "-C", "1,0", "-g", "BRANCH", "-m", "env", "-u", "PMUGATE_REGIONS", program, "on", "1",
                        "region", "far", "3")
    assert counts(result, region="far") == [0, 6 * rate]


@both_faces
def test_no_region_is_a_failure_unless_the_stand_in_saw_the_markers_closed(node, face, program):
    for command, cause, status in [(["true"], "-DLIKWID_PERFMON", 1), ([program], "completed no region", face == STAT),
                                   ([program, "start", "open"], "completed no region", 1),
                                   ([program, "crash"], "completed no region", 128 + 9)]:
        done = node.run(*face, "-C", "0", "-g", "BRANCH", "-m", *command, check=False)
        assert done.returncode == status and cause in done.stderr


def test_hostile_tags_stay_text_in_every_format(node, program, tmp_path):
    def output(face, name, *flags):
        steps = [word for tag in TAGS for word in ("region", tag, "1")]
        node.run(*face, "-C", "0", "-g", "BRANCH", "-m", "-o", tmp_path / name, *flags, program, *steps)
        return (tmp_path / name).read_text()

    spelled = [tag.replace("\x1b", "\\x1b") for tag in TAGS]
    assert [table["region"] for table in json.loads(output(STAT, "ours.json"))["tables"]] == TAGS
    assert list(json.loads(output(PERFCTR, "likwid.json"))["BRANCH"]) == TAGS
    regions = xml.fromstring(output(PERFCTR, "likwid.xml")).iter("region")
    assert [region.find("name").text for region in regions] == spelled

    inert = ["'" + tag if tag.startswith("=") else tag for tag in spelled]
    assert list(dict.fromkeys(row["region"] for row in records(output(STAT, "ours.csv")))) == inert
    rows = likwid_rows(output(PERFCTR, "likwid.csv"))
    assert [row[1] for row in rows if row[0] == "TABLE" and row[2] == "Group 1 Raw"] == ["Region " + t for t in spelled]

    for table in (output(STAT, "ours.txt"), output(PERFCTR, "likwid.txt")):
        assert "\x1b" not in table and all(f"Region {tag}, ".replace("\n", "\\n") in table for tag in spelled)
    point = re.compile(r"\w+(,[\w-]+=([^\\ ,=]|\\.)+)+ value=[-+.\w]+ \d+")
    points = output(STAT, "ours.lp").splitlines()
    assert points and all(point.fullmatch(line) for line in points)
    page = node.pmugate("report", "--html", tmp_path / "ours.json").stdout
    assert "alert(1)" in page and "<script>alert(1)" not in page


def test_likwids_csv_keeps_every_digit_of_a_region(node, program, rate):
    done = node.run(*PERFCTR, "-O", "-C", "0", "-g", "BRANCH", "-m", program, "region", "big", "123456789")
    assert [INSTRUCTIONS, "FIXC0", str(123456789 * rate)] in likwid_rows(done.stdout)


def test_counters_are_assigned_when_left_out(node, program):
    result, _ = measure(node, "-C", "0", "-g", "BR_INST_RETIRED_ALL_BRANCHES", program, "work", "6")
    assert counts(result, "BR_INST_RETIRED_ALL_BRANCHES") == [6 * node.rate("core", 0x00C4)]


@both_faces
def test_a_group_that_never_ran_is_flagged(node, face, program):
    for mode in (["-T", "1000s"], ["-m"]):
        done = node.run(*face, "-C", "0", "-g", "BRANCH", "-g", "CLOCK", *mode, program, "region", "r", "1")
        assert re.search(r"CLOCK\)? never ran", done.stdout + done.stderr)


def test_groups_take_turns_and_show_how_long_they_ran(node, tmp_path):
    process = node.popen(*STAT, "-c", "0", "-g", "BRANCH", "-g", "CLOCK", "-T", "1ms", "--json", tmp_path / "run.json",
                         "head", "-c", "1")
    for busy in (True, False, True):
        harness.wait_until(lambda: any(node.peek(0, 0x186 + n) & 0xFF == 0xC4 for n in range(8)) == busy, "a turn")
    table = process.communicate("\n", harness.PATIENCE)[0]
    assert all(re.search(rf"Group {name}, ran \S+ s", table) for name in ("BRANCH", "CLOCK"))
    result = json.loads((tmp_path / "run.json").read_text())
    assert sum(table["total"]["seconds"] for table in result["tables"]) <= result["seconds"]


def test_a_share_of_no_work_is_not_a_failure(simulator):
    result, done = measure(simulator(cpu="icx"), "-g", "RETIRING", "true")
    assert counts(result, "RETIRING") == [None, None] and done.stderr == ""


def test_markers_switch_groups(node, program, rate):
    result, _ = measure(node, "-C", "0", "-g", "BRANCH", "-g", "CLOCK", "-m", program, "region", "r", "2", "switch",
                        "region", "r", "3")
    assert [counts(result, region="r", group=group) for group in (0, 1)] == [[2 * rate], [3 * rate]]


def test_a_timeline_is_flushed_as_it_goes_and_its_intervals_add_up(node, rate, tmp_path):
    path = tmp_path / "run.json"
    process = node.popen(*STAT, "-c", "1", "-g", "BRANCH", "-t", "2ms", "--format", "csv", "--json", path)
    lines = iter(process.stdout.readline, "")
    assert any(INSTRUCTIONS in line for line in lines)
    for units in (3, 4):
        node.work(1, units)
        assert any(f"{INSTRUCTIONS},FIXC0,,{units * rate}," in line for line in lines)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=harness.PATIENCE)
    result = json.loads(path.read_text())
    assert process.returncode == 0 and counts(result) == [7 * rate]
    assert sum(step["counts"][0][0] for step in result["timeline"]) == 7 * rate
    assert all(step["end"] >= 0.002 * number for number, step in enumerate(result["timeline"][:-1], 1))


def test_a_timeline_honours_the_format(node, tmp_path):
    def first_interval(face, name):
        path = tmp_path / name
        process = node.popen(*face, "-c", "0,1", "-g", "MEM", "-t", "2ms", "-o", path, "head", "-c", "1")
        harness.wait_until(lambda: path.exists() and path.stat().st_size > 10000, "some intervals")
        assert process.communicate("\n", harness.PATIENCE)[0] == "\n" and process.returncode == 0
        return path.read_text()

    assert json.loads(first_interval(PERFCTR, "t.json"))["Info"]["CPU list"] == [0, 1]
    assert xml.fromstring(first_interval(PERFCTR, "t.xml")).find(".//hwthread1") is not None
    assert re.search(r"^mem_bw,\S*type=socket\S* value=0 \d{19}$", first_interval(STAT, "t.lp"), re.M)


def test_repeats_give_mean_and_spread_with_progress(node, program, rate, tmp_path):
    script = f"echo >>runs; exec {program} work $(wc -l <runs)0"
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "--repeat", "3", "sh", "-c", script, cwd=tmp_path)
    assert result["repeats"] == 3 and counts(result) == [20 * rate]
    assert result["tables"][0]["deviation"]["counts"][0] == pytest.approx(10 * rate)
    assert done.stderr.splitlines() == [f"pmugate: run {number} of 3" for number in (1, 2, 3)]


@pytest.mark.parametrize("repeats", [3, 5])
def test_a_failed_repeat_ends_the_series_and_stays_out_of_the_mean(node, program, rate, repeats, tmp_path):
    script = f"echo >>runs; [ $(wc -l <runs) -lt 3 ] || exit 9; exec {program} region r 5"
    result, done = measure(node, "-C", "0", "-g", "BRANCH", "-m", "-r", repeats, "sh", "-c", script, cwd=tmp_path,
                           check=False)
    assert done.returncode == 9 and f"2 of {repeats} runs" in done.stderr and counts(result, region="r") == [5 * rate]


@pytest.mark.parametrize("other", ["./same.csv", "here/same.csv", "%h.csv"])
def test_two_spellings_of_one_path_are_refused(node, other, tmp_path):
    (tmp_path / "here").symlink_to(".")
    done = node.run(*STAT, "-o", other, "--json", "same.csv", "echo", "ran", cwd=tmp_path, check=False,
                    env={"PMUGATE_NODE_NAME": "same"})
    assert (done.returncode, done.stdout) == (1, "") and "cannot both go" in done.stderr


def test_a_result_file_on_standard_output_replaces_the_tables_by_any_name(node):
    assert json.loads(node.run(*STAT, "--json", "/dev/stdout", "true").stdout)["tables"]


def test_a_timeline_keeps_earlier_results_if_the_program_never_starts(node, tmp_path):
    script, result = tmp_path / "script", tmp_path / "run.json"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    result.write_text("earlier")
    assert node.run(*STAT, "-t", "1s", "--json", result, script, check=False).returncode == 127
    assert result.read_text() == "earlier"


def test_placeholders_are_filled_in(node, tmp_path):
    def written(pattern, **env):
        process = node.popen(*PERFCTR, "-c", "0", "-g", "BRANCH", "-S", "1ms", "-o", pattern, cwd=tmp_path, env=env)
        assert process.wait(harness.PATIENCE) == 0
        path, = tmp_path.iterdir()
        path.unlink()
        return path.name.replace(str(process.pid), "PID")

    assert written("%h_%p_%j_%r_%x%.csv", PMUGATE_NODE_NAME="n") == "n_PID_X_X_%x%.csv"
    assert written("%j_%r.csv", SLURM_JOB_ID="../j", PMI_RANK="r") == ".._j_r.csv"


def test_a_smaller_omp_num_threads_cuts_the_stand_ins_list(node, program):
    done = node.run(*PERFCTR, "-O", "-C", "3,1,0", "-g", "BRANCH", program, env=OPENMP | {"OMP_NUM_THREADS": 2})
    assert ["Event", "Counter", "HWThread 3", "HWThread 1", "", ""] in likwid_rows(done.stdout)
    assert "OMP_NUM_THREADS is 2" in done.stderr


def test_topology_shows_domains_and_what_an_expression_selects(node):
    assert re.search(r"S1 +socket +2-3 +2\n", node.pmugate("topology").stdout)
    assert node.pmugate("topology", "S:scatter").stdout == "0,2,1,3\n"
    assert node.pmugate("topology", "--per-cpu", "S1:1").stdout.split()[-6:] == ["3", "3", "1", "1", "1", "1"]


def test_what_the_policy_withholds_is_said_once_for_a_named_group(simulator, program):
    node = simulator(policy=f'[users]\n{os.geteuid()} = ["core"]\n')
    refusal = "the site's policy does not grant"
    assert f"the imc counters are not available: {refusal}" in node.run(*STAT, "-g", "MEM", "true", check=False).stderr
    for run in ["true"], ["-m", program, "region", "r", "2"]:
        notes = measure(node, "-C", "0", "-g", "CLOCK", *run)[1].stderr
        assert len(re.findall(f"CLOCK leaves out the rows that need the rapl counters: {refusal}", notes)) == 1
    assert f"Power [W]: the rapl counters are not available: {refusal}" in node.run(*STAT, "true").stderr


def test_hardware_that_is_missing_from_a_group_needs_no_note(simulator):
    assert simulator(cpu="bdx").run(*STAT, "-g", "ENERGY", "true").stderr == ""


@pytest.mark.parametrize("marked", [True, False])
def test_with_markers_a_problem_is_said_once(node, program, marked):
    command = [program, "region", "r", "2"] if marked else ["true"]
    done = node.run(*STAT, "-C", "0", "-g", "L1D_REPLACEMENT,NO_SUCH_EVENT", "-m", *command, check=False)
    assert done.stderr.count("cannot count NO_SUCH_EVENT") == 1


def test_with_markers_a_note_on_a_group_file_is_said_once(node, program, tmp_path):
    folder = tmp_path / ".likwid/groups/CLX"
    folder.mkdir(parents=True)
    (folder / "MINE.txt").write_text("EVENTSET\nPMC0 L1D_REPLACEMENT\nMETRICS\nBoth PMC0+PMC1\n")
    done = node.run(*STAT, "-C", "0", "-g", "MINE", "-m", program, "region", "r", "2", env={"HOME": tmp_path})
    assert done.stderr.count("'Both' is unavailable") == 1


@pytest.mark.parametrize("name", ["./site/MINE.txt", "MINE"])
def test_the_markers_find_a_group_file_after_the_program_has_changed_its_directory(node, program, tmp_path, name):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/MINE.txt").write_text("EVENTSET\nPMC0 L1D_REPLACEMENT\n")
    result, _ = measure(node, "-C", "0", "-g", name, "-m", "env", "-C", "/", program, "region", "r", "2", cwd=tmp_path,
                        env={"PMUGATE_GROUP_PATH": "site"})
    assert [table["region"] for table in result["tables"]] == ["r"] and result["groups"][0]["name"] == "MINE"


@pytest.mark.parametrize("line, ambiguous", [
    ("Root sqrt (PMC0)", True), ("Busiest max (MBOX#C0)", True), ("Lines avg (PMC0+1)/2", False), ("Log PMC0", False)])
def test_a_function_that_a_blank_makes_part_of_a_metrics_name_is_pointed_out(node, tmp_path, line, ambiguous):
    (tmp_path / "MINE.txt").write_text(f"EVENTSET\nPMC0 L1D_REPLACEMENT\nMBOX#C0 CAS_COUNT_RD\nMETRICS\n{line}\n")
    assert ("MINE.txt:5: '" in node.pmugate("groups", tmp_path / "MINE.txt").stderr) == ambiguous


def test_an_event_that_a_kind_of_core_lacks_is_put_down_to_that(simulator):
    done = simulator(cpu="adl", cores=4).run(*STAT, "-C", "3", "-g", "FLOPS_DP", "true", check=False)
    assert "on CPU 3: this kind of core" in done.stderr


@pytest.mark.parametrize("arguments, hint", [
    ("-g L1D_REPLACMENT", "did you mean L1D_REPLACEMENT"),
    ("-g L1D.REPLACMENT", "did you mean L1D.REPLACEMENT"),
    ("-g BRANCH,L2", "repeat -g"),
    ("-g L1D_REPLACEMENT,branch", "repeat -g"),
    ("-s 0x1", "needs -C"),
    ("-o /nonexistent/r.html", "pmugate report"),
    ("-o /nonexistent/r.xml", "likwid-perfctr"),
])
def test_a_mistake_gets_a_hint(node, arguments, hint):
    done = node.run(*STAT, *arguments.split(), "echo", "ran", check=False)
    assert (done.returncode, done.stdout) == (1, "") and hint in done.stderr


def test_the_platforms_energy_follows_its_unit_of_one_joule(simulator, program):
    result, _ = measure(simulator(cpu="spr"), "-C", "0", "-g", "ENERGY", program, "work", str(2**20))
    assert counts(result, "PWR_PKG_ENERGY") == [192] and counts(result, "PWR_PLATFORM_ENERGY") == [256]
