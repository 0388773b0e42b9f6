#include "client/results/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "client/results/aggregate.hpp"
#include "client/results/well_known.hpp"

namespace pmugate::results {
namespace {

char lower_case(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

struct Series {
    std::string name;
    std::string_view unit;
    double scale;
    Scope scope;
    std::size_t figure;
    std::optional<std::size_t> added_twice;  ///< for flops_any: the DP figure, which is added twice to `figure`
};

std::vector<Series> series_of(const groups::Group& group) {
    std::vector<Series> all;
    for (std::size_t index = 0; index < group.metrics.size(); ++index) {
        const groups::Metric& metric = group.metrics[index];
        const auto [name, unit] = split_unit(metric.name);
        Series series{identifier(name), unit, 1, reach_of(group, metric).widest, first_metric_figure + index};
        if (const MetricTraits* known = well_known_traits(metric.name)) {
            series = {std::string(known->cockpit_name), known->cockpit_unit, known->to_cockpit_unit, series.scope,
                      series.figure};
        }
        all.push_back(std::move(series));
    }
    // ClusterCockpit's roofline takes all FLOPs in units of single precision.
    const auto single = std::ranges::find(all, "flops_sp", &Series::name),
               twice = std::ranges::find(all, "flops_dp", &Series::name);
    if (single != all.end() && twice != all.end())
        all.push_back({"flops_any", single->unit, single->scale, single->scope, single->figure, twice->figure});
    for (std::size_t index = 0; group.metrics.empty() && index < group.columns.size(); ++index) {
        const events::Column& column = group.columns[index];
        all.push_back({identifier(column.event + column.options), unit_of(column.measure), 1, column.scope,
                       first_event_figure(group) + index});
    }
    // Numbers repeated names, as of one event on several boxes. A database keeps only the last point of a name.
    std::map<std::string, int> copies;
    for (Series& series : all) {
        if (const int copy = ++copies[series.name]; copy > 1) series.name += fmt::format("_{}", copy);
        // ClusterCockpit has no level for a last-level cache.
        if (series.scope == Scope::l3) series.scope = Scope::socket;
    }
    return all;
}

}  // namespace

std::string identifier(std::string_view name) {
    std::string out;
    for (const char written : name) {
        const char letter = lower_case(written);
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
            out += letter;
        } else if (!out.empty() && out.back() != '_') {
            out += '_';
        }
    }
    if (out.ends_with('_')) out.pop_back();
    return out.empty() ? "metric" : out;
}

void for_each_point(const Run& run, const Run::Table& table, const JobsByCpu& jobs,
                    const std::function<void(const SeriesPoint&)>& take) {
    const groups::Group& group = run.groups[static_cast<std::size_t>(table.group)];
    const std::vector<Series> all = series_of(group);
    Aggregate aggregate(group);
    const auto figures_of = [&](Scope scope, const std::vector<std::size_t>& rows) {
        if (scope == Scope::socket) return aggregate.socket_total(table.counts, rows);
        aggregate.clear();
        for (const std::size_t row : rows) aggregate.add(table.counts, row, scope);
        return aggregate.figures();
    };
    for (const Scope scope : {Scope::thread, Scope::core, Scope::socket}) {
        if (std::ranges::find(all, scope, &Series::scope) == all.end()) continue;
        std::map<int, std::vector<std::size_t>> domains;
        for (std::size_t row = 0; row < run.cpus.size(); ++row) domains[run.cpus[row].domain(scope)].push_back(row);
        for (const auto& [id, rows] : domains) {
            const Figures figures = figures_of(scope, rows);
            const Cpu& first = run.cpus[rows.front()];
            const auto job = scope == Scope::thread ? jobs.find(first.id) : jobs.end();
            for (const Series& series : all) {
                if (series.scope != scope || figures.empty()) continue;
                const double value =
                    figures[series.figure] + (series.added_twice ? 2 * figures[*series.added_twice] : 0);
                if (std::isfinite(value))
                    take({series.name, series.unit, scope, first, job == jobs.end() ? nullptr : &job->second,
                          value * series.scale});
            }
        }
    }
}

}  // namespace pmugate::results
