// CLOCK_MONOTONIC for one thread, from the time stamp counter. It takes a sixth of the C library's instructions, and
// no system call where the kernel's clock needs one.
//
// It extrapolates from an anchor, which is a reading of both clocks, at the rate between the last two. It uses integers
// alone, because a region's floating-point operations are being counted.
#pragma once

#include <cstdint>

namespace pmugate::markers {

class TickClock {
public:
    /// Gives the time in nanoseconds. Returns false instead, at least every 16 ms, if `renew` must give it.
    bool read(std::uint64_t& now) const noexcept {
        const std::uint64_t ticks = __builtin_ia32_rdtsc() - anchor_.ticks;
        now = time_after(ticks);
        return ticks < horizon_;
    }
    std::uint64_t renew() noexcept;
    /// Drops the anchor. It is for a thread that has moved, as the CPUs' time stamp counters may differ.
    void expire() noexcept { horizon_ = lifetime_ = 0; }

private:
    struct Anchor {
        std::uint64_t ticks = 0, time = 0;
        std::uint64_t cost = 0;  ///< the ticks that the reading took, which bound its error
        int cpu = -1;
    };
    static constexpr unsigned fraction_bits = 24;

    std::uint64_t time_after(std::uint64_t ticks) const noexcept {
        return anchor_.time + (ticks * rate_ >> fraction_bits);
    }
    std::uint64_t ticks_in(std::uint64_t nanoseconds) const noexcept { return (nanoseconds << fraction_bits) / rate_; }
    void take_rate(const Anchor& fresh) noexcept;

    Anchor anchor_, base_;                      ///< the latest, and the one that the next rate is measured from
    std::uint64_t rate_ = 0;                    ///< nanoseconds per tick
    std::uint64_t measured_over_ = 0;           ///< the ticks that gave that rate; 0 if it is in doubt
    std::uint64_t lifetime_ = 0, horizon_ = 0;  ///< ticks from the anchor until a new one, and until `renew`
    std::uint64_t usual_cost_ = 0;              ///< ticks that a reading of the kernel's clock takes
};

}  // namespace pmugate::markers
