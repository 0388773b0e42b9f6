// Reads the active group's counters for one thread: through the engine, or by itself with RDPMC.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "client/backends/rdpmc/local_counters.hpp"
#include "client/base/signals.hpp"
#include "client/markers/context.hpp"
#include "client/markers/tick_clock.hpp"
#include "common/base/error.hpp"

namespace pmugate::markers {

class CounterReader {
public:
    /// Turns to the lease and the group that are active now. `context` must last until `close`.
    void bind(const MarkerContext& context, SharedLease& lease);
    /// Lets go of what depends on the lease, which is about to change.
    void unbind() noexcept;
    void close() noexcept;

    /// Chooses the CPU for the reads that follow.
    void select(int cpu);
    /// Does ahead of time what the first read of that extent would do.
    void prepare(ReadExtent extent) noexcept;

    /// These two read the counters for entering and for leaving. A region's runtime leaves out the read itself.
    CounterReading read_at_entry(ReadExtent extent) noexcept {
        CounterReading reading = read(extent, &Batch::read_cheaply);
        reading.passed_at = now();
        if (reading.read_at == 0) reading.read_at = reading.passed_at;
        return reading;
    }
    CounterReading read_at_exit(ReadExtent extent) noexcept {
        const std::uint64_t passed_at = now();
        CounterReading reading = read(extent);
        reading.passed_at = passed_at;
        if (reading.read_at == 0) reading.read_at = reading.totals != nullptr ? now() : passed_at;
        return reading;
    }
    /// A reading of these totals at the present time. They are null if they are unknown.
    CounterReading stamp(const std::uint64_t* totals) noexcept {
        const std::uint64_t time = now();
        return {totals, time, time, source_};
    }
    /// As `stamp`, but with no function call. It fails at least every 16 ms, until `now` is called.
    bool try_to_stamp(CounterReading& reading, const std::uint64_t* totals) const noexcept {
        std::uint64_t time = 0;
        const bool known = clock_.read(time);
        reading = {totals, time, time, source_};
        return known;
    }
    std::uint64_t now() noexcept {
        std::uint64_t time = 0;
        return clock_.read(time) ? time : renew_clock();
    }
    void note_move() noexcept { clock_.expire(); }

    bool counts_own_thread() const { return own_thread_; }
    /// Once a read has failed, no more are tried until the next `bind`.
    const std::optional<Error>& failure() const { return failure_; }

    // Reading the CPU's own counters without the engine; see local_reads.cpp.

    /// Updates `local`, which tells RDPMC what to read, and returns its number of counters; 0 if the engine must read.
    std::size_t locate() noexcept;
    const backends::LocalCounters& local() const { return local_; }
    bool is_located() const noexcept { return local_.guards_hold() && !local_.alarm->is_raised(); }
    /// Whether a later `locate` may succeed.
    bool may_locate() const { return may_locate_; }
    bool is_of_perf() const { return mode_ == backends::Mode::perf; }
    /// Has the gate look for interference with what the thread has read by itself.
    void check_local_reads() noexcept;

private:
    struct Prepared {
        std::unique_ptr<Batch> batch;
        std::unique_ptr<backends::CounterLocator> gate_locator;
        std::uint64_t interruptions = 0;  ///< the sum of the totals' top bytes at the last read
    };
    using Batches = std::array<Prepared, 2>;  ///< a CPU's own counters, and those with the shared ones

    Prepared& prepared(ReadExtent extent) noexcept {
        return extent == ReadExtent::all_cpus ? of_all_ : (*selected_)[extent == ReadExtent::shared ? 1 : 0];
    }
    using Read = std::span<const std::uint64_t> (Batch::*)();
    CounterReading read(ReadExtent extent, Read how = &Batch::read) noexcept;
    /// Reads with cancellation put off, as direct mode reads through the C library, which would act on it.
    static std::span<const std::uint64_t> read_in_process(Batch& batch, Read how) {
        const Uncancellable uncancellable;
        return (batch.*how)();
    }
    void look_into_interruptions(Prepared& chosen, std::span<const std::uint64_t> totals);
    void fail(const std::exception& failure) noexcept;

    bool try_to_locate(Prepared& own, int cpu);
    void give_up_locating(const backends::NotLocal& cause);
    std::uint64_t renew_clock() noexcept;
    void publish_checks() const noexcept;

    backends::LocalCounters local_;
    TickClock clock_;
    std::uint64_t source_ = 0;
    const MarkerContext* context_ = nullptr;
    SharedLease* lease_ = nullptr;
    Offset group_ = 0;
    LeaseTicket ticket_;
    std::unique_ptr<ThreadReader> thread_reader_;
    std::map<int, Batches> by_cpu_;
    Batches* selected_ = nullptr;
    int cpu_ = no_cpu;
    Prepared of_all_;
    backends::Mode mode_ = backends::Mode::daemon;
    bool own_thread_ = false, may_locate_ = false;
    std::optional<Error> failure_;

    std::size_t own_slots_ = 0;
    bool reads_anywhere_ = false;                           ///< all its counters follow the thread
    const backends::CounterLocator* checked_by_ = nullptr;  ///< the gate's locator, once the thread has used RDPMC
    std::uint64_t located_at_ = 0, next_attempt_ = 0;
};

inline CounterReading CounterReader::read(ReadExtent extent, Read how) noexcept {
    CounterReading reading{.source = source_};
    if (extent == ReadExtent::none) return reading;
    Prepared& chosen = prepared(extent);
    if (!chosen.batch) [[unlikely]]
        prepare(extent);
    if (failure_) [[unlikely]]
        return reading;
    try {
        Batch& batch = *chosen.batch;
        const auto totals = is_of_perf()                      ? batch.read()
                            : mode_ == backends::Mode::direct ? read_in_process(batch, how)
                                                              : (batch.*how)();
        if (!is_of_perf()) reading.read_at = batch.read_at();
        std::uint64_t bits = 0;
        for (const std::uint64_t total : totals) {
            bits |= total;
            asm("" : "+r"(bits));  // vector code would take longer for so few
        }
        if (bits > count_mask) [[unlikely]]
            look_into_interruptions(chosen, totals);
        reading.totals = totals.data();
    } catch (const std::exception& failure) {
        fail(failure);
    }
    return reading;
}

}  // namespace pmugate::markers
