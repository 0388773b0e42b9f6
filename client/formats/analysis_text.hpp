// Formats an analysis for a terminal: the first screen of `pmugate analyze`.
#pragma once

#include <span>
#include <string>

#include "client/analysis/analysis.hpp"
#include "client/formats/output.hpp"

namespace pmugate::formats {

/// Formats the region tree with verdicts, the reasons for the longest regions, their top-down trees, and notes that
/// include the run's `problems`. With `everything`, no region, node or problem is left out.
std::string format_analysis(const analysis::Analysis& analysis, std::span<const std::string> problems,
                            const Style& style, bool everything);

/// Formats a share from 0 to 1 as the tree shows it; "" for NaN.
std::string whole_percent(double share);
/// Formats a node's percentage, without the percent sign.
std::string topdown_figure(const analysis::TopdownNode& node);

}  // namespace pmugate::formats
