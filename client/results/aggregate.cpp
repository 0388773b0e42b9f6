#include "client/results/aggregate.hpp"

#include <fmt/core.h>

#include <cmath>

#include "client/measure/platform_energy.hpp"
#include "common/base/text.hpp"

namespace pmugate::results {
namespace {

std::size_t scope_index(Scope scope) { return static_cast<std::size_t>(scope); }

}  // namespace

std::string readable(double value) {
    if (value == not_its_own) return "";
    if (!std::isfinite(value)) return "n/a";
    const double size = std::abs(value);
    if (size == 0) return "0";
    if (size < 1e-4 || size >= 1e19) return fmt::format("{:.3e}", value);
    if (size < 999.95 && size != std::floor(size)) {
        return fmt::format("{:.{}f}", value, 3 - static_cast<int>(std::floor(std::log10(size))));
    }
    std::string digits = std::to_string(static_cast<std::uint64_t>(std::round(size)));
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
    return value < 0 ? '-' + digits : digits;
}

Reach reach_of(const groups::Group& group, const groups::Metric& metric) {
    if (metric.formula.inputs().empty()) return {};
    Reach reach{Scope::socket, Scope::thread};
    for (const std::size_t input : metric.formula.inputs()) {
        reach.narrowest = std::min(reach.narrowest, group.columns[input].scope);
        reach.widest = std::max(reach.widest, group.columns[input].scope);
    }
    return reach;
}

NameAndUnit split_unit(std::string_view metric) {
    const std::size_t open = metric.rfind('[');
    if (open == std::string_view::npos || open == 0 || !metric.ends_with(']')) return {metric, {}};
    return {trim(metric.substr(0, open)), metric.substr(open + 1, metric.size() - open - 2)};
}

std::string_view unit_of(Measure measure) {
    constexpr std::array<std::string_view, 4> units = {"", "J", "C", "V"};
    return units[static_cast<std::size_t>(measure)];
}

bool sees_neighbours(const events::Column& column) {
    return !column.follows_threads && column.problem.empty() && column.kind != events::Column::Kind::placeholder;
}

Aggregate::Aggregate(const groups::Group& group) : group_(group), sums_(group.columns.size()), means_(sums_) {
    for (const groups::Metric& metric : group.metrics) reaches_.push_back(reach_of(group, metric));
    for (std::size_t index = 0; index < group.columns.size(); ++index) {
        columns_[scope_index(group.columns[index].scope)].push_back(index);
        if (group.columns[index].event == "TOPDOWN_SLOTS") slots_ = index;
    }
}

void Aggregate::clear() {
    std::ranges::fill(sums_, 0);
    longest_ = summed_seconds_ = domains_ = weights_ = {};
    runtime_ = 0;
    occupancy_ = {};
    unmarked_threads_ = false;
    calls_ = 0;
}

void Aggregate::add(Scope scope, std::span<const double> values, double seconds) {
    const std::size_t at = scope_index(scope);
    const double weight = slots_ && scope == Scope::thread ? values[*slots_] : 1;
    for (const std::size_t column : columns_[at]) {
        if (group_.columns[column].kind != events::Column::Kind::ratio) {
            sums_[column] += values[column];
        } else if (weight != 0) {
            sums_[column] += weight * values[column];
        }
    }
    longest_[at] = std::max(longest_[at], seconds);
    summed_seconds_[at] += seconds;
    domains_[at] += 1;
    weights_[at] += weight;
}

void Aggregate::add(const measure::Counts& counts, std::size_t row, Scope widest) {
    const measure::Counts::Row& about = counts.rows[row];
    if (!about.took_part()) return;
    calls_ += about.calls;
    add_runtime(about.time());
    unmarked_threads_ |= counts.unmarked_threads;
    for (std::size_t at = 0; at <= scope_index(widest); ++at) {
        if (about.owner[at] == row) add(static_cast<Scope>(at), counts.of(row), about.seconds[at]);
    }
}

double Aggregate::metric(std::size_t index, std::span<const double> sums, bool own) const {
    const Reach reach = reaches_[index];
    const bool mixed = reach.narrowest != reach.widest;
    const double domains = domains_[scope_index(reach.widest)];
    if (domains == 0 || (own && mixed)) return not_its_own;
    if (mixed && unmarked_threads_) return unavailable;

    const groups::Formula& formula = group_.metrics[index].formula;
    const groups::Aggregation aggregation = group_.metrics[index].aggregation;
    const bool several = !mixed && domains > 1;
    // A clock or a latency is that of the average CPU or socket, over the average of their own times.
    const bool averaged = !mixed && aggregation == groups::Aggregation::mean;
    const std::size_t scope = scope_index(reach.narrowest);
    double seconds = longest_[scope];
    if (formula.inputs().empty()) {
        seconds = runtime();
    } else if (occupancy_.known()) {
        seconds = averaged ? summed_seconds_[scope] / domains : occupancy_.seconds;
    }
    double value = formula.evaluate(several && averaged ? means_ : sums, seconds);
    // A constant term, as in PMC0-1000, belongs to each CPU or socket, but the formula over the sums holds it once.
    if (several && aggregation == groups::Aggregation::offset) {
        value += (domains - 1) * formula.evaluate(std::vector<double>(sums.size()), seconds);
    }
    return std::isfinite(value) ? value : unavailable;
}

Figures Aggregate::evaluate(bool own) const {
    if (domains_[0] == 0) return {};
    Figures figures(figure_count(group_));
    figures[seconds_figure] = runtime();
    figures[calls_figure] = static_cast<double>(calls_);

    const std::span events = std::span(figures).subspan(first_event_figure(group_));
    for (std::size_t at = 0; at < scope_count; ++at) {
        for (const std::size_t column : columns_[at]) {
            const events::Column::Kind kind = group_.columns[column].kind;
            means_[column] = sums_[column] / (kind == events::Column::Kind::ratio ? weights_[at] : domains_[at]);
            const bool adds_up = kind != events::Column::Kind::ratio && kind != events::Column::Kind::gauge;
            events[column] = (adds_up ? sums_ : means_)[column];
            if (measure::lacks_platform_energy(group_.columns[column], sums_[column], longest_[at]))
                events[column] = means_[column] = unavailable;
            if (domains_[at] == 0) events[column] = not_its_own;
        }
    }
    for (std::size_t index = 0; index < reaches_.size(); ++index) {
        figures[first_metric_figure + index] = metric(index, events, own);
    }
    return figures;
}

Figures Aggregate::total(const measure::Counts& counts) {
    clear();
    for (std::size_t row = 0; row < counts.rows.size(); ++row) add(counts, row);
    set_occupancy(counts.anywhere);
    return figures();
}

Figures Aggregate::socket_total(const measure::Counts& counts, std::span<const std::size_t> rows) {
    clear();
    for (const std::size_t row : rows) {
        add(counts, row);
        if (counts.rows[row].took_part()) set_occupancy(counts.rows[row].in_socket);
    }
    return figures();
}

}  // namespace pmugate::results
