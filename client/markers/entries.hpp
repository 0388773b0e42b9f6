// Entering and leaving a set of accumulators with one reading of the counters.
//
// A marker, a group switch and a thread's move to another CPU all do it through these two functions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "client/markers/accumulator.hpp"

namespace pmugate::markers {

/// Which counters a reading must hold. Each includes those before it.
enum class ReadExtent : std::uint8_t { none, own_cpu, shared, all_cpus };

/// One accumulator as one thread uses it.
template <typename Sums>
struct BasicEntry {
    Sums* interval;
    /// Where closed intervals are added. That is `interval` itself, except when `interval` is shared by the node's
    /// ranks (each rank adds those that it closes to its own sums) or private to a thread that adds to its CPU's sums.
    typename Sums::Destination to;
    std::uint32_t first_of_cpu = 0;  ///< index of its first slot in a reading of one CPU
    std::uint32_t first_of_all = 0;  ///< the same in a reading of all CPUs
    ReadExtent extent = ReadExtent::none;
    std::uint8_t level = 0;

    // These belong to the call in progress.
    bool pending = false;
    std::uint64_t seen = 0;

    std::size_t count() const { return to.gauges.size(); }

    /// The part of a reading of that extent that holds this entry's slots.
    CounterReading part_of(CounterReading reading, ReadExtent of) const {
        if (reading.totals != nullptr) reading.totals += of == ReadExtent::all_cpus ? first_of_all : first_of_cpu;
        return reading;
    }
};
using Entry = BasicEntry<Accumulator>;

/// Enters the accumulators of `lists`, a range of spans of entries. `read(extent)` gives a `CounterReading`, and is
/// called only if an interval must be opened; it may widen the extent, which it gets by reference.
template <typename Lists, typename Read>
[[gnu::always_inline]] inline void enter_all(const Lists& lists, const Read& read) {
    for (bool again = false;; again = true) {
        ReadExtent extent = ReadExtent::none;
        std::size_t closed = 0;
        for (const auto& list : lists) {
            for (auto& entry : list) {
                if (again && !entry.pending) continue;
                const auto seen = entry.interval->join();
                entry.pending = seen.has_value();
                if (!seen) continue;
                entry.seen = *seen;
                extent = std::max(extent, entry.extent);
                ++closed;
            }
        }
        if (closed == 0) return;
        const CounterReading now = read(extent);
        for (const auto& list : lists) {
            for (auto& entry : list) {
                if (!entry.pending || !entry.interval->open(entry.seen, entry.part_of(now, extent), entry.count()))
                    continue;
                entry.pending = false;
                --closed;
            }
        }
        if (closed == 0) return;
    }
}

/// Leaves what `enter_all` entered. `scratch` has room for the slots of any entry. False if counts were lost because an
/// interval's two readings had different sources.
template <typename Lists, typename Read>
[[gnu::always_inline]] inline bool leave_all(const Lists& lists, bool completed, std::uint64_t* scratch,
                                             const Read& read) {
    ReadExtent extent = ReadExtent::none;
    bool last_out = false, comparable = true;
    for (const auto& list : lists) {
        for (auto& entry : list) {
            const auto seen = entry.interval->leave(completed);
            entry.pending = seen.has_value();
            if (!seen) continue;
            entry.seen = *seen;
            extent = std::max(extent, entry.extent);
            last_out = true;
        }
    }
    if (!last_out) return true;
    const CounterReading now = read(extent);
    for (const auto& list : lists)
        for (auto& entry : list)
            if (entry.pending)
                comparable &=
                    entry.interval->close(entry.seen, entry.part_of(now, extent), completed, entry.to, scratch);
    return comparable;
}

}  // namespace pmugate::markers
