#include "client/results/node_counts.hpp"

#include <algorithm>
#include <cmath>

namespace pmugate::results {

/// Joins two ranks' measurements of one domain in `held`.
void NodeCounts::join(Domain& held, Domain other, Scope scope, const groups::Group& group, Aggregate& scratch) {
    const int ranks = held.ranks + other.ranks;
    if (other.lost != held.lost ? other.lost < held.lost : other.seconds > held.seconds) std::swap(held, other);
    held.ranks = ranks;
    if (scope != Scope::thread || std::ranges::none_of(group.columns, &events::Column::follows_threads)) return;
    scratch.clear();
    for (const Domain* each : {&held, &other}) scratch.add(scope, each->values, each->seconds);
    const Figures both = scratch.figures();
    for (std::size_t column = 0; column < group.columns.size(); ++column) {
        if (group.columns[column].follows_threads) held.values[column] = both[first_event_figure(group) + column];
    }
}

void NodeCounts::add_part(const Run& run, const measure::Counts& part, const Aggregate& columns) {
    occupancy_of_parts_.add(part.anywhere);
    // Takes each domain's time once. The time may stand in each of its rows, while its counts stand in only one.
    std::map<Domain*, double> times;
    for (std::size_t at = 0; at < scope_count; ++at) {
        const auto scope = static_cast<Scope>(at);
        if (at != 0 && columns.columns_of(scope).empty()) continue;
        for (std::size_t row = 0; row < part.rows.size(); ++row) {
            Domain& sum = summed_parts_[{scope, run.cpus[row].domain(scope)}];
            sum.values.resize(part.columns);
            sum.runtime += part.rows[row].runtime;
            for (const std::size_t column : columns.columns_of(scope)) sum.values[column] += part.of(row)[column];
            if (const double seconds = part.rows[row].seconds[at]; seconds != 0) times.try_emplace(&sum, seconds);
        }
    }
    for (const auto& [sum, seconds] : times) sum->seconds += seconds;
}

void NodeCounts::add_rank(const Run& run, const groups::Group& group, const measure::Counts& counts,
                          const std::optional<measure::Counts>& node_part, Aggregate& scratch) {
    ++ranks_;
    if (node_part) add_part(run, *node_part, scratch);
    all_have_parts_ &= node_part.has_value();
    all_have_occupancy_ &= counts.anywhere.known();
    unmarked_threads_ |= counts.unmarked_threads;
    summed_occupancy_.add(counts.anywhere);
    if (counts.anywhere.runtime >= longest_occupancy_.runtime) longest_occupancy_ = counts.anywhere;

    for (std::size_t row = 0; row < counts.rows.size(); ++row) {
        const measure::Counts::Row& about = counts.rows[row];
        if (!about.took_part()) continue;
        calls_ += about.calls;
        longest_runtime_ = std::max({longest_runtime_, about.time(), counts.anywhere.runtime});
        for (std::size_t at = 0; at < scope_count; ++at) {
            const auto scope = static_cast<Scope>(at);
            const auto& columns = scratch.columns_of(scope);
            if (about.owner[at] != row || (at != 0 && columns.empty())) continue;
            const auto values = counts.of(row);
            Domain seen{about.seconds[at],
                        about.time(),
                        std::ranges::count_if(columns, [&](std::size_t column) { return std::isnan(values[column]); }),
                        {values.begin(), values.end()}};
            const auto [held, is_new] = longest_.try_emplace({scope, run.cpus[row].domain(scope)});
            if (is_new) {
                held->second = std::move(seen);
                continue;
            }
            const auto is_shared = [&](std::size_t column) { return sees_neighbours(group.columns[column]); };
            (at == 0 ? ranks_shared_cpus_ : ranks_shared_counters_) |= std::ranges::any_of(columns, is_shared);
            join(held->second, std::move(seen), scope, group, scratch);
        }
    }
}

NodeCounts::Whole NodeCounts::inclusive(const groups::Group& group) const {
    Whole whole{longest_, all_have_occupancy_ ? longest_occupancy_ : measure::Occupancy{}, calls_};
    // Checks that the parts' time lies between the longest rank's and the sum of all ranks'. It falls short if a rank
    // is missing, or died inside and so kept the others' intervals from closing.
    constexpr double tolerance = 1.01, read_seconds = 1e-4;
    const double runtime = occupancy_of_parts_.runtime;
    const bool possible = runtime * tolerance + read_seconds >= longest_occupancy_.runtime &&
                          runtime <= summed_occupancy_.seconds * tolerance + read_seconds;
    whole.exact = all_have_parts_ && possible;
    if (!whole.exact) return whole;

    whole.occupancy = occupancy_of_parts_;
    // Keeps the runtime at least the longest rank's. The two are timed a little apart, which shows in a tiny region.
    whole.occupancy.runtime = std::max(runtime, longest_occupancy_.runtime);
    for (auto& [place, domain] : whole.domains) {
        const auto sum = summed_parts_.find(place);
        if (sum == summed_parts_.end() || (place.first == Scope::thread && domain.ranks == 1)) continue;
        domain.runtime = sum->second.runtime;
        domain.seconds = sum->second.seconds;
        // A temperature has no parts, and stays that of the longest rank.
        for (std::size_t column = 0; column < group.columns.size(); ++column) {
            if (group.columns[column].kind == events::Column::Kind::count && !group.columns[column].follows_threads)
                domain.values[column] = sum->second.values[column];
        }
    }
    return whole;
}

NodeCounts::Whole NodeCounts::exclusive(const NodeCounts& all, const measure::Occupancy& occupancy) const {
    Whole whole{longest_, longest_occupancy_, calls_, !ranks_shared_counters_};
    if (ranks_ > 1) {
        // Scales the node's time by the exclusive share of the ranks' times. That is exact for ranks that run in step,
        // or one after another.
        const auto scaled = [&](double measure::Occupancy::*time) {
            const double inclusive = all.summed_occupancy_.*time;
            return inclusive > 0 ? occupancy.*time * summed_occupancy_.*time / inclusive : 0;
        };
        whole.occupancy = {scaled(&measure::Occupancy::runtime), scaled(&measure::Occupancy::seconds)};
    }
    for (auto& [place, domain] : whole.domains) {
        if (place.first != Scope::thread && domain.ranks > 1) std::ranges::fill(domain.values, unavailable);
    }
    return whole;
}

void NodeCounts::Whole::add_to(Aggregate& aggregate) const {
    aggregate.add_calls(calls);
    for (const auto& [place, domain] : domains) {
        aggregate.add(place.first, domain.values, domain.seconds);
        if (place.first == Scope::thread) aggregate.add_runtime(domain.runtime);
    }
}

}  // namespace pmugate::results
