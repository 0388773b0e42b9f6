"""The built-in events against libpfm4, and `pmugate events` itself."""
import functools
import json
import os
import re
import sys
from pathlib import Path

import harness
import pytest
from vendor_events import events, listing

LIKWID_GROUPS = Path("/usr/share/likwid/perfgroups")
LIKWID_FOLDERS = {"hsx": "haswellEP", "bdx": "broadwellEP", "skl": "skylake", "skx": "skylakeX", "clx": "CLX",
                  "icx": "ICX", "zen2": "zen2", "zen3": "zen3"}

LIBPFM_PMUS = {"hsx": "hsw_ep", "bdx": "bdw_ep", "skl": "skl", "skx": "skx", "clx": "clx", "icx": "icx", "spr": "spr",
               "zen2": "amd64_fam17h_zen2", "zen3": "amd64_fam19h_zen3", "zen4": "amd64_fam19h_zen4"}
LIBPFM_UNCORE = {"hsx": "hswep", "bdx": "bdx", "skx": "skx", "clx": "skx"}
LIBPFM_BOXES = {"imc": ["imc0"], "cha": ["cbo0", "cha0"], "ha": ["ha0"], "upi": ["qpi0", "upi0"], "pcu": ["pcu"]}
# libpfm4 has names of its own for AMD's events.
LIBPFM_AMD_NAMES = {
    "CPU_CLOCKS_UNHALTED": "CYCLES_NOT_IN_HALT", "RETIRED_BRANCH_INSTR": "RETIRED_BRANCH_INSTRUCTIONS",
    "RETIRED_MISP_BRANCH_INSTR": "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", "DIV_BUSY_CYCLES": "DIV_CYCLES_BUSY_COUNT",
    "RETIRED_TAKEN_BRANCH_INSTR": "RETIRED_TAKEN_BRANCH_INSTRUCTIONS", "LS_DISPATCH_LOADS": "LS_DISPATCH.LD_DISPATCH",
    "LS_DISPATCH_STORES": "LS_DISPATCH.STORE_DISPATCH", "RETIRED_SSE_AVX_FLOPS_ALL": "RETIRED_SSE_AVX_FLOPS.ANY",
    "RETIRED_SSE_AVX_FLOPS_FMA": "RETIRED_SSE_AVX_FLOPS.MAC_FLOPS",
    "ICACHE_L2_REFILLS": "INSTRUCTION_CACHE_REFILLS_FROM_L2",
    "ICACHE_SYSTEM_REFILLS": "INSTRUCTION_CACHE_REFILLS_FROM_SYSTEM",
}
# Where libpfm4 4.13 differs from the vendor, whom we follow; patterns for "family name".
LIBPFM_EXCEPTIONS = [
    "(skl|skx|clx) UOPS_RETIRED_STALL_CYCLES",  # it keeps Haswell's umask
    r"(icx|spr) TOPDOWN_\w+_SLOTS",  # it gives them the pseudo-code 0 of the fixed counters
    "spr ARITH_IDIV_ACTIVE",  # it lacks the threshold
    r"(skx|clx) [RT]XL_BASIC_HDR_MATCH_RSP(CNFLT|I)",  # it lacks the bit that turns the opcode match on
]
ENCODE_WITH_LIBPFM = """
import ctypes, json, sys
pfm = ctypes.CDLL("libpfm.so.4")
assert pfm.pfm_initialize() == 0
def encode(name):
    codes, count = ctypes.POINTER(ctypes.c_uint64)(), ctypes.c_int()
    failed = pfm.pfm_get_event_encoding(name.encode(), 8, None, None, ctypes.byref(codes), ctypes.byref(count))
    return None if failed else codes[0]
print(json.dumps([encode(name) for name in sys.argv[1:]]))
"""


@functools.cache
def built_in(family):
    return listing(family)


@pytest.mark.parametrize("family", LIBPFM_PMUS)
def test_libpfm4_agrees(family):
    questions = []
    for event in filter(lambda event: event["summary"], built_in(family)):
        name = LIBPFM_AMD_NAMES.get(event["name"], event["name"]) if "zen" in family else event["vendor_name"]
        if name and event["unit"] == "core" and event["name"] != "MERGE":
            questions.append((event, f"{LIBPFM_PMUS[family]}::{name}"))
        elif name and family in LIBPFM_UNCORE:
            questions += [(event, f"{LIBPFM_UNCORE[family]}_unc_{box}::{name}")
                          for box in LIBPFM_BOXES.get(event["unit"], [])]
    answers = harness.run(sys.executable, "-c", ENCODE_WITH_LIBPFM, *(name for _, name in questions),
                          env={"LIBPFM_ENCODE_INACTIVE": "1"})
    enable_and_interrupt = 1 << 22 | 1 << 20
    pairs = {event["name"]: (int(event["control"], 16) | enable_and_interrupt, answer | enable_and_interrupt)
             for (event, _), answer in zip(questions, json.loads(answers.stdout)) if answer is not None}
    assert len(pairs) >= (10 if "zen" in family else 55)
    unexplained = {name: tuple(map(hex, pair)) for name, pair in pairs.items() if pair[0] != pair[1]
                   and not any(re.fullmatch(pattern, f"{family} {name}") for pattern in LIBPFM_EXCEPTIONS)}
    assert unexplained == {}


@pytest.mark.parametrize("family", ["skx", "clx"])
@pytest.mark.parametrize("name, control", [
    ("RxL_BASIC_HDR_MATCH.RSPCNFLT", 0x1_0040_AA05), ("RxL_BASIC_HDR_MATCH.RSPI", 0x1_0040_2A05),
    ("TxL_BASIC_HDR_MATCH.RSPCNFLT", 0x1_0040_AA04), ("TxL_BASIC_HDR_MATCH.RSPI", 0x1_0040_2A04)])
def test_a_upi_event_that_names_an_opcode_turns_the_opcode_match_on(family, name, control):
    for written in ("UNC_UPI_" + name, name.upper().replace(".", "_")):
        assert f"control {control:#x}" in events("--cpu", family, written + ":SBOX0C0").stdout


@pytest.mark.likwid
@pytest.mark.parametrize("family", LIKWID_FOLDERS)
def test_every_event_of_likwids_groups_is_built_in(family):
    names = {name.upper().replace(".", "_") for event in built_in(family)
             for name in (event["name"], event["vendor_name"]) if name}
    sets = [re.search(r"EVENTSET\n(.*?)METRICS", path.read_text(), re.S)[1]
            for path in (LIKWID_GROUPS / LIKWID_FOLDERS[family]).glob("*.txt")]
    used = {line.split()[1] for text in sets for line in text.splitlines() if line.strip()}
    assert len(used) > 20
    assert used - names == set()


@pytest.mark.parametrize("family", ["hsx", "arl", "cwf", "zen5", "intel", "amd", "generic"])
def test_json_lists_any_family_on_any_machine(family):
    for event in built_in(family):
        assert [type(event[key]) for key in ("name", "unit", "code", "umask")] == [str, str, int, int]
        assert event["vendor_name"] is None or event["vendor_name"] != ""
    assert "TASK_CLOCK" in [event["name"] for event in built_in(family)]


def test_the_plain_list_has_the_described_events_and_counts_the_others():
    short, whole = events("--cpu", "clx").stdout, events("--cpu", "clx", "--all").stdout
    hidden = int(re.search(r"(\d+) more events", short)[1])
    assert short.count("\n  ") + hidden == len(built_in("clx")) > 4000 and short.count("\n") < 300
    assert "L1D_REPLACEMENT" in short and "L2_RQSTS_ALL_CODE_RD" not in short
    assert "  L2_RQSTS_ALL_CODE_RD\n" in whole and re.search(r"  RXR_BYPASS_AD_BNC +UNC_CHA_RxR_BYPASS.AD_BNC\n", whole)


def test_search_covers_names_summaries_and_libpfm4():
    found = {event["name"]: event["source"] for event in listing("skx", "l2", "Miss")}
    assert found["L2_RQSTS_MISS"] == found["L2_RQSTS_CODE_RD_MISS"] == "built-in"
    assert found["L2_RQSTS_DEMAND_RFO_MISS"] == "libpfm4"
    assert "CAS_COUNT_RD" not in found
    assert "PWR_DRAM_ENERGY" in events("--cpu", "skx", "joules").stdout
    assert len(listing("zen3", "--all")) > len(built_in("zen3")) + 100
    nothing = events("--cpu", "skx", "L1D_REPLACMENT", check=False)
    assert nothing.returncode == 1 and "did you mean L1D_REPLACEMENT" in nothing.stderr


def test_import_has_its_own_help():
    assert harness.run(harness.PMUGATE, "help", "events", "import").stdout == events("import", "--help").stdout


def test_an_event_string_is_explained():
    text = events("--cpu", "SPR", "l1d.replacement:KERNEL").stdout
    assert "PMC0 PMC1 PMC2 PMC3, control 0x430151" in text and "vendor name L1D.REPLACEMENT" in text
    refused = events("--cpu", "spr", "L1D_REPLACEMENT:ANYTHREAD", check=False)
    assert refused.returncode == 1 and "never allowed" in refused.stdout


def test_json_describes_an_event_string():
    found = listing("clx", "L1D.REPLACEMENT:KERNEL,r20c4")
    assert [(event["control"], event["source"]) for event in found] == [("0x430151", "built-in"), ("0x4120c4", "raw")]
    assert found[0]["options"] == {"KERNEL": 1}


@pytest.mark.parametrize("name", ["L2_LINES_IN_ALL_I", "L2_LINES_IN_K", "L2_LINES_IN.ALL.U", "L2_RQSTS_RFO_MISS_E"])
def test_libpfm4s_modifiers_are_no_part_of_a_name(name):
    assert f"has no event {name}" in events("--cpu", "clx", name + ":PMC0", check=False).stdout


@pytest.mark.parametrize("family, names", [
    ("clx", ["CPU_CLK_UNHALTED_CORE", "INSTR_RETIRED_ANY", "BR_MISP_RETIRED_ALL_BRANCHES"]),
    ("zen4", ["CPU_CLOCKS_UNHALTED", "RETIRED_INSTRUCTIONS", "RETIRED_MISP_BRANCH_INSTR"]),
])
def test_perfs_generic_names_are_events_but_one_alone_is_searched_for(family, names):
    assert [event["name"] for event in listing(family, "cycles,instructions,branch-misses")] == names
    assert len(listing(family, "cycles")) > 3


def test_the_list_is_that_of_the_daemons_node(simulator):
    node = simulator(cpu="zen4")
    assert re.match(r"Events of AMD Zen 4 \(simulated\)", node.pmugate("events").stdout)
    assert [event["name"] for event in json.loads(node.pmugate("events", "--json", "umc_cas_cmd.rd").stdout)] == [
        "CAS_CMD_RD"]


def test_libpfm4_is_loaded_only_for_a_name_that_is_not_built_in():
    def loads_libpfm(name):
        return "libpfm.so" in events("--cpu", "skx", name, env={"LD_DEBUG": "files"}).stderr

    assert not loads_libpfm("L2_RQSTS.ALL_CODE_RD:PMC0,ACT_COUNT_WR:MBOX0C0,RXR_BYPASS_AD:CBOX0C0")
    assert loads_libpfm("L2_RQSTS.DEMAND_RFO_MISS:PMC0")


@pytest.mark.slow
@pytest.mark.root
@pytest.mark.likwid
def test_the_events_of_likwids_groups_count_as_they_do_under_likwid():
    if harness.sanitizers():
        pytest.skip("the comparison's client is built without sanitizers")
    harness.run(sys.executable, harness.MOCKNODE / "compare", harness.PREFIX, "counts", timeout=900)


@pytest.mark.parametrize("family, text", [
    ("skx", "OFFCORE_RESPONSE_0_OPTIONS:MATCH0=1:MATCH1=1,r01b7:MATCH0=2:MATCH1=1,L2_RQSTS.ALL_CODE_RD,r20c4:KERNEL,"
            "LLC_LOOKUP_DATA_READ:STATE=1,TOR_OCCUPANCY_IA_MISS_DRD,CAS_COUNT_RD,DRAM_CLOCKTICKS,CORES_IN_C6,APERF"),
    ("hsx", "L1D_PEND_MISS_PENDING:PMC0,TOR_INSERTS_OPCODE:CBOX1C0:OPCODE=182,TXL_FLITS_G0_DATA,IMC_WRITES_ALL"),
    ("icx", "RETIRING,TOPDOWN_SLOTS,DDR_READ_BYTES,TOR_INSERTS_IA_MISS_DRD,OCR.READS_TO_CORE.LOCAL_DRAM"),
    ("gnr", "MEM_BOUND,CAS_COUNT_SCH1_WR,TOR_INSERTS_IA_ITOM:CBOX0C3,WBOX_CLOCKTICKS,UNCORE_CLOCK"),
    ("adl", "ARITH.DIV_ACTIVE,OFFCORE_RESPONSE_1_OPTIONS:MATCH0=1:MATCH1=1,L2_REQUEST.MISS"),
    ("clx", "OCR.ALL_READS.L3_HIT.ANY_SNOOP,RXR_BYPASS_AD:CBOX0C0,"
            "UNC_CHA_TOR_INSERTS.IA_HIT_RFO,TAG_HIT_NM_DRD_HIT_CLEAN"),
    ("zen4", "L3_XI_SAMPLED_LATENCY_ANY,DRAM_DMA_READS_LOCAL_3,DATASLOT_CLOCKTICKS_RD,op_cache_hit_miss.op_cache_hit"),
    ("zen5", "RETIRED_SSE_AVX_FLOPS_ALL_DP_SCALAR,r6f03,L3_CACHE_REQ:CID=1,DRAM_READS_CHANNEL_11,CAS_CMD_WR"),
])
def test_the_daemon_lends_what_the_encoder_asks_for(family, text, simulator, tmp_path):
    node = simulator(cpu=family, watchdog=True, free_run=True, policy=f'[users]\n{os.geteuid()} = "all"\n')
    done = node.pmugate("stat", "-c", "0,1", "-g", text, "-o", tmp_path / "run.json", "true")
    assert json.loads((tmp_path / "run.json").read_text())["problems"] == [], done.stderr
    node.wait_restored()


@pytest.mark.parametrize("cpu", ["clx", "adl"])
@pytest.mark.parametrize("event, offered", [("L1D.REPLACEMENT", False), ("INSTR_RETIRED_ANY", False),
                                            ("OFFCORE_RESPONSE_0_OPTIONS", True)])
def test_only_offcore_events_are_offered_their_options(cpu, event, offered):
    options, = re.findall("Options +(.*)", harness.run(harness.PMUGATE, "events", "--cpu", cpu, event).stdout)
    assert "KERNEL" in options and ("MATCH0" in options) == ("MATCH1" in options) == offered
