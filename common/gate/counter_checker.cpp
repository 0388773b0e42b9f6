#include "common/gate/counter_checker.hpp"

#include <algorithm>

#include "common/model/counter_watch.hpp"

namespace pmugate::gate {
namespace {

/// Checking all counters interrupts every measured CPU, so it is rare. Reads check their own counters.
constexpr std::uint64_t full_check_period = 10 * second;

/// Whether a unit counts its box's clock, as one does whose control has nothing but an enable bit.
bool is_box_clock(const Unit& unit) {
    return unit.scope == Scope::socket && unit.control.running != 0 && unit.control.event == 0;
}

}  // namespace

// Returns the time that the machine has spent suspended. A delay between the two reads can only make it too small.
std::int64_t CounterChecker::time_asleep() const {
    const std::uint64_t since_boot = pool_.clock.since_boot();
    return static_cast<std::int64_t>(since_boot - pool_.clock.now());
}

bool CounterChecker::was_suspended() const { return time_asleep() - time_asleep_ > std::int64_t{500 * millisecond}; }

bool CounterChecker::is_overdue() const { return was_suspended() || pool_.clock.now() > first_expiry_; }

void CounterChecker::start() {
    next_full_check_ = std::min(next_full_check_, pool_.clock.now() + full_check_period);
    timer_.fire_by(next_full_check_);
}

void CounterChecker::stop() {
    first_expiry_ = next_full_check_ = never;
    timer_.cancel();
}

void CounterChecker::schedule(const RunningCounter& counter) {
    first_expiry_ = std::min(first_expiry_.load(), counter.expiry());
    timer_.fire_by(counter.next_refresh());
}

void CounterChecker::check_due() {
    const std::uint64_t now = pool_.clock.now();
    const bool suspended = was_suspended(), all = suspended || now > first_expiry_ || now >= next_full_check_;
    if (now >= next_full_check_) next_full_check_ = now + full_check_period;
    const auto counters = pool_.all();
    const bool watches = now >= next_watch_;
    if (suspended) {
        for (RunningCounter* counter : counters) counter->invalidate(fault_suspended);
        time_asleep_ = time_asleep();
    }
    // Counters that are nearly due are checked too, so that the wake-ups for many leases merge.
    for (RunningCounter* counter : counters)
        if (all || (watches && !counter->watchers.empty()) || (counter->armed && counter->nearly_due(now)))
            check(*counter);
    if (watches) watch_page.checked_at = now;
    // The checks of counters that are read with RDPMC get at most a tenth of the time.
    if (watches) next_watch_ = now + std::max(watch_period, 10 * (pool_.clock.now() - now));

    std::uint64_t due = next_full_check_, expiry = never;
    for (const RunningCounter* counter : counters) {
        if (!counter->watchers.empty()) due = std::min(due, next_watch_);
        if (!counter->armed) continue;
        due = std::min(due, counter->next_refresh());
        expiry = std::min(expiry, counter->expiry());
    }
    first_expiry_ = expiry;
    timer_.fire_by(due);
}

void CounterChecker::check(RunningCounter& counter) noexcept {
    const std::uint64_t now = pool_.clock.now();
    if (counter.armed) {
        if (now > counter.expiry()) counter.invalidate(fault_missed_wrap);
        // An overwritten control is the likelier cause of a jump, so the controls are checked before the count.
        check_controls(counter);
        if (counter.armed && counter.confirm(counter.refresh(), now)) return counter.rewind();
        if (counter.armed) disarm_with_topdown(counter);
    }
    if (counter.retired) return;
    if (!counter.can_restart()) return pool_.retire(counter, counter.fault());
    if (now >= counter.retry_at()) restart(counter);
}

void CounterChecker::check_controls(RunningCounter& counter) noexcept {
    if (const int fault = counter.switched_on ? counter.switched_on->fault() : 0)
        counter.invalidate(fault == fault_overwritten ? fault_switched_off : fault);
    for (const RegisterOverride* each : counter.overrides) {
        const int fault = each->expected().fault();
        if (fault == fault_none) continue;
        // Disarm every counter that uses these bits, or the first to restart would think that they are still set.
        for (RunningCounter* user : std::vector(each->users)) {
            user->invalidate_and_explain(fault);
            pool_.disarm(*user);
        }
        return;
    }
}

/// Disarms a counter that has a fault, and the CPU's top-down counters if the same fault may have hit them. Those start
/// from 0 at each read, so it does not show when Linux zeroes them along with the others.
void CounterChecker::disarm_with_topdown(RunningCounter& counter) noexcept {
    pool_.disarm(counter);
    const bool zeroed = counter.fault() == fault_jumped && counter.unit.scope == Scope::thread;
    if (!zeroed && counter.unit.reading != Reading::topdown) return;
    const RegisterMap& registers = pool_.registers;
    for (std::size_t unit = 0; unit < registers.node().units.size(); ++unit) {
        const auto* instance = registers.find_instance(unit, 0, *registers.node().find_cpu(counter.cpu));
        if (instance == nullptr || registers.unit(unit).reading != Reading::topdown) continue;
        for (const auto& topdown : pool_.in_box(*instance)) {
            topdown->invalidate(counter.fault(), counter.interruption().from);
            pool_.disarm(*topdown);
        }
    }
}

/// Finds a counter for one event without taking anybody's, not even one that a tool has left running.
Assignment CounterChecker::free_counter(const EventRequest& event, int cpu) {
    const std::array events{&event};
    return CounterScheduler(pool_, cpu, events, false).assign().front();
}

void CounterChecker::restart(RunningCounter& counter) noexcept {
    try {
        pool_.overrides.restore_unused();
        EventRequest event{counter.encoding};
        event.front().counters = 1U << counter.index;
        // Try the same counter first, then another. Linux may have moved its watchdog to this one for good.
        if (counter.can_move()) event.push_back(counter.encoding);
        const Assignment found = free_counter(event, counter.cpu);
        if (found.encoding == nullptr || found.shared) return;
        if (found.counter != counter.index) counter.move_to(found.counter);
        pool_.arm(counter);
        pool_.registers.unfreeze(counter.instance);
        counter.resume();
        schedule(counter);
    } catch (const std::exception&) {
        pool_.disarm(counter);
    }
}

/// Whether a box's clock stands still while the CPU's runs. False if that cannot be told.
bool CounterChecker::clock_stands_still(const hardware::BoxInstance& instance, int cpu) {
    const EventRequest event{{instance.unit, instance.box, 1, pool_.registers.unit(instance.unit).control.preset}};
    const Assignment found = free_counter(event, cpu);
    if (found.encoding == nullptr) return false;
    try {
        const auto clock = found.shared ? found.shared : pool_.start(instance, found.counter, event.front(), cpu);
        const bool still = pool_.registers.stands_still(pool_.registers.count_register(instance, 0), cpu);
        if (!found.shared) pool_.retire(*clock, fault_released);
        return still;
    } catch (const Error&) {
        return false;
    }
}

// A box without a clock of its own is judged by the other clocks that the socket's freeze bit stops.
void CounterChecker::check_frozen(const StallDetector::QuietBox& box) {
    const RunningCounter& counter = *box.counter;
    if (!counter.armed || !pool_.registers.clock_runs(counter.cpu)) return;
    std::vector<const hardware::BoxInstance*> own, others;
    for (const hardware::BoxInstance& each : pool_.registers.instances()) {
        const Unit& unit = pool_.registers.unit(each.unit);
        if (each.domain != counter.instance.domain || !is_box_clock(unit)) continue;
        // A channel that has never counted may be empty, with no clock. Then only all channels together tell.
        const bool same_kind = each.device != nullptr ? unit.probe == counter.unit.probe : &unit == &counter.unit;
        if (same_kind && (each.box == counter.instance.box || !box.has_counted)) own.push_back(&each);
        if (each.device == nullptr && each.freeze_address == counter.instance.freeze_address) others.push_back(&each);
    }
    const auto& clocks = own.empty() ? others : own;
    const auto still = [&](const hardware::BoxInstance* clock) { return clock_stands_still(*clock, counter.cpu); };
    if (clocks.empty() || !std::ranges::all_of(clocks, still)) return;
    for (const auto& frozen : pool_.in_box(counter.instance)) frozen->invalidate(fault_stalled, box.since);
}

}  // namespace pmugate::gate
