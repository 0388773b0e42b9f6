// Formats two runs or jobs side by side, for `pmugate diff`.
#pragma once

#include <string>

#include "client/formats/changes.hpp"
#include "client/formats/output.hpp"

namespace pmugate::formats {

/// Two summaries and what changed between them. The summaries must outlive this object.
struct Comparison {
    const results::Summary &before, &after;
    std::vector<SectionChanges> sections = list_changes(before, after);
    std::vector<std::string> failures;  ///< from `broken_limits`

    /// The tables and Markdown show the figures that both runs have, and name the regions that only one has.
    std::string tables(const Style& style) const;
    std::string markdown() const;
    std::string csv() const;
    std::string json() const;
};

}  // namespace pmugate::formats
