// What the gate knows of one lease.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/gate/running_counter.hpp"

namespace pmugate::gate {

/// What a marker's batch tells the gate's timer, which checks the last reads of a burst. See `GateBatch`.
struct MarkerReads {
    std::vector<RunningCounter*> counters;
    std::atomic<std::uint64_t> next_check{0};  ///< the batch checks its first read from this time on
    std::atomic<bool> unchecked{false};        ///< it has been read since its last check
};

/// The state of one lease. The lease and its batches share it, so that its counters stay in memory while a batch can
/// still read them.
struct LeaseRecord {
    struct Slot {
        std::shared_ptr<RunningCounter> counter;  ///< null if the slot has none
        std::uint64_t zero = 0;                   ///< the counter's total when the lease began
        std::size_t cause = 0;                    ///< without a counter, an index into `causes`
    };

    /// As `Lease::missing_reasons`. Needs the gate's lock.
    std::vector<MissingReason> missing_reasons() const;
    /// Appends an entry for each of the lease's counters that runs. Needs the gate's lock.
    void list_counters(std::vector<LeaseInfo>& list) const;

    LeaseOwner owner;
    bool yielding = false;
    std::vector<int> cpus;
    std::size_t events = 0;
    std::vector<Slot> slots;  ///< by `SlotIndex`
    /// Why slots have no counter. The first is `MissingCode::none`, for a box that is not populated: no traffic passes
    /// such a box, so it counts 0.
    std::vector<MissingCause> causes{MissingCause{}};
    std::atomic<bool> ended{false};

    // The gate's lock guards the rest.
    MissingCause end_cause;
    std::uint64_t granted_at = 0, ended_at = never;
    std::vector<std::shared_ptr<MarkerReads>> marker_reads;
};

}  // namespace pmugate::gate
