// Timers count cycles of the nominal clock, derived from the kernel's monotonic clock: that needs no calibration, and
// is right across CPUs.
#include <likwid.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "client/api/likwid/library.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

constexpr std::uint64_t nanoseconds_per_second = 1'000'000'000;

/// The rate of the timers. It is fixed at first use, as timers that are running depend on it.
std::uint64_t timer_hz() {
    static constinit std::atomic<std::uint64_t> known = 0;
    if (known == 0) {
        const auto hz = guarded<std::uint64_t>(0, [] { return static_cast<std::uint64_t>(current_node().nominal_hz); });
        known = hz != 0 ? hz : nanoseconds_per_second;
    }
    return known;
}

std::uint64_t cycles_now() {
    const std::uint64_t hz = timer_hz(), now = monotonic_now();
    return now / nanoseconds_per_second * hz + now % nanoseconds_per_second * hz / nanoseconds_per_second;
}

}  // namespace

void timer_init() { timer_hz(); }
void timer_finalize() {}

void timer_start(TimerData* timer) {
    if (timer != nullptr) timer->start.int64 = cycles_now();
}

void timer_stop(TimerData* timer) {
    if (timer != nullptr) timer->stop.int64 = cycles_now();
}

void timer_reset(TimerData* timer) {
    if (timer != nullptr) *timer = {};
}

std::uint64_t timer_printCycles(const TimerData* timer) {
    if (timer == nullptr) return 0;
    // A timer that has not been stopped since its start gives the time so far.
    const std::uint64_t start = timer->start.int64, stop = timer->stop.int64;
    return stop >= start ? stop - start : std::max(cycles_now(), start) - start;
}

double timer_print(const TimerData* timer) {
    return static_cast<double>(timer_printCycles(timer)) / static_cast<double>(timer_hz());
}

std::uint64_t timer_getCpuClock() { return timer_hz(); }
std::uint64_t timer_getCycleClock() { return timer_hz(); }
std::uint64_t timer_getCpuClockCurrent(int cpu) { return freq_getCpuClockCurrent(cpu) * 1000; }

// The least that the timer can tell between a start and a stop. It is not subtracted from results.
std::uint64_t timer_getBaseline() {
    static constinit std::atomic<std::uint64_t> known = 0;
    if (known != 0) return known;
    std::uint64_t least = UINT64_MAX;
    for (int tries = 0; tries < 16; ++tries) {
        const std::uint64_t start = cycles_now();
        std::uint64_t stop = start;
        while (stop == start) stop = cycles_now();
        least = std::min(least, stop - start);
    }
    return known = least;
}

int timer_sleep(unsigned long microseconds) {
    const timespec pause{static_cast<time_t>(microseconds / 1'000'000),
                         static_cast<long>(microseconds % 1'000'000 * 1000)};
    return -::clock_nanosleep(CLOCK_MONOTONIC, 0, &pause, nullptr);
}
