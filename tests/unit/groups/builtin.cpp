#include "client/groups/builtin.hpp"

#include <bit>
#include <cerrno>
#include <cmath>
#include <set>

#include "client/backends/daemon/remote.hpp"
#include "client/events/table.hpp"
#include "client/measure/measurement.hpp"
#include "common/base/text.hpp"
#include "common/model/request_check.hpp"
#include "maps/groups/files.hpp"
#include "tests/simulator/daemon.hpp"
#include "tests/simulator/rates.hpp"
#include "tests/unit/groups/expectations.hpp"
#include "tests/unit/groups/support.hpp"

namespace pmugate::test {
namespace {

using Catch::Contains;

std::vector<groups::Group> builtin_groups(const Node& node) {
    std::vector<groups::Group> groups;
    for (const auto& name : groups::builtin_group_names(*node.family))
        if (auto group = groups::builtin_group(name, node).group; group && groups::has_usable_event(*group))
            groups.push_back(*group);
    return groups;
}

std::string metric_names(const groups::Group& group) {
    std::string names;
    for (const auto& metric : group.metrics) names += metric.name + ";";
    return names;
}

/// Returns the encoding for a kind of core, or null if that lacks the event.
const EventEncoding* choice_for(const EventRequest& request, CoreKind kind, const Node& node) {
    const auto found = std::ranges::find_if(request, [&](const EventEncoding& choice) {
        const CoreKind needed = node.family->units[choice.unit].core_kind;
        return needed == CoreKind::any || needed == kind;
    });
    return found == request.end() ? nullptr : &*found;
}

/// The group with each event of several alternatives named by the one that this kind of core has.
groups::Group as_counted_by(CoreKind kind, groups::Group group, const Node& node) {
    for (events::Column& column : group.columns) {
        const std::string alternatives = column.event;
        for (const auto name : split(alternatives, '/')) {
            column.event = name;
            if (name == alternatives || choice_for(events::encode_events(name, node)[0].request, kind, node)) break;
        }
    }
    return group;
}

std::ptrdiff_t general_events(const groups::Group& group) {
    return std::ranges::count_if(group.columns,
                                 [](const events::Column& column) { return column.counter.starts_with("PMC"); });
}

/// At the simulator's arbitrary rates, Ice Lake's pipeline clears would take all of the speculation's slots, and an
/// efficiency core's narrow instructions would do more operations than it counts in all.
void make_rates_plausible(sim::Simulator& simulator) {
    simulator.set_rate("core", 0x0104010D, 6);
    simulator.set_rate("core", 0x02C8, 7001);
}

/// `units` of work were done on the CPU of `row`, and none on the others of its socket.
void check_row(const measure::Measurement& measurement, std::size_t row, double units,
               const sim::Simulator& simulator) {
    const groups::Group& group = measurement.group(0);
    const measure::Counts& counts = measurement.last(0);
    const Node& node = measurement.node();
    const CoreKind kind = node.cpu(measurement.cpus()[row]).kind;
    const bool has_all = kind == CoreKind::any || kind == CoreKind::performance;
    const groups::Group counted = as_counted_by(kind, group, node);
    std::vector<double> known(counts.of(row).begin(), counts.of(row).end());
    for (std::size_t i = 0; i < group.columns.size(); ++i) {
        const events::Column& column = group.columns[i];
        CAPTURE(column.event, column.counter);
        REQUIRE_THAT(column.problem, Catch::Equals(""));
        if (column.kind == events::Column::Kind::placeholder) continue;
        const EventEncoding* found = choice_for(column.request, kind, node);
        REQUIRE(std::isnan(known[i]) == (found == nullptr));
        if (found == nullptr) known[i] = 0;
        if (counted.columns[i].event == "0") CHECK(known[i] == 0);
        if (found == nullptr || column.kind != events::Column::Kind::count) continue;
        const EventEncoding& choice = *found;
        const Unit& unit = node.family->units[choice.unit];
        const Counter& counter = unit.counters[static_cast<std::size_t>(std::countr_zero(choice.counters))];
        const auto step = static_cast<double>(sim::work_per_step(counter));
        const double per_step = static_cast<double>(simulator.rate(choice)) * column.conversion.scale;
        // A coarse counter may have been part of the way to its next step.
        CHECK(counts.of(row)[i] == Approx(units / step * per_step).epsilon(1e-12).margin(step > 1 ? per_step : 0));
    }
    const auto expected = expected_metrics(counted, node, known, counts.rows[row].time());
    for (std::size_t i = 0; i < group.metrics.size(); ++i) {
        const std::string& name = group.metrics[i].name;
        CAPTURE(name);
        REQUIRE(expected.contains(name));
        const double value = measure::metric_value(group, i, counts, row);
        if (!has_all && std::isnan(value)) continue;
        CHECK(std::isnormal(expected.at(name)));
        CHECK(value == Approx(expected.at(name)).epsilon(1e-9));
    }
}

}  // namespace

TEST_CASE("every built-in group runs through the daemon on two sockets") {
    const Family& family = *GENERATE(from_range(families().begin(), families().end()));
    CAPTURE(family.name);
    if (family.vendor == Vendor::other) return;
    sim::Daemon daemon(family.name, {.sockets = 2, .cores = 2, .hbm = true});
    make_rates_plausible(daemon.simulator());
    const auto backend = backends::connect_to_daemon();
    const auto groups = builtin_groups(backend->node());
    CHECK(groups.size() + 1 == builtin_groups(described_node(family)).size());  // SOFTWARE needs perf_event
    for (const groups::Group& group : groups) {
        CAPTURE(group.name);
        measure::Measurement measurement(backend, {0, 2});
        measurement.switch_to(measurement.add(group));
        daemon.simulator().work(0, 1'000'000);
        daemon.simulator().work(2, 3'000'000);
        measurement.stop();
        check_row(measurement, 0, 1e6, daemon.simulator());
        check_row(measurement, 1, 3e6, daemon.simulator());
        CHECK_THAT(measurement.problems(), Catch::Equals(group.omissions));
        measurement.release();
        CHECK_THAT(daemon.simulator().changed(), Catch::Equals(std::vector<std::string>{}));
    }
}

TEST_CASE("every built-in group is complete beside the watchdog, with SMT on") {
    const Family& family = *GENERATE(from_range(families().begin(), families().end()));
    CAPTURE(family.name);
    if (family.vendor == Vendor::other) return;
    sim::Daemon daemon(family.name, {.sockets = 1, .cores = 2, .threads = 2, .watchdog = true});
    make_rates_plausible(daemon.simulator());
    const auto backend = backends::connect_to_daemon();
    const auto core = std::ranges::find(family.units, "core", &Unit::name) - family.units.begin();
    // A hybrid CPU has no such unit, and enough counters for each of its groups.
    const int counters = core < std::ssize(family.units)
                             ? std::popcount(backend->node().units[static_cast<std::size_t>(core)].counters)
                             : -1;
    const auto staged = daemon.simulator().changed();
    for (const groups::Group& group : builtin_groups(backend->node())) {
        CAPTURE(group.name);
        measure::Measurement measurement(backend, {0});
        measurement.switch_to(measurement.add(group));
        daemon.simulator().work(0, 1'000'000);
        measurement.stop();
        check_row(measurement, 0, 1e6, daemon.simulator());

        // The watchdog takes AMD's last general counter, or Intel's fixed one for cycles, which then needs a general
        // one.
        const bool needs_stand_in = general_events(group) == counters;
        CAPTURE(measurement.problems(), needs_stand_in);
        REQUIRE(measurement.problems().size() - group.omissions.size() == (needs_stand_in ? 1 : 0));
        if (needs_stand_in)
            CHECK_THAT(measurement.problems().back(),
                       Contains(family.vendor == Vendor::amd ? "INST_RETIRED_ANY stands in" : "APERF stands in"));
        measurement.release();
        CHECK_THAT(daemon.simulator().changed(), Catch::Equals(staged));
    }
}

TEST_CASE("groups count right on the smaller cores of a hybrid CPU, and the main ones are complete there") {
    const auto [family, complete] = GENERATE(table<std::string, std::string>({
        {"adl", "BRANCH CLOCK DATA DIVIDE ENERGY L2CACHE L3CACHE MEM TLB"},
        {"mtl",
         "BRANCH CLOCK DATA DIVIDE ENERGY L2CACHE L3 L3CACHE MEM MEM_DP MEM_SP SUMMARY TLB TLB_DATA TLB_INSTR UOPS"},
        {"lnl",
         "BRANCH CLOCK DATA DIVIDE ENERGY L2CACHE L3 L3CACHE MEM MEM_DP MEM_SP SUMMARY TLB TLB_DATA TLB_INSTR UOPS"},
        {"arl",
         "BRANCH CLOCK DATA DIVIDE ENERGY L2CACHE L3CACHE MEM MEM_DP MEM_SP SUMMARY TLB TLB_DATA TLB_INSTR UOPS"},
    }));
    sim::Daemon daemon(family, {.sockets = 1, .cores = 8, .watchdog = true});
    make_rates_plausible(daemon.simulator());
    const auto backend = backends::connect_to_daemon();
    std::map<CoreKind, int> cpus;
    for (const Cpu& cpu : backend->node().cpus)
        if (cpu.kind != CoreKind::performance) cpus.emplace(cpu.kind, cpu.id);
    REQUIRE(cpus.size() == (family == "arl" ? 2 : 1));
    for (const groups::Group& group : builtin_groups(backend->node()))
        for (const auto& entry : cpus) {
            const int cpu = entry.second;
            CAPTURE(family, group.name, cpu);
            measure::Measurement measurement(backend, {cpu});
            measurement.switch_to(measurement.add(group));
            daemon.simulator().work(cpu, 1'000'000);
            measurement.stop();
            check_row(measurement, 0, 1e6, daemon.simulator());
            if (std::ranges::count(split(complete, ' '), group.name) != 0)
                CHECK_THAT(measurement.problems(), Catch::Equals(group.omissions));
        }
}

TEST_CASE("a watchdog on one of Intel's general counters costs one event, and only of a group that needs four") {
    const std::string family = GENERATE("hsx", "clx", "icx", "spr");
    sim::Daemon daemon(family, {.sockets = 1, .cores = 1, .threads = 2});
    daemon.simulator().poke({.cpu = 0, .address = 0x186}, 0x53003C);
    const auto backend = backends::connect_to_daemon();
    for (const groups::Group& group : builtin_groups(backend->node())) {
        CAPTURE(family, group.name);
        measure::Measurement measurement(backend, {0});
        measurement.switch_to(measurement.add(group));
        daemon.simulator().work(0, 1'000'000);
        measurement.stop();
        const auto lost = std::ranges::count_if(measurement.last(0).of(0), [](double n) { return std::isnan(n); });
        CHECK(lost <= (general_events(group) < 4 ? 0 : 1));
        REQUIRE(std::ssize(measurement.problems()) - std::ssize(group.omissions) == lost);
        if (lost != 0) CHECK_THAT(measurement.problems().back(), Contains("NMI watchdog"));
    }
}

TEST_CASE("a general counter stands in for AMD's instruction counter, with kernel mode") {
    sim::Daemon daemon("zen4", {.watchdog = true});
    const auto backend = backends::connect_to_daemon();
    daemon.simulator().fail(0xC00000E9, EIO);
    measure::Measurement measurement(backend, {0});
    measurement.switch_to(measurement.add(groups::load_group("NUMA", backend->node())));
    daemon.simulator().work(0, 1000);
    measurement.stop();
    const std::uint64_t user = daemon.simulator().rate("core", 0xC0);
    CHECK(measurement.last(0).of(0)[0] == static_cast<double>(1000 * (user + sim::kernel_rate(user))));
    REQUIRE(measurement.problems().size() == 1);
    CHECK_THAT(measurement.problems()[0], Contains("RETIRED_INSTRUCTIONS:KERNEL stands in"));
}

TEST_CASE("cycles from APERF leave out kernel mode, whoever reads them") {
    sim::Daemon daemon("clx", {.sockets = 1, .cores = 2, .threads = 2, .watchdog = true});
    sim::Simulator& simulator = daemon.simulator();
    const auto backend = backends::connect_to_daemon();
    measure::Measurement measurement(backend, {0, 1});
    const int branch = measurement.add(groups::load_group("BRANCH", backend->node()));
    const int flops = measurement.add(groups::load_group("FLOPS_DP", backend->node()));
    measurement.switch_to(branch);
    measurement.switch_to(flops);
    const auto cycles = measurement.lease()->prepare(std::array<SlotIndex, 1>{7 + 1});
    const std::uint64_t before = cycles->read()[0];

    // A third of the time is the kernel's, at 1.25 times the nominal clock; then half, at twice that clock.
    simulator.set_rate("fixed", 2, 1600);
    simulator.set_rate("clock", 1, 2400);
    simulator.set_rate("clock", 0, 3000);
    simulator.work(1, 1000);
    measurement.read();
    CHECK(measurement.last(flops).of(1)[1] == 2'000'000);
    CHECK(measurement.last(flops).of(0)[1] == 0);
    CHECK(measurement.lease()->prepare(std::array<SlotIndex, 1>{7 + 1})->read()[0] - before == 2'000'000);
    simulator.set_rate("fixed", 2, 1200);
    simulator.set_rate("clock", 0, 4800);
    simulator.work(1, 1000);
    CHECK(cycles->read()[0] - before == 4'400'000);
    measurement.stop();
    CHECK(measurement.last(flops).of(1)[1] == 2'400'000);
    CHECK(measurement.total(flops).of(1)[1] == 4'400'000);
}

TEST_CASE("each family has the groups that its hardware allows") {
    const std::string all = "BRANCH CLOCK SUMMARY SOFTWARE";
    const std::string core = all + " L2 L3 L2CACHE L3CACHE TLB DATA ENERGY";
    const std::string flops = " FLOPS_DP FLOPS_SP", server = core + flops + " MEM MEM_DP MEM_SP";
    const auto [names, groups] = GENERATE_COPY(table<std::string, std::string>({
        {"intel amd", all},
        {"hsx", core + " FLOPS_AVX MEM TMA QPI NUMA DIVIDE"},
        {"bdx", server + " TMA QPI NUMA"},
        {"skl icl tgl rkl adl mtl lnl arl", server + " TMA"},
        {"skx clx icx spr emr gnr srf cwf", server + " TMA UPI NUMA"},
        {"zen2 zen3", server + " NUMA MEM1 MEM2"},
        {"zen4 zen5", server + " NUMA TMA TLB_DATA TLB_INSTR"},
    }));
    for (const auto family : split(names, ' '))
        for (const auto name : split(groups, ' ')) {
            CAPTURE(family, name);
            const auto group = groups::builtin_group(std::string(name), node_of(family)).group;
            REQUIRE(group);
            CHECK(!group->summary.empty());
            CHECK_THAT(group->description, Contains("\n\nKnown errors:\n- "));
        }
}

TEST_CASE("every metric and every event of the sources is in use") {
    std::set<std::string> used;
    for (const Family* family : families())
        for (const groups::Group& group : builtin_groups(node_of(family->name))) {
            std::set<std::string> own;
            for (const auto& metric : group.metrics) CHECK(own.insert(metric.name).second);
            for (const auto& metric : group.metrics) own.insert(metric.alias);
            for (const auto& column : group.columns) own.insert(column.event);
            used.merge(own);
        }
    for (const auto file : lines(group_text("")))
        for (const auto line : lines(group_text(file))) {
            CAPTURE(file, line);
            const auto words = split(line, ' ');
            const std::string title(line.substr(line.find(' ') + 1, line.find(" = ") - line.find(' ') - 1));
            if (words[0] == "show" || words[0] == "mean") CHECK(used.contains(title));
            if (words[0] == "traffic") CHECK(used.contains(title + " bandwidth [MBytes/s]"));
            if (words[0] == "alias") CHECK(used.contains(std::string(line.substr(line.find(" = ") + 3))));
            if (words[0] == "count") CHECK(used.contains(std::string(words.at(2))));
        }
}

TEST_CASE("built-in metrics declare the totals that their stored results have had") {
    for (const Family* family : families())
        for (const groups::Group& group : builtin_groups(node_of(family->name)))
            for (const groups::Metric& metric : group.metrics) {
                CAPTURE(family->name, group.name, metric.name);
                CHECK(metric.aggregation == metric.formula.infer_aggregation(metric.name));
            }
}

TEST_CASE("built-in groups need neither libpfm4 nor an imported table") {
    for (const Family* family : families())
        for (const groups::Group& group : builtin_groups(node_of(family->name)))
            for (const auto& column : group.columns)
                for (const auto name : split(column.event, '/')) {
                    CAPTURE(family->name, group.name, name);
                    const auto unit = column.request.empty() ? "" : family->units[column.request[0].unit].name;
                    CHECK((name == "0" || !events::built_in_events(*family).find(name, unit).empty()));
                }
}

TEST_CASE("groups avoid events that are unlisted, have errata or count twice") {
    const auto [families, name, selectors] = GENERATE(table<std::string, std::string, std::set<std::uint64_t>>({
        {"skl icx spr", "L2CACHE", {0xFF24, 0x3F24}},
        {"skx clx", "L2_REQUESTS", {0xFF24, 0x3F24}},
        {"hsx", "L3CACHE", {0x4F2E, 0x412E}},
        {"hsx bdx", "QPI_DATA", {0x200802, 0x200403, 0x0200}},
        {"zen5", "L2CACHE", {0xF160, 0x1F70, 0x1F71, 0x1F72, 0xF664, 0x00C0}},
        {"zen5", "L3", {0x1F71, 0x1F72, 0x0964, 0x00C0, 0x0076}},
    }));
    for (const auto family : split(families, ' ')) {
        const Node node = node_of(family);
        std::set<std::uint64_t> found;
        for (const auto& column : groups::load_group(name, node).columns) {
            const ControlLayout& layout = node.family->units[column.request.at(0).unit].control;
            if (layout.event != 0) found.insert(column.request[0].control & (layout.event | layout.umask));
        }
        CAPTURE(family, name);
        CHECK(found == selectors);
    }
}

TEST_CASE("top-down shares are normalised, and corrected by dropped slots and clears") {
    // Instructions, cycles, reference cycles and slots; shares that add up to 0.8; dropped slots; clears.
    const groups::Group group = groups::load_group("TMA", node_of("icx"));
    std::array counts{1.0, 1.0, 1.0, 1000.0, 0.32, 0.08, 0.16, 0.24, 30.0, 4.0};
    const auto metric = [&](std::string_view name) { return find_metric(group, name)->formula.evaluate(counts, 1); };
    CHECK(metric("Retiring [%]") == Approx(40));
    CHECK(metric("Front End [%]") == Approx(17));
    CHECK(metric("Back End [%]") == Approx(32));
    CHECK(metric("Speculation [%]") == Approx(11));
    counts.back() = 40;
    CHECK(metric("Speculation [%]") == 0);
}

TEST_CASE("every built-in group fits a lease on the largest node of its family") {
    const auto [names, sockets, cores] = GENERATE(table<std::string, std::size_t, std::size_t>({
        {"hsx bdx skx clx", 8, 28},
        {"icx spr emr", 16, 64},
        {"gnr", 8, 86},
        {"srf cwf", 2, 144},  // 288 cores without SMT
        {"zen2 zen3 zen4 zen5", 2, 192},
    }));
    for (const auto family : split(names, ' '))
        for (const groups::Group& group : builtin_groups(node_of(family))) {
            CAPTURE(family, group.name);
            const measure::Plan plan(group.columns);
            CHECK(plan.events().size() <= max_events);
            CHECK(plan.events().size() * sockets * cores * 2 <= max_lease_slots);
        }
}

TEST_CASE("groups take the channels that are present") {
    Node node = node_of("clx");
    unit_with("MBOX#C0", node).boxes = {1, 4};
    const groups::Group group = groups::load_group("MEM", node);
    CHECK(group.columns.size() == 3 + 4);
    CHECK(find_metric(group, "Memory read data volume [GBytes]")->formula.text() == "1e-9*64*(MBOX1C0+MBOX4C0)");
}

TEST_CASE("SUMMARY leaves out what the node lacks, while MEM says why it is missing") {
    Node node = node_of("clx");
    const std::string core = "Runtime (RDTSC) [s];Clock [MHz];CPI;IPC;DP [MFLOP/s];";
    CHECK(metric_names(groups::load_group("SUMMARY", node)) ==
          core + "Memory bandwidth [MBytes/s];Memory data volume [GBytes];Energy [J];Power [W];");
    unit_with("MBOX#C0", node) = {.absence = "hidden by the firmware"};
    unit_with("PWR0", node) = {.absence = "a virtual machine"};
    CHECK(metric_names(groups::load_group("SUMMARY", node)) == core);
    CHECK(groups::load_group("SUMMARY", node).columns.size() == 7);
    CHECK_THAT(groups::load_group("MEM", node).columns.back().problem, Contains("hidden by the firmware"));

    for (auto& unit : node.units) unit = {.absence = "no PMU"};
    CHECK_THROWS_WITH(groups::load_group("SUMMARY", node), Contains("no PMU"));
    CHECK_THROWS_WITH(groups::load_group("SUMMARY", node_of("generic")), Contains("SUMMARY"));
}

TEST_CASE("SOFTWARE turns the kernel's counts into metrics") {
    const groups::Group group = groups::load_group("SOFTWARE", node_of("generic"));
    std::vector<double> values;
    for (const auto& metric : group.metrics)
        values.push_back(metric.formula.evaluate(std::array{1e9, 7.0, 5.0, 3.0}, 4));
    CHECK_THAT(values, Catch::Matchers::Approx(std::vector<double>{4, 1, 25, 7, 5, 3}));
}

}  // namespace pmugate::test
