// Turns a request into a lease: decides which counters it gets on each CPU, then starts them.
#pragma once

#include <vector>

#include "common/gate/counter_checker.hpp"
#include "common/gate/lease_record.hpp"

namespace pmugate::gate {

class LeaseBuilder {
public:
    /// Lays out the slots of `lease` for a request that has passed `check_request`. Needs no lock.
    LeaseBuilder(CounterPool& pool, CounterChecker& checker, EngineHost& host, const LeaseRequest& request,
                 LeaseRecord& lease);

    /// Gives the lease its counters. Throws EBUSY, before any is started, if another lease is in the way. Needs the
    /// gate's lock.
    void grant();

private:
    /// The plan for one CPU's slots, less those that share the counter of an earlier slot. `slots`, `events` and
    /// `assignments` have an entry for each, and so has `causes` if any got no counter.
    struct CpuPlan {
        int cpu = 0;
        std::vector<SlotIndex> slots;
        std::vector<const EventRequest*> events;
        std::vector<Assignment> assignments;
        std::vector<MissingCause> causes;    ///< why a slot got no counter
        CounterScheduler::Counters evicted;  ///< of yielding leases, which must make room
    };

    void schedule(CpuPlan& plan);
    void start(const CpuPlan& plan);
    void set_missing(SlotIndex slot, const MissingCause& cause);

    CounterPool& pool_;
    CounterChecker& checker_;
    EngineHost& host_;
    const LeaseRequest& request_;
    LeaseRecord& lease_;
    std::vector<SlotIndex> first_sharer_;  ///< for each slot, the first one that has the same counter
    std::vector<CpuPlan> plans_;
};

}  // namespace pmugate::gate
