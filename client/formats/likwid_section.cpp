#include <algorithm>
#include <cmath>

#include "client/formats/likwid_formats.hpp"
#include "client/results/aggregate.hpp"

namespace pmugate::formats {

LikwidSection::LikwidSection(const results::Run& run, int group_id, const measure::Counts& counts,
                             std::optional<std::string> tag, const Style& style)
    : region(std::move(tag)),
      group(run.groups[static_cast<std::size_t>(group_id)].name),
      number(group_id + 1),
      seconds{"RDTSC Runtime [s]"},
      calls{"call count"},
      absent(style.zeros ? 0 : results::unavailable) {
    const groups::Group& measured = run.groups[static_cast<std::size_t>(group_id)];
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < counts.rows.size(); ++row) {
        if (region && !counts.rows[row].took_part()) continue;
        rows.push_back(row);
        cpus.push_back(run.cpus[row].id);
        seconds.values.push_back(counts.rows[row].time());
        calls.values.push_back(static_cast<double>(counts.rows[row].calls));
    }
    statistics = style.statistics || cpus.size() > 1;

    const auto filled = [&](Row line, auto value_of) {
        line.values.reserve(rows.size());
        for (const std::size_t row : rows)
            line.values.push_back(counts.rows[row].took_part() ? value_of(row) : results::unavailable);
        return line;
    };
    for (std::size_t index = 0; index < measured.columns.size(); ++index) {
        const events::Column& column = measured.columns[index];
        Row line = filled({column.event, column.counter + column.options},
                          [&](std::size_t row) { return counts.of(row)[index]; });
        line.complete = std::ranges::none_of(line.values, [](double value) { return std::isnan(value); });
        events.push_back(std::move(line));
    }
    for (std::size_t index = 0; index < measured.metrics.size(); ++index) {
        const groups::Metric& metric = measured.metrics[index];
        Row line = filled({metric.likwid_name()},
                          [&](std::size_t row) { return measure::likwid_value(measured, index, counts, row); });
        line.complete = std::ranges::all_of(metric.formula.inputs(), [&](auto at) { return events[at].complete; });
        metrics.push_back(std::move(line));
    }
    if (metrics.empty()) events.insert(events.begin(), {"Runtime (RDTSC) [s]", "TSC", seconds.values});
}

std::array<double, 4> LikwidSection::Row::statistics() const {
    double sum = 0, lowest = results::unavailable, highest = results::unavailable, known = 0;
    for (const double value : values) {
        if (std::isnan(value)) continue;
        sum += value;
        known += 1;
        lowest = std::fmin(lowest, value);
        highest = std::fmax(highest, value);
    }
    if (!complete || known == 0) sum = results::unavailable;
    return {sum, lowest, highest, sum / known};
}

std::string likwid_cpu_name(const results::Run& run) { return run.simulated ? run.brand + " (simulated)" : run.brand; }

}  // namespace pmugate::formats
