// Formats pmugate's own tables, which `stat` and `report` print by default.
#pragma once

#include <string>

#include "client/formats/grid.hpp"
#include "client/formats/lines.hpp"
#include "client/formats/output.hpp"
#include "client/results/summary.hpp"

namespace pmugate::formats {

/// Formats the heading, then the text `timeline`, then the tables of all sections.
std::string format_summary(const results::Summary& summary, const Style& style, const std::string& timeline = "");
/// Formats only the first section's metrics, or its events if it has none.
std::string format_metrics(const results::Summary& summary, const Style& style);

/// Formats `label`, then what ran and where, then the warnings.
std::string format_heading(const results::Summary& summary, const Style& style, std::string_view label = {});
/// Returns a title such as "Region triad, group MEM_DP".
std::string section_title(const results::Summary& summary, const results::Summary::Section& section);

/// Explains why a line's total is NaN, or returns "". It adds the section's own causes to those of lines.hpp.
std::string why_unavailable(const results::Summary& summary, const results::Summary::Section& section,
                            const Line& line);
/// What a reader of a section's numbers must know about them, as printable sentences.
std::vector<std::string> section_remarks(const results::Summary::Section& section);
/// Says which CPU or rank took longest, or returns "" if all took about the same. `members` are the section's.
std::string imbalance_text(const results::Summary& summary, const results::Summary::Section& section,
                           const std::vector<results::Figures>& members);
/// Makes a cell with how much a line differed between repeated runs, such as "±1.5%".
Grid::Cell deviation_cell(const Line& line, const results::Summary::Section& section);
/// Makes a cell with a section's share of the run, such as "12.5%". It is empty if that is not known.
Grid::Cell share_cell(const results::Summary& summary, const results::Summary::Section& section);

}  // namespace pmugate::formats
