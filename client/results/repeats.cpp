// Combines repeated runs into one.
#include <algorithm>
#include <cmath>
#include <map>

#include "client/base/log.hpp"
#include "client/results/aggregate.hpp"
#include "client/results/run.hpp"

namespace pmugate::results {
namespace {

/// Returns the runs' mean calls and runtimes, with all counts 0.
measure::Counts mean_occupancy(const std::vector<const measure::Counts*>& all) {
    const auto runs = static_cast<double>(all.size());
    measure::Counts mean = *all.front();
    std::ranges::fill(mean.values, 0);
    mean.anywhere = {};
    for (const measure::Counts* counts : all) {
        mean.anywhere.add(counts->anywhere, runs);
        mean.unmarked_threads |= counts->unmarked_threads;
    }
    for (std::size_t row = 0; row < mean.rows.size(); ++row) {
        measure::Counts::Row& to = mean.rows[row] = {.cpu = mean.rows[row].cpu};
        to.owner.fill(static_cast<std::uint32_t>(row));
        for (const measure::Counts* counts : all) {
            const measure::Counts::Row& from = counts->rows[row];
            to.calls += from.calls;
            to.runtime += from.runtime / runs;
            // Gives the mean row some time, so that it takes part if this row did.
            if (from.took_part()) to.seconds[0] += from.seconds[0] / runs;
            to.in_socket.add(counts->rows[from.owner.back()].in_socket, runs);
        }
        if (to.calls != 0) to.calls = std::max<std::uint64_t>(1, (to.calls + all.size() / 2) / all.size());
    }
    return mean;
}

/// Returns the mean counts. `every_row` is for a rank's part of a node's counts, whose rows may have counts but no
/// call.
measure::Counts mean_counts(const groups::Group& group, const Node& node,
                            const std::vector<const measure::Counts*>& all, bool every_row = false) {
    const auto runs = static_cast<double>(all.size());
    measure::Counts mean = mean_occupancy(all);
    mean.assign_owners(node);

    // Adds each shared count to the row that owns it in the mean, as another row may have owned it in each run.
    std::vector<std::array<double, scope_count>> seconds(mean.rows.size());
    for (const measure::Counts* counts : all) {
        for (std::size_t row = 0; row < mean.rows.size(); ++row) {
            const measure::Counts::Row& from = counts->rows[row];
            if (!from.took_part() && !every_row) continue;
            const auto& owners = mean.rows[row].owner;
            for (std::size_t scope = 0; scope < scope_count; ++scope) {
                if (from.owner[scope] == row) seconds[owners[scope]][scope] += from.seconds[scope];
            }
            for (std::size_t column = 0; column < mean.columns; ++column) {
                const auto scope = static_cast<std::size_t>(group.columns[column].scope);
                if (from.owner[scope] == row) mean.of(owners[scope])[column] += counts->of(row)[column];
            }
        }
    }
    for (double& value : mean.values) value /= runs;
    for (measure::Counts::Row& to : mean.rows) {
        if (!to.took_part() && !every_row) continue;
        for (std::size_t scope = 0; scope < scope_count; ++scope) {
            to.seconds[scope] = seconds[to.owner[scope]][scope] / runs;
        }
    }
    return mean;
}

Figures deviations(const groups::Group& group, const std::vector<const Run::Table*>& tables) {
    Aggregate aggregate(group);
    Figures means(figure_count(group)), squares(means);
    double seen = 0;
    for (const Run::Table* table : tables) {
        const Figures figures = aggregate.total(table->counts);
        seen += 1;
        // Welford's method: a sum of squared counts would lose the differences.
        for (std::size_t at = 0; at < figures.size(); ++at) {
            const double step = figures[at] - means[at];
            means[at] += step / seen;
            squares[at] += step * (figures[at] - means[at]);
        }
    }
    for (double& square : squares) square = std::sqrt(square / (seen - 1));
    return squares;
}

Run::Table mean_table(const Run& combined, const Node& node, const std::vector<const Run::Table*>& tables) {
    Run::Table mean{tables.front()->region, tables.front()->group};
    const groups::Group& group = combined.groups[static_cast<std::size_t>(mean.group)];
    std::vector<const measure::Counts*> inclusive, exclusive, node_parts;
    for (const Run::Table* table : tables) {
        merge_parents(mean.parents, table->parents);
        inclusive.push_back(&table->counts);
        exclusive.push_back(table->exclusive ? &*table->exclusive : &table->counts);
        if (table->node_part) node_parts.push_back(&*table->node_part);
    }
    mean.counts = mean_counts(group, node, inclusive);
    if (exclusive != inclusive) mean.exclusive = mean_counts(group, node, exclusive);
    // Keeps the rank's part only if every run has one. The ranks' means add up only if all are over the same runs.
    if (std::ssize(node_parts) == combined.repeats) mean.node_part = mean_counts(group, node, node_parts, true);
    mean.spread.runs = static_cast<int>(tables.size());
    if (mean.spread.runs > 1) mean.spread.deviations = deviations(group, tables);
    return mean;
}

std::optional<OtherPrograms> mean_other_programs(std::span<const Run> runs) {
    const auto known = static_cast<double>(std::ranges::count_if(runs, [](auto& run) { return !!run.other_programs; }));
    OtherPrograms mean;
    for (const Run& run : runs) {
        if (!run.other_programs) continue;
        mean.seconds += run.other_programs->seconds / known;
        mean.busy_seconds += run.other_programs->busy_seconds / known;
    }
    return known > 0 ? std::optional(mean) : std::nullopt;
}

}  // namespace

Run combine_repeats(std::span<const Run> runs) {
    Run combined = runs.front();
    if (runs.size() == 1) return combined;
    combined.repeats = static_cast<int>(runs.size());
    combined.seconds = 0;
    combined.tables.clear();
    combined.other_programs = mean_other_programs(runs);
    for (const Run& run : runs.subspan(1)) merge_folded(combined.folded, run.folded);
    for (FoldedSite& site : combined.folded) {
        site.calls = (site.calls + runs.size() - 1) / runs.size();
        site.seconds /= static_cast<double>(runs.size());
    }

    std::map<std::pair<std::optional<std::string>, int>, std::size_t> places;
    std::vector<std::vector<const Run::Table*>> alike;
    for (const Run& run : runs) {
        combined.seconds += run.seconds / static_cast<double>(runs.size());
        if (combined.exit_status == 0) combined.exit_status = run.exit_status;
        for (const std::string& problem : run.problems) add_once(combined.problems, problem);
        for (const Run::Table& table : run.tables) {
            if (std::ranges::none_of(table.counts.rows, &measure::Counts::Row::took_part)) continue;
            const auto [place, added] = places.try_emplace({table.region, table.group}, alike.size());
            if (added) alike.emplace_back();
            alike[place->second].push_back(&table);
        }
    }

    const Node node = node_of(combined);
    for (const auto& tables : alike) combined.tables.push_back(mean_table(combined, node, tables));
    return combined;
}

}  // namespace pmugate::results
