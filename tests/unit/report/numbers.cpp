// What totals, repeats and jobs come to.
#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "client/monitor/exported_totals.hpp"
#include "client/results/job.hpp"
#include "client/results/run.hpp"
#include "common/base/error.hpp"
#include "tests/unit/report/runs.hpp"

using namespace pmugate;
using namespace pmugate::test;
using Catch::Contains;

namespace {

double event_of(const results::Run& run, const results::Figures& figures, std::size_t column) {
    return figures.at(results::first_event_figure(run.groups[0]) + column);
}

/// One CPU of `whole`, as the rank that was bound to it would have measured it.
results::Run rank_of(const results::Run& whole, std::size_t row, int rank, int ranks) {
    results::Run run = whole;
    run.cpus = {whole.cpus[row]};
    run.rank = rank;
    run.ranks = ranks;
    const measure::Counts& all = whole.tables[0].counts;
    measure::Counts& own = run.tables[0].counts = measure::Counts(std::vector{whole.cpus[row].id}, all.columns);
    own.rows[0].calls = all.rows[row].calls;
    own.rows[0].seconds = all.rows[row].seconds;
    for (std::size_t column = 0; column < all.columns; ++column) {
        const auto scope = static_cast<std::size_t>(whole.groups[0].columns[column].scope);
        own.of(0)[column] = all.of(all.rows[row].owner[scope])[column];
    }
    return run;
}

}  // namespace

TEST_CASE("a total's metrics come from summed counts") {
    results::Run run = two_sockets();
    run.tables = {table_for(run)};
    const results::Summary summary = results::summarise(run);
    const results::Figures& total = summary.sections[0].total;
    CHECK(total[cpi] == Approx(1.2));
    CHECK(total[mips] == Approx(5));
    CHECK(total[power] == Approx(100));
    CHECK(total[joules_per_instruction] == Approx(2e-5));
    CHECK(summary.sections[0].parts[1][cpi] == Approx(6.0 / 7));

    SECTION("clocks, latencies and temperatures do not add up") {
        CHECK(total[uncore_clock] == Approx(2000));
        CHECK(total[nanoseconds] == Approx(0.5));
        CHECK(event_of(run, total, temperature) == Approx(42.5));
    }
    SECTION("a CPU shows nothing that sets its counts against its socket's") {
        const auto cpus = summary.members_of(0);
        CHECK(cpus[0][power] == Approx(50));
        CHECK(cpus[1][power] == results::not_its_own);
        CHECK(cpus[0][joules_per_instruction] == results::not_its_own);
    }
}

TEST_CASE("the platform's energy is unavailable on the sockets that do not report it, and whole in the total") {
    results::Run run = two_sockets();
    run.groups[0].columns[energy].counter = "PWR4";
    run.tables = {table_for(run)};
    measure::Counts& counts = run.tables[0].counts;
    counts.of(2)[energy] = 0;
    const results::Summary::Section both = results::summarise(run).sections[0];
    CHECK(both.total[power] == Approx(50));
    CHECK(both.parts[0][power] == Approx(50));
    CHECK(std::isnan(both.parts[1][power]));
    CHECK(std::isnan(event_of(run, both.parts[1], energy)));

    counts.of(0)[energy] = 0;
    CHECK(std::isnan(results::summarise(run).sections[0].total[power]));
    for (measure::Counts::Row& row : counts.rows) row.seconds.fill(0.01);
    CHECK(results::summarise(run).sections[0].total[power] == 0);
}

TEST_CASE("the formula decides how a metric's total comes about") {
    const auto [text, total] = GENERATE(table<std::string, double>({
        {"PMC0-PMC1", 71},
        {"PMC0-PMC1-1000", 71 - 3000},
        {"time-(PMC0-PMC1)/100", 3 * 2 - 0.71},
        {"floor((PMC0-PMC1)/8)", 8},
        {"max(PMC0-PMC1,1)", 71},
        {"(PMC0-PMC1)^2", 71 * 71},
        {"(PMC0-PMC1)/max(PMC2,1)", 71.0 / 2},
        {"1-PMC2/(PMC0-PMC1)", 1 - 2.0 / 71},
        {"time/PMC2", 3},
        {"time/max(PMC0-PMC1,PMC1-PMC0)+5", 6.0 / 71 + 5},
        {"TMP0+273", 273 + 50},
    }));
    CAPTURE(text);
    groups::Group group{.columns = {{.counter = "PMC0"},
                                    {.counter = "PMC1"},
                                    {.counter = "PMC2"},
                                    {.counter = "TMP0", .kind = events::Column::Kind::gauge}}};
    group.metrics = {{"Metric", {text, group.columns, Node{}}}};
    measure::Counts counts(std::vector{0, 1, 2}, 4);
    counts.values = {1e12 + 10, 1e12, 0, 40, 1e12 + 20, 1e12, 0, 50, 2e12 + 41, 2e12, 2, 60};
    for (measure::Counts::Row& row : counts.rows) row.calls = 1, row.seconds.fill(2);
    CHECK(results::Aggregate(group).total(counts)[results::first_metric_figure] == Approx(total));
}

TEST_CASE("one missing count makes its totals unavailable, and no others") {
    results::Run run = two_sockets();
    run.tables = {table_for(run)};
    run.tables[0].counts.of(3)[cycles] = results::unavailable;
    const results::Summary::Section section = results::summarise(run).sections[0];
    CHECK(std::isnan(section.total[cpi]));
    CHECK(section.parts[0][cpi] == Approx(2));
    CHECK(section.total[mips] == Approx(5));
}

TEST_CASE("top-down shares are weighed by slots") {
    const groups::Group group{
        .columns = {{.event = "TOPDOWN_SLOTS"}, {.event = "RETIRING", .kind = events::Column::Kind::ratio}}};
    measure::Counts counts(std::vector{0, 1, 2}, 2);
    counts.values = {900, 0.5, 100, 0.1, 0, results::unavailable};
    for (measure::Counts::Row& row : counts.rows) row.calls = 1;
    CHECK(results::Aggregate(group).total(counts).back() == Approx(0.46));
}

TEST_CASE("repeats give the mean and the sample deviation") {
    std::vector<results::Run> runs(3, two_sockets());
    for (std::size_t index = 0; index < runs.size(); ++index) {
        runs[index].tables = {table_for(runs[index], "always")};
        runs[index].tables[0].counts.of(0)[instructions] += 1e15 + 10 * static_cast<double>(index);
    }
    runs[1].tables.insert(runs[1].tables.begin(), table_for(runs[1], "once"));
    runs[2].exit_status = 3;

    const results::Run mean = results::combine_repeats(runs);
    CHECK(mean.exit_status == 3);
    REQUIRE(mean.tables.size() == 2);
    CHECK(mean.tables[0].counts.of(0)[instructions] == 1e15 + 1e6 + 10);
    CHECK(mean.tables[0].counts.rows[3].time() == 2);
    CHECK(event_of(mean, mean.tables[0].spread.deviations, instructions) == Approx(10));
    CHECK(mean.tables[1].spread.runs == 1);
    CHECK(mean.tables[1].counts.of(0)[instructions] == 1e6);
}

TEST_CASE("repeats keep a socket's counts when another CPU owns them") {
    std::vector<results::Run> runs(2, two_sockets());
    runs[0].tables = {table_for(runs[0], "task", {0, 1, 0, 0})};
    runs[1].tables = {table_for(runs[1], "task", {1, 0, 0, 0})};
    const results::Run mean = results::combine_repeats(runs);
    const results::Figures total = results::summarise(mean).sections[0].total;
    CHECK(event_of(mean, total, energy) == 100);
    CHECK(total[power] == Approx(50));
    CHECK(event_of(mean, total, instructions) == 1e6);
}

TEST_CASE("a job's totals are those of one run over the same CPUs, in any order of ranks") {
    std::mt19937 random(GENERATE(1U, 2U, 3U, 4U, 5U));
    results::Run whole = two_sockets();
    whole.seconds = 2;
    whole.tables = {table_for(whole, "solve")};
    for (double& value : whole.tables[0].counts.values) value *= static_cast<double>(1 + random() % 1000);
    std::vector<int> order = {0, 1, 2, 3};
    std::shuffle(order.begin(), order.end(), random);

    results::Job job;
    for (const int rank : order) job.add(rank_of(whole, static_cast<std::size_t>(rank), rank, 4), "file");
    const results::Summary merged = job.summarise();
    CHECK(merged.warnings.empty());
    CHECK(merged.sections.at(0).total == results::summarise(whole).sections[0].total);
    CHECK(merged.members_of(0)[2][cpi] == results::summarise(whole).members_of(0)[2][cpi]);
}

TEST_CASE("a socket enters a job's totals from the rank that measured it longest and lost nothing") {
    results::Run whole = two_sockets();
    whole.tables = {table_for(whole)};
    results::Run brief = rank_of(whole, 0, 0, 2), longer = rank_of(whole, 1, 1, 2);
    longer.tables[0].counts.rows[0].seconds.fill(4);
    const bool lost = GENERATE(false, true);
    longer.tables[0].counts.of(0)[energy] = lost ? results::unavailable : 300;

    results::Job job;
    job.add(brief, "0");
    job.add(longer, "1");
    CHECK(job.summarise().sections[0].total[power] == Approx(lost ? 50 : 75));
}

TEST_CASE("ranks on one CPU count it once, and ranks of two nodes twice") {
    results::Run whole = two_sockets();
    whole.tables = {table_for(whole)};
    results::Run second = rank_of(whole, 0, 1, 2);
    const bool same_node = GENERATE(true, false);
    if (!same_node) second.host = "node 2";

    results::Job job;
    job.add(rank_of(whole, 0, 0, 2), "0");
    job.add(second, "1");
    const results::Summary summary = job.summarise();
    CHECK(event_of(whole, summary.sections[0].total, instructions) == (same_node ? 1e6 : 2e6));
    CHECK(summary.warnings.size() == (same_node ? 1 : 0));
    CHECK_THROWS_WITH(job.add(second, "again"), Contains("1 and again are both rank 1"));
}

TEST_CASE("nodes with another nominal clock do not share formulas") {
    results::Run whole = two_sockets();
    whole.tables = {table_for(whole)};
    results::Run faster = rank_of(whole, 0, 1, 2);
    faster.host = "node 2";
    faster.nominal_hz = 3e9;
    results::Job job;
    job.add(rank_of(whole, 0, 0, 2), "0");
    job.add(faster, "1");
    CHECK(job.summarise().groups.at(1).name == "G (clx, 3.00 GHz)");
}

TEST_CASE("the exporter's totals pause together over a gap, and go on from where they were") {
    results::Run run = two_sockets();
    run.tables = {table_for(run)};
    results::Run lossy = run;
    lossy.tables[0].counts.of(0)[cycles] = results::unavailable;
    monitor::ExportedTotals totals;
    const auto first_of = [&](std::string_view name) {
        const std::vector<monitor::ExportedMetric> all = totals.metrics();
        const auto found = std::ranges::find(all, name, &monitor::ExportedMetric::name);
        return found == all.end() ? monitor::ExportedMetric::Series{{}, -1} : found->series.front();
    };
    const monitor::ExportedMetric::Labels cpu_10 = {{"socket", "0"}, {"cpu", "10"}};

    totals.add(run);
    totals.add(lossy);
    CHECK(first_of("pmugate_instructions_total").labels != cpu_10);
    CHECK(first_of("pmugate_measuring").value == 0);
    CHECK(first_of("pmugate_package_energy_joules_total").value == 200);
    totals.add(std::nullopt);
    CHECK(first_of("pmugate_up").value == 0);
    CHECK(first_of("pmugate_package_energy_joules_total").value == -1);
    totals.add(run);
    CHECK(first_of("pmugate_instructions_total").labels == cpu_10);
    CHECK(first_of("pmugate_instructions_total").value == 2e6);
    CHECK(first_of("pmugate_measured_seconds_total").value == 4);
}
