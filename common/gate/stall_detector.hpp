// Finds the counters of a batch that stand still although their controls are intact. It only compares totals that
// were read anyway.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/gate/running_counter.hpp"

namespace pmugate::gate {

class StallDetector {
public:
    /// A box none of whose counters has advanced. Its events may be rare, so the gate must test its clock.
    struct QuietBox {
        RunningCounter* counter;
        std::uint64_t since;
        bool has_counted;  ///< whether any of them has advanced since the batch was prepared
    };

    StallDetector() = default;
    /// `counters` has one entry per total, null for a slot without a counter. `first` is each total as of `now`.
    StallDetector(std::span<RunningCounter* const> counters, std::uint64_t first, std::uint64_t now);

    /// Invalidates the instruction and cycle counters that have stood still beside one that ran, and returns the quiet
    /// boxes.
    std::vector<QuietBox> examine(std::span<const std::uint64_t> totals, std::uint64_t now);

private:
    struct Member {
        RunningCounter* counter;
        std::size_t slot;
        std::uint64_t mark;  ///< its total at the group's `since`
    };
    /// The counters of one box, or those of one CPU that follow its clock in the same modes.
    struct Group {
        std::vector<Member> members;
        std::uint64_t since = 0, next_probe = 0;
        bool has_counted = false;
    };

    std::vector<Group> groups_;
};

}  // namespace pmugate::gate
