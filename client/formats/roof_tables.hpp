// Roofs, and the regions under them, as tables.
#pragma once

#include <string>
#include <vector>

#include "client/formats/output.hpp"
#include "client/results/roofline.hpp"

namespace pmugate::formats {

/// Formats what `pmugate peaks` prints below its heading.
std::string format_roofs(const results::Roofs& roofs, const Style& style);

/// The figures of each point, as the text and the page both show them.
struct RooflineTable {
    std::vector<std::string> titles;
    std::vector<std::vector<std::string>> rows;  ///< in the order of the points, and without their names
};
/// `baseline`, if not null, adds a column with the FLOP rate that each region has there.
RooflineTable roofline_table(const results::Roofline& roofline, const results::Roofline* baseline = nullptr);

/// Formats the `roofline_table` with a heading and the notes. Returns "" if no roof is known, or there is no point.
std::string format_roofline(const results::Roofline& roofline, const Style& style);

/// Returns the printable name of a region, or of the whole run.
std::string region_name(const std::optional<std::string>& region);

}  // namespace pmugate::formats
