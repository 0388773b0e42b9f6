// The counts of one region under one group, from its accumulators.
#pragma once

#include <optional>
#include <span>

#include "client/markers/context.hpp"
#include "client/measure/counts.hpp"

namespace pmugate::markers {

class RegionCounts {
public:
    /// `accumulators` are all of that region and group, with the slots that `layout` gives them, and of measured
    /// domains. Without `with_earlier`, only the latest session counts.
    RegionCounts(const MarkerContext& context, int group, const GroupLayout& layout,
                 std::span<const RegionStore::Listed> accumulators, bool with_earlier);

    measure::Counts inclusive() const;
    /// The counts without the children's; nothing for a region that has no child. They are NaN if a call is `partial`.
    std::optional<measure::Counts> exclusive(bool partial) const;
    /// This rank's `Region::node_part`. Nothing outside a job, or if it lacks a count that the rank's own sums have.
    std::optional<measure::Counts> node_part() const;

private:
    struct Times {
        std::uint64_t runtime = 0, between_reads = 0;
    };
    /// One `RegionPart`, in raw counts and nanoseconds. Shared sums are in their owners' rows.
    struct Sums {
        std::vector<std::uint64_t> slots;                   ///< by row, then event
        std::vector<std::array<Times, scope_count>> times;  ///< by row
        std::optional<Times> anywhere;
        bool has_sockets = false;
    };

    bool is_gauge(std::size_t slot) const;
    /// Converts raw sums to results. A `part` of `nested` means the exclusive sums, which are left without that part.
    measure::Counts convert(Sums sums, RegionPart part) const;

    const measure::Plan& plan_;
    const GroupLayout& layout_;
    measure::Counts shape_;  ///< the rows with their calls and owners, and no values yet
    std::array<std::optional<Sums>, 3> parts_;
};

}  // namespace pmugate::markers
