// The formats with one value a line: our CSV and InfluxDB line protocol.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/results/slurm_jobs.hpp"
#include "client/results/summary.hpp"

namespace pmugate::formats {

inline constexpr std::string_view csv_heading =
    "region,group,time,level,id,kind,name,counter,unit,value,deviation,simulated\n";

/// Returns a region's CSV field. An empty field means no region, so an empty tag becomes a spreadsheet's lone
/// apostrophe.
std::string csv_region(const std::optional<std::string>& region);

/// Formats every section as CSV without the heading: its total, its sockets or nodes, and its CPUs or ranks. `time` is
/// the end of a timeline's interval.
std::string csv_records(const results::Summary& summary, std::optional<double> time = {});
/// Returns `csv_records` for each interval of a run's timeline.
std::string csv_timeline(const results::Run& run);

/// Formats a group's metrics, or else its events, as line protocol: each for the CPU, core or socket that it belongs
/// to, with the tags that ClusterCockpit asks for and those of a CPU's job. `end` is in seconds since the start. What
/// is unavailable has no line.
std::string influx_records(const results::Run& run, const results::Run::Table& table, double end,
                           const results::JobsByCpu& jobs);

}  // namespace pmugate::formats
