#include <cmath>
#include <filesystem>
#include <map>
#include <random>

#include "client/base/environment.hpp"
#include "client/base/write_file.hpp"
#include "client/groups/builtin.hpp"
#include "client/groups/group_file.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "tests/unit/groups/support.hpp"

namespace pmugate::test {
namespace {

using Catch::Contains;

constexpr std::string_view sample_file = R"(SHORT Lines per load
EVENTSET
PMC0 L1D_REPLACEMENT
PMC1:EDGEDETECT MEM_INST_RETIRED_ALL_LOADS
METRICS
Long loads [1/s] PMC1:EDGEDETECT/time
Lines per load % 100*PMC0/max(PMC1,1)
LONG
# Not a comment here.
  METRICS
)";

groups::Group group_of(std::string_view text, const Node& node = node_of("clx")) {
    return groups::resolve_group_file(groups::parse_group_file(text, "G.txt"), node);
}

void check_is_sample(const groups::Group& group) {
    CHECK(group.summary == "Lines per load");
    CHECK(group.description == "# Not a comment here.\n  METRICS\n");
    REQUIRE(group.columns.size() == 2);
    CHECK(group.columns[0].request == events::encode_events("L1D_REPLACEMENT:PMC0", node_of("clx"))[0].request);
    CHECK(upper(group.columns[1].counter + group.columns[1].options) == "PMC1:EDGEDETECT");
    REQUIRE(group.metrics.size() == 2);
    CHECK(group.metrics[0].name == "Long loads [1/s]");
    CHECK(group.metrics[0].formula.evaluate(std::array{2.0, 8.0}, 4) == 2);
    CHECK(group.metrics[1].name == "Lines per load %");
    CHECK(group.metrics[1].formula.evaluate(std::array{2.0, 8.0}, 4) == 25);
}

/// A home folder and a group path of this test's own.
class Folders {
public:
    Folders() {
        REQUIRE(mkdtemp(root_.data()) != nullptr);
        setenv("HOME", root_.c_str(), 1);
    }
    Folders(const Folders&) = delete;
    ~Folders() {
        groups::set_group_path("");
        unsetenv("PMUGATE_GROUP_PATH");
        setenv("HOME", "/nonexistent", 1);
        std::filesystem::remove_all(root_);
    }

    std::string write(const std::string& file, std::string_view summary) const {
        const std::filesystem::path path = root_ + "/" + file;
        std::filesystem::create_directories(path.parent_path());
        replace_file(path, fmt::format("SHORT {}\nEVENTSET\nPMC0 L1D_REPLACEMENT\n", summary));
        return path;
    }
    const std::string& root() const { return root_; }

private:
    std::string root_ = std::filesystem::temp_directory_path() / "pmugate-groups-XXXXXX";
};

}  // namespace

TEST_CASE("a group file is read as written") { check_is_sample(group_of(sample_file)); }

TEST_CASE("a group file reads the same however it was typed and saved") {
    std::mt19937 random(11);
    const auto any = [&](std::vector<std::string> forms) { return forms[random() % forms.size()]; };
    for (int round = 0; round < 200; ++round) {
        const auto end = any({"\n", "\r\n", "\r"});
        const auto gap = [&] { return any({" ", "\t", "  \t ", "\xC2\xA0"}); };
        std::string text = any({"", "\xEF\xBB\xBF"});
        for (const auto& line : {
                 any({"SHORT", "short", "Short:"}) + gap() + "Lines per load",
                 any({"EVENTSET", "eventset", "EVENTSET:", "EVENTSET # two"}),
                 any({"PMC0", "pmc0"}) + gap() + any({"L1D_REPLACEMENT", "l1d.replacement", "L1D_REPLACEMENT # lines"}),
                 any({"PMC1:EDGEDETECT" + gap() + "MEM_INST_RETIRED_ALL_LOADS",
                      "pmc1:edgedetect" + gap() + "MEM_INST_RETIRED_ALL_LOADS",
                      "PMC1" + gap() + "MEM_INST_RETIRED_ALL_LOADS:EDGEDETECT"}),
                 any({"METRICS", "Metrics"}),
                 "Long" + gap() + "loads [1/s]" + gap() +
                     any({"PMC1/time", "PMC1 / time", "PMC1/ time", "PMC1 /time"}) +
                     any({"", " # per PMC0", gap() + "#a line has 64", " # loads, per second"}),
                 "Lines per load %" + gap() + any({"100*PMC0/max(PMC1,1)", "100 * ( 2*PMC0 - PMC0 ) / max(PMC1, 1)"}),
                 any({"LONG", "long"}),
             })
            for (const auto& part :
                 {any({"", end, "# note" + end, " \t" + end}), any({"", gap()}), line, any({"", gap()}), end})
                text += part;
        text += "# Not a comment here." + end + "  METRICS" + any({"", end, end + end});
        CAPTURE(text);
        check_is_sample(group_of(text));
    }
}

TEST_CASE("a metric's name may have a # or begin with SHORT") {
    const std::string name = GENERATE("Total # of loads", "Level 2 # of misses", "Wait time # 2", "PMC0 # again",
                                      "L2 PMC # 1", "SHORT vectors");
    const groups::Group group = group_of("SHORT Mine\nEVENTSET\nPMC0 L1D_REPLACEMENT\nMETRICS\n" + name + " 2*PMC0");
    REQUIRE(group.metrics.size() == 1);
    CHECK(group.metrics[0].name == name);
    CHECK(group.metrics[0].formula.text() == "2*PMC0");
}

TEST_CASE("a comment never becomes the formula of a count") {
    const std::string formula = GENERATE("1.E-06*UBOXFIX/time", "uboxfix", "PWR0/time", "PMC3");
    const std::string comment = GENERATE(" # cycles per time", " # socket 0", " # ring");
    const groups::Group group = group_of("EVENTSET\nUBOXFIX UNCORE_CLOCK\nMETRICS\nMine " + formula + comment);
    REQUIRE(group.metrics.size() == 1);
    CHECK(group.metrics[0].name == "Mine");
}

TEST_CASE("a faulty group file is refused with file, line and cause") {
    const std::string events = "EVENTSET\nPMC0 L1D_REPLACEMENT\n";
    std::string many = "EVENTSET\n";
    for (std::size_t i = 0; i <= groups::max_group_entries; ++i) many += "PMC0 L1D_REPLACEMENT\n";
    std::string boxes;
    for (int i = 0; i < 200; ++i) boxes += "MBOX#C0 CAS_COUNT_RD\n";
    const auto [text, message] = GENERATE_COPY(table<std::string, std::string>({
        {"", "G.txt has no events"},
        {"SHORT x\nEVENTS\n", "G.txt:2: expected SHORT, EVENTSET"},
        {"EVENTSET\n\nPMC0\n", "G.txt:3: expected one counter and one event"},
        {"EVENTSET\nPMC0 A B\n", "G.txt:2: expected one counter and one event"},
        {"EVENTSET\nPMC0 A,B\n", "G.txt:2: expected one counter and one event"},
        {"EVENTSET\nEDGEDETECT CAS_COUNT_RD\n", "G.txt:2: each event needs its counter"},
        {"ALIAS Rate\n" + events, "G.txt:1: expected 'ALIAS METRIC = OTHER NAME'"},
        {"ALIAS Rate = Speed\n" + events, "G.txt:1: the file has no metric 'Rate'"},
        {events + "METRICS\nRate MBOX#C0\n", "G.txt:4: unknown name 'MBOX#C0'"},
        {events + "METRICS\nPMC0 / time\n", "G.txt:4: a metric needs a name"},
        {events + "METRICS\nRate PMC0/tim\n", "G.txt:4: unknown name 'tim'"},
        {events + "METRICS\nRate PMC0 / tim + PMC0\n", "G.txt:4: unknown name 'tim'"},
        {events + "METRICS\nRate (PMC0\n", "G.txt:4: the formula ends"},
        {std::string("\xFF\xFES\0H\0", 6), "save it again as UTF-8"},
        {"EVENTSET\n" + boxes, "events with this node's boxes, and a group is limited to 1024"},
        {many, "G.txt:1026: a group is limited to 1024 events"},
    }));
    CHECK_THROWS_WITH(group_of(text), Contains(message));
}

TEST_CASE("an unknown event keeps its place, and its problem names the line") {
    const groups::Group group = group_of("EVENTSET\nPMC0 NO_SUCH_EVENT\nPMC1 L1D_REPLACEMENT\n");
    CHECK_THAT(group.columns.at(0).problem, Contains("NO_SUCH_EVENT") && Contains("G.txt:2"));
    CHECK(group.columns.at(1).problem.empty());
}

TEST_CASE("the explanation of any built-in group is a group file with the same events and formulas") {
    const auto event = [](const events::Column& column) {
        return std::tie(column.counter, column.event, column.request);
    };
    const auto metric = [](const groups::Metric& each) { return std::tie(each.name, each.formula.text()); };
    for (const Family* family : families()) {
        const Node node = described_node(*family);
        for (const groups::GroupListing& listing : groups::list_groups(node)) {
            const auto builtin = groups::builtin_group(listing.name, node).group;
            if (!builtin) continue;
            INFO(family->name << ' ' << listing.name);
            const groups::Group copy = group_of(groups::explain_group(*builtin), node);
            CHECK(std::ranges::equal(copy.columns, builtin->columns, {}, event, event));
            CHECK(std::ranges::equal(copy.metrics, builtin->metrics, {}, metric, metric));
        }
    }
}

TEST_CASE("the dump of any built-in group loads back as that group, also on a node with other boxes") {
    const auto event = [](const events::Column& column) {
        return std::tie(column.counter, column.options, column.event, column.request, column.kind, column.problem);
    };
    std::mt19937 random(5);
    for (const Family* family : families()) {
        const Node full = node_of(family->name);
        Node node = full;
        for (UnitPresence& unit : node.units) {
            if (unit.boxes.size() < 2) continue;
            std::ranges::shuffle(unit.boxes, random);
            unit.boxes.resize(1 + random() % std::min<std::size_t>(unit.boxes.size(), 5));
            std::ranges::sort(unit.boxes);
        }
        for (const std::string& name : groups::builtin_group_names(*family)) {
            const auto builtin = groups::builtin_group(name, node).group;
            if (!builtin || !groups::has_usable_event(*builtin)) continue;
            const std::string text = groups::dump_group(*builtin, full);
            INFO(family->name << '\n' << text);
            const groups::Group copy = group_of(text, node);
            REQUIRE(std::ranges::equal(copy.columns, builtin->columns, {}, event, event));
            CHECK(std::tie(copy.summary, copy.description) == std::tie(builtin->summary, builtin->description));
            std::vector<double> counts;
            while (counts.size() < copy.columns.size()) counts.push_back(static_cast<double>(1 + random() % 1000));
            const auto metric = [&](const groups::Metric& each) {
                return std::tuple(each.name, each.alias, each.alias_scale, each.aggregation,
                                  each.formula.evaluate(counts, 2));
            };
            CHECK(std::ranges::equal(copy.metrics, builtin->metrics, {}, metric, metric));
        }
    }
}

TEST_CASE("a # stands for each box: a sum in a formula, and a list as a function's only argument") {
    Node node = node_of("clx");
    unit_with("MBOX#C0", node).boxes = {0, 2, 5};
    const std::string events = "EVENTSET\nmbox#c0 CAS_COUNT_RD\nMBOX#C1:EDGEDETECT UNC_M_CAS_COUNT.WR\nMETRICS\nValue ";
    const auto [formula, value] = GENERATE(table<std::string, double>({
        {"MBOX#C0", 7},
        {"2*mbox#c1", 140},
        {"MBOX#C1:EDGEDETECT-MBOX2C1", 50},
        {"UNC_M_CAS_COUNT.WR:EDGEDETECT", 70},
        {"sum(MBOX#C0)", 7},
        {"max(MBOX#C0)/min( MBOX#C1 )", 0.4},
        {"median(MBOX#C1)", 20},
        {"max(MBOX#C0,5)", 7},
        {"max(CAS_COUNT_RD)", 7},
        {"abs(MBOX#C0)", 7},
    }));
    const groups::Group group = group_of(events + formula, node);
    REQUIRE(group.columns.size() == 6);
    CHECK(group.columns[3].counter == "MBOX2C1");
    CHECK(group.metrics.at(0).formula.evaluate(std::array{1.0, 10.0, 2.0, 20.0, 4.0, 40.0}, 1) == value);
}

TEST_CASE("a box that the node lacks is in no list") {
    Node node = node_of("clx");
    unit_with("MBOX#C0", node).boxes = {0};
    const auto group = group_of("EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX1C0 CAS_COUNT_RD\nMETRICS\nA min(MBOX#C0)", node);
    CHECK(group.metrics.at(0).formula.evaluate(std::array{3.0, 0.0}, 1) == 3);
}

TEST_CASE("a fixed counter that only a formula names is counted") {
    const auto group = group_of("EVENTSET\nPMC0 RETIRED_UOPS\nMETRICS\nCPI FIXC1/fixc0", node_of("zen4"));
    REQUIRE(group.columns.size() == 3);
    CHECK(group.columns[1].event == "INST_RETIRED_ANY");
    CHECK(group.columns[2].event == "ACTUAL_CPU_CLOCK");
    CHECK(group.metrics.at(0).formula.evaluate(std::array{1.0, 4.0, 2.0}, 1) == 0.5);
}

TEST_CASE("each kind of core counts the first alternative that it has") {
    const Node node = node_of("adl");
    const auto controls = [&](const std::string& event) {
        const events::Column column = group_of("EVENTSET\nPMC0 " + event, node).columns.at(0);
        CHECK(column.event == event);
        std::map<CoreKind, std::uint64_t> found;
        for (const EventEncoding& encoding : column.request)
            CHECK(found.emplace(node.family->units[encoding.unit].core_kind, encoding.control & 0xFF00FFFF).second);
        return found;
    };
    using enum CoreKind;
    CHECK(controls("L1D_REPLACEMENT/ICACHE_MISSES") ==
          std::map<CoreKind, std::uint64_t>{{performance, 0x0151}, {efficiency, 0x0280}});
    CHECK(controls("ICACHE_MISSES/0") ==
          std::map<CoreKind, std::uint64_t>{{performance, 0xFF0000C4}, {efficiency, 0x0280}});
    CHECK(controls("LONGEST_LAT_CACHE_MISS/0") ==
          std::map<CoreKind, std::uint64_t>{{performance, 0x412E}, {efficiency, 0x412E}});
    CHECK_THAT(group_of("EVENTSET\nPMC0 L1D_REPLACEMENT/ICACHE_MISES/0", node).columns.at(0).problem,
               Contains("no event ICACHE_MISES"));
    // The performance cores have this event, but it is refused, which must not read as 0.
    CHECK(controls("ICACHE_MISSES/MEM_TRANS_RETIRED_LOAD_LATENCY_GT_4/0") ==
          std::map<CoreKind, std::uint64_t>{{efficiency, 0x0280}});
}

TEST_CASE("a later alternative is counted where no core has the first") {
    Node node = node_of("adl");
    for (std::size_t unit = 0; unit < node.units.size(); ++unit)
        if (node.family->units[unit].core_kind == CoreKind::efficiency) node.units[unit].counters = 0;
    const events::Column column = group_of("EVENTSET\nPMC0 ICACHE_MISSES/L1D_REPLACEMENT", node).columns.at(0);
    CHECK(column.problem.empty());
    REQUIRE(column.request.size() == 1);
    CHECK((column.request[0].control & 0xFFFF) == 0x0151);
}

TEST_CASE("every built-in group is complete on a hybrid CPU that has only its performance cores") {
    Node node = node_of(GENERATE("adl", "mtl", "lnl", "arl"));
    for (std::size_t unit = 0; unit < node.units.size(); ++unit)
        if (node.family->units[unit].core_kind > CoreKind::performance) node.units[unit].counters = 0;
    for (const auto& name : groups::builtin_group_names(*node.family)) {
        CAPTURE(node.family->name, name);
        if (const auto group = groups::builtin_group(name, node).group)
            CHECK_THAT(groups::first_problem(*group), Catch::Equals(""));
    }
}

TEST_CASE("an alternative is counted in the unit and the box of its line") {
    const Node node = node_of("spr");
    const std::string counter = GENERATE("MBOX3C0", "HBM1C1");
    const auto request = [&](const std::string& event) {
        return group_of("EVENTSET\n" + counter + " " + event, node).columns.at(0).request;
    };
    REQUIRE(request("CAS_COUNT_RD").size() == 1);
    CHECK(request("CAS_COUNT_RD/0") == request("CAS_COUNT_RD"));
    CHECK(request("CAS_COUNT_RD/CAS_COUNT_WR") == request("CAS_COUNT_RD"));
}

TEST_CASE("a sum over boxes is refused if they count different events") {
    CHECK_THROWS_WITH(group_of("EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX1C0 CAS_COUNT_WR\nMETRICS\nLines MBOX#C0"),
                      Contains("would add different events"));
}

TEST_CASE("an event's name in a formula is its sum over the boxes") {
    const std::string events = "EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX0C1 CAS_COUNT_WR\nMBOX1C0 CAS_COUNT_RD\n";
    const groups::Group group = group_of(events + "METRICS\nBytes 64*CAS_COUNT_RD-cas_count_wr");
    CHECK(group.metrics.at(0).formula.evaluate(std::vector{1.0, 20.0, 2.0}, 1) == 172);
    for (const char* counter : {"MBOX2C0:EDGEDETECT", "MBOX1C1", "CBOX0C0"})
        CHECK_THROWS_WITH(group_of(events + counter + " CAS_COUNT_RD\nMETRICS\nBytes CAS_COUNT_RD"),
                          Contains("'CAS_COUNT_RD' is ambiguous"));
}

TEST_CASE("REQUIRE_NOHT refuses a node with SMT") {
    const std::string text = "REQUIRE_NOHT\n" + std::string(sample_file);
    Node node = node_of("clx");
    node.cpus = {{.id = 0, .core = 0}, {.id = 1, .core = 1}};
    check_is_sample(group_of(text, node));
    node.cpus[1].core = 0;
    CHECK_THROWS_WITH(group_of(text, node), Contains("needs SMT to be off"));
}

TEST_CASE("a channel that is not there carries nothing, but an absent unit is unknown") {
    constexpr std::string_view text = "EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX2C0 CAS_COUNT_RD\nMBOX2C1 NO_SUCH_EVENT\n";
    Node node = node_of("clx");
    unit_with("MBOX#C0", node).boxes = {0, 1};
    CHECK(!group_of(text, node).columns[1].problem.empty());  // channel 1 may stand in for it

    unit_with("MBOX#C0", node).boxes = {0};
    const auto columns = group_of(text, node).columns;
    CHECK(columns[0].kind == events::Column::Kind::count);
    CHECK(columns[1].kind == events::Column::Kind::placeholder);
    CHECK(columns[1].scope == Scope::socket);
    CHECK(columns[1].problem.empty());
    CHECK(!columns[2].problem.empty());

    unit_with("MBOX#C0", node) = {.absence = "hidden by the firmware"};
    CHECK_THAT(group_of(text, node).columns[1].problem, Contains("hidden by the firmware"));
}

TEST_CASE("groups are found in the chosen path, built in, then in the user's folder") {
    const Folders folders;
    const Node node = node_of("clx");
    const auto listed = [&](std::string_view name) {
        const auto listings = groups::list_groups(node);
        REQUIRE(std::ranges::count(listings, name, &groups::GroupListing::name) == 1);
        return std::ranges::find(listings, name, &groups::GroupListing::name)->summary;
    };
    folders.write(".likwid/groups/CLX/Mine.txt", "the user's");
    folders.write(".likwid/groups/CLX/BRANCH.txt", "the user's");
    CHECK(groups::load_group("MINE", node).name == "Mine");
    CHECK(listed("Mine") == "the user's");
    CHECK(groups::load_group(" branch ", node).name == "BRANCH");
    CHECK(groups::load_group("BRANCH", node).summary == listed("BRANCH"));
    CHECK(listed("BRANCH") != "the user's");
    CHECK_THROWS(groups::load_group("Mine", node_of("skx")));

    folders.write("site/CLX/BRANCH.txt", "the site's");
    groups::set_group_path(folders.root() + "/site");
    CHECK(groups::group_path() == folders.root() + "/site");
    CHECK(groups::load_group("BRANCH", node).summary == "the site's");
    CHECK(listed("BRANCH") == "the site's");
    CHECK(groups::load_group("MEM", node).name == "MEM");

    replace_file(folders.root() + "/site/CLX/BAD.txt", "nonsense");
    CHECK_THAT(listed("BAD"), Contains("BAD.txt:1"));
}

TEST_CASE("a site's folder goes before the built-in groups, and its folder for the family first") {
    const Folders folders;
    const Node node = node_of("clx");
    setenv("PMUGATE_GROUP_PATH", (":" + folders.root() + "/a::" + folders.root() + "/b").c_str(), 1);
    std::vector<std::string> hidden;
    for (const char* folder : {".likwid/groups/CLX", "b/clx", "a", "a/CLX", "a/clx"}) {
        const std::string path = folders.write(folder + std::string("/BRANCH.txt"), folder);
        const bool is_users = hidden.empty();
        if (is_users) hidden.push_back(path);
        const auto listings = groups::list_groups(node);
        const auto& listing = *std::ranges::find(listings, "BRANCH", &groups::GroupListing::name);
        CHECK(listing.path == (is_users ? "" : path));
        CHECK(listing.hidden == hidden);
        CHECK(groups::load_group("branch", node).path == listing.path);
        if (!is_users) hidden.insert(hidden.begin(), path);
    }
    CHECK(groups::load_group("BRANCH", node_of("skx")).summary == "a");
}

TEST_CASE("a user's file keeps its name when a release adds a group of that name") {
    // The groups of release 0.1.0.
    const std::string first =
        " BRANCH CACHE CLOCK CPI CYCLE_ACTIVITY CYCLE_STALLS DATA ENERGY FLOPS_AVX FLOPS_DP FLOPS_SP HBM ICACHE L2 "
        "L2CACHE L2_REQUESTS L3 L3CACHE MEM1 MEM2 NUMA PMM QPI QPI_DATA SOFTWARE SUMMARY TLB TLB_DATA TLB_INSTR TMA "
        "UPI ";
    const Folders folders;
    for (const auto family : split("hsx bdx skl skx clx icx spr emr gnr adl zen2 zen3 zen4 zen5", ' ')) {
        const Node node = node_of(family);
        const std::string had = first + (family == "hsx" ? "" : "DIVIDE ") +
                                (family == "adl" ? "" : "MEM MEM_DP MEM_SP ") +
                                (family == "skx" || family == "clx" ? "CACHES UOPS_EXEC UOPS_ISSUE UOPS_RETIRE " : "");
        for (const std::string& name : groups::builtin_group_names(*node.family)) {
            CAPTURE(family, name);
            const auto builtin = groups::builtin_group(name, node);
            if (builtin.group) CHECK(builtin.yields == (had.find(' ' + name + ' ') == std::string::npos));
        }
    }
    const std::string path = folders.write(".likwid/groups/SPR/FLOPS_HP.txt", "the user's");
    const auto listings = groups::list_groups(node_of("spr"));
    CHECK(groups::load_group("FLOPS_HP", node_of("spr")).path == path);
    CHECK(std::ranges::find(listings, "FLOPS_HP", &groups::GroupListing::name)->path == path);
}

TEST_CASE("a user's file gives a family a group that it lacks") {
    const Folders folders;
    CHECK_THROWS_WITH(groups::load_group("FLOPS_DP", node_of("hsx")), Contains("no events that count floating-point"));
    folders.write(".likwid/groups/haswellEP/FLOPS_DP.txt", "the user's");
    CHECK(groups::load_group("FLOPS_DP", node_of("hsx")).summary == "the user's");
}

TEST_CASE("an empty file hides no group") {
    const Folders folders;
    folders.write(".likwid/groups/haswellEP/UOPS_ISSUE.txt", "the user's");
    CHECK(groups::load_group("UOPS_ISSUE", node_of("hsx")).summary == "the user's");
    std::filesystem::resize_file(home_folder() + "/.likwid/groups/haswellEP/UOPS_ISSUE.txt", 0);
    CHECK_THAT(groups::load_group("UOPS_ISSUE", node_of("hsx")).summary, Contains("micro-operations"));
    for (const auto& listing : groups::list_groups(node_of("hsx"))) CHECK_THAT(listing.summary, !Contains("no events"));
}

TEST_CASE("a path, an event or an event string can stand for a group") {
    const Folders folders;
    const Node node = node_of("clx");
    const auto path = folders.write("a:b,c/Own.txt", "by path");
    CHECK(groups::load_group(path, node).name == "Own");
    replace_file(path, std::string(groups::max_group_file_size + 1, '#'));
    CHECK_THROWS_WITH(groups::load_group(path, node), Contains("longer than the limit"));
    CHECK_THROWS_WITH(groups::load_group("absent.txt", node), Contains("cannot read absent.txt"));

    for (const char* events : {"L1D_REPLACEMENT", "L1D_REPLACEMENT:PMC2", "L1D_REPLACEMENT,L2_LINES_IN_ALL"}) {
        const groups::Group group = groups::load_group(events, node);
        CHECK(group.name == "Custom");
        CHECK(group.columns.front().event == "L1D_REPLACEMENT");
        CHECK(group.columns.back().counter == "FIXC2");
    }
    CHECK_THROWS_WITH(groups::load_group("FLOP_DP", node), Contains("did you mean FLOPS_DP"));
    CHECK_THROWS_WITH(groups::load_group("NO_SUCH_EVENT:PMC0", node), Contains("NO_SUCH_EVENT"));
    CHECK_THROWS_WITH(groups::load_group("", node), Contains("no group or events"));
}

TEST_CASE("every group that LIKWID ships for our families loads and resolves") {
    if (!std::filesystem::exists(groups::group_path())) {
        WARN("skipped: needs Debian's likwid package");
        return;
    }
    int loaded = 0;
    for (const char* family : {"hsx", "bdx", "skl", "skx", "clx", "icx", "icl", "tgl", "rkl", "zen2", "zen3"}) {
        const Node node = node_of(family);
        for (const auto& file : std::filesystem::directory_iterator(
                 fmt::format("{}/{}", groups::group_path(), node.family->likwid_name))) {
            CAPTURE(file.path());
            groups::Group group;
            CHECK_NOTHROW(group = groups::load_group(file.path().string(), node));
            for (const auto& column : group.columns) CHECK_THAT(column.problem, Catch::Equals(""));
            std::vector<double> counts;
            while (counts.size() < group.columns.size()) counts.push_back(100 + static_cast<double>(counts.size()));
            for (const auto& metric : group.metrics) {
                CAPTURE(metric.name);
                CHECK(std::isnan(metric.formula.evaluate(counts, 1)) == !metric.formula.uncounted().empty());
            }
            ++loaded;
        }
    }
    CHECK(loaded > 150);
    CHECK(groups::load_group("port_usage", node_of("bdx")).name == "PORT_USAGE");
}

TEST_CASE("built-in groups have the events, counters and metric names of LIKWID's") {
    if (!std::filesystem::exists(groups::group_path())) {
        WARN("skipped: needs Debian's likwid package");
        return;
    }
    // LIKWID 5.3 came with Sapphire Rapids, and changed some groups of older CPUs. Ours stay as in 5.2.
    const bool is_newer = std::filesystem::exists(groups::group_path() + "/SPR");
    const std::string_view changed = "ENERGY FLOPS_DP FLOPS_SP MEM_DP MEM_SP";
    const std::string shared = "BRANCH CLOCK DATA DIVIDE ENERGY FLOPS_DP FLOPS_SP L2 L3 ";
    const std::string xeon = shared +
                             "CACHES CYCLE_ACTIVITY CYCLE_STALLS FLOPS_AVX L2CACHE L3CACHE MEM MEM_DP MEM_SP " +
                             "TLB_DATA TLB_INSTR TMA UOPS_EXEC UOPS_ISSUE UOPS_RETIRE UPI";
    const auto outline = [](const groups::Group& group) {
        std::vector<std::string> names;
        for (const auto& column : group.columns) names.push_back(column.counter + column.options + " " + column.event);
        for (const auto& metric : group.metrics) names.push_back(metric.name);
        return names;
    };
    for (const auto& [family, names] :
         {std::pair{"skx", xeon}, {"clx", xeon + " PMM"}, {"zen3", shared + "CACHE CPI MEM1 MEM2"}})
        for (const auto name : split(names, ' ')) {
            if (is_newer && std::ranges::count(split(changed, ' '), name) != 0) continue;
            const Node node = node_of(family);
            const auto path = fmt::format("{}/{}/{}.txt", groups::group_path(), node.family->likwid_name, name);
            CAPTURE(path);
            CHECK(outline(groups::load_group(name, node)) == outline(groups::load_group(path, node)));
        }
}

}  // namespace pmugate::test
