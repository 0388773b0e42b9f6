// Turns a store's accumulators into results.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client/markers/context.hpp"
#include "client/measure/counts.hpp"

namespace pmugate::markers {

struct CollectedRegions {
    std::vector<measure::Region> regions;  ///< those with a completed call, by first use
    std::vector<RegionProblem> problems;

    /// Whether calls were left out.
    bool is_partial() const;
};

/// Collects what one session has measured, or without a `session` the whole run. It reads safely whatever a faulty
/// program has written to the store.
CollectedRegions collect_regions(const MarkerContext& context, std::optional<std::uint32_t> session);

}  // namespace pmugate::markers
