"""Groups of one's own: pmugate groups --dump, sums over boxes, and the site's folder."""
import json

import pytest

import harness
from launching import counts, measure
from test_groups import OWN_GROUP, groups, names


def figures(result):
    """The formulas and totals of a result's first group, but for the times."""
    group, = result["groups"]
    return group["events"], [(each["name"], each.get("alias"), each["aggregation"]) for each in group["metrics"]]


def volume(node, group):
    """Runs a group over a fixed amount of work."""
    with node.popen(harness.PMUGATE, "stat", "--json", "-", "-c", "N", "-g", group, "sh", "-c",
                    "echo >&2; read line") as stat:
        stat.stderr.readline()
        node.work(0, 1_000_000)
        result = json.loads(stat.communicate("\n")[0])
    return result["tables"][0]["total"]["metrics"]["Memory data volume [GBytes]"], figures(result)


@pytest.mark.parametrize("cpu", ["spr", "zen3", "zen5"])
def test_a_dump_measures_what_its_group_does(simulator, tmp_path, cpu):
    node = simulator(cpu=cpu, sockets=2)
    (tmp_path / "MINE.txt").write_text(node.pmugate("groups", "mem_dp", "--dump").stdout)
    own = volume(node, tmp_path / "MINE.txt")
    assert own == volume(node, "MEM_DP") and own[0] > 0
    assert groups(tmp_path / "MINE.txt", "--dump", "--cpu", cpu).stdout == (tmp_path / "MINE.txt").read_text()


def test_a_dump_for_a_family_suits_its_usual_node(simulator, tmp_path):
    text = groups("MEM", "--dump", "--cpu", "spr").stdout
    assert "MBOX#C0" in text and "HBM" not in text and "HBM#C0" in groups("HBM", "--dump", "--cpu", "spr").stdout
    (tmp_path / "MINE.txt").write_text(text)
    result, _ = measure(simulator(cpu="spr", free_run=True), "-c", 0, "-g", tmp_path / "MINE.txt", "true")
    assert result["problems"] == []


def test_a_result_with_a_sum_over_boxes_opens_again(simulator, tmp_path):
    (tmp_path / "G.txt").write_text("EVENTSET\nMBOX#C0 CAS_COUNT_RD\nMETRICS\nAll MBOX#C0\nMost max(MBOX#C0)\n")
    result, done = measure(simulator(free_run=True), "-c", 0, "-g", tmp_path / "G.txt", "sleep", 0.01)
    channels = [column[0] for column in result["tables"][0]["counts"]]
    assert len(channels) == 6 and sum(channels) == counts(result, "CAS_COUNT_RD")[0]
    (tmp_path / "run.json").write_text(done.stdout)
    again = json.loads(harness.run(harness.PMUGATE, "report", tmp_path / "run.json", "--json", "-").stdout)
    assert again["tables"][0]["total"]["metrics"] == {"All": sum(channels), "Most": max(channels)}


def test_the_listing_names_each_file_and_what_it_hides(tmp_path):
    for path in "site/clx/OWN.txt", "site/MEM.txt", "home/.likwid/groups/CLX/BRANCH.txt":
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(OWN_GROUP)
    env = {"PMUGATE_GROUP_PATH": tmp_path / "site", "HOME": tmp_path / "home"}
    done = groups("--cpu", "clx", env=env)
    rows = dict(line.split(None, 1) for line in done.stdout.splitlines())
    assert rows["OWN"] == f"Lines per load  ({tmp_path}/site/clx/OWN.txt)" and rows["MEM"].endswith("site/MEM.txt)")
    assert "BRANCH.txt is hidden by the built-in group" in done.stderr
    assert "OWN" not in names(groups("--cpu", "skx", env=env))
    # The site's file is checked as a file, although it has the name of a built-in group.
    assert groups("MEM", "--cpu", "zen3", env=env, check=False).returncode == 1
