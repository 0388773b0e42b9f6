#include "client/analysis/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "client/results/well_known.hpp"

namespace pmugate::analysis {

using results::Figures;
using results::seconds_figure;

Evidence::Evidence(const results::Summary& summary, const Rules& rules) : summary_(summary), rules_(rules) {
    using Origin = Quantity::Origin;
    for (const groups::Group& group : summary.groups) {
        std::vector<Source>& sources = sources_.emplace_back();
        const std::size_t first_event = results::first_event_figure(group);
        for (std::size_t at = 0; at < group.columns.size(); ++at) {
            const events::Column& column = group.columns[at];
            const std::size_t quantity = rules.find(column.event + column.options);
            if (quantity < rules.quantities.size() && rules.quantities[quantity].origin == Origin::event)
                sources.push_back({quantity, first_event + at, column.kind == events::Column::Kind::count});
        }
        for (std::size_t quantity = 0; quantity < rules.quantities.size(); ++quantity) {
            const Quantity& wanted = rules.quantities[quantity];
            const auto metric = std::ranges::find(group.metrics, wanted.title, &groups::Metric::name);
            if (wanted.title.empty() || metric == group.metrics.end()) continue;
            const auto index = static_cast<std::size_t>(metric - group.metrics.begin());
            sources.push_back({quantity, results::first_metric_figure + index, wanted.origin == Origin::amount});
        }
        const auto cycles = results::find_common_event(group, results::CommonEvent::cycles);
        cycles_.push_back(cycles ? std::optional(first_event + *cycles) : std::nullopt);
    }
    std::vector<std::size_t> whole_run;
    for (std::size_t index = 0; index < summary.sections.size(); ++index) {
        if (summary.sections[index].region) continue;
        whole_run.push_back(index);
        outside_.emplace(index, outside_regions(summary.sections[index]));
    }
    if (whole_run.empty()) return;
    const RegionTimes whole = times(whole_run);
    if (whole.took_turns && whole.seconds > 0 && whole.seconds < whole.run_seconds)
        coverage_ = whole.seconds / whole.run_seconds;
}

/// Returns a group's figures of the whole run, minus those of its regions.
Figures Evidence::outside_regions(const results::Summary::Section& whole) const {
    const groups::Group& group = summary_.groups[whole.group];
    const std::size_t first_event = results::first_event_figure(group);
    const auto slots = std::ranges::find(group.columns, "TOPDOWN_SLOTS", &events::Column::event);
    // Top-down shares are subtracted as numbers of slots.
    const auto weight = [&](const Figures& figures, std::size_t column) {
        const bool is_share = group.columns[column].kind == events::Column::Kind::ratio && slots != group.columns.end();
        return is_share ? figures[first_event + static_cast<std::size_t>(slots - group.columns.begin())] : 1;
    };
    Figures rest = whole.total;
    const std::span counts = std::span(rest).subspan(first_event);
    for (std::size_t column = 0; column < counts.size(); ++column) counts[column] *= weight(whole.total, column);
    bool has_regions = false;
    for (const auto& section : summary_.sections) {
        if (!section.region || section.group != whole.group) continue;
        has_regions = true;
        const Figures& own = section.exclusive_or_total();
        rest[seconds_figure] = std::max(rest[seconds_figure] - own[seconds_figure], 0.0);
        for (std::size_t column = 0; column < counts.size(); ++column)
            counts[column] = std::max(counts[column] - own[first_event + column] * weight(own, column), 0.0);
    }
    if (!has_regions) return whole.total;
    for (std::size_t column = 0; column < counts.size(); ++column) counts[column] /= weight(rest, column);
    for (std::size_t metric = 0; metric < group.metrics.size(); ++metric)
        rest[results::first_metric_figure + metric] =
            group.metrics[metric].formula.evaluate(counts, rest[seconds_figure]);
    return rest;
}

const Figures& Evidence::own_figures(std::size_t section) const {
    const auto outside = outside_.find(section);
    return outside != outside_.end() ? outside->second : summary_.sections[section].exclusive_or_total();
}

int Evidence::runs_of(std::span<const std::size_t> sections) const {
    std::set<int> runs;
    for (const std::size_t index : sections) runs.insert(summary_.runs.run_of(summary_.sections[index].group));
    return static_cast<int>(runs.size());
}

RegionTimes Evidence::times(std::span<const std::size_t> sections) const {
    const double runs = runs_of(sections), counted_runs = runs * coverage_;
    RegionTimes times{.members = std::vector<double>(summary_.members.names.size())};
    std::vector<double> inside(times.members.size()), turns(inside);
    std::map<int, double> by_run;
    measure::Occupancy occupancy;
    for (const std::size_t index : sections) {
        const results::Summary::Section& section = summary_.sections[index];
        const auto [run, is_new] = by_run.try_emplace(summary_.runs.run_of(section.group));
        if (is_new) times.run_seconds += summary_.runs.seconds_of(section.group, summary_.seconds) / runs;
        run->second += own_figures(index)[seconds_figure];
        times.seconds += section.runtime() / counted_runs;
        times.own_seconds += section.exclusive_or_total()[seconds_figure] / counted_runs;
        times.calls += section.total[results::calls_figure] / runs;
        occupancy = {occupancy.runtime + section.occupancy.runtime, occupancy.seconds + section.occupancy.seconds};
        const std::vector<results::MemberTime> members = summary_.member_times(index);
        for (std::size_t at = 0; at < members.size(); ++at) {
            inside[at] += members[at].inclusive / counted_runs;
            times.members[at] += members[at].exclusive / counted_runs;
            turns[at] += members[at].inclusive > 0 ? 1 : 0;
        }
    }
    const auto [fastest, slowest] = std::ranges::minmax_element(by_run, {}, [](const auto& run) { return run.second; });
    times.fastest_run = fastest->second;
    times.slowest_run = slowest->second;
    times.marker_cost = results::marker_cost(occupancy).value_or(0);
    times.took_turns = std::ranges::max(turns) > runs;

    const double all_inside = std::accumulate(inside.begin(), inside.end(), 0.0);
    times.threads = all_inside / (summary_.is_job ? std::ranges::max(inside) : times.seconds);
    if (summary_.is_job) {
        const auto ranks = static_cast<double>(inside.size());
        times.seconds = all_inside / ranks;
        times.own_seconds = std::accumulate(times.members.begin(), times.members.end(), 0.0) / ranks;
    }
    times.own_seconds = std::clamp(times.own_seconds, 0.0, times.seconds);
    for (std::size_t at = inside.size(); at-- > 0;)
        if (inside[at] == 0) times.members.erase(times.members.begin() + static_cast<std::ptrdiff_t>(at));
    // CPUs that all have the same time were read together, which says nothing of the threads that ran there.
    const bool read_together = inside.size() > 1 && std::ranges::count(inside, inside.front()) == std::ssize(inside);
    if (!summary_.is_job && (read_together || !summary_.sections[sections.front()].region)) {
        times.threads = NAN;
        times.members.clear();
    }
    return times;
}

Values Evidence::counts(std::span<const std::size_t> sections) const {
    const auto cycles_of = [&](std::size_t index) {
        const auto& figure = cycles_[summary_.sections[index].group];
        const double cycles = figure ? own_figures(index)[*figure] : 0;
        return cycles > 0 ? cycles : 0;
    };
    double cycles = 0, seconds = 0;
    for (const std::size_t index : sections) {
        cycles += cycles_of(index);
        if (cycles_of(index) > 0) seconds += own_figures(index)[seconds_figure];
    }
    const double clock = seconds > 0 ? cycles / seconds : 1;

    Values sums(rules_.quantities.size()), weights(sums);
    std::vector<bool> scales(sums.size());
    double whole = 0;
    for (const std::size_t index : sections) {
        const auto& section = summary_.sections[index];
        const groups::Group& group = summary_.groups[section.group];
        const Figures& figures = own_figures(index);
        const double weight = cycles_of(index) > 0 ? cycles_of(index) : clock * figures[seconds_figure];
        whole += weight;
        for (const Source& source : sources_[section.group]) {
            double value = figures[source.figure];
            if (!std::isfinite(value)) continue;
            // Turns a rate into an amount, such as bytes/s into bytes, by evaluating it with a time of one second.
            if (source.scales && source.figure < results::first_event_figure(group))
                value = group.metrics[source.figure - results::first_metric_figure].formula.evaluate(
                    std::span(figures).subspan(results::first_event_figure(group)), 1);
            sums[source.quantity] += source.scales ? value : value * weight;
            weights[source.quantity] += weight;
            scales[source.quantity] = source.scales;
        }
    }
    whole /= runs_of(sections) * coverage_;
    for (std::size_t at = 0; at < sums.size(); ++at)
        sums[at] = weights[at] > 0 ? sums[at] * ((scales[at] ? whole : 1) / weights[at]) : NAN;
    return sums;
}

}  // namespace pmugate::analysis
