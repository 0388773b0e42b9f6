// A group of perf events on one CPU that several leases and threads read.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "common/perf/group_reader.hpp"

namespace pmugate::perf {

/// All threads go through one reader, so that they agree on its estimates and may subtract each other's totals.
struct SharedGroup {
    /// Whether only yielding leases hold it.
    bool yields() const { return std::ranges::all_of(holders, &LeaseRequest::yielding); }
    bool is_open() { return failure(0).has_value(); }
    /// Why a member's latest total is missing, or `ReadProblem::none`. Nothing once the group is closed.
    std::optional<ReadProblem> failure(std::size_t member, bool read_first = false) {
        const std::scoped_lock lock(mutex);
        if (!reader) return std::nullopt;
        if (read_first) reader->refresh();
        return reader->total(member) == missing ? reader->failure() : ReadProblem::none;
    }

    std::vector<PerfEvent> events;
    std::vector<const LeaseRequest*> holders;  ///< the leases that hold it; guarded by the engine's lock
    const LeaseRequest* opened_for = nullptr;  ///< null once that lease has let go of it
    const std::shared_ptr<ReadProblems> problems = std::make_shared<ReadProblems>();
    std::mutex mutex;
    std::unique_ptr<GroupReader> reader;  ///< null once the group is closed; guarded by `mutex`
};

/// One thread's copy of a shared group's totals.
class GroupView final : public Source {
public:
    explicit GroupView(std::shared_ptr<SharedGroup> shared)
        : Source(shared->events.size(), shared->problems), group(std::move(shared)) {}

    void refresh() noexcept override {
        const std::scoped_lock lock(group->mutex);
        if (!group->reader) return totals_.assign(totals_.size(), missing);
        group->reader->refresh();
        for (std::size_t member = 0; member < totals_.size(); ++member) totals_[member] = group->reader->total(member);
    }
    std::shared_ptr<Source> view() const override { return std::make_shared<GroupView>(group); }

    const std::shared_ptr<SharedGroup> group;
};

}  // namespace pmugate::perf
