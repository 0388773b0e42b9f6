#include "client/markers/group_switcher.hpp"

#include <algorithm>
#include <cerrno>
#include <exception>

#include "client/markers/threads_stopped.hpp"

namespace pmugate::markers {

void GroupSwitcher::next_group(ThreadRegistry& threads, MarkerThread& own, bool in_team) {
    const std::uint32_t epoch = std::exchange(own.latest_epoch, 0);
    if (in_team && epoch != 0 && epoch == left_epoch_) return;
    const bool has_counters = lease_.follow();
    const int active = context_.measurement->active();
    // A group that was refused has had its turn.
    if (refused_in_epoch_ != shared().epoch) turn_ = active;
    turn_ = turn_ + 1 < context_.measurement->group_count() ? std::max(turn_ + 1, context_.first_group)
                                                            : context_.first_group;
    refused_in_epoch_ = 0;
    if (has_counters && turn_ == active) return;
    left_epoch_ = shared().epoch;
    try {
        switch_to(threads, own, turn_);
    } catch (const Error&) {
        refused_in_epoch_ = shared().epoch;
        throw;
    }
}

void GroupSwitcher::switch_to(ThreadRegistry& threads, MarkerThread& own, int group) {
    context_.measurement->plan(group);  // throws if there is none
    own.locked([] {});
    const ThreadsStopped stopped(context_, own.shared());
    if (stopped.any_in_call)
        throw Error(EINTR, "the group was not switched, as a signal handler is closing the markers");
    set_switching(true);
    std::exception_ptr refusal;
    own.leave_group(stopped.others_inside);
    lease_.review(true);
    threads.for_each([](MarkerThread& thread) { thread.unbind(); });
    const int before = context_.group_with(context_.store->layout(shared().group).signature);
    for (const int wanted : {group, before}) {
        try {
            if (wanted >= 0) lease_.take(wanted);
            break;
        } catch (const Error&) {
            if (!refusal) refusal = std::current_exception();
        }
    }
    own.enter_group(stopped.others_inside);
    set_switching(false);
    if (refusal) std::rethrow_exception(refusal);
}

void GroupSwitcher::set_switching(bool switching) {
    shared().switching = switching;
    if (switching) {
        ++context_.store->run().switching;
        lease_.interrupt();
    } else {
        --context_.store->run().switching;
    }
}

}  // namespace pmugate::markers
