#include <thread>

#include "client/events/event_string.hpp"
#include "client/events/options.hpp"
#include "common/base/error.hpp"
#include "tests/unit/events/support.hpp"

namespace pmugate {
using Catch::Contains;

TEST_CASE("events and options give the register values of the vendors' manuals") {
    const auto [family, text, control] = GENERATE(table<const char*, const char*, std::uint64_t>({
        {"clx", "L1D_REPLACEMENT:PMC0", 0x410151},
        {"clx", "l1d.replacement:pmc3", 0x410151},
        {"clx", "L1D_REPLACEMENT:PMC0:ANYTHREAD", 0x610151},
        {"clx", " L1D_REPLACEMENT :\tPMC0 : edgedetect ,\r\n", 0x1450151},
        {"clx", "L1D_REPLACEMENT:PMC0:THRESHOLD=10:Invert:KERNEL", 0x10C30151},
        {"clx", "L1D_REPLACEMENT:THRESHOLD=0x2", 0x2410151},
        {"clx", "L1D_REPLACEMENT:IN_TRANS", 0x100410151},
        {"clx", "L1D_REPLACEMENT:IN_TRANSACTION_ABORTED", 0x200410151},
        {"clx", "UOPS_ISSUED_STALL_CYCLES:PMC0", 0x1C1010E},
        {"clx", "UOPS_ISSUED_STALL_CYCLES:PMC0:THRESHOLD=4:INVERT=0", 0x441010E},
        {"bdx", "ARITH_FPU_DIV_ACTIVE:PMC0:EDGEDETECT", 0x1450114},
        {"clx", "L1D_REPLACEMENT:EDGEDETECT:THRESHOLD=2", 0x2450151},
        {"clx", "L1D_REPLACEMENT:EDGEDETECT:THRESHOLD=0", 0x450151},
        {"clx", "r4000151:EDGEDETECT", 0x4450151},
        {"clx", "CAS_COUNT_RD:MBOX0C0:EDGEDETECT", 0x1440304},
        {"clx", "ARITH_DIVIDER_ACTIVE", 0x410114},
        {"clx", "arith.divider_active", 0x1410114},
        {"clx", "INSTR_RETIRED_ANY:FIXC0:KERNEL", 3},
        {"clx", "INSTR_RETIRED_ANY:PMC1", 0x4100C0},
        {"clx", "GENERIC_EVENT:PMC0:CONFIG=0xC4:UMASK=0x20", 0x4120C4},
        {"clx", "generic_event:MBOX2C0:config=4:umask=c", 0x400C04},
        {"clx", "GENERIC_EVENT:FIXC1", 2},
        {"clx", "r20c4", 0x4120C4},
        {"clx", "r0x18020c4:PMC1:KERNEL", 0x1C320C4},
        {"clx", "r0304:MBOX1C1", 0x400304},
        {"clx", "CAS_COUNT_WR:MBOX5C1", 0x400C04},
        {"clx", "UNC_M_CAS_COUNT.WR:MBOX5C1", 0x400C04},
        {"clx", "GENERIC_EVENT:WBOX0:CONFIG=80:OCCUPANCY=3:OCC_EDGEDETECT:OCC_INVERT", 0xC040C080},
        {"clx", "TXL_FLITS_ALL_DATA:SBOX0C0:NID=2", 0x220000400F02},
        {"icx", "TOR_INSERTS_IA_MISS_DRD:CBOX3C0", 0xC817FE00400135},
        {"spr", "CAS_COUNT_RD:MBOX0C0", 0xCF05},
        {"zen2", "L3_ACCESS:CPMC0", 0xFF0F000000408001},
        {"zen2", "L3_ACCESS:CPMC0:TID=3:SLICE=1", 0x0301000000408001},
        {"zen3", "L3_CACHE_REQ:CPMC0", 0x0300C0000040FF04},
        {"zen3", "L3_CACHE_REQ:CPMC0:CID=2:SLICE=5", 0x030508000040FF04},
        {"zen3", "DRAM_CHANNEL_7:DFC0", 0x1004038C7},
        {"zen3", "GENERIC_EVENT:PMC0:CONFIG=18E:UMASK=1F", 0x100411F8E},
        {"zen4", "DRAM_WRITES_REMOTE_CHANNEL_11:DFC15", 0x20B40FFDF},
        {"zen5", "CAS_CMD_WR:UMC11C1", 0x8000020A},
        {"intel", "BR_MISP_RETIRED_ALL_BRANCHES", 0x4100C5},
        {"amd", "RETIRED_INSTRUCTIONS", 0x4100C0},
        {"generic", "context-switches", 3},
    }));
    INFO(family << " " << text);
    CHECK(control_of(text, node_of(family)) == control);
}

TEST_CASE("a column keeps the words as they were written") {
    const events::Column column = counted("l1d.replacement:pmc2:edgeDetect:THRESHOLD=0x2", node_of("skx"));
    CHECK(column.event == "l1d.replacement");
    CHECK(column.counter == "PMC2");
    CHECK(column.options == ":edgeDetect:THRESHOLD=0x2");
}

TEST_CASE("a claim names every present counter that would do") {
    Node node = node_of("hsx");
    CHECK(counted("L1D_REPLACEMENT:PMC0", node).request[0].counters == 0xFF);
    CHECK(counted("L1D_PEND_MISS_PENDING:PMC0", node).request[0].counters == 0x04);
    CHECK(counted("r0148", node).request[0].counters == 0x04);
    CHECK(counted("L1D_REPLACEMENT:IN_TRANS_ABORTED", node).request[0].counters == 0x04);
    CHECK(counted("PWR_DRAM_ENERGY", node).request[0].counters == 0x08);
    presence_of(node, "core").counters = 0x0F;
    CHECK(counted("L1D_REPLACEMENT:PMC0", node).request[0].counters == 0x0F);
    CHECK(counted("r0151", node_of("intel")).request[0].counters == 0x0F);
}

TEST_CASE("fixed events can move to a general counter") {
    Node node = node_of("clx");
    const EventRequest requested = counted("CPU_CLK_UNHALTED_CORE:FIXC1:KERNEL", node).request;
    REQUIRE(requested.size() == 2);
    CHECK(unit_of(requested[0], node) == "fixed");
    CHECK(requested[0].counters == 2);
    CHECK(unit_of(requested[1], node) == "core");
    CHECK(requested[1].control == 0x43003C);
    // Event 3C01 counts another clock there.
    CHECK(counted("CPU_CLK_UNHALTED_REF:FIXC2", node).request.size() == 1);

    presence_of(node, "fixed").counters = 0;
    CHECK(control_of("INSTR_RETIRED_ANY:FIXC0", node) == 0x4100C0);
}

TEST_CASE("offcore events take either response register") {
    const Node node = node_of("clx");
    const auto* text = GENERATE("OFFCORE_RESPONSE_0_OPTIONS:PMC0:MATCH0=0x8FFF:MATCH1=0x60040",
                                "GENERIC_EVENT:CONFIG=BB:UMASK=1:MATCH1=60040:MATCH0=8FFF");
    const EventRequest requested = counted(text, node).request;
    REQUIRE(requested.size() == 2);
    CHECK(requested[0].control == 0x4101B7);
    CHECK(requested[0].filters == decltype(EventEncoding::filters){0x600408FFF, std::nullopt});
    CHECK(requested[1].control == 0x4101BB);
    CHECK(requested[1].filters == decltype(EventEncoding::filters){std::nullopt, 0x600408FFF});
}

TEST_CASE("an event names the filters that it depends on") {
    const Node node = node_of("skx");
    using Filters = decltype(EventEncoding::filters);
    const auto filters = [&](std::string_view text) { return counted(text, node).request[0].filters; };
    CHECK(filters("LLC_VICTIMS_M_STATE:CBOX0C0") == Filters{});
    CHECK(filters("LLC_LOOKUP_DATA_READ:CBOX0C0") == Filters{0x3FF << 17, std::nullopt});
    CHECK(filters("LLC_LOOKUP_DATA_READ:CBOX0C0:STATE=1") == Filters{1 << 17, std::nullopt});
    CHECK(filters("TOR_INSERTS_IA:CBOX0C0") == Filters{std::nullopt, 0x3B});
    CHECK(filters("TOR_INSERTS_IA:CBOX0C0:OPCODE=202") == Filters{std::nullopt, 0x40433});
    CHECK(filters("OFFCORE_RESPONSE_1_OPTIONS") == Filters{0, std::nullopt});
    CHECK(filters("FRONTEND_RETIRED_DSB_MISS") == Filters{std::nullopt, std::nullopt, 0x11});
    CHECK(filters("r01c6") == Filters{std::nullopt, std::nullopt, 0});
}

TEST_CASE("a hybrid CPU gets a choice for each kind of core") {
    const Node node = node_of("adl");
    const EventRequest requested = counted("ARITH.DIV_ACTIVE", node).request;
    REQUIRE(requested.size() == 2);
    for (const EventEncoding& choice : requested)
        CHECK(choice.control ==
              (node.family->units[choice.unit].core_kind == CoreKind::performance ? 0x14109B0U : 0x14103CDU));
    CHECK(counted("FP_ARITH_INST_RETIRED_SCALAR_DOUBLE", node).request.size() == 1);
    CHECK(counted("OFFCORE_RESPONSE_0_OPTIONS:MATCH0=1", node).request.size() == 4);
}

TEST_CASE("columns say how their counts become results") {
    const auto zen =
        events::encode_events("RETIRED_SSE_AVX_FLOPS_ALL:PMC2,MERGE:PMC3,r0103,RAPL_CORE_ENERGY", node_of("zen3"));
    CHECK(zen[0].request.at(0).paired);
    CHECK(zen[1].kind == events::Column::Kind::placeholder);
    CHECK(zen[1].request.empty());
    CHECK(zen[1].problem.empty());
    CHECK(zen[2].request.at(0).paired);
    CHECK(zen[3].scope == Scope::core);

    Node node = node_of("spr");
    presence_of(node, "rapl").conversions[3].scale = 0.25;
    const events::Column energy = counted("PWR_DRAM_ENERGY:PWR3", node);
    CHECK(energy.measure == Measure::joules);
    CHECK(energy.conversion.scale == 0.25);
    CHECK(energy.scope == Scope::socket);
    CHECK(counted("TEMP_CORE", node).kind == events::Column::Kind::gauge);
    CHECK(counted("TOPDOWN_SLOTS", node).kind == events::Column::Kind::count);
    const events::Column share = counted("FRONTEND_BOUND:TMA2", node);
    CHECK(share.kind == events::Column::Kind::ratio);
    CHECK(share.request.at(0).counters == 8);
    CHECK(share.divisor.at(0).counters == 1);
}

TEST_CASE("an event that cannot be counted says why") {
    const auto [text, cause] = GENERATE(table<const char*, const char*>({
        {"L1D_REPLACMENT:PMC0", "did you mean L1D_REPLACEMENT"},
        {"L1D.REPLACMENT:PMC0", "did you mean L1D.REPLACEMENT"},
        {"QQQQQQQQQQ", "`pmugate events` lists"},
        {"READ", "no event READ"},
        {"L1D_REPLACEMENT:PCM0", "no counter or option PCM0; did you mean PMC0"},
        {"L1D_REPLACEMENT:KERNAL", "did you mean KERNEL"},
        {"L1D_REPLACEMENT:PMC5", "no counter PMC5; its core counters are among PMC0 to PMC3"},
        {"L1D_REPLACEMENT:MBOX0C0", "MBOX0C0 cannot count it; use one of the counters PMC*"},
        {"PWR_PKG_ENERGY:PWR1", "use PWR0"},
        {"CAS_COUNT_RD:MBOX6C0", "among MBOX0C0 to MBOX5C3"},
        {"LLC_LOOKUP_DATA_READ", "cha counters are not available: the firmware hides them"},
        {"LLC_LOOKUP_DATA_READ:CBOX0C0", "cha counters are not available: the firmware hides them"},
        {"L2_RQSTS_MISS:PMC0,L1D_REPLACEMENT:pmc0", "PMC0 is already taken by L2_RQSTS_MISS"},
        {"L1D_REPLACEMENT:PMC0:EDGE_DETECT", "did you mean EDGEDETECT"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD", "needs a value"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD=two", "hexadecimal"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD=-1", "hexadecimal"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD=10000000000000000", "hexadecimal"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD=100", "at most 0xff"},
        {"L1D_REPLACEMENT:PMC0:THRESHOLD=1:THRESHOLD=2", "two values"},
        {"L1D_REPLACEMENT:PMC0:INVERT=2", "is a flag"},
        {"L1D_REPLACEMENT:PMC0:STATE=1", "no option STATE; they take EDGEDETECT, THRESHOLD"},
        {"L1D_REPLACEMENT:PMC0:MATCH0=1", "only for offcore events"},
        {"L1D_REPLACEMENT:PMC0:UMASK=1", "only for GENERIC_EVENT"},
        {"TEMP_CORE:KERNEL", "they take none"},
        {"OFFCORE_RESPONSE_0_OPTIONS:MATCH0=7000", "0x7000 of a filter"},
        {"GENERIC_EVENT:PMC0", "needs an event code"},
        {"GENERIC_EVENT:PMC0:CONFIG=1C4", "at most 0xff"},
        {"r1000c4", "0x100000"},
        {"r00c4:FIXC0", "takes no event code"},
        {"MEM_TRANS_RETIRED.LOAD_LATENCY_GT_4", "needs the register MSR_PEBS_LD_LAT"},
        {"r0101,r0102,r0103,r0104,r0105", "move it to another set"},
        {"r01c0:PMC0,r01c0:PMC1:INVERT", "move it to another set"},
        {"r01b7:MATCH0=1,r01b7:MATCH0=2,r01b7:MATCH0=4", "filter registers"},
    }));
    Node node = node_of("clx");
    presence_of(node, "core").counters = 0x0F;
    presence_of(node, "cha") = {.absence = "the firmware hides them"};
    CHECK_THAT(problem_of(text, node), Contains(cause));
}

TEST_CASE("every option is either encoded or refused by name, on every unit") {
    for (const Family* family : families())
        for (const Unit& unit : family->units)
            for (const events::OptionName& option :
                 events::option_names().subspan(1, static_cast<std::size_t>(Option::slice))) {
                const bool offcore = unit.name == "core" && !unit.filters.empty();
                const std::string event = offcore ? "OFFCORE_RESPONSE_0_OPTIONS" : "GENERIC_EVENT";
                const std::string text = event + ":" + counter_name(unit.counters.front(), 0) +
                                         (unit.control.event == 0 || offcore ? "" : ":CONFIG=1");
                const Node node = described_node(*family);
                const events::Column column =
                    events::encode_events(text + ":" + std::string(option.name) + "=1", node).front();
                INFO(family->name << " " << text << " " << option.name);
                const bool hidden =
                    (option.option == Option::anythread &&
                     std::string_view("hsx bdx skl skx clx").find(family->name) == std::string_view::npos) ||
                    (option.option == Option::tid && family->vendor == Vendor::intel);
                if (hidden || std::ranges::count(unit.options, option.option, &OptionField::option) == 0) {
                    CHECK_THAT(column.problem, Contains(std::string(option.name)));
                } else {
                    CHECK_THAT(column.problem, Catch::Equals(""));
                    CHECK(column.request != counted(text, node).request);
                }
            }
}

TEST_CASE("a bad event keeps its index and costs the others nothing") {
    const auto columns = events::encode_events("NOTHING:PMC0,L1D_REPLACEMENT:PMC9,L2_RQSTS_MISS:PMC0", node_of("clx"));
    CHECK(counter_names(columns) == "PMC0 PMC9 PMC0");
    CHECK_FALSE(columns.at(0).problem.empty());
    CHECK_FALSE(columns.at(1).problem.empty());
    CHECK_THAT(columns.at(2).problem, Catch::Equals(""));
}

TEST_CASE("malformed and oversized strings are refused") {
    const Node node = node_of("gnr");
    for (const char* text : {"", " ,", "A,,B", ":PMC0", "A::KERNEL", "A B:PMC0", "A:PMC0;B", "A\nB", "\xC3\xA4"})
        CHECK_THROWS_AS(events::encode_events(text, node), Error);
    const auto repeated = [](const std::string& event, std::size_t times) {
        std::string text;
        while (times-- > 0) text += event + ",";
        return text;
    };
    CHECK(events::encode_events(repeated("r01", events::max_columns), node).size() == events::max_columns);
    CHECK_THROWS_WITH(events::encode_events(repeated("r01", events::max_columns + 1), node), Contains("4096 events"));
    CHECK_THROWS_WITH(events::encode_events(repeated("CBOX_CLOCKTICKS", 33), node), Contains("4096 columns"));
    CHECK_THROWS_WITH(events::encode_events(std::string(events::max_event_length + 1, 'A'), node),
                      Contains("512 bytes"));
    CHECK_THROWS_WITH(events::encode_events(std::string(events::max_event_string + 1, ' '), node),
                      Contains("262144 bytes"));
}

TEST_CASE("a user's set on Intel gets the fixed counters that it lacks") {
    const auto names = [](std::string_view text, const Node& node) {
        return counter_names(events::encode_custom_events(text, node));
    };
    Node node = node_of("icx");
    CHECK(names("L1D_REPLACEMENT:PMC1", node) == "PMC1 FIXC0 FIXC1 FIXC2");
    CHECK(names("CPU_CLK_UNHALTED_CORE,L1D_REPLACEMENT", node) == "FIXC1 PMC0 FIXC0 FIXC2");
    CHECK(names("RETIRED_INSTRUCTIONS", node_of("zen3")) == "PMC0");
    presence_of(node, "fixed").counters = 0;
    CHECK(names("PAGE_FAULTS", node) == "SW0");
}

TEST_CASE("a name that units share takes the unit of its counter") {
    const Node spr = node_of("spr"), hsx = node_of("hsx");
    const auto unit = [](std::string_view text, const Node& node) {
        return unit_of(counted(text, node).request.at(0), node);
    };
    CHECK(unit("CAS_COUNT_RD", spr) == "imc");
    CHECK(unit("CAS_COUNT_RD:HBM0C0", spr) == "hbm");
    CHECK(unit("CLOCKTICKS:CBOX0C0", spr) == "cha");
    CHECK(unit("UNC_M_ACT_COUNT.ALL", spr) == "imc");
    CHECK(unit("DRAM_CLOCKTICKS", hsx) == "imc_clock");
    CHECK(unit("DRAM_CLOCKTICKS:MBOX0C0", hsx) == "imc");
    CHECK_THAT(problem_of("ACT_COUNT_ALL", spr),
               Contains("several units") && Contains("MBOX* or UNC_M_ACT_COUNT.ALL") && Contains("HBM*"));
    CHECK_THAT(problem_of("UNC_M_ACT_COUNT.ALL:HBM0C0", spr), Contains("use one of the counters MBOX*"));
    CHECK_THAT(problem_of("UNC_CHA_ACT_COUNT.ALL", spr), Contains("has no event"));
}

TEST_CASE("a kind of core that cannot take an encoding is left out") {
    const Node node = node_of("arl");
    const auto kinds = [&](std::string_view text) {
        std::string labels;
        for (const EventEncoding& each : counted(text, node).request)
            labels += names_of(node.family->units[each.unit].core_kind).suffix;
        return labels;
    };
    CHECK(kinds("FP_FLOPS_RETIRED.FP64") == ".e.l");
    CHECK(kinds("GENERIC_EVENT:CONFIG=51:UMASK=101") == ".p");
    CHECK_THAT(problem_of("INST_RETIRED.ANY_P:THRESHOLD=100", node), Contains("at most 0xff"));
}

TEST_CASE("an event whose name holds a box counts only there") {
    const Node node = node_of("mtl");
    CHECK(counter_names(events::encode_events("UNC_MC1_RDCAS_COUNT_FREERUN,DRAM_WRITES", node)) ==
          "MBOX1C1 MBOX0C2 MBOX1C2");
    CHECK_THAT(problem_of("UNC_MC1_RDCAS_COUNT_FREERUN:MBOX0C1", node), Contains("use MBOX1C1"));
}

TEST_CASE("libpfm4 supplies the names that are not built in, in any thread") {
    const Node node = node_of("skx");
    CHECK(control_of("L2_RQSTS.DEMAND_RFO_MISS", node) == 0x412224);
    CHECK(control_of("l2_rqsts_demand_rfo_miss:PMC1", node) == 0x412224);
    CHECK(counted("OFFCORE_RESPONSE_1.DMND_RFO.ANY_RESPONSE", node).request.at(0).filters[0] == 0x10002);
    CHECK_FALSE(events::is_event("UNHALTED_REFERENCE_CYCLES", node));
    bool known = false;
    std::thread([&] { known = events::is_event("cycles_not_in_halt", node_of("zen3")); }).join();
    CHECK(known);
    CHECK_FALSE(events::is_event("cycles_not_in_halt", node));
    CHECK(std::getenv("LIBPFM_ENCODE_INACTIVE") == nullptr);
}

}  // namespace pmugate
