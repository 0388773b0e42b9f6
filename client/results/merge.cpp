#include "client/results/merge.hpp"

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <tuple>

#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/results/reader.hpp"
#include "client/results/summary.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"

namespace pmugate::results {
namespace {

std::string place_of(const Run& run) {
    return printable(fmt::format("CPU {} of {} ({}{})", format_cpu_list(cpu_ids(run.cpus)), run.host,
                                 run.simulated ? "simulated " : "", run.family));
}

void require_mergeable(const Run& first, const Run& second, const std::string& both) {
    if (first.simulated != second.simulated || first.host != second.host || first.family != second.family ||
        cpu_ids(first.cpus) != cpu_ids(second.cpus))
        throw Error(EINVAL, "{} cannot be merged: one measured {}, the other {}", both, place_of(first),
                    place_of(second));
    if (share_a_group(first, second))
        throw Error(EINVAL, "{} measured the same group, so they cannot be merged; 'pmugate diff' compares them", both);
}

void append(Run& merged, Run run) {
    const int first_group = static_cast<int>(merged.groups.size());
    const int first_run = static_cast<int>(merged.runs.seconds.size());
    if (run.runs.seconds.empty()) run.runs = {std::vector<int>(run.groups.size()), {run.seconds}};
    for (const int number : run.runs.of_group) merged.runs.of_group.push_back(first_run + number);
    std::ranges::copy(run.runs.seconds, std::back_inserter(merged.runs.seconds));
    std::ranges::move(run.groups, std::back_inserter(merged.groups));
    for (Run::Table& table : run.tables) merged.tables.emplace_back(std::move(table)).group += first_group;

    for (const std::string& problem : run.problems)
        if (!run.other_programs || problem != run.other_programs->problem()) add_once(merged.problems, problem);
    if (!run.timeline.empty()) add_once(merged.problems, "timelines are not merged; report each run on its own");
    if (run.command != merged.command)
        add_once(merged.problems, "one of the merged runs is of another command: " + format_command(run.command));
    merge_other_programs(merged.other_programs, run.other_programs);
    for (FoldedSite& site : run.folded)
        if (std::ranges::count(merged.folded, site.name, &FoldedSite::name) == 0)
            merged.folded.push_back(std::move(site));
    if (merged.roofs.empty()) merged.roofs = std::move(run.roofs);
    if (merged.exit_status == 0) merged.exit_status = run.exit_status;
    merged.repeats = std::max(merged.repeats, run.repeats);
}

}  // namespace

bool share_a_group(const Run& first, const Run& second) {
    const auto same = [](const groups::Group& one, const groups::Group& other) {
        const auto event = [](const events::Column& column) { return std::tie(column.event, column.options); };
        return one.name == other.name && std::ranges::equal(one.columns, other.columns, {}, event, event);
    };
    return std::ranges::find_first_of(first.groups, second.groups, same) != first.groups.end();
}

Run merge_runs(std::vector<Run> runs, const std::vector<std::string>& names) {
    if (runs.size() == 1) return std::move(runs.front());
    for (std::size_t second = 1; second < runs.size(); ++second)
        for (std::size_t first = 0; first < second; ++first)
            require_mergeable(runs[first], runs[second], printable(names[first] + " and " + names[second]));

    Run merged = runs.front();
    merged.groups.clear();
    merged.tables.clear();
    merged.timeline.clear();
    merged.problems.clear();
    merged.other_programs.reset();
    merged.runs = {};
    for (Run& run : runs) append(merged, std::move(run));
    if (merged.groups.size() > max_result_groups)
        throw Error(E2BIG, "the runs have more groups than the limit of {}", max_result_groups);
    const auto& seconds = merged.runs.seconds;
    merged.seconds = std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size());
    if (merged.other_programs && merged.other_programs->dominate())
        merged.problems.push_back(merged.other_programs->problem());
    return merged;
}

}  // namespace pmugate::results
