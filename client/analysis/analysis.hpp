// What bounds each region of a run or a job, by the rules in maps/analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/results/summary.hpp"

namespace pmugate::analysis {

/// One node of the top-down tree.
struct TopdownNode {
    std::string name;         ///< the vendor's, such as "Memory_Bound"
    std::size_t depth = 0;    ///< 0 for the first level
    double percent = 0;       ///< NaN if an event is missing
    std::string unit;         ///< what it is a share of: "slots", "cycles" or "operations"
    bool bottleneck = false;  ///< on the path from the first level to the largest node above its threshold
};

struct Verdict {
    enum class Certainty : std::uint8_t { clear, mixed, unknown };

    std::string rule;  ///< such as "memory-bandwidth"; empty if no rule applies
    std::string text;  ///< such as "memory bandwidth"; empty for a region whose time is all in its children
    Certainty certainty = Certainty::unknown;
    std::vector<std::string> evidence;  ///< up to three phrases, such as "62% of cycles stall on memory"
    std::string advice;                 ///< what to try, or how to get the missing evidence
    std::string source;                 ///< of the rule's thresholds
};

/// A region over all groups. Its verdict and top-down tree leave out the regions inside it.
struct RegionAnalysis {
    std::optional<std::string> region;  ///< the tag, as any bytes; nothing for the whole program
    std::size_t depth = 0;
    std::string elsewhere;                ///< as in `results::TreeRow`
    double seconds = 0, own_seconds = 0;  ///< in one run, with and without the regions inside it
    double share = 0, own_share = 0;      ///< of the run, from 0 to 1; NaN if that is not known
    double calls = 0;
    Verdict verdict;
    std::vector<TopdownNode> topdown;                        ///< each node before its children; empty if none is known
    std::vector<std::pair<std::string, double>> quantities;  ///< the rules' known quantities, by name

    std::string name() const { return region.value_or("whole program"); }
};

struct Analysis {
    std::vector<RegionAnalysis> regions;  ///< each before its children, longest first
    int runs = 1;
    bool scaled = false;             ///< groups took turns, so each figure is from a part of the time
    std::vector<std::string> notes;  ///< printable sentences on what limits all verdicts
};

Analysis analyse(const results::Summary& summary);

}  // namespace pmugate::analysis
