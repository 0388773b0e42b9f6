#include "client/results/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/base/cpus.hpp"

namespace pmugate::results {
namespace {

std::vector<std::string> facts_of(const Run& run) {
    std::vector<int> ids = cpu_ids(run.cpus);
    std::ranges::sort(ids);
    std::vector<std::string> facts = {run.host, run.family_title,
                                      (ids.size() == 1 ? "CPU " : "CPUs ") + format_cpu_list(ids)};
    if (run.rank >= 0) facts.push_back(fmt::format("rank {}", run.rank));
    if (run.seconds > 0) facts.push_back(readable(run.seconds) + " s");
    if (run.runs.seconds.size() > 1) facts.push_back(fmt::format("merged from {} runs", run.runs.seconds.size()));
    if (run.repeats > 1) facts.push_back(fmt::format("mean of {} runs", run.repeats));
    if (run.exit_status != 0) facts.push_back(fmt::format("exit status {}", run.exit_status));
    return facts;
}

std::vector<Figures> figures_by_cpu(const groups::Group& group, const measure::Counts& counts) {
    Aggregate aggregate(group);
    std::vector<Figures> members(counts.rows.size());
    for (std::size_t row = 0; row < members.size(); ++row) {
        aggregate.clear();
        aggregate.add(counts, row);
        members[row] = aggregate.own_figures();
    }
    return members;
}

}  // namespace

std::string Summary::title() const {
    if (!other_programs || !other_programs->dominate()) return command;
    return fmt::format("Mostly other programs ({:.0f}%), during {}", 100 * other_programs->share(), command);
}

double Summary::share_of(const Section& section) const {
    return share_of_run(section.runtime(), runs.seconds_of(section.group, seconds));
}

double share_of_run(double runtime, double run_seconds) {
    return run_seconds > 0 ? std::min(1.0, runtime / run_seconds) : unavailable;
}

std::optional<double> marker_cost(const measure::Occupancy& occupancy) {
    constexpr double notable = 0.05;
    const double cost = occupancy.runtime > 0 ? occupancy.seconds / occupancy.runtime - 1 : 0;
    return cost > notable ? std::optional(cost) : std::nullopt;
}

bool suggests_rdpmc(const Run& run, const Run::Table& table) {
    measure::Occupancy own;
    for (const measure::Counts::Row& row : table.counts.rows) {
        own.runtime += row.runtime;
        own.seconds += row.seconds[0];
    }
    const auto tried = [](const std::string& problem) { return problem.find("without rdpmc") != std::string::npos; };
    return table.region && run.mode != "perf" && run.engine != "perf" && marker_cost(table.counts.anywhere) &&
           marker_cost(own) && std::ranges::none_of(run.problems, tried);
}

void add_other_programs(Summary& summary, const std::optional<OtherPrograms>& others) {
    constexpr double notable = 0.05;
    summary.other_programs = others;
    if (others && others->share() > notable && std::ranges::count(summary.problems, others->problem()) == 0) {
        summary.warnings.push_back("Shared CPUs: " + others->problem() + '.');
    }
}

Summary summarise(const Run& run) {
    Summary summary{.command = format_command(run.command),
                    .facts = facts_of(run),
                    .problems = run.problems,
                    .simulated = run.simulated,
                    .repeats = run.repeats,
                    .seconds = run.seconds,
                    .family = run.family,
                    .core_kind = common_kind(run.cpus).value_or(CoreKind::any),
                    .mixes_kinds = !common_kind(run.cpus),
                    .nominal_hz = run.nominal_hz,
                    .runs = run.runs,
                    .from_analyze = run.from_analyze,
                    .groups = run.groups,
                    .parts = {"Socket", "sockets", "Socket "},
                    .members = {"CPU", "CPUs", "CPU "}};
    add_other_programs(summary, run.other_programs);
    summary.folded = run.folded;
    summary.roofs = roofs_of(run.roofs, cpu_ids(run.cpus));
    std::map<int, std::vector<std::size_t>> rows_by_socket;
    for (std::size_t row = 0; row < run.cpus.size(); ++row) {
        rows_by_socket[run.cpus[row].socket].push_back(row);
        summary.members.names.push_back(std::to_string(run.cpus[row].id));
    }
    for (const auto& [socket, rows] : rows_by_socket) summary.parts.names.push_back(std::to_string(socket));

    std::vector<const Run::Table*> shown;
    for (const Run::Table& table : run.tables) {
        const auto group = static_cast<std::size_t>(table.group);
        Aggregate aggregate(run.groups[group]);
        Summary::Section section{table.region, group, aggregate.total(table.counts), {}, table.spread};
        if (section.total.empty()) continue;
        for (const auto& [socket, rows] : rows_by_socket) {
            section.parts.push_back(aggregate.socket_total(table.counts, rows));
        }
        section.parents = table.parents;
        if (table.exclusive) section.exclusive = aggregate.total(*table.exclusive);
        section.occupancy = table.counts.anywhere;
        section.suggests_rdpmc = suggests_rdpmc(run, table);
        section.unmarked_threads = table.counts.unmarked_threads;
        summary.sections.push_back(std::move(section));
        shown.push_back(&table);
    }
    summary.never_ran = groups_that_never_ran(summary);
    // A group with an interval in the timeline did run. A run that was killed has its timeline, but no totals.
    for (const Run::Interval& interval : run.timeline) std::erase(summary.never_ran, interval.group);
    summary.members_of = [&run, shown](std::size_t section) {
        return figures_by_cpu(run.groups[static_cast<std::size_t>(shown[section]->group)], shown[section]->counts);
    };
    summary.member_times = [shown](std::size_t section) {
        const Run::Table& table = *shown[section];
        const measure::Counts& own = table.exclusive ? *table.exclusive : table.counts;
        std::vector<MemberTime> times(table.counts.rows.size());
        for (std::size_t row = 0; row < times.size(); ++row) {
            if (!table.counts.rows[row].took_part()) continue;
            times[row] = {table.counts.rows[row].time(), own.rows[row].time()};
        }
        return times;
    };
    return summary;
}

void summarise_intervals(const Run& run, const std::function<void(const Summary&, double end)>& take) {
    Run step{.simulated = run.simulated, .cpus = run.cpus, .groups = run.groups};
    for (const Run::Interval& interval : run.timeline) {
        step.tables = {{.group = interval.group, .counts = interval.counts}};
        take(summarise(step), interval.end);
    }
}

std::string format_command(const std::vector<std::string>& words) {
    std::string command;
    for (const std::string& word : words) {
        if (!command.empty()) command += ' ';
        if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()*?#") == std::string::npos) {
            command += word;
            continue;
        }
        command += '\'';
        for (const char letter : word) command += letter == '\'' ? "'\\''" : std::string(1, letter);
        command += '\'';
    }
    return command;
}

std::string never_ran_warning(const groups::Group& group) {
    return fmt::format("Group {} never ran, so it has no results.", group.name);
}

std::vector<std::size_t> groups_that_never_ran(const Summary& summary) {
    std::vector<std::size_t> idle;
    for (std::size_t group = 0; group < summary.groups.size(); ++group) {
        if (std::ranges::find(summary.sections, group, &Summary::Section::group) == summary.sections.end()) {
            idle.push_back(group);
        }
    }
    return idle;
}

}  // namespace pmugate::results
