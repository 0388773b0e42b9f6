"""`pmugate events import`, with the vendors' own files and with small ones in the forms that people have."""
import gzip
import json
import re

import pytest
import vendor_events
from vendor_events import events, listing

ENTRY = {"EventName": "MADE_UP.ONE", "EventCode": "0x99", "UMask": "0x7", "Counter": "0,1", "CounterMask": "10",
         "BriefDescription": "Something;\nelse \x1b[31m"}
REASONS = ["does not serve the unit", "which pmugate does not lend", "ANYTHREAD is never allowed",
           "free-running counter", "does not serve its fixed counter", "of a filter, which are reserved"]
WITH_OWN_LISTS = [family for family in vendor_events.INTEL if family not in vendor_events.SAME_LISTS]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def run_import(folder, family, *arguments, **options):
    return events("import", "--cpu", family, *arguments, data=folder, **options)


def imported(folder, family):
    return {event["vendor_name"]: event for event in listing(family, data=folder) if event["source"] == "imported"}


def left_out(report):
    """Name: reason."""
    return {name: reason for reason, names in re.findall(r"^  Left out, as (.*):\n((?:    .*\n)+)", report, re.M)
            for name in names.split()}


@pytest.mark.parametrize("family", ["hsx", "skx", "icx", "spr", "gnr", "arl"])
def test_intels_files_yield_every_event_or_say_why_not(family, tmp_path):
    """The events get new names, as the built-in ones would hide them."""
    for path, kind in vendor_events.intel_files(family):
        entries = {"X" + vendor_events.intel_name(entry): entry for entry in vendor_events.intel_entries(path)}
        renamed = [entry | {"EventName": "X" + entry["EventName"]} for entry in entries.values()]
        folder = tmp_path / path.name
        done = run_import(folder, family, write(tmp_path / "list.json", renamed),
                          *([] if kind == "any" else ["--core", kind]), check=False)
        missing = left_out(done.stdout)
        assert done.returncode == (len(missing) == len(entries)), done.stderr
        assert [reason for reason in missing.values() if not any(known in reason for known in REASONS)] == []
        taken = [name for name in entries if name not in missing]
        for name, event in zip(taken, listing(family, ",".join(taken) + ",", data=folder) if taken else []):
            vendor_events.check_intel(family, event, entries[name])
        assert "uncore" in path.name or len(missing) < len(entries) / 6


def test_an_import_describes_built_in_events_but_does_not_change_them(tmp_path):
    run_import(tmp_path, "gnr", write(tmp_path / "a.json", [
        ENTRY | {"EventName": "L2_RQSTS.CODE_RD_MISS", "BriefDescription": "Some novel words"}]))
    event, = listing("gnr", "novel", "words", data=tmp_path)
    assert (event["name"], event["source"], event["control"]) == ("L2_RQSTS_CODE_RD_MISS", "built-in", "0x412424")
    for arguments in [], ["L2_RQSTS.CODE_RD_MISS"]:
        assert "Some novel words" in events("--cpu", "gnr", *arguments, data=tmp_path).stdout


@pytest.mark.parametrize("family", vendor_events.AMD)
def test_amds_events_in_perfs_form_are_all_imported(family, tmp_path):
    rows = vendor_events.amd_rows(family)
    fields = {"event": "EventCode", "umask": "UMask", "en_all_cores": "EnAllCores", "en_all_slices": "EnAllSlices",
              "slice_id": "SliceId", "thread_mask": "ThreadMask", "rd_wr_mask": "RdWrMask"}
    entries = [{"EventName": "x" + name} | {field: hex(row[key]) for key, field in fields.items() if row[key]}
               | ({} if row["unit"] == "core" else {"Unit": row["unit"].upper() + "PMC"}) for name, row in rows.items()]
    report = run_import(tmp_path, family, write(tmp_path / "all.json", entries)).stdout
    assert f"{len(rows)} events, 0 left out" in report
    found = imported(tmp_path, family)
    assert len(found) == len(rows)
    for name, event in found.items():
        assert int(event["control"], 16) == vendor_events.amd_control(family, rows[name[1:]]), name


@pytest.mark.parametrize("family, kind, other", [("icx", "any", "spr"), ("gnr", "any", "skx"), ("zen4", "any", "spr"),
                                                 ("hsx", "any", "skx"), ("adl", "efficiency", "spr")])
def test_another_cpus_file_without_a_heading_is_refused(family, kind, other, tmp_path, tmp_path_factory):
    core = [] if kind == "any" else ["--core", kind]
    entries = vendor_events.intel_entries(vendor_events.intel_files(other)[0][0])
    done = run_import(tmp_path, family, write(tmp_path_factory.mktemp("list") / "a.json", entries), *core, check=False)
    assert done.returncode == 1 and re.search("another CPU|another vendor", done.stdout + done.stderr)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("owner", WITH_OWN_LISTS)
def test_intels_heading_fits_only_its_own_cpu(owner, tmp_path):
    header = json.loads(gzip.decompress(vendor_events.intel_files(owner)[0][0].read_bytes()))["Header"]
    file = write(tmp_path / "a.json", {"Header": header, "Events": [ENTRY]})
    refused = [family for family in WITH_OWN_LISTS
               if "another CPU" in run_import(tmp_path, family, file, check=False).stderr]
    assert refused == [family for family in WITH_OWN_LISTS if family != owner]


@pytest.mark.parametrize("content", [
    [ENTRY, {"MetricName": "ipc", "MetricExpr": "a/b"}],
    {"Header": {"Version": "1"}, "Events": [ENTRY]},
    [ENTRY | {"EventCode": 153, "UMask": "0X07", "CounterMask": 10, "Counter": "0, 1", "Errata": None, "Unit": "cpu"}],
    b"\xef\xbb\xbf" + json.dumps([ENTRY], indent="\t").replace("\n", "\r\n").encode(),
    gzip.compress(json.dumps([ENTRY]).encode(), mtime=0),
], ids=["perf", "intel", "numbers", "windows", "gzip"])
def test_every_form_of_a_file_gives_the_same_event(content, tmp_path):
    run_import(tmp_path, "gnr", write(tmp_path / "list.json", content))
    event = imported(tmp_path, "gnr")["MADE_UP.ONE"]
    assert (event["control"], event["counters"]) == ("0xa410799", ["PMC0", "PMC1"])
    assert event["summary"] == "Something; else  [31m"
    assert "control 0xa430799" in events("--cpu", "gnr", "made_up_one:KERNEL", data=tmp_path).stdout
    assert imported(tmp_path, "spr") == {}


def test_perfs_filters_and_kinds_of_core_are_read(tmp_path):
    cha = {"Unit": "CHA", "EventCode": "0x35", "UMask": "0x21"}
    run_import(tmp_path, "skx", write(tmp_path / "skx.json", [
        cha | {"EventName": "A.UPPER", "Filter": "config1=0x4043300000000"},
        cha | {"EventName": "A.LOWER", "Filter": "config1=0x40433"},
        cha | {"EventName": "A.OPCODE", "Filter": "filter_opc=0x202"}]))
    assert [event["filters"] for event in imported(tmp_path, "skx").values()] == [[None, "0x40433"]] * 3

    done = run_import(tmp_path, "adl", write(tmp_path / "adl.json", [
        ENTRY | {"Unit": "cpu_core"}, ENTRY | {"Unit": "cpu_atom", "UMask": "0x8"}, ENTRY | {"EventName": "NO.KIND"}]))
    assert "--core" in left_out(done.stdout)["NO.KIND"]
    text = events("--cpu", "adl", "MADE_UP.ONE", data=tmp_path).stdout
    assert "performance cores, control 0xa410799" in text and "efficiency cores, control 0xa410899" in text


@pytest.mark.parametrize("content, cause", [
    (b"", "not JSON"),
    (json.dumps([ENTRY | {"EventName": "CUT.SHORT"}]).encode()[:-1], "not JSON"),
    (gzip.compress(b"[]" * 999, mtime=0)[:-9], "unexpected end"),
    (b"[" * 100_000 + b"]" * 100_000, "nested deeper"),
    (b"[" * 10 + b"]" * 10, "limit of 8 levels"),
    (gzip.compress(b" " * (33 << 20), 1, mtime=0), "longer than the limit"),
    (None, "No such file"),
], ids=["empty", "cut", "cut gzip", "deep", "ten levels", "huge", "absent"])
def test_a_bad_file_is_named_and_changes_nothing(content, cause, tmp_path):
    run_import(tmp_path, "gnr", write(tmp_path / "first.json", [ENTRY]))
    good = write(tmp_path / "good.json", [ENTRY | {"EventName": "MADE_UP.TWO"}])
    if content is not None:
        write(tmp_path / "bad.json", content)
    done = run_import(tmp_path, "gnr", good, tmp_path / "bad.json", check=False)
    assert done.returncode == 1 and cause in done.stderr and "bad.json" in done.stderr
    assert list(imported(tmp_path, "gnr")) == ["MADE_UP.ONE"]


def test_imports_add_up_and_the_later_wins(tmp_path):
    run_import(tmp_path, "gnr", write(tmp_path / "a.json", [ENTRY, ENTRY | {"EventName": "MADE_UP.TWO"}]))
    done = run_import(tmp_path, "gnr", write(tmp_path / "b.json", [ENTRY | {"UMask": "0x9"}]))
    assert "MADE_UP.ONE had another code or umask" in done.stderr
    assert {name: event["umask"] for name, event in imported(tmp_path, "gnr").items()} == {
        "MADE_UP.ONE": 9, "MADE_UP.TWO": 7}


def test_a_table_of_another_version_costs_only_its_own_events(tmp_path):
    run_import(tmp_path, "adl", write(tmp_path / "a.json", [ENTRY | {"Unit": "cpu_core"}]))
    table = tmp_path / "pmugate/events/adl.table"
    table.write_text(table.read_text().replace("pmugate events 1", "pmugate events 2"))
    done = events("--cpu", "adl", "L1D_REPLACEMENT:PMC0,MADE_UP.ONE:PMC1", data=tmp_path, check=False)
    assert "control 0x410151" in done.stdout
    assert re.search(r"Problem .*adl.table is damaged or from another version", done.stdout)


def test_an_unknown_cpu_counts_imported_events(simulator, tmp_path):
    node = simulator(cpu="intel")
    env = {"XDG_DATA_HOME": tmp_path}
    content = {"Header": {"Info": "Performance Monitoring Events for a later CPU - V1"}, "Events": [ENTRY]}
    node.pmugate("events", "import", write(tmp_path / "a.json", content), env=env)
    assert "control 0xa410799" in node.pmugate("events", "MADE_UP.ONE", env=env).stdout


@pytest.mark.parametrize("written, kept", [("Latency ≥ 5 µs, 遅延", "Latency ≥ 5 µs, 遅延"), ("a\nb\x7fc", "a b c"),
                                           ("x" + "µ" * 300, "x" + "µ" * 199)], ids=["kept", "controls", "long"])
def test_a_description_keeps_its_characters(tmp_path, written, kept):
    run_import(tmp_path, "gnr", write(tmp_path / "a.json", [ENTRY | {"BriefDescription": written}]))
    run_import(tmp_path, "gnr", write(tmp_path / "b.json", [ENTRY | {"EventName": "MADE_UP.TWO"}]))
    assert imported(tmp_path, "gnr")["MADE_UP.ONE"]["summary"] == kept
    assert kept in events("--cpu", "gnr", kept[-2:], data=tmp_path).stdout
