// Events of one PMU that the kernel schedules together, so that one read serves them all.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "common/model/plausible.hpp"
#include "common/perf/kernel.hpp"
#include "common/perf/pmus.hpp"

namespace pmugate::perf {

/// The kernel's pseudo-encoding of the top-down slots; the metrics follow from 0x8000.
inline constexpr std::uint64_t topdown_slots = 0x0400;

/// The places of the words that a read of a group returns.
enum GroupWord : std::size_t { word_size, word_enabled, word_running, word_counts };

struct PerfEvent {
    /// The event's place in a group. The kernel wants top-down metrics in a group that the slots event leads.
    enum class Role : std::uint8_t { slots, metric, plain };

    /// Whether the event must advance while it is on a counter.
    enum class Clock : std::uint8_t {
        no,
        when_executing,  ///< instructions or cycles: a read runs some, in the kernel and in its caller
        always,          ///< a box's clock or a package's energy, which may be updated only now and then
    };

    const PerfPmu* pmu = nullptr;
    std::uint64_t config = 0, config1 = 0;
    bool user = true, kernel = true;  ///< the modes that it counts
    Role role = Role::plain;
    Clock clock = Clock::no;
    std::uint8_t idle_bits = 0;  ///< low bits of the kernel's count that are finer than the hardware's, and are dropped
    StepLimit limit{};           ///< on the count without its idle bits

    bool operator==(const PerfEvent&) const = default;
};

class EventGroup {
public:
    EventGroup(PerfKernel& kernel, const PerfPlace& place) : kernel_(kernel), place_(place) {}
    EventGroup(const EventGroup&) = delete;
    EventGroup& operator=(const EventGroup&) = delete;
    ~EventGroup();

    /// Opens a member. Returns false, with errno set, if the kernel refuses. A `pinned` leader fails to read if it
    /// finds no counters.
    bool add(const PerfEvent& event, bool pinned = false);
    std::size_t size() const { return members_.size(); }
    const PerfEvent& event(std::size_t member) const { return members_[member].event; }
    /// Enables the group, once all members are added. Returns false, with errno set, if the kernel refuses.
    bool start();
    /// Whether the kernel has put a pinned group on the counters. If not, its read returns no bytes.
    bool is_on_counters();
    /// Whether a counted thread forked while members were added, so that its child has only some of them. The kernel
    /// refuses reads for as long as that child lives.
    bool has_incomplete_copy();
    const PerfPlace& place() const { return place_; }
    /// Whether it has been enabled, but has had no turn on the counters yet.
    bool awaits_turn();

private:
    friend class GroupReader;

    struct Member {
        PerfEvent event;
        std::unique_ptr<EventFile> file;
        /// How often its count was disturbed or lost; the top byte of its totals. All readers share it, so that their
        /// totals can be subtracted.
        mutable std::atomic<std::uint8_t> interruptions{0};
    };

    int leader() const { return members_.front().file->get(); }

    PerfKernel& kernel_;
    const PerfPlace place_;
    std::deque<Member> members_;
    std::vector<std::uint64_t> words_;  ///< for the trial reads before it has readers
    /// A software event that tells for how long the counted threads ran on this CPU. The group's own time cannot,
    /// because a thread's event counts as enabled wherever the thread runs.
    std::unique_ptr<EventFile> clock_;
    std::uint64_t started_at_ = 0;
    bool shares_counters_ = false, plain_core_ = false;
};

}  // namespace pmugate::perf
