// The regions of a summary as a tree, in which each stands once.
#pragma once

#include <string>
#include <vector>

#include "client/results/summary.hpp"

namespace pmugate::results {

struct TreeRow {
    std::size_t section = 0, depth = 0;
    std::string elsewhere;  ///< printable: "also in a, b", for the parents that it does not stand under

    /// The depth to draw. It is limited, so that a long chain of regions stays on the screen.
    std::size_t indent() const { return std::min<std::size_t>(depth, 12); }
};

/// Lists each region's section, then its children of the same group, longest first. A region with several parents
/// stands under the one nearest to the top; one whose parents have no section, or only lead back to it, at the top.
std::vector<TreeRow> region_tree(const Summary& summary);

/// Whether any region was inside another.
bool has_nesting(const Summary& summary);

}  // namespace pmugate::results
