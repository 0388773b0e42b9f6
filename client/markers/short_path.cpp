// The short path. It is compiled once for each number of counters that a thread reads by itself, so that it has no loop
// over them.
//
// Whatever runs between the read in Start and the read in Stop ends up in the region's counts. So Start reads after its
// book-keeping, and Stop before it even looks at the name. `start` and `stop` serve the plainest calls and end in a
// jump for all others, so that they need save few registers.
#include "client/markers/short_path.hpp"

#include <sched.h>

#include <bit>
#include <utility>

#include "client/markers/marker_thread.hpp"

namespace pmugate::markers {

using backends::LocalCounters;

namespace {

constinit thread_local MarkerThread* latest_thread = nullptr;

}  // namespace

/// The steps that do not depend on the counters, and the path on which the engine reads them.
struct MarkerThread::ShortPath {
    /// Begins a `CallFlag::Call`, unless the lease has changed or this is a forked child.
    [[gnu::always_inline]] static bool begin(MarkerThread& self, std::size_t count) noexcept {
        if (self.generation_ != generation_page.generation.load(relaxed) || !self.shared_.call.try_enter()) [[unlikely]]
            return false;
        if (self.short_epochs_[count].load(relaxed) == self.lease_.epoch.load(relaxed)) [[likely]]
            return true;
        self.shared_.call.leave();
        return false;
    }

    [[gnu::always_inline]] static int end(bool done, RegionName name, LongPath otherwise, MarkerThread& self) noexcept {
        self.shared_.call.leave();
        return done ? 0 : otherwise(name);
    }

    [[gnu::always_inline]] static bool repeats(const MarkerThread& self, const RegionState& state) noexcept {
        return state.repeat_version == self.version_ && state.repeat_parent == self.innermost_ && state.depth == 0 &&
               self.calls_.size() != self.published_.size() && !self.hold_.affinity_has_changed();
    }

    [[gnu::always_inline]] static bool ends_innermost(const MarkerThread& self, RegionName name) noexcept {
        const OpenCall* call = self.innermost_;
        return call != nullptr && call->state->depth == 1 && call->state->is_named(name);
    }

    [[gnu::flatten]] static int start(RegionName name, LongPath otherwise, MarkerThread& self) noexcept {
        if (!begin(self, 0)) return otherwise(name);
        const RegionState* state = self.find_state(name);
        return end(state != nullptr && repeats(self, *state) && ::sched_getcpu() == self.steady_cpu_ &&
                       self.push_and_enter(*state->repeat),
                   name, otherwise, self);
    }

    [[gnu::flatten]] static int stop(RegionName name, LongPath otherwise, MarkerThread& self) noexcept {
        if (!begin(self, 0)) return otherwise(name);
        return end(
            ends_innermost(self, name) && ::sched_getcpu() == self.steady_cpu_ && self.leave_and_pop(*self.innermost_),
            name, otherwise, self);
    }

    /// Opens an entry's interval, and keeps its new state for `close`.
    [[gnu::always_inline]] static bool open(Entry& entry, std::uint64_t seen, const CounterReading& now,
                                            std::size_t count) noexcept {
        if (!entry.interval->open(seen, now, count)) [[unlikely]]
            return false;
        entry.seen = Accumulator::state_after_open(seen);
        return true;
    }

    /// Closes and adds an interval, if `open` has opened it and no other thread has joined it.
    [[gnu::always_inline]] static bool close(Entry& entry, const std::uint64_t* steps, std::size_t count,
                                             std::uint64_t now) noexcept {
        const std::uint64_t time = entry.interval->time_until(now);
        if (!entry.interval->close_if_alone(entry.seen)) [[unlikely]]
            return false;
        Accumulator& sums = *entry.to.sums;
        sums.add_steps(steps, count, now);
        if (count == 0 || entry.to.timed) sums.add_time(time, time);
        return true;
    }

    [[gnu::noinline, gnu::flatten]] static void enter_timed(MarkerThread& self, std::span<Entry> entries) noexcept {
        for (Entry& entry : entries)
            while (const auto seen = entry.interval->join())
                if (open(entry, *seen, self.reader_.stamp(nullptr), 0)) break;
    }

    /// The rest of a Stop that has left the intervals of the CPU's own counters, and those of time before `timed`.
    [[gnu::noinline, gnu::flatten]] static int leave_rest(RegionName name, LongPath otherwise, MarkerThread& self,
                                                          Entry* timed, std::uint64_t now) noexcept {
        OpenCall& call = *self.innermost_;
        for (; timed != call.of_engine.data(); ++timed)
            if (!close(*timed, nullptr, 0, now)) self.leave_slowly({timed, 1});
        if (!call.of_engine.empty()) self.leave_slowly(call.of_engine);
        self.pop(call);
        return end(!self.owes_failure(), name, otherwise, self);
    }
};

template <std::size_t Count, LocalSource From>
struct MarkerThread::LocalPath : ShortPath {
    template <bool Backwards>
    [[gnu::always_inline]] static bool read(const MarkerThread& self, LocalCounters::Totals& totals) noexcept {
        return self.reader_.local().read<Count, Backwards, From == LocalSource::gate_with_rdpru>(totals);
    }

    /// A gate has one guard, and perf_event one for each counter.
    [[gnu::always_inline]] static bool guards_hold(const MarkerThread& self) noexcept {
        const auto& guards = self.reader_.local().guards;
#pragma GCC unroll 12
        for (std::size_t slot = 0; slot < (From == LocalSource::perf ? Count : 1); ++slot)
            if (!guards[slot].holds()) [[unlikely]]
                return false;
        return true;
    }

    /// perf_event's guards change at each context switch. The long path then renews them without a system call.
    [[gnu::always_inline]] static bool is_in_place(const MarkerThread& self) noexcept {
        const LocalCounters& local = self.reader_.local();
        return local.thread->cpu == self.steady_cpu_ && (From != LocalSource::perf || local.guards[0].holds());
    }

    [[gnu::flatten]] static int start(RegionName name, LongPath otherwise, MarkerThread& self) noexcept {
        if (!begin(self, Count)) [[unlikely]]
            return otherwise(name);
        const RegionState* state = self.recent_state(name);
        if (state == nullptr || state->constant_name != name || !repeats(self, *state) || !state->repeat->is_plain ||
            !is_in_place(self)) [[unlikely]]
            return start_any(name, otherwise, self);
        OpenCall& call = *state->repeat;
        self.push(call);

        Entry& first = *call.entries.data();
        Entry* timed = &first + 1;
        const std::uint64_t seen = first.interval->state();
        CounterReading now;
        if (Accumulator::is_open(seen) || !self.reader_.try_to_stamp(now, call.started.data())) [[unlikely]]
            return enter_rest(name, otherwise, self, timed);
        // Opens the time-only intervals from the state in which this thread left them, which it knew before `now`.
        for (; timed != call.of_engine.data(); ++timed)
            if (!open(*timed, Accumulator::state_after_close(timed->seen), now, 0)) [[unlikely]]
                return enter_rest(name, otherwise, self, timed);
        if (!read<true>(self, call.started) || !guards_hold(self) || !open(first, seen, now, Count)) [[unlikely]]
            return enter_rest(name, otherwise, self, timed);
        return end(true, name, otherwise, self);
    }

    [[gnu::noinline, gnu::flatten]] static int start_any(RegionName name, LongPath otherwise,
                                                         MarkerThread& self) noexcept {
        const RegionState* state = self.find_state(name);
        if (state == nullptr || !repeats(self, *state) || !is_in_place(self)) return end(false, name, otherwise, self);
        self.push(*state->repeat);
        if (!state->repeat->of_engine.empty()) self.enter_slowly(state->repeat->of_engine);
        return enter_rest(name, otherwise, self, state->repeat->timed.data());
    }

    [[gnu::noinline, gnu::flatten]] static int enter_rest(RegionName name, LongPath otherwise, MarkerThread& self,
                                                          Entry* timed) noexcept {
        return end(enter(self, timed), name, otherwise, self);
    }

    /// `enter_all` for the innermost call's entries of time from `timed` on, and for those of the CPU's own counters.
    [[gnu::always_inline]] static bool enter(MarkerThread& self, Entry* timed) noexcept {
        OpenCall& call = *self.innermost_;
        if (timed != call.of_engine.data()) enter_timed(self, {timed, call.of_engine.data()});
        Entry* entry = call.entries.data();
        Entry* const last = call.timed.data();
        std::uint64_t states = 0;
        for (Entry* each = entry; each != last; ++each) states |= each->seen = each->interval->state();
        // A read that was pre-empted is tried again, but not for ever, as a debugger's single steps abort each one.
        for (int attempts = 2; attempts > 0 && !Accumulator::is_open(states); --attempts) {
            const CounterReading now = self.reader_.stamp(call.started.data());
            if (!read<true>(self, call.started)) [[unlikely]]
                continue;
            if (!guards_hold(self)) [[unlikely]]
                break;
            while (open(*entry, entry->seen, now, Count))
                if (++entry == last) return true;
            break;
        }
        return self.finish_entering({entry, last});
    }
    static bool enter_for_long_path(MarkerThread& self) noexcept { return enter(self, self.innermost_->timed.data()); }

    /// Turns the totals that were just read into differences from Start's, and tells whether to believe them. The
    /// caller takes the time first, so that it lies before the end of any interference that the guards miss.
    [[gnu::always_inline]] static bool take_steps(MarkerThread& self, const OpenCall& call) noexcept {
        const LocalCounters& local = self.reader_.local();
        using Pair = std::uint64_t __attribute__((vector_size(16), may_alias));
        auto* steps = reinterpret_cast<Pair*>(self.steps_.data());
        const auto* starts = reinterpret_cast<const Pair*>(call.started.data());
        Pair pair_bits{};
#pragma GCC unroll 6
        for (std::size_t pair = 0; pair < Count / 2; ++pair) pair_bits |= steps[pair] -= starts[pair];
        std::uint64_t bits = pair_bits[0] | pair_bits[1];
        if (Count % 2 != 0) bits |= self.steps_[Count - 1] -= call.started[Count - 1];
#pragma GCC unroll 12
        for (std::size_t slot = 0; From == LocalSource::perf && slot < Count; ++slot)
            if (self.steps_[slot] == 0 && (local.clocks >> slot & 1) != 0) [[unlikely]]
                return false;
        return (bits & local.implausible_bits) == 0 && guards_hold(self);
    }

    /// As `close`, for an entry of the CPU's own counters.
    [[gnu::always_inline]] static bool close_counted(MarkerThread& self, Entry& entry, std::uint64_t now) noexcept {
        if (!close(entry, self.steps_.data(), Count, now)) [[unlikely]]
            return false;
        for (std::uint32_t rest = self.reader_.local().unknown; rest != 0; rest &= rest - 1)
            entry.to.sums->slots(Count)[static_cast<unsigned>(std::countr_zero(rest))].sum.invalidate();
        return true;
    }

    /// Closes the first interval. If that fails, nothing has changed, and the long path makes the call.
    [[gnu::always_inline]] static bool close_first(MarkerThread& self, OpenCall& call, std::uint64_t now) noexcept {
        if (!take_steps(self, call)) [[unlikely]]
            return false;
        self.shared_.adding_to.store(call.published.region, relaxed);
        if (close_counted(self, *call.entries.data(), now)) [[likely]]
            return true;
        self.shared_.adding_to.store(0, relaxed);
        return false;
    }

    [[gnu::flatten]] static int stop(RegionName name, LongPath otherwise, MarkerThread& self) noexcept {
        if (!begin(self, Count)) [[unlikely]]
            return otherwise(name);
        if (!read<false>(self, self.steps_)) [[unlikely]]
            return stop_again(name, otherwise, self);
        OpenCall* call = self.innermost_;
        CounterReading now;
        if (call == nullptr || call->state->constant_name != name || call->state->depth != 1 || !call->is_plain ||
            !self.reader_.try_to_stamp(now, nullptr)) [[unlikely]]
            return stop_any(name, otherwise, self);
        if (!close_first(self, *call, now.read_at)) [[unlikely]]
            return end(false, name, otherwise, self);
        Entry* timed = call->entries.data() + 1;
        for (; timed != call->of_engine.data(); ++timed)
            if (!close(*timed, nullptr, 0, now.read_at)) [[unlikely]]
                return leave_rest(name, otherwise, self, timed, now.read_at);
        if (!self.pops_plainly(*call)) [[unlikely]]
            return leave_rest(name, otherwise, self, timed, now.read_at);
        self.count_and_pop(*call);
        return end(true, name, otherwise, self);
    }

    [[gnu::noinline, gnu::cold]] static int stop_again(RegionName name, LongPath otherwise,
                                                       MarkerThread& self) noexcept {
        return read<false>(self, self.steps_) ? stop_any(name, otherwise, self) : end(false, name, otherwise, self);
    }

    [[gnu::noinline, gnu::flatten]] static int stop_any(RegionName name, LongPath otherwise,
                                                        MarkerThread& self) noexcept {
        OpenCall* call = self.innermost_;
        const std::uint64_t now = self.reader_.now();
        if (!ends_innermost(self, name) || call->timed.data() == call->entries.data() || !close_first(self, *call, now))
            return end(false, name, otherwise, self);
        Entry* entry = call->entries.data() + 1;
        for (; entry != call->timed.data(); ++entry)
            if (!close_counted(self, *entry, now)) self.leave_slowly({entry, 1});
        return leave_rest(name, otherwise, self, entry, now);
    }

    static constexpr Paths paths{start, stop, enter_for_long_path};
};

void MarkerThread::choose_paths(std::size_t count) noexcept {
    static constexpr auto all = []<std::size_t... Index>(std::index_sequence<Index...>) {
        return std::array{std::array{LocalPath<Index + 1, LocalSource::gate>::paths,
                                     LocalPath<Index + 1, LocalSource::gate_with_rdpru>::paths,
                                     LocalPath<Index + 1, LocalSource::perf>::paths}...};
    }
    (std::make_index_sequence<LocalCounters::most>());
    const LocalSource source = reader_.is_of_perf()        ? LocalSource::perf
                               : reader_.local().has_rdpru ? LocalSource::gate_with_rdpru
                                                           : LocalSource::gate;
    paths_ = count == 0 ? Paths{ShortPath::start, ShortPath::stop} : all[count - 1][static_cast<std::size_t>(source)];
    latest_thread = this;
}

void MarkerThread::forget_latest() noexcept { latest_thread = nullptr; }

int start_or(RegionName name, LongPath otherwise) noexcept {
    MarkerThread* thread = latest_thread;
    return thread != nullptr ? thread->paths().start(name, otherwise, *thread) : otherwise(name);
}

int stop_or(RegionName name, LongPath otherwise) noexcept {
    MarkerThread* thread = latest_thread;
    return thread != nullptr ? thread->paths().stop(name, otherwise, *thread) : otherwise(name);
}

}  // namespace pmugate::markers
