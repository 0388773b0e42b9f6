#include "common/perf/group_reader.hpp"

#include <sched.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/model/plausible.hpp"

namespace pmugate::perf {
namespace {

/// Nanoseconds for which a box's clock or an energy counter may rest. The latter is updated about every millisecond.
constexpr std::uint64_t update_slack = 20'000'000;

}  // namespace

GroupReader::GroupReader(std::shared_ptr<const EventGroup> group, std::shared_ptr<ReadProblems> problems)
    : Source(group->size(), std::move(problems)),
      group_(std::move(group)),
      kernel_(group_->kernel_),
      leader_(group_->leader()),
      words_(word_counts + group_->size()),
      answered_at_(group_->started_at_) {
    for (const EventGroup::Member& member : group_->members_) {
        members_.push_back({&member});
        has_clock_ |= member.event.clock != PerfEvent::Clock::no;
        small_step_ = std::min(small_step_, member.event.limit.per_tick);
    }
}

[[gnu::always_inline]] inline std::uint64_t GroupReader::Member::total() const noexcept {
    const std::uint64_t interruptions = shared->interruptions.load(std::memory_order_relaxed);
    return ((count + estimated) >> event().idle_bits & count_mask) | interruptions << count_bits;
}

[[gnu::always_inline]] inline bool GroupReader::read_words() noexcept {
    // Check that the descriptors are still ours. A marker skips that only if its last read was too recent for the
    // program to have closed one, and opened enough files to get its number again.
    constexpr std::uint64_t few_microseconds = 1 << 15;
    const std::uint64_t ticks = __rdtsc();
    const bool careful = ticks - std::exchange(read_at_ticks_, ticks) > few_microseconds || !local_;
    if (careful && !group_->members_.front().file->is_intact()) return false;
    if (group_->clock_) {
        std::array<std::uint64_t, 2> count_and_time{};
        if ((careful && !group_->clock_->is_intact()) || kernel_.read(group_->clock_->get(), count_and_time) <= 0)
            return false;
        allowed_ = count_and_time[1];
    }
    // A child's copy of the group is briefly incomplete while the child exits.
    for (int attempts = 1000; attempts > 0; --attempts) {
        const ssize_t size = kernel_.read(leader_, words_);
        if (size >= 0 || errno != ECHILD) return size == static_cast<ssize_t>(words_.size() * sizeof(std::uint64_t));
        ::sched_yield();
    }
    return false;
}

void GroupReader::refresh() noexcept {
    const bool whole_cpu = group_->place_.pid < 0;
    const std::uint64_t asked_at = whole_cpu ? kernel_.now() : 0;
    if (!read_words() || (whole_cpu && was_detached(asked_at))) [[unlikely]]
        return fail(ReadProblem::unreadable);

    const std::uint64_t running = words_[word_running];
    std::uint64_t lost = group_->shares_counters_ ? words_[word_enabled] - running : 0;
    // The `clock_` event and the group are switched at slightly different moments, so a gap of up to 2% is no loss.
    if (group_->clock_) lost = allowed_ > running + running / 50 ? allowed_ - running : 0;
    if (lost > lost_) [[unlikely]] {
        if (running == 0) return fail(ReadProblem::starved);
        if (has_read_) estimate(running, lost);
    }
    const PerfPlace& place = group_->place_;
    const bool clock_stopped =
        has_clock_ &&
        has_stopped_clock(
            running, local_ && lost <= lost_ && (place.pid == 0 || (place.pid < 0 && place.cpu == ::sched_getcpu())));
    const std::uint64_t* count = &words_[word_counts];
    std::uint64_t* total = totals_.data();
    for (Member& member : members_) {
        // If no member must advance (`PerfEvent::Clock`), a small step needs none of the tests of `take_count`.
        if (has_clock_ || *count - member.count > small_step_) take_count(member, *count, running, clock_stopped);
        member.count = *count++;
        *total++ = member.stalled ? missing : member.total();
    }
    running_ = running;
    lost_ = std::max(lost_, lost);
    has_read_ = true;
}

// Tells whether the group's time has fallen behind the clock. The kernel takes a CPU's events off for good when it goes
// offline; they can still be read, but their time stands.
bool GroupReader::was_detached(std::uint64_t asked_at) noexcept {
    const std::uint64_t enabled = words_[word_enabled] - std::exchange(enabled_, words_[word_enabled]);
    const std::uint64_t passed = asked_at - std::exchange(answered_at_, kernel_.now());
    const bool lags = passed > enabled + enabled / 20 + update_slack;
    if (lags && !detached_)
        for (const Member& member : members_) ++member.shared->interruptions;
    return detached_ = lags || (detached_ && enabled == 0);
}

// Tells whether a member that must advance has stood still. A user-mode count may rest for any time, unless the
// reader's own instructions are counted, or another such member has run.
bool GroupReader::has_stopped_clock(std::uint64_t running, bool counted_reader) const noexcept {
    for (std::size_t n = 0; n < members_.size(); ++n) {
        const Member& member = members_[n];
        const PerfEvent& event = member.event();
        if (event.clock == PerfEvent::Clock::no || words_[word_counts + n] != member.count) continue;
        if (event.clock == PerfEvent::Clock::always
                ? running > member.advanced_at + update_slack
                : has_read_ && running > running_ && event.user && (event.kernel || counted_reader))
            return true;
        for (std::size_t other = 0; other < members_.size(); ++other) {
            const PerfEvent& sibling = members_[other].event();
            if (sibling.clock == PerfEvent::Clock::when_executing && sibling.user == event.user &&
                sibling.kernel == event.kernel && stood_still(0, words_[word_counts + other] - members_[other].count))
                return true;
        }
    }
    return false;
}

void GroupReader::take_count(Member& member, std::uint64_t count, std::uint64_t running, bool clock_stopped) noexcept {
    const PerfEvent& event = member.event();
    auto& interruptions = member.shared->interruptions;
    // A new reader's first step spans the group's whole life, so a jump that others have seen is not counted again.
    if (!event.limit.allows((count - member.count) >> event.idle_bits, running - running_) &&
        (has_read_ || interruptions == 0)) [[unlikely]] {
        ++interruptions;
        report(ReadProblem::jumped);
    }
    if (count != member.count) member.advanced_at = running;
    const bool stands = count == member.count && clock_stopped;
    if (stands && !member.stalled) [[unlikely]] {
        ++interruptions;
        report(ReadProblem::stalled);
    }
    // A stall ends when the count moves or, for an event that may rest, when the group runs with no clock stopped.
    member.stalled = stands || (member.stalled && count == member.count &&
                                (event.clock != PerfEvent::Clock::no || running == running_));
}

void GroupReader::estimate(std::uint64_t running, std::uint64_t lost) noexcept {
    // If it has not run at all since the last read, the rate of its whole life has to do.
    const bool ran = running > running_;
    const double factor = static_cast<double>(lost - lost_) / static_cast<double>(running - (ran ? running_ : 0));
    for (std::size_t n = 0; n < members_.size(); ++n) {
        Member& member = members_[n];
        // That rate is void once the count has jumped or stood still.
        if (!ran && member.shared->interruptions != 0) ++member.shared->interruptions;
        const std::uint64_t counted = words_[word_counts + n] - (ran ? member.count : 0);
        member.estimated += static_cast<std::uint64_t>(std::min(static_cast<double>(counted) * factor, 0x1p63));
    }
    problems_->add(ReadProblem::scaled);
}

}  // namespace pmugate::perf
