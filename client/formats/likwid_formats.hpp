// The four output formats of likwid-perfctr: tables, CSV, JSON and XML. They keep its names and order, and differ only
// where it loses or invents data.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/output.hpp"

namespace pmugate::formats {

/// The rows that all four formats show of one group or region.
struct LikwidSection {
    struct Row {
        std::string name, counter;
        std::vector<double> values;  ///< by CPU
        bool complete = true;        ///< no count behind it is missing

        /// Sum, Min, Max and Avg.
        std::array<double, 4> statistics() const;
    };
    static constexpr std::array<const char*, 4> statistic_names = {"Sum", "Min", "Max", "Avg"};

    LikwidSection(const results::Run& run, int group_id, const measure::Counts& counts, std::optional<std::string> tag,
                  const Style& style);

    std::optional<std::string> region;
    std::string group;
    int number;             ///< of the group, from 1
    std::vector<int> cpus;  ///< the measured CPUs; for a region, only those that ran it
    Row seconds, calls;
    std::vector<Row> events, metrics;  ///< without metrics, the first event is the time
    bool statistics;
    double absent;  ///< what NaN is shown as
};

/// The CPU's name, which also says whether the node is simulated.
std::string likwid_cpu_name(const results::Run& run);

std::string format_likwid_tables(const results::Run& run, const Style& style);
std::string format_likwid_csv(const results::Run& run, const Style& style);
std::string format_likwid_json(const results::Run& run, const Style& style);
std::string format_likwid_xml(const results::Run& run, const Style& style);

// A timeline is a head, its intervals and, in JSON and XML, a tail.

std::string likwid_timeline_head(const results::Run& run, const Style& style, char separator);
std::string likwid_timeline_row(const results::Run& run, const results::Run::Interval& interval, const Style& style,
                                char separator);

std::string likwid_json_head(const results::Run& run);
std::string likwid_json_interval(const results::Run& run, const results::Run::Interval& interval, const Style& style);

std::string likwid_xml_head(const results::Run& run);
std::string likwid_xml_interval(const results::Run& run, const results::Run::Interval& interval, const Style& style);
inline constexpr std::string_view likwid_xml_tail = "</perfctr>\n";

}  // namespace pmugate::formats
