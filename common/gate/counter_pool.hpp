// The counters that the gate has started, and the steps that start and stop one.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "common/gate/running_counter.hpp"

namespace pmugate::gate {

/// The pool's lock is "the gate's lock". All calls need it; reading a counter does not.
class CounterPool {
public:
    CounterPool(hardware::Discovery discovery, ChangeLog& log, const Clock& time)
        : registers(std::move(discovery)), change_log(log), clock(time) {}

    /// Excludes the other threads, and then the gates of other processes.
    void lock();
    void unlock() noexcept;

    const std::vector<std::shared_ptr<RunningCounter>>& in_box(const hardware::BoxInstance& instance) const {
        return by_instance_[registers.index_of(instance)];
    }
    std::vector<RunningCounter*> all() const;

    /// Starts counter `index` of a box, which `cpu` reaches. Throws, with all restored, if a register fails.
    std::shared_ptr<RunningCounter> start(const hardware::BoxInstance& instance, int index,
                                          const EventEncoding& encoding, int cpu);
    /// Writes a counter's control registers. If it throws, `disarm` must follow.
    void arm(RunningCounter& counter);
    /// Restores the control registers of a counter that has a fault. It stays in the pool, to be armed again.
    void disarm(RunningCounter& counter) noexcept;
    /// Stops a counter for good.
    void retire(RunningCounter& counter, int fault) noexcept;

    const RegisterMap registers;
    ChangeLog& change_log;
    const Clock& clock;
    OverrideTable overrides{registers, change_log};
    /// The part of the gate's lock that excludes other threads; `lock` also excludes other processes. It is enough for
    /// looking at the gate's records without touching a register.
    std::mutex mutex;

private:
    std::vector<std::vector<std::shared_ptr<RunningCounter>>> by_instance_{registers.instances().size()};
};

}  // namespace pmugate::gate
