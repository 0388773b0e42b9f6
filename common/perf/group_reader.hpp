// Reads an event group, by a system call, and checks what it reads.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/perf/event_group.hpp"
#include "common/perf/source.hpp"

namespace pmugate::perf {

/// Gives one total per member. Time that the group spent off the counters is filled in at the rate just before, so
/// totals never fall. A count that jumps or stands still is an interruption: see `counted_between`.
class GroupReader final : public Source {
public:
    GroupReader(std::shared_ptr<const EventGroup> group, std::shared_ptr<ReadProblems> problems);

    void refresh() noexcept override;
    std::shared_ptr<Source> view() const override { return std::make_shared<GroupReader>(group_, problems_); }
    void stay_local() override { local_ = true; }

    // These are for a reader that adds to the latest totals what RDPMC has counted since.
    bool allows_rdpmc() const { return group_->plain_core_ && !group_->place_.inherit && group_->place_.flags == 0; }
    const EventFile& file(std::size_t n) const { return *members_[n].shared->file; }
    const PerfEvent& event(std::size_t n) const { return members_[n].event(); }
    std::uint64_t count(std::size_t n) const { return members_[n].count; }
    std::uint64_t lost_time() const { return lost_; }

private:
    struct Member {
        const EventGroup::Member* shared;
        std::uint64_t count = 0;        ///< at the latest system call
        std::uint64_t estimated = 0;    ///< for the time off the counters
        std::uint64_t advanced_at = 0;  ///< the group's running time when a system call last saw it advance
        bool stalled = false;

        const PerfEvent& event() const { return shared->event; }
        std::uint64_t total() const noexcept;
    };

    bool read_words() noexcept;
    void estimate(std::uint64_t running, std::uint64_t lost) noexcept;
    bool was_detached(std::uint64_t asked_at) noexcept;
    bool has_stopped_clock(std::uint64_t running, bool counted_reader) const noexcept;
    void take_count(Member& member, std::uint64_t count, std::uint64_t running, bool clock_stopped) noexcept;

    std::shared_ptr<const EventGroup> group_;
    PerfKernel& kernel_;
    int leader_;
    std::vector<std::uint64_t> words_;
    std::vector<Member> members_;
    std::uint64_t running_ = 0, lost_ = 0, allowed_ = 0;
    std::uint64_t enabled_ = 0, answered_at_;  ///< the group's enabled time and `PerfKernel::now`, at the last read
    std::uint64_t small_step_ = INT64_MAX;     ///< a step up to this is plausible for every member in any time
    bool has_clock_ = false, detached_ = false;
    bool local_ = false;  ///< set by `stay_local`, for markers
    bool has_read_ = false;
    std::uint64_t read_at_ticks_ = 0;  ///< of the time stamp counter
};

}  // namespace pmugate::perf
