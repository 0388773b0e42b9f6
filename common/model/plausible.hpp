// Two tests of whether the step (the difference) between two reads of a counter can be right, for every mode. No
// counter can outrun the hardware, and instructions and cycles cannot stand still while the CPU runs.
#pragma once

#include <cstdint>

#include "common/model/node.hpp"

namespace pmugate::inline model {

/// Counts per second that a counter never exceeds. An energy counter's rate depends on its unit, `conversion.scale`.
inline double fastest_rate(const Unit& unit, const Counter& counter, const Conversion& conversion) {
    // A counter of whole joules measures a server's power supplies, which report large steps at long intervals.
    const double most_watts = counter.fixed_scale >= 1 ? 1e5 : 1000;
    return counter.measure == Measure::joules ? most_watts / conversion.scale : unit.fastest;
}

/// How far a counter can advance in a given time. The test uses integers alone, because it runs inside regions whose
/// floating-point operations are being counted.
struct StepLimit {
    /// A margin of 0.1 s, in ticks of 2^20 ns, for registers that the hardware updates only now and then.
    static constexpr std::uint64_t margin_ticks = 97;

    /// The most counts in one tick, which is 2^20 ns or about a millisecond. The default is no limit.
    std::uint64_t per_tick = UINT64_MAX;

    /// Makes the limit for `rate` counts per second. It allows twice that, for peaks of power.
    static StepLimit of(double rate) { return {static_cast<std::uint64_t>(2e-9 * (1 << 20) * rate) + 1}; }

    bool allows(std::uint64_t step, std::uint64_t nanoseconds) const {
        std::uint64_t most;
        return step <= INT64_MAX &&
               (__builtin_mul_overflow(per_tick, (nanoseconds >> 20) + margin_ticks, &most) || step <= most);
    }
    bool operator==(const StepLimit&) const = default;
};

/// Whether a counter that `follows_clock` has stopped, given the step of another that counts in the same modes on the
/// same CPU. One string instruction can take millions of cycles, so a few prove nothing.
inline bool stood_still(std::uint64_t step, std::uint64_t clock_step) { return step == 0 && clock_step >= 1 << 24; }

inline constexpr std::string_view stood_still_reason =
    "it stood still while its clock ran; another tool or the firmware has frozen it or switched it off";

}  // namespace pmugate::inline model
