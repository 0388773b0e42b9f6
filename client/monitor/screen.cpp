#include "client/monitor/screen.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "client/base/escape.hpp"
#include "client/formats/grid.hpp"
#include "client/formats/tables.hpp"
#include "client/results/well_known.hpp"

namespace pmugate::monitor {
namespace {

struct Gauge {
    results::WellKnownMetric id;
    std::string_view title;
    double unit;
    int decimals;
};

constexpr Gauge gauges[] = {
    {results::WellKnownMetric::clock, "GHz", 1e9, 2},
    {results::WellKnownMetric::ipc, "IPC", 1, 2},
    {results::WellKnownMetric::flops_dp, "GFLOP/s", 1e9, 2},
    {results::WellKnownMetric::flops_sp, "SP GFLOP/s", 1e9, 2},
    {results::WellKnownMetric::bandwidth, "Mem GB/s", 1e9, 2},
    {results::WellKnownMetric::package_power, "Watts", 1, 1},
    {results::WellKnownMetric::memory_power, "DRAM W", 1, 1},
};
constexpr std::size_t label_width = 10, value_width = 11, longest_history = 120;

/// Returns the value of each gauge, or `not_its_own` where the group has no such metric.
std::vector<double> gauge_values(const groups::Group& group, const results::Figures& figures) {
    std::vector<double> values;
    for (const Gauge& gauge : gauges) {
        const auto found = results::find_well_known(group, gauge.id);
        values.push_back(found
                             ? figures[results::first_metric_figure + found->metric] * found->to_base_unit / gauge.unit
                             : results::not_its_own);
    }
    return values;
}

/// The share of the time that these CPUs were not halted.
double busy_share(const results::Run& run, const results::Figures& figures) {
    const groups::Group& group = run.groups.front();
    const auto column = results::find_common_event(group, results::CommonEvent::nominal_cycles);
    if (!column) return results::unavailable;
    // An interval counts as one call on each CPU.
    const double possible = run.nominal_hz * figures[results::seconds_figure] * figures[results::calls_figure];
    return possible > 0 ? figures[results::first_event_figure(group) + *column] / possible : results::unavailable;
}

std::string value_field(double value, int decimals) {
    if (!std::isfinite(value)) return fmt::format("{:>{}}", results::readable(value), value_width);
    return fmt::format("{:{}.{}f}", value, value_width, decimals);
}

std::string screen_row(const results::Run& run, const std::string& label, const results::Figures& figures,
                       const std::vector<double>& of_node) {
    std::string row = fmt::format("{:{}}", label, label_width) + value_field(100 * busy_share(run, figures), 1);
    const std::vector<double> values = gauge_values(run.groups.front(), figures);
    for (std::size_t at = 0; at < values.size(); ++at) {
        if (of_node[at] != results::not_its_own) row += value_field(values[at], gauges[at].decimals);
    }
    return row.erase(row.find_last_not_of(' ') + 1);
}

/// Wraps a warning at spaces. The screen cuts long lines, and the reason tends to come at the end.
std::string folded_warning(std::string_view text, const formats::Style& style) {
    return formats::wrapped("", printable(text), style, formats::Ink::warning);
}

std::string sparkline(const std::deque<std::vector<double>>& history, std::size_t gauge, std::size_t width) {
    constexpr std::array<std::string_view, 8> bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const std::size_t first = history.size() - std::min(history.size(), width);
    double highest = 0;
    for (std::size_t at = first; at < history.size(); ++at) highest = std::fmax(highest, history[at][gauge]);
    std::string line;
    for (std::size_t at = first; at < history.size(); ++at) {
        const double value = history[at][gauge];
        const auto bar = [&] {
            return bars[value > 0 ? static_cast<std::size_t>(std::lround(7 * value / highest)) : 0];
        };
        line += std::isfinite(value) ? bar() : " ";
    }
    return line;
}

}  // namespace

void Screen::add(std::optional<results::Run> interval, std::string problem) {
    interval_ = std::move(interval);
    problem_ = std::move(problem);
    history_.emplace_back(std::size(gauges), results::unavailable);
    if (interval_) {
        const groups::Group& group = interval_->groups.front();
        history_.back() = gauge_values(group, results::Aggregate(group).total(interval_->tables.front().counts));
    }
    if (history_.size() > longest_history) history_.pop_front();
}

std::string Screen::format(const formats::Style& style, std::size_t height) const {
    if (!interval_) return folded_warning("Not measuring: " + problem_, style);
    const results::Run& run = *interval_;
    const results::Summary summary = results::summarise(run);
    const results::Summary::Section& section = summary.sections.front();
    const std::vector<double>& of_node = history_.back();

    std::string titles = fmt::format("{:{}}{:>{}}", "", label_width, "Busy %", value_width), trends;
    for (std::size_t at = 0; at < of_node.size(); ++at) {
        if (of_node[at] == results::not_its_own) continue;
        titles += fmt::format("{:>{}}", gauges[at].title, value_width);
        const std::string line = sparkline(history_, at, style.width - std::min(style.width, label_width + 2));
        trends += fmt::format("{:{}} {}\n", gauges[at].title, label_width,
                              formats::inked(line, formats::Ink::heading, style));
    }
    titles = '\n' + formats::inked(titles, formats::Ink::faint, style) + '\n';

    std::string out = formats::format_heading(summary, style) + titles;
    out += formats::inked(screen_row(run, "Total", section.total, of_node), formats::Ink::strong, style) + '\n';
    for (std::size_t at = 0; section.parts.size() > 1 && at < section.parts.size(); ++at) {
        out += screen_row(run, summary.parts.title(at), section.parts[at], of_node) + '\n';
    }
    // Adds the metrics of any group but SUMMARY, which the gauges cover. The user chose that group for its metrics.
    if (run.groups.front().name != "SUMMARY") out += '\n' + formats::format_metrics(summary, style);
    const auto& values = run.tables.front().counts.values;
    if (!run.problems.empty() && std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
        out += folded_warning("n/a: " + run.problems.back(), style);
    }
    if (history_.size() > 1) out += '\n' + trends;

    std::vector<results::Figures> cpus(run.cpus.size());
    results::Aggregate aggregate(run.groups.front());
    for (std::size_t row = 0; row < cpus.size(); ++row) {
        aggregate.clear();
        aggregate.add(run.tables.front().counts, row, Scope::core);
        cpus[row] = aggregate.own_figures();
    }
    std::vector<std::size_t> order(cpus.size());
    std::iota(order.begin(), order.end(), 0);
    const std::size_t used = static_cast<std::size_t>(std::ranges::count(out, '\n')) + 2;
    const std::size_t room = height - std::min(height, used);
    if (room < cpus.size()) {
        const auto busy = [&](std::size_t at) { return std::fmax(busy_share(run, cpus[at]), 0); };
        std::ranges::stable_sort(order, std::greater{}, busy);
        order.resize(room);
    }
    if (order.empty()) return out;
    const std::string which = room < cpus.size() ? fmt::format("The {} busiest of {} CPUs", room, cpus.size()) : "CPUs";
    out += '\n' + formats::inked(which, formats::Ink::faint, style) + '\n';
    for (const std::size_t at : order) out += screen_row(run, summary.members.title(at), cpus[at], of_node) + '\n';
    return out;
}

}  // namespace pmugate::monitor
