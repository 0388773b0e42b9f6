// Regions whose CPUs take turns, that nest, or that ranks share.
#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "client/formats/comparison.hpp"
#include "client/formats/records.hpp"
#include "client/formats/tables.hpp"
#include "client/results/job.hpp"
#include "client/results/reader.hpp"
#include "client/results/region_tree.hpp"
#include "client/results/run.hpp"
#include "tests/unit/report/runs.hpp"

using namespace pmugate;
using namespace pmugate::test;
using Catch::Contains;

namespace {

constexpr std::size_t runtime_metric = nanoseconds + 1, busy = nanoseconds + 2;
using Parents = std::vector<std::optional<std::string>>;

results::Run timed_run() {
    results::Run run = two_sockets();
    run.seconds = 10;
    groups::Group& group = run.groups[0];
    group.metrics.push_back({"Runtime [s]", {"time", group.columns, results::node_of(run)}});
    group.metrics.push_back({"Busy [%]", {"100*FIXC1/time/2e9", group.columns, results::node_of(run)}});
    return run;
}

/// Each CPU of the run is inside for `runtime`, one after another, with `cost` more between its reads. A CPU retires
/// 1,000 MIPS at 2 GHz, and a socket draws 50 W at 2 GHz.
measure::Counts in_turn(const results::Run& run, double runtime, double cost = 0) {
    measure::Counts counts(cpu_ids(run.cpus), 5);
    for (measure::Counts::Row& row : counts.rows) row.calls = 1;
    counts.assign_owners(results::node_of(run));
    const double seconds = runtime + cost, all = static_cast<double>(run.cpus.size());
    for (std::size_t at = 0; at < counts.rows.size(); ++at) {
        measure::Counts::Row& row = counts.rows[at];
        const auto sharers = static_cast<double>(std::ranges::count(run.cpus, run.cpus[at].socket, &Cpu::socket));
        row.runtime = runtime;
        row.in_socket = {sharers * runtime, sharers * seconds};
        row.seconds = {seconds, 0, 0, sharers * seconds};
        const double owned = row.owner.back() == at ? sharers * seconds : 0;
        std::ranges::copy(std::vector{1e9 * seconds, 2e9 * seconds, 50 * owned, 2e9 * owned, 40.0},
                          counts.of(at).begin());
    }
    counts.anywhere = {all * runtime, all * seconds};
    return counts;
}

results::Run::Table region(const results::Run& run, const std::string& tag, double runtime,
                           Parents parents = {std::nullopt}, std::optional<double> exclusive = {}) {
    measure::Region made{tag, 0, in_turn(run, runtime), std::move(parents)};
    if (exclusive) made.exclusive = in_turn(run, *exclusive);
    return results::table_of(std::move(made));
}

results::Run through_file(const results::Run& run) {
    return results::ResultReader().parse(formats::format_run(run, formats::Format::result), "file");
}

double energy_of(const results::Summary& summary, const results::Figures& figures) {
    return figures.at(results::first_event_figure(summary.groups[0]) + energy);
}

/// "a", ".b (also in c)": a dot for each level.
std::vector<std::string> outline(const results::Run& run) {
    const results::Summary summary = results::summarise(run);
    std::vector<std::string> lines;
    for (const results::TreeRow& row : results::region_tree(summary)) {
        lines.push_back(std::string(row.depth, '.') + summary.sections[row.section].region.value() +
                        (row.elsewhere.empty() ? "" : " (" + row.elsewhere + ")"));
    }
    return lines;
}

/// One of two ranks on socket 0, which is inside for a second, and has `part` seconds of the node's time.
results::Run rank_with(int rank, std::optional<double> part) {
    results::Run run = timed_run();
    run.cpus = {run.cpus[static_cast<std::size_t>(rank)]};
    run.rank = rank;
    run.ranks = 2;
    run.tables = {region(run, "r", 1, {std::nullopt}, 0.25)};
    if (part) run.tables[0].node_part = in_turn(run, *part);
    return run;
}

}  // namespace

TEST_CASE("CPUs that take turns have the time of all, and the clocks of one") {
    results::Run made = timed_run();
    made.tables = {{"r", 0, in_turn(made, 1, 1)}};
    const int way = GENERATE(0, 1, 2);
    const results::Run run =
        way == 0 ? made : through_file(way == 1 ? made : results::combine_repeats(std::vector{made, made}));
    const results::Summary summary = results::summarise(run);
    const results::Figures &total = summary.sections[0].total, &socket = summary.sections[0].parts[1];
    const results::Figures cpu = summary.members_of(0)[0];

    for (const auto& [figures, runtime] : {std::pair{total, 4}, {socket, 2}, {cpu, 1}}) {
        CHECK(figures[results::seconds_figure] == Approx(runtime));
        CHECK(figures[runtime_metric] == Approx(runtime));
        CHECK(figures[mips] == Approx(1000));
        CHECK(figures[power] == Approx(50));
        CHECK(figures[uncore_clock] == Approx(2000));
        CHECK(figures[nanoseconds] == Approx(0.5));
        CHECK(figures[busy] == Approx(100));
    }
    CHECK(measure::metric_value(run.groups[0], runtime_metric - results::first_metric_figure, run.tables[0].counts,
                                1) == 1);
    CHECK(measure::metric_value(run.groups[0], mips - results::first_metric_figure, run.tables[0].counts, 1) ==
          Approx(1000));
    CHECK_THAT(formats::format_run(run, formats::Format::likwid_csv), Contains("RDTSC Runtime [s],1.000000,1.000000"));
    CHECK_THAT(formats::format_run(run, formats::Format::influx), Contains("type=socket,type-id=1,unit=W value=50 "));
}

TEST_CASE("the markers' cost is told where it is over 5% of a region") {
    const double cost = GENERATE(0.04, 0.06);
    results::Run run = timed_run();
    run.tables = {{"r", 0, in_turn(run, 1, cost)}};
    const auto tells = [&](formats::Format format, const char* text) {
        return formats::format_run(run, format).find(text) != std::string::npos;
    };
    CHECK(tells(formats::Format::table, "The markers cost 0.2400 s, 6% of the runtime") == (cost > 0.05));
    CHECK(tells(formats::Format::table, "markers cost") == (cost > 0.05));
    CHECK(tells(formats::Format::result, "\"marker_cost\":0.0") == (cost > 0.05));
    CHECK(tells(formats::Format::csv, "info,Marker cost,,%,") == (cost > 0.05));
    for (const auto format : {formats::Format::table, formats::Format::result})
        CHECK(tells(format, "With --rdpmc") == (cost > 0.05));
    run.problems = {"markers do without rdpmc: the kernel does not allow it"};
    CHECK_FALSE(tells(formats::Format::table, "With --rdpmc"));
}

TEST_CASE("a region's part under a group in which no call ended is shown") {
    results::Run made = timed_run();
    made.tables = {region(made, "r", 1)};
    for (measure::Counts::Row& row : made.tables[0].counts.rows) row.calls = 0;
    const results::Run run = through_file(results::combine_repeats(std::vector{made, made}));
    const results::Summary summary = results::summarise(run);
    CHECK(summary.sections.at(0).total[results::calls_figure] == 0);
    CHECK(summary.sections[0].total[power] == Approx(50));
    CHECK_THAT(formats::format_run(run, formats::Format::likwid_csv), Contains("INSTR_RETIRED_ANY,FIXC0,1000000000,"));
}

TEST_CASE("beside unmarked threads, no metric sets a CPU's counts against shared ones") {
    results::Run made = timed_run();
    made.tables = {region(made, "r", 1)};
    made.tables[0].counts.unmarked_threads = true;
    const results::Run run = through_file(made);
    const results::Summary::Section section = results::summarise(run).sections[0];
    for (const results::Figures& figures : {section.total, section.parts[0]}) {
        CHECK(std::isnan(figures[joules_per_instruction]));
        CHECK(figures[power] == Approx(50));
        CHECK(figures[cpi] == Approx(2));
    }
    CHECK(std::isnan(measure::metric_value(run.groups[0], joules_per_instruction - results::first_metric_figure,
                                           run.tables[0].counts, 0)));
    CHECK_THAT(formats::format_tables(run), Contains("threads outside the region add to the shared counts"));
}

TEST_CASE("regions stand once, under the parent nearest to the top") {
    results::Run run = timed_run();
    run.tables = {region(run, "leaf", 0.1, {"inner", "main"}),
                  region(run, "inner", 0.5, {"main", "inner"}),
                  region(run, "main", 2),
                  region(run, "both", 0.2, {"main", std::nullopt}),
                  region(run, "ping", 0.4, {"pong"}),
                  region(run, "pong", 0.3, {"ping"}),
                  region(run, "orphan", 0.05, {"lost\nparent"})};
    CHECK(outline(through_file(run)) == std::vector<std::string>{"main", ".inner (also in inner)",
                                                                 ".leaf (also in inner)", "ping (in pong)", ".pong",
                                                                 "both (also in main)", "orphan (in lost\\nparent)"});
}

TEST_CASE("any parents give a tree of all regions, each under one of its own") {
    std::mt19937 random(GENERATE(range(1U, 20U)));
    results::Summary summary;
    const std::size_t count = 1 + random() % 60;
    for (std::size_t at = 0; at < count; ++at) {
        results::Summary::Section section{std::to_string(at), 0, {static_cast<double>(random() % 5)}};
        for (auto parents = random() % 4; parents > 0; --parents) {
            section.parents.push_back(random() % 9 ? std::optional(std::to_string(random() % 70)) : std::nullopt);
        }
        summary.sections.push_back(section);
    }
    std::vector<std::size_t> path, seen;
    for (const results::TreeRow& row : results::region_tree(summary)) {
        REQUIRE(row.depth <= path.size());
        path.resize(row.depth);
        if (!path.empty())
            CHECK(std::ranges::count(summary.sections[row.section].parents, std::to_string(path.back())));
        path.push_back(seen.emplace_back(row.section));
    }
    std::ranges::sort(seen);
    CHECK(seen.size() == count);
    CHECK(std::ranges::adjacent_find(seen) == seen.end());
}

TEST_CASE("a chain of thousands of regions stays on the screen") {
    results::Summary summary;
    for (int at = 0; at < 20'000; ++at) {
        summary.sections.push_back({.region = std::to_string(at), .total = {1}, .parents = {std::to_string(at - 1)}});
    }
    const results::TreeRow last = results::region_tree(summary).back();
    CHECK(last.depth == 19'999);
    CHECK(last.indent() == 12);
}

TEST_CASE("exclusive values and shares pass through repeats, files, CSV and comparisons") {
    std::vector<results::Run> runs(2, timed_run());
    runs[0].tables = {region(runs[0], "main", 2)};
    runs[1].tables = {region(runs[1], "main", 2, {std::nullopt}, 1), region(runs[1], "inner", 1, {"main"})};
    const results::Run mean = through_file(results::combine_repeats(runs));
    const results::Summary summary = results::summarise(mean);
    CHECK(summary.sections[0].exclusive[results::seconds_figure] == Approx(6));
    CHECK(energy_of(summary, summary.sections[0].exclusive) == Approx(300));
    CHECK(summary.sections[1].exclusive.empty());

    CHECK_THAT(formats::format_tables(mean),
               Contains("  Region   Group  Runtime [s]  Calls  Exclusive [s]  Share of run\n"
                        "  main     G                8      4              6         80.0%\n"
                        "    inner  G                4      4              4         40.0%\n"));
    CHECK_THAT(formats::csv_records(summary), Contains("\nmain,G,,exclusive,,info,Runtime,,s,6,,false\n") &&
                                                  Contains("\ninner,G,,total,,info,Parent,main,,1,,false\n") &&
                                                  Contains("\ninner,G,,total,,info,Share of run,,%,40,,false\n"));
    const results::Summary other = results::summarise(runs[1]);
    const formats::Comparison comparison{summary, other};
    CHECK_THAT(comparison.tables({}), Contains("6            4  -33.3%    80.0%    80.0%\n    inner") &&
                                          Contains("Region main, group G, exclusive"));
}

TEST_CASE("the parts of a node's ranks add up to what happened while any was inside") {
    // In turn, in step, and half overlapping, where the one who left last has it all.
    const auto [first, second] = GENERATE(table<double, double>({{1, 1}, {0.25, 0.75}, {0, 1.5}, {-7, 8.5}}));
    const bool repeated = GENERATE(false, true);
    results::Job job;
    for (const results::Run& rank : {rank_with(0, first), rank_with(1, second)}) {
        job.add(through_file(repeated ? results::combine_repeats(std::vector{rank, rank}) : rank), "file");
    }
    const results::Summary summary = job.summarise();
    const results::Summary::Section& section = summary.sections.at(0);
    const double runtime = first + second;
    CHECK(summary.warnings.empty());
    CHECK(section.runtime() == Approx(runtime));
    CHECK(energy_of(summary, section.total) == Approx(50 * runtime));
    CHECK(section.total[uncore_clock] == Approx(2000));
    CHECK(section.total[mips] == Approx(2000 / runtime));
    CHECK(section.parts[0] == section.total);
    CHECK(summary.members_of(0)[1][results::seconds_figure] == 1);

    CHECK(section.exclusive[results::seconds_figure] == Approx(runtime / 4));
    CHECK(section.exclusive[mips] == Approx(2000 / runtime));
    CHECK(std::isnan(energy_of(summary, section.exclusive)));
    CHECK_THAT(formats::format_summary(summary, {}), Contains("several ranks share have no exclusive count"));
}

TEST_CASE("a node is inside a region for no less time than one of its ranks") {
    results::Job job;
    for (const results::Run& rank : {rank_with(0, 0.995), rank_with(1, 0)}) job.add(through_file(rank), "file");
    CHECK(job.summarise().sections.at(0).runtime() == 1);
}

TEST_CASE("without every rank's part, shared counts are the longest rank's and called partial") {
    results::Job job;
    results::Run first = rank_with(0, 0.25), second = rank_with(1, std::nullopt);
    SECTION("a rank has none") {}
    SECTION("the rank that has most of it is missing") {
        second = rank_with(1, 0.25);
        first.ranks = second.ranks = 3;
    }
    first.problems = second.problems = {"a call was left open"};
    job.add(first, "0");
    job.add(second, "1");
    const results::Summary summary = job.summarise();
    CHECK(energy_of(summary, summary.sections[0].total) == Approx(50));
    CHECK_THAT(summary.warnings.back(), Contains("Partial unless the ranks were in step: region r."));
    CHECK(summary.problems == std::vector<std::string>{"ranks 0-1: a call was left open"});
}

TEST_CASE("a result that is mostly other programs' is not headed as the program's") {
    results::Run made = timed_run();
    made.tables = {table_for(made)};
    const auto text_with = [&](std::optional<results::OtherPrograms> others) {
        made.other_programs = others;
        return formats::format_tables(through_file(results::combine_repeats(std::vector{made, made})));
    };
    CHECK_THAT(text_with({}), Catch::StartsWith("./app on ") && !Contains("ther programs"));
    CHECK_THAT(text_with({{0, 4}}), Catch::Matches("[^]*\n  Other programs +% +0\n[^]*") && !Contains("Shared CPUs"));
    CHECK_THAT(text_with({{1, 4}}), Catch::StartsWith("./app on ") && Contains("other programs used 25% "));
    CHECK_THAT(text_with({{3, 4}}), Catch::StartsWith("Mostly other programs (75%), during ./app on "));
}

TEST_CASE("a result file that was cut anywhere gives its whole intervals") {
    results::Run run = two_sockets();
    run.tables = {table_for(run, "]]}\n{\"end\":")};
    for (const double end : {1, 2, 3}) run.timeline.push_back({0, end, table_for(run).counts});
    const std::string text = formats::format_run(run, formats::Format::result),
                      old_tail = "0,\n\"exit_status\":0,\n\"problems\":[]}\n";
    const std::size_t tail = text.find("],\n\"tables\"");
    results::ResultReader reader;
    for (std::size_t size = text.find("{\"end\"") + 1; size < text.size() - 2; ++size) {
        CAPTURE(size);
        std::size_t whole = 0;
        for (std::size_t end = 0; (end = text.find("]]}", end + 1)) < tail && end + 3 <= size;) ++whole;
        // A write that was ended early leaves the rest of the tail that it was replacing.
        const results::Run read =
            reader.parse(text.substr(0, size) + (size < tail && size % 2 ? old_tail : ""), "file");
        REQUIRE(read.timeline.size() == whole);
        REQUIRE_THAT(read.problems.at(0), Contains("did not finish"));
    }
    CHECK_THROWS_WITH(reader.parse(text + "more", "file"), Contains("other text after its end"));
}
