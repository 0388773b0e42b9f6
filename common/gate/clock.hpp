// The gate's sense of time. Tests give the gate a clock of their own, to drive its timers.
#pragma once

#include <cstdint>
#include <ctime>

#include "common/model/request.hpp"

namespace pmugate::gate {

/// All times in the gate are nanoseconds.
inline constexpr std::uint64_t millisecond = 1'000'000, second = 1000 * millisecond, never = UINT64_MAX;

/// The system's clocks. Safe to call from any thread.
class Clock {
public:
    virtual ~Clock() = default;
    /// The time by CLOCK_MONOTONIC, which stands still while the machine is suspended.
    virtual std::uint64_t now() const noexcept { return monotonic_now(); }
    /// The time by CLOCK_BOOTTIME, which does not.
    virtual std::uint64_t since_boot() const noexcept {
        timespec time{};
        ::clock_gettime(CLOCK_BOOTTIME, &time);
        return static_cast<std::uint64_t>(time.tv_sec) * second + static_cast<std::uint64_t>(time.tv_nsec);
    }
};

/// Returns the real clocks. The object is never destroyed, as exit handlers may still measure.
inline const Clock& system_clock() {
    static const Clock* const clock = new Clock;
    return *clock;
}

}  // namespace pmugate::gate
