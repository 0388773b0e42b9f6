// Switches a run's markers from one group to another, while its threads are kept out of their marker calls.
//
// Every call needs the `SharedLease`'s lock. `threads` are those of this process, and `own` is the calling one.
#pragma once

#include <cstdint>

#include "client/markers/marker_lease.hpp"
#include "client/markers/thread_registry.hpp"

namespace pmugate::markers {

class GroupSwitcher {
public:
    GroupSwitcher(const MarkerContext& context, MarkerLease& lease) : context_(context), lease_(lease) {}

    /// These two do the work of `Markers::next_group` and `Markers::switch_to`.
    void next_group(ThreadRegistry& threads, MarkerThread& own, bool in_team);
    void switch_to(ThreadRegistry& threads, MarkerThread& own, int group);

private:
    SharedLease& shared() const { return context_.store->lease(context_.lease); }
    void set_switching(bool switching);

    const MarkerContext& context_;
    MarkerLease& lease_;
    int turn_ = 0;                        ///< the group that the last `next_group` asked for
    std::uint32_t left_epoch_ = 0;        ///< the lease's epoch that the last `next_group` ended
    std::uint32_t refused_in_epoch_ = 0;  ///< the lease's epoch after `turn_` was refused, or 0
};

}  // namespace pmugate::markers
