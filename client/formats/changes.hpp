// What changed between two runs or jobs, figure by figure, and whether that is within given limits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/results/summary.hpp"

namespace pmugate::formats {

/// One metric or event in both runs. A side has no value if it lacks the figure, and NaN if it could not count it.
struct FigureChange {
    std::string name, detail;  ///< printable; `detail` is the unit, or else the counter
    bool is_metric = false, is_runtime = false;
    std::optional<double> before, after;
    bool within_spread = false;
    std::string alias;  ///< printable: a metric's other name in either run

    /// Returns the change as a fraction of the first value: infinite from 0, and NaN if a value is missing.
    double relative() const;
};

/// The changes of one region, or of the whole run, under one group.
struct SectionChanges {
    const results::Summary::Section *before, *after;  ///< null where a run lacks it
    std::optional<std::string> region;
    std::string group, title;  ///< the title is printable
    bool exclusive = false;    ///< the figures leave out nested regions
    std::vector<FigureChange> changes;

    const FigureChange& runtime() const;
};

/// Pairs regions by name, and their metrics and events by name. A section with nested regions is followed by its
/// exclusive figures. The summaries must outlive the result.
std::vector<SectionChanges> list_changes(const results::Summary& before, const results::Summary& after);

/// The most by which a figure may rise or fall.
struct ChangeLimit {
    std::string name;  ///< of a metric or event; or of a region, for its runtime
    double percent = 0;
    bool is_floor = false;

    /// Parses "NAME=PERCENT%", or throws.
    static ChangeLimit parse(std::string_view text, bool is_floor);
};

/// Returns a printable sentence for each figure that is past a limit, and for each that a limit needs but a run lacks.
std::vector<std::string> broken_limits(const std::vector<SectionChanges>& sections,
                                       const std::vector<ChangeLimit>& limits);

}  // namespace pmugate::formats
