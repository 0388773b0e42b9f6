#include "common/gate/lease_builder.hpp"

#include <algorithm>
#include <map>

#include "common/model/refusals.hpp"

namespace pmugate::gate {
namespace {

[[noreturn]] void refuse_as_busy(const CounterScheduler::Counters& conflicts, int cpu) {
    std::string holders;
    for (const RunningCounter* counter : conflicts) {
        const auto holder = std::ranges::find_if_not(counter->leases, &LeaseRecord::yielding);
        if (holder == counter->leases.end()) continue;
        holders += fmt::format("{}{} (control {:#x}) is held by uid {} (pid {})", holders.empty() ? "" : ", ",
                               counter->name(), counter->encoding.control, (*holder)->owner.uid, (*holder)->owner.pid);
    }
    throw Error(refusal::counters_busy, {static_cast<std::uint64_t>(cpu)}, holders);
}

}  // namespace

// Slots share a counter if their events are equal and their CPUs are in the same domain of the event's scope.
LeaseBuilder::LeaseBuilder(CounterPool& pool, CounterChecker& checker, EngineHost& host, const LeaseRequest& request,
                           LeaseRecord& lease)
    : pool_(pool), checker_(checker), host_(host), request_(request), lease_(lease) {
    const auto& events = request.events;
    std::vector<std::size_t> first_equal(events.size());
    for (std::size_t i = 0; i < events.size(); ++i)
        while (events[first_equal[i]] != events[i]) ++first_equal[i];
    std::map<std::pair<Scope, int>, std::size_t> first_row;
    for (std::size_t row = 0; row < request.cpus.size(); ++row) {
        const Cpu& cpu = pool.registers.node().cpu(request.cpus[row]);
        CpuPlan& plan = plans_.emplace_back(CpuPlan{cpu.id});
        for (std::size_t event = 0; event < events.size(); ++event) {
            const Scope scope = pool.registers.unit(events[event].front().unit).scope;
            const std::size_t sharer_row = first_row.try_emplace({scope, cpu.domain(scope)}, row).first->second;
            first_sharer_.push_back(static_cast<SlotIndex>(sharer_row * events.size() + first_equal[event]));
            if (sharer_row != row || first_equal[event] != event) continue;
            plan.slots.push_back(first_sharer_.back());
            plan.events.push_back(&events[event]);
        }
    }
    lease.slots.resize(first_sharer_.size());
}

void LeaseBuilder::grant() {
    for (CpuPlan& plan : plans_) schedule(plan);
    for (const CpuPlan& plan : plans_) start(plan);
    // Read the totals that the lease counts from last and together, so that they are all of one moment.
    lease_.granted_at = pool_.clock.now();
    for (std::size_t index = 0; index < lease_.slots.size(); ++index) {
        LeaseRecord::Slot& slot = lease_.slots[index];
        if (first_sharer_[index] != index) slot = lease_.slots[first_sharer_[index]];
        if (first_sharer_[index] != index || !slot.counter) continue;
        if (!slot.counter->is_gauge())
            slot.zero = std::min(slot.counter->refresh(), slot.counter->epoch() | count_mask);
        checker_.schedule(*slot.counter);
    }
}

/// Assigns counters to as many events as it can, at the cost of yielding leases if need be.
void LeaseBuilder::schedule(CpuPlan& plan) {
    CounterScheduler scheduler(pool_, plan.cpu, plan.events, request_.force);
    // A counter that was overwritten must be neither shared nor counted as taken.
    for (RunningCounter* counter : scheduler.conflicts()) checker_.check(*counter);
    plan.assignments = scheduler.assign();
    if (count_assigned(plan.assignments) == plan.events.size()) return;

    const auto conflicts = scheduler.conflicts();
    auto evictable = conflicts;
    std::erase_if(evictable, [&](const RunningCounter* counter) {
        return request_.yielding || !std::ranges::all_of(counter->leases, &LeaseRecord::yielding);
    });
    plan.evicted = scheduler.fewest_to_evict(evictable);
    plan.assignments = scheduler.assign(plan.evicted);
    const bool crowded_out = count_assigned(plan.assignments) < count_assigned(scheduler.assign(conflicts));
    if (crowded_out && !request_.yielding) refuse_as_busy(scheduler.fewest_to_evict(conflicts), plan.cpu);
    plan.causes.resize(plan.events.size());
    for (std::size_t i = 0; i < plan.events.size(); ++i)
        if (plan.assignments[i].encoding == nullptr && !scheduler.is_unpopulated(*plan.events[i]))
            plan.causes[i] = crowded_out ? MissingCause{MissingCode::yielded}
                                         : scheduler.why_unassigned(*plan.events[i], request_.yielding);
}

void LeaseBuilder::start(const CpuPlan& plan) {
    for (RunningCounter* counter : plan.evicted) {
        if (!counter->armed) continue;
        for (const LeaseRecord* loser : counter->leases) host_.preempted(loser->owner);
        pool_.retire(*counter, fault_preempted);
    }
    const hardware::BoxInstance* unfrozen = nullptr;
    for (std::size_t i = 0; i < plan.slots.size(); ++i) {
        const auto& [encoding, instance, index, shared] = plan.assignments[i];
        if (encoding == nullptr) {
            set_missing(plan.slots[i], plan.causes[i]);
            continue;
        }
        try {
            const auto counter = shared ? shared : pool_.start(*instance, index, *encoding, plan.cpu);
            lease_.slots[plan.slots[i]].counter = counter;
            if (!shared && std::exchange(unfrozen, instance) != instance) pool_.registers.unfreeze(*instance);
            if (counter->leases.empty() || counter->leases.back() != &lease_) counter->leases.push_back(&lease_);
        } catch (const Error& error) {
            set_missing(plan.slots[i], cause_of(error.code()));
        }
    }
}

void LeaseBuilder::set_missing(SlotIndex slot, const MissingCause& cause) {
    auto& causes = lease_.causes;
    lease_.slots[slot].cause = static_cast<std::size_t>(std::ranges::find(causes, cause) - causes.begin());
    if (lease_.slots[slot].cause == causes.size()) causes.push_back(cause);
}

}  // namespace pmugate::gate
