// The sums of one region in one domain (a CPU, a core, an L3 cache, a socket or the node), under one group.
//
// A counter sees all that happens in its domain. So the sums must cover the time during which any thread there is in
// the region, and cover it once: the first thread in opens an interval, the last one out closes it, and those in
// between need no reading. One atomic word tells which is which, so no step waits for another thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "common/model/request.hpp"

namespace pmugate::markers {

inline constexpr auto relaxed = std::memory_order_relaxed;

/// The counters at one moment. Times are nanoseconds of CLOCK_MONOTONIC.
struct CounterReading {
    const std::uint64_t* totals = nullptr;  ///< null if they are unknown
    std::uint64_t read_at = 0;              ///< when the counters were read, which is what rates divide by
    std::uint64_t passed_at = 0;            ///< when the program's code began or ended, which is its runtime
    std::uint64_t source = 0;               ///< whose counters; totals of different sources cannot be subtracted
};

/// An accumulator. It lies in shared memory, followed by one `Slot` for each counter, and holds no pointer. `Atomic` is
/// std::atomic, except in the test of its interleavings.
template <template <typename> class Atomic>
class BasicAccumulator {
public:
    using Word = Atomic<std::uint64_t>;
    /// A sum in two parts: that of the latest session (Init to Close), which Get and Reset see, and earlier ones'.
    struct Sum {
        Word latest, earlier;

        std::uint64_t get(bool with_earlier) const noexcept {
            const std::uint64_t own = latest.load(), before = with_earlier ? earlier.load() : 0;
            return ((own | before) & invalid) != 0 ? missing : own + before;
        }
        void invalidate() noexcept { latest.fetch_or(invalid); }
    };
    struct Slot {
        Word start;
        Sum sum;
    };

    static constexpr std::size_t size_for(std::size_t slots) { return sizeof(BasicAccumulator) + slots * sizeof(Slot); }
    std::span<Slot> slots(std::size_t count) noexcept { return {reinterpret_cast<Slot*>(this + 1), count}; }

    /// Enters if an interval is open. Otherwise returns the state to pass to `open`, with a reading taken after this.
    std::optional<std::uint64_t> join() noexcept {
        for (std::uint64_t seen = state_.load();;) {
            if ((seen & open_bit) == 0) return seen;
            // Taking over from a thread that is just leaving makes its call part of this interval.
            const std::uint64_t inherited = (seen & depth_mask) == 0 ? has_calls : 0;
            if (state_.compare_exchange_weak(seen, (seen + generation + 1) | inherited)) return std::nullopt;
        }
    }

    /// Opens an interval at `now`. False if another thread has come by since `join`, which must then be tried again.
    bool open(std::uint64_t seen, const CounterReading& now, std::size_t count) noexcept {
        const std::uint64_t opened = state_after_open(seen);
        if (!state_.compare_exchange_strong(seen, opened)) return false;
        start_from(now, count);
        started_in_.store(opened, std::memory_order_release);
        return true;
    }

    // The short path's operations. Its thread expects to be alone in the accumulator, and so needs fewer steps.
    std::uint64_t state() const noexcept { return state_.load(); }
    static bool is_open(std::uint64_t state) { return (state & open_bit) != 0; }
    static std::uint64_t state_after_close(std::uint64_t opened) { return opened + generation - open_bit - 1; }
    std::uint64_t time_until(std::uint64_t now) const noexcept { return since(passed_at_.load(relaxed), now); }
    static std::uint64_t state_after_open(std::uint64_t seen) { return (seen + generation + open_bit + 1) ^ phase; }
    /// `leave` and `close` in one step, for the thread that opened the interval, if no other has entered since. The
    /// caller then adds the interval, from a reading that it may have taken before.
    bool close_if_alone(std::uint64_t opened) noexcept {
        return state_.compare_exchange_strong(opened, state_after_close(opened));
    }
    void add_steps(const std::uint64_t* steps, std::size_t count, std::uint64_t read_at) noexcept {
#pragma GCC unroll 12
        for (std::size_t i = 0; i < count; ++i) slots(count)[i].sum.latest.fetch_add(steps[i], relaxed);
        last_read_at.store(read_at, relaxed);
    }
    void add_time(std::uint64_t passed, std::uint64_t from_read_to_read) noexcept {
        runtime.latest.fetch_add(passed, relaxed);
        between_reads.latest.fetch_add(from_read_to_read, relaxed);
    }

    /// Leaves. If no other thread is inside, returns the state to pass to `close`, with a reading taken after this.
    std::optional<std::uint64_t> leave(bool completed) noexcept {
        for (std::uint64_t seen = state_.load();;) {
            const bool last = (seen & depth_mask) == 1;
            const std::uint64_t next = (seen - 1) | (completed && !last ? has_calls : 0);
            if (state_.compare_exchange_weak(seen, next)) return last ? std::optional(next) : std::nullopt;
        }
    }

    /// What `close` adds an interval to, and how.
    struct Destination {
        BasicAccumulator* sums;
        std::span<const std::uint8_t> gauges;  ///< by slot: 1 for a level, such as a temperature, which is not summed
        bool timed;
        bool has_gauge = std::ranges::count(gauges, 1) != 0;
    };

    /// Adds the interval, unless a thread has entered since `leave` and so taken it over, or no call in it was
    /// completed. `scratch` has room for a value per slot. False if counts were lost to a change of source.
    bool close(std::uint64_t seen, const CounterReading& now, bool completed, const Destination& to,
               std::uint64_t* scratch) noexcept {
        // The start reading is copied first: once the interval is closed, the next thread overwrites it.
        const std::size_t count = to.gauges.size();
        std::uint64_t bits = 0;
        for (std::size_t i = 0; i < count; ++i) bits |= scratch[i] = slots(count)[i].start.load(relaxed);
        const CounterReading start = start_reading();
        if (!state_.compare_exchange_strong(seen, (seen + generation) & ~(open_bit | has_calls))) return true;
        if (!completed && (seen & has_calls) == 0) return true;

        const bool known = now.totals != nullptr && start.source == now.source;
        const std::span<Slot> sums = to.sums->slots(count);
        std::size_t added = 0;
        // Mostly no counter has ever been interrupted, and a plain subtraction is all that it takes.
        if (known && !to.has_gauge && bits <= count_mask / 2) [[likely]]
            for (; added < count && now.totals[added] - scratch[added] <= count_mask / 2; ++added)
                sums[added].sum.latest.fetch_add(now.totals[added] - scratch[added], relaxed);
        for (; added < count; ++added)
            [[unlikely]] add(sums[added].sum,
                             known ? step(scratch[added], now.totals[added], to.gauges[added]) : missing,
                             to.gauges[added]);
        to.sums->last_read_at.store(now.read_at, relaxed);
        if (to.timed) to.sums->add_time(since(start.passed_at, now.passed_at), since(start.read_at, now.read_at));
        return known || count == 0 || now.totals == nullptr;
    }

    // The next three are for a thread that is inside, so that the interval cannot close.

    /// Leaves what lies before `now` out of the open interval.
    void restart(const CounterReading& now, std::size_t count) noexcept {
        if (has_started()) start_from(now, count);
    }
    /// The latest session's sum of a slot, with the open interval if completed calls lie in it.
    std::uint64_t sum_until(const CounterReading& now, std::size_t index, bool gauge) noexcept {
        const Slot& slot = slots(index + 1)[index];
        const std::uint64_t closed = slot.sum.get(false), start = slot.start.load();
        if (closed == missing || !unsettled() || !has_started()) return closed;
        if (now.totals == nullptr || source_.load() != now.source) return missing;
        const std::uint64_t value = step(start, gauge ? now.totals[index] : std::max(now.totals[index], start), gauge);
        return gauge || value == missing ? value : closed + value;
    }
    std::uint64_t runtime_until(const CounterReading& now) const noexcept {
        return runtime.get(false) + (unsettled() && has_started() ? since(passed_at_.load(), now.passed_at) : 0);
    }

    bool is_open() const noexcept { return is_open(state()); }
    /// Whether completed calls lie in an interval that is still open, and so are not in the sums.
    bool unsettled() const noexcept { return (state_.load() & has_calls) != 0; }

    void invalidate(std::size_t count) noexcept {
        for (Slot& slot : slots(count)) slot.sum.invalidate();
    }

    /// Sets the latest session's sums to 0, after adding them to the earlier ones if they are to be kept.
    void clear(std::span<const std::uint8_t> gauges, bool keep) noexcept {
        const auto move = [&](Sum& sum, bool gauge) {
            const std::uint64_t value = sum.latest.exchange(0);
            if (!keep) return;
            if (gauge) return sum.latest.store(value);
            sum.earlier.fetch_add(value & ~invalid);
            sum.earlier.fetch_or(value & invalid);
        };
        for (std::size_t i = 0; i < gauges.size(); ++i) move(slots(gauges.size())[i].sum, gauges[i] != 0);
        for (Sum* sum : {&calls, &runtime, &between_reads}) move(*sum, false);
    }

    Sum calls, runtime, between_reads;
    Word last_read_at;  ///< the end of the latest interval, to tell whether an interference came before it
    Word reset_at;
    Word session;  ///< the number of the latest session that has used the accumulator

private:
    static std::uint64_t since(std::uint64_t start, std::uint64_t end) { return std::max(start, end) - start; }
    static std::uint64_t step(std::uint64_t start, std::uint64_t end, bool gauge) {
        return gauge ? end : counted_between(start, end);
    }

    static void add(Sum& sum, std::uint64_t value, bool gauge) noexcept {
        if (value == missing)
            sum.invalidate();
        else if (gauge)
            sum.latest.store(value, relaxed);
        else
            sum.latest.fetch_add(value, relaxed);
    }

    void start_from(const CounterReading& now, std::size_t count) noexcept {
        const std::uint64_t* total = now.totals;
        if (total != nullptr || count == 0) [[likely]] {
#pragma GCC unroll 12
            for (std::size_t i = 0; i < count; ++i) slots(count)[i].start.store(total[i], relaxed);
        } else {
            for (Slot& slot : slots(count)) slot.start.store(missing, relaxed);
        }
        read_at_.store(now.read_at, relaxed);
        passed_at_.store(now.passed_at, relaxed);
        source_.store(now.source, relaxed);
    }
    CounterReading start_reading() const noexcept {
        return {nullptr, read_at_.load(relaxed), passed_at_.load(relaxed), source_.load(relaxed)};
    }

    /// False until the thread that opened the interval has stored its reading.
    bool has_started() const noexcept { return ((started_in_.load() ^ state_.load()) & phase) == 0; }

    /// Set in a sum that has missed something.
    static constexpr std::uint64_t invalid = std::uint64_t{1} << 63;
    // The state holds the number of threads inside, three flags, and a generation that makes a stale exchange fail.
    static constexpr std::uint64_t depth_mask = (1 << 24) - 1, open_bit = 1 << 24, has_calls = 1 << 25;
    static constexpr std::uint64_t phase = 1 << 26;  ///< flips with each interval
    static constexpr std::uint64_t generation = 1 << 27;

    Word state_, started_in_, read_at_, passed_at_, source_;
};

using Accumulator = BasicAccumulator<std::atomic>;

}  // namespace pmugate::markers
