// What a client asks of an engine, and the totals that it gets.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "maps/description.hpp"

namespace pmugate::inline model {

/// One way to count an event.
struct EventEncoding {
    std::uint16_t unit = 0;  ///< index into `Family::units`
    std::uint16_t box = 0;
    std::uint32_t counters = 0;  ///< bit n: `Unit::counters[n]` would do
    std::uint64_t control = 0;   ///< in the unit's `ControlLayout`; 0 for a counter that always runs
    /// The filters that the event depends on, even if it needs them to be 0.
    std::array<std::optional<std::uint64_t>, max_filters> filters = {};
    bool paired = false;  ///< takes an even counter and its odd neighbour

    auto operator<=>(const EventEncoding&) const = default;
};

/// The ways to count one event, best first, all of one scope. An encoding for another kind of core is passed over.
using EventRequest = std::vector<EventEncoding>;
inline constexpr std::size_t max_choices = 6;

/// What a measurement is about. It matters only to perf_event, which can count threads in place of CPUs.
enum class Subject {
    process,   ///< the CPUs if that is allowed, else the threads of this process
    node,      ///< the CPUs, or nothing
    children,  ///< as `process`, but the programs that this thread starts or has started, with their descendants
    markers,   ///< as `process`, but the threads that open thread readers
};

/// The user's choices for perf_event: LIKWID_PERF_PID, LIKWID_PERF_EXECPID and LIKWID_PERF_FLAGS, parsed.
struct PerfOptions {
    std::optional<pid_t> pid;  ///< another process or, with `cgroup`, the descriptor of a cgroup's folder
    bool cgroup = false;
    bool program_only = false;  ///< count the subject's threads even where whole CPUs are allowed
    bool ungrouped = false;     ///< every event is a group of its own
};

/// The process that a lease belongs to. An engine only shows it, in `LeaseInfo` and to a client that it refuses.
struct LeaseOwner {
    uid_t uid = 0;
    pid_t pid = 0;
};

/// Asks for every event on every CPU; CPUs that share a unit share its counter.
struct LeaseRequest {
    std::vector<EventRequest> events;
    std::vector<int> cpus;
    bool force = false;     ///< reclaim counters that were left running by no known owner
    bool yielding = false;  ///< take only what is free, and give way to any lease that does not yield
    Subject subject = Subject::process;
    PerfOptions perf;
    LeaseOwner owner;  ///< never sent: the daemon fills in what the kernel says of its peer
};

/// One event on one CPU of a lease: CPU index * number of events + event index.
using SlotIndex = std::uint32_t;

/// In place of a total that cannot be known.
inline constexpr std::uint64_t missing = UINT64_MAX;

/// The bits of a total that hold its count. The byte above them is the *epoch*: it counts the interruptions of the
/// counter, the times when it was disturbed or lost. Totals of different epochs cannot be subtracted.
inline constexpr unsigned count_bits = 56;
inline constexpr std::uint64_t count_mask = (std::uint64_t{1} << count_bits) - 1;

/// Returns what a counter counted between two of its totals. That is `missing` across an interruption, and for a step
/// backwards.
inline std::uint64_t counted_between(std::uint64_t first, std::uint64_t second) {
    const std::uint64_t step = (second - first) & count_mask;
    const bool known = first != missing && second != missing && (first ^ second) <= count_mask;
    return known && step <= count_mask / 2 ? step : missing;
}

/// CLOCK_MONOTONIC in nanoseconds. Reads and interruptions are dated by it.
inline std::uint64_t monotonic_now() {
    return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
}

/// The counters that one lease holds, for `pmugate status`.
struct LeaseInfo {
    uid_t uid = 0;
    pid_t pid = 0;
    bool yielding = false;
    std::string counter;  ///< as the hardware numbers it
    std::uint64_t control = 0;
    std::vector<int> cpus;
};

/// A register by its address: an MSR's number, or an offset within one box of a PCI or memory-mapped unit.
struct RegisterName {
    int cpu = 0;
    std::optional<std::uint16_t> unit;  ///< nothing for an MSR
    std::uint16_t box = 0;
    std::uint64_t address = 0;
};

}  // namespace pmugate::inline model
