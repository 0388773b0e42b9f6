#include <cmath>
#include <set>

#include "client/analysis/rules.hpp"
#include "client/analysis/schedule.hpp"
#include "client/backends/daemon/remote.hpp"
#include "client/events/table.hpp"
#include "client/measure/measurement.hpp"
#include "tests/simulator/daemon.hpp"
#include "tests/unit/groups/support.hpp"

namespace pmugate::test {

using analysis::Quantity;

TEST_CASE("the analysis's groups count all of its events beside the watchdog") {
    const Family& family = *GENERATE(from_range(families().begin(), families().end()));
    const int threads = GENERATE(1, 2);
    const CoreKind kind = GENERATE(from_range(core_kinds)).kind;
    CAPTURE(family.name, threads, names_of(kind).name);
    if (family.vendor == Vendor::other || !has_kind(family, kind)) return;
    const int cores = has_kind(family, CoreKind::low_power) ? 4 : 2;
    sim::Daemon daemon(family.name, {.sockets = 1, .cores = cores, .threads = threads, .watchdog = true});
    const auto backend = backends::connect_to_daemon();
    const int cpu = kind == CoreKind::any ? 0 : std::ranges::find(backend->node().cpus, kind, &Cpu::kind)->id;
    std::set<std::string> counted;
    for (const auto& scheduled : analysis::schedule_groups(backend->node(), kind)) {
        CAPTURE(scheduled.selection);
        measure::Measurement measurement(backend, {cpu});
        measurement.switch_to(
            measurement.add(groups::load_group(scheduled.selection, backend->node()), {.estimates = true}));
        daemon.simulator().work(cpu, 1'000'000);
        measurement.stop();
        for (const events::Column& column : measurement.group(0).columns) counted.insert(column.event + column.options);
        // A built-in group of a hybrid family has events for each kind of core.
        if (has_kind(family, CoreKind::performance) && !scheduled.name.starts_with("TOPDOWN_")) continue;
        CHECK(std::ranges::none_of(measurement.last(0).of(0), [](double count) { return std::isnan(count); }));
        for (const std::string& problem : measurement.problems())
            CHECK_THAT(problem, Catch::Contains("stands in") || Catch::Contains("SUMMARY leaves out"));
    }
    const std::set<std::string> optional = {"TASK_CLOCK", "PAGE_FAULTS", "CONTEXT_SWITCHES"};
    for (const Quantity& quantity : analysis::Rules(family.name, kind).quantities) {
        if (quantity.origin != Quantity::Origin::event || optional.contains(quantity.name)) continue;
        CAPTURE(quantity.name);
        CHECK(counted.contains(quantity.name) == (threads == 2 || !quantity.only_with_smt));
        CHECK(!events::built_in_events(family).find(quantity.name.substr(0, quantity.name.find(':'))).empty());
    }
}

TEST_CASE("every name in the analysis's rules is defined for some family, or supplied") {
    std::set<std::string> defined, undefined;
    std::vector<analysis::Rules> all;
    for (const Family* family : families())
        for (const CoreKindNames& each : core_kinds)
            if (has_kind(*family, each.kind)) all.emplace_back(family->name, each.kind);
    for (const analysis::Rules& rules : all) {
        for (const Quantity& quantity : rules.quantities)
            (quantity.origin == Quantity::Origin::input ? undefined : defined).insert(quantity.name);
        for (const analysis::VerdictRule& rule : rules.verdicts) {
            CAPTURE(rule.id);
            CHECK((!rule.advice.empty() && !rule.source.empty()));
            CHECK(rule.cost.empty() == (rule.area == "first" || rule.area == "last"));
        }
    }
    std::erase_if(undefined, [&](const std::string& name) { return defined.contains(name); });
    CHECK(undefined == std::set<std::string>{"average", "barrier", "calls", "dp_roof", "longest", "marker_cost",
                                             "measured", "members", "memory_roof", "most_threads", "mpi_call",
                                             "nominal_hz", "other_programs", "seconds", "share", "shortest", "sp_roof",
                                             "thread_seconds", "threads"});
}

}  // namespace pmugate::test
