#include "client/formats/records.hpp"

#include <fmt/core.h>

#include <cmath>

#include "client/base/escape.hpp"
#include "client/results/series.hpp"

namespace pmugate::formats {
namespace {

/// Returns the CSV fields "kind,name,counter,unit," for each of a group's figures.
std::vector<std::string> csv_labels(const groups::Group& group) {
    std::vector<std::string> labels = {"info,Runtime,,s,", "info,Calls,,,"};
    for (const groups::Metric& metric : group.metrics) {
        const auto [name, unit] = results::split_unit(metric.name);
        labels.push_back(fmt::format("metric,{},,{},", csv_field(name), csv_field(unit)));
    }
    for (const events::Column& column : group.columns) {
        labels.push_back(fmt::format("event,{},{},{},", csv_field(column.event),
                                     csv_field(column.counter + column.options), results::unit_of(column.measure)));
    }
    return labels;
}

}  // namespace

std::string csv_region(const std::optional<std::string>& region) {
    return region == "" ? "'" : csv_field(region.value_or(""));
}

std::string csv_records(const results::Summary& summary, std::optional<double> time) {
    std::vector<std::vector<std::string>> labels;
    labels.reserve(summary.groups.size());
    for (const groups::Group& group : summary.groups) labels.push_back(csv_labels(group));
    const std::string_view ending = summary.simulated ? ",true\n" : ",false\n";

    std::string out;
    for (std::size_t index = 0; index < summary.sections.size(); ++index) {
        const results::Summary::Section& section = summary.sections[index];
        std::string place =
            fmt::format("{},{},", csv_region(section.region), csv_field(summary.groups[section.group].name));
        append_number(place, time.value_or(results::unavailable), "");
        const auto append = [&](const std::string& who, const results::Figures& figures,
                                const results::Figures& deviations) {
            const std::string start = fmt::format("{},{},", place, who);
            for (std::size_t at = 0; at < figures.size(); ++at) {
                if (figures[at] == results::not_its_own) continue;
                append_number(out.append(start).append(labels[section.group][at]), figures[at], "");
                append_number(out += ',', deviations.empty() ? results::unavailable : deviations[at], "");
                out += ending;
            }
        };
        const auto append_each = [&](const results::Summary::Division& division,
                                     const std::vector<results::Figures>& figures) {
            for (std::size_t at = 0; at < figures.size(); ++at) {
                append(results::identifier(division.kind) + ',' + csv_field(division.names[at]), figures[at], {});
            }
        };
        const auto append_share = [&](std::string_view name, double share) {
            append_number(out += fmt::format("{},total,,info,{},,%,", place, name), 100 * share, "");
            out.append(",").append(ending);
        };
        append("total,", section.total, section.spread.deviations);
        if (section.region && summary.seconds > 0) {
            append_share("Share of run", summary.share_of(section));
        }
        if (const auto cost = results::marker_cost(section.occupancy)) append_share("Marker cost", *cost);
        if (summary.other_programs) append_share("Other programs", summary.other_programs->share());
        for (const auto& parent : section.parents) {
            out += fmt::format("{},total,,info,Parent,{},,1,{}", place, csv_region(parent), ending);
        }
        append("exclusive,", section.exclusive, {});
        append_each(summary.parts, section.parts);
        append_each(summary.members, summary.members_of(index));
    }
    return out;
}

std::string csv_timeline(const results::Run& run) {
    std::string out;
    results::summarise_intervals(run, [&](const results::Summary& step, double end) { out += csv_records(step, end); });
    return out;
}

std::string influx_records(const results::Run& run, const results::Run::Table& table, double end,
                           const results::JobsByCpu& jobs) {
    const groups::Group& group = run.groups[static_cast<std::size_t>(table.group)];
    std::string tags = fmt::format(",group={},hostname={}", influx_tag(group.name), influx_tag(run.host));
    if (table.region) tags += ",region=" + influx_tag(*table.region);
    if (run.simulated) tags += ",simulated=true";
    // Repeats the region as `stype-id`. ClusterCockpit ignores `region`, and would keep only the last region's value.
    if (table.region) tags += ",stype-id=" + influx_tag(*table.region);
    const std::string stamp = fmt::format(" {}\n", std::llround(run.started * 1e6) * 1000 + std::llround(end * 1e9));

    std::string out;
    results::for_each_point(run, table, jobs, [&](const results::SeriesPoint& point) {
        const char* type = point.scope == Scope::thread ? "hwthread" : point.scope == Scope::core ? "core" : "socket";
        out.append(point.name).append(tags);
        if (point.job) out += ",slurm_job=" + influx_tag(point.job->id);
        out += fmt::format(",type={},type-id={}", type, point.first.domain(point.scope));
        if (!point.unit.empty()) out += ",unit=" + influx_tag(point.unit);
        if (point.job && !point.job->user.empty()) out += ",user=" + influx_tag(point.job->user);
        append_number(out += " value=", point.value, "");
        out += stamp;
    });
    return out;
}

}  // namespace pmugate::formats
