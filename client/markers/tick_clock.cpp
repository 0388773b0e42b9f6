#include "client/markers/tick_clock.hpp"

#include <sched.h>

#include <algorithm>

#include "common/model/request.hpp"

namespace pmugate::markers {
namespace {

/// The longest that an anchor lasts, in nanoseconds. The short time keeps NTP's corrections from adding up; the long
/// one applies where a new anchor takes a system call.
constexpr std::uint64_t short_time = 16'000'000, long_time = 10'000'000'000;
/// A reading that takes more ticks than this is a system call.
constexpr std::uint64_t cheap_reading = 1000;

}  // namespace

std::uint64_t TickClock::renew() noexcept {
    const std::uint64_t before = __builtin_ia32_rdtsc();
    if (const std::uint64_t ticks = before - anchor_.ticks; ticks < lifetime_) {
        horizon_ = std::min(lifetime_, ticks + ticks_in(short_time));
        return time_after(ticks);
    }
    const std::uint64_t now = monotonic_now(), cost = __builtin_ia32_rdtsc() - before;
    expire();
    // A reading that was interrupted makes no anchor.
    const bool was_interrupted = usual_cost_ != 0 && cost > 4 * usual_cost_;
    usual_cost_ = was_interrupted ? 2 * usual_cost_ : cost;
    if (was_interrupted) return now;

    anchor_ = {before + cost / 2, now, cost, ::sched_getcpu()};
    take_rate(anchor_);
    if (measured_over_ == 0) return now;
    // An extrapolation's error is about `cost` times its length over `measured_over_`, so that bounds the lifetime.
    lifetime_ = cost <= cheap_reading ? std::min(2 * measured_over_, ticks_in(short_time))
                                      : std::min(16 * measured_over_, ticks_in(long_time));
    horizon_ = std::min(lifetime_, ticks_in(short_time));
    return now;
}

void TickClock::take_rate(const Anchor& fresh) noexcept {
    const std::uint64_t ticks = fresh.ticks - base_.ticks, time = fresh.time - base_.time;
    const bool comparable = fresh.cpu == base_.cpu && fresh.ticks > base_.ticks && base_.cost <= 4 * fresh.cost &&
                            time < UINT64_MAX >> fraction_bits;
    // A short measurement must not replace a long one.
    if (comparable && (ticks < 16 * std::max(base_.cost, fresh.cost) || (ticks < measured_over_ && time < short_time)))
        return;
    base_ = fresh;
    if (!comparable) return;
    const std::uint64_t rate = std::max<std::uint64_t>((time << fraction_bits) / ticks, 1);
    // The rate seems to change if the machine has been asleep.
    const bool is_steady = rate_ == 0 || std::max(rate, rate_) - std::min(rate, rate_) < rate_ / 8;
    measured_over_ = is_steady ? ticks : 0;
    rate_ = rate;
}

}  // namespace pmugate::markers
