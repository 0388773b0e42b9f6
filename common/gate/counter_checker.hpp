// Finds out that somebody else has touched a running counter, leaves the counter to them, and restarts it once it is
// free. The same check reads the counter, so it also catches wraps.
#pragma once

#include <atomic>

#include "common/gate/counter_pool.hpp"
#include "common/gate/counter_scheduler.hpp"
#include "common/gate/gate_timer.hpp"
#include "common/gate/stall_detector.hpp"

namespace pmugate::gate {

/// How often the timer checks the counters that threads read with RDPMC, as the gate does not see those reads.
inline constexpr std::uint64_t watch_period = 100 * millisecond;

/// All calls but `is_overdue` need the gate's lock.
class CounterChecker {
public:
    CounterChecker(CounterPool& pool, GateTimer& timer) : pool_(pool), timer_(timer), time_asleep_(time_asleep()) {}

    /// Checks a counter's controls and reads it. A counter with a fault is disarmed (its controls are restored), and
    /// restarted if nobody else is using it.
    void check(RunningCounter& counter) noexcept;
    /// Invalidates the counters of a box that has counted nothing, if the box's clock shows that it is frozen.
    void check_frozen(const StallDetector::QuietBox& box);

    /// Whether the machine was suspended, or the timer is so late that a wrap may have been missed.
    bool is_overdue() const;
    /// Checks the counters whose time has come, or all of them if `is_overdue`, and sets the timer for the next.
    void check_due();
    /// Sets the timer so that a counter which has just been read is read again before it can wrap.
    void schedule(const RunningCounter& counter);
    /// Starts and stops the periodic check of all counters. It runs only while there are leases.
    void start();
    void stop();

private:
    std::int64_t time_asleep() const;
    bool was_suspended() const;
    void check_controls(RunningCounter& counter) noexcept;
    void disarm_with_topdown(RunningCounter& counter) noexcept;
    void restart(RunningCounter& counter) noexcept;
    Assignment free_counter(const EventRequest& event, int cpu);
    bool clock_stands_still(const hardware::BoxInstance& instance, int cpu);

    CounterPool& pool_;
    GateTimer& timer_;
    std::uint64_t next_full_check_ = never, next_watch_ = 0;
    std::atomic<std::uint64_t> first_expiry_{never};  ///< the earliest `RunningCounter::expiry`
    std::atomic<std::int64_t> time_asleep_;           ///< as of the latest check of all counters
};

}  // namespace pmugate::gate
