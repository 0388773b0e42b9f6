#include "common/perf/event_group.hpp"

#include <cerrno>

namespace pmugate::perf {

EventGroup::~EventGroup() {
    // Closing is not enough, because a forked child may keep the descriptors open, and with them the counters.
    if (shares_counters_ && !members_.front().file->is_inherited() && members_.front().file->is_intact())
        kernel_.enable(leader(), false);
    // The leader goes last, as the kernel would run each member that it leaves behind as a group of its own.
    while (!members_.empty()) members_.pop_back();
}

bool EventGroup::add(const PerfEvent& event, bool pinned) {
    const bool leads = members_.empty();
    perf_event_attr attributes = perf_attributes(event.pmu->type, event.config, place_);
    attributes.config1 = event.config1;
    attributes.exclude_user = !event.user;
    attributes.exclude_kernel = !event.kernel;
    attributes.read_format = group_read_format;
    attributes.disabled = leads;
    attributes.enable_on_exec = leads && place_.on_exec;
    attributes.pinned = leads && pinned;
    auto member = kernel_.open(attributes, place_, leads ? -1 : leader());
    if (!member) return false;
    members_.emplace_back().event = event;
    words_.resize(word_counts + size());
    members_.back().file = std::move(member);
    shares_counters_ = event.pmu->kind == PerfPmu::Kind::core || event.pmu->kind == PerfPmu::Kind::uncore;
    plain_core_ =
        (leads || plain_core_) && event.pmu->kind == PerfPmu::Kind::core && event.role == PerfEvent::Role::plain;
    return true;
}

bool EventGroup::start() {
    if (shares_counters_ && place_.inherit) {
        perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, place_);
        attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
        clock_ = kernel_.open(attributes, place_, -1);
        if (!clock_) return false;
    }
    if (place_.on_exec) return true;
    // `clock_` starts last and is read first, so that it is never ahead of a group that is always on the counters.
    kernel_.enable(leader(), true);
    if (clock_) kernel_.enable(clock_->get(), true);
    started_at_ = kernel_.now();
    return true;
}

bool EventGroup::is_on_counters() { return kernel_.read(leader(), words_) != 0; }

bool EventGroup::has_incomplete_copy() {
    if (!place_.inherit || place_.on_exec || size() == 1) return false;
    return kernel_.read(leader(), words_) < 0 && errno == ECHILD;
}

bool EventGroup::awaits_turn() {
    if (!shares_counters_ || place_.inherit) return false;
    return kernel_.read(leader(), words_) > 0 && words_[word_running] == 0;
}

}  // namespace pmugate::perf
