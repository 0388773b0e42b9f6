// What happens to a thread's open calls other than Start and Stop: a switch of groups, a move to another CPU, a Stop
// out of order, and the end of the thread or of the markers.
#include <algorithm>
#include <cerrno>

#include "client/base/signals.hpp"
#include "client/markers/marker_thread.hpp"

namespace pmugate::markers {

void MarkerThread::bind() {
    group_ = lease_.group;
    reader_.bind(*context_, lease_);
    scratch_.resize(std::max(scratch_.size(), store_->layout(group_).size()));
    shared_.counts_own_thread = reader_.counts_own_thread();
    look_up_open_calls();
    epoch_ = lease_.epoch;
}

void MarkerThread::unbind() noexcept {
    reader_.unbind();
    epoch_ = 0;
}

/// Looks up the open calls' accumulators anew. With `cpu`, calls that count on one CPU move there.
void MarkerThread::look_up_open_calls(std::optional<int> cpu) {
    ++version_;
    for (std::size_t index = 0; index < calls_.size(); ++index) {
        const OpenCall& old = *calls_[index];
        const int where = old.cpu == all_cpus ? all_cpus : cpu.value_or(old.cpu);
        Place& inclusive = place_of(*old.state, RegionPart::inclusive, where, old.roams);
        innermost_ = calls_[index] = &call_of(*old.state, where, old.roams, inclusive, nested_place(index, where));
    }
}

/// Binds to the new group, and carries over the thread's private intervals. The switching thread did the rest.
void MarkerThread::follow_switch() {
    if (closed_) throw Error(EFAULT, "{}", called_during_close);
    // This switch was abandoned, since one that is still going on would have kept this thread out of its call.
    if (lease_.switching) throw Error(EIO, "{}", abandoned_switch);
    const SignalsBlocked blocked;
    const auto private_lists = [&] {
        Lists lists;
        for (const OpenCall* call : calls_)
            for (Place* place : {call->inclusive, call->nested})
                if (place != nullptr) lists.push_back(std::span(place->entries).subspan(place->shared_entries));
        return lists;
    };
    const auto unknown = [&](ReadExtent) { return reader_.stamp(nullptr); };
    leave_all(private_lists(), true, scratch_.data(), unknown);
    bind();
    enter_all(private_lists(), unknown);
}

MarkerThread::Lists MarkerThread::open_lists(bool with_all_cpus) const {
    Lists lists;
    for (std::size_t index = 0; index < calls_.size(); ++index) {
        const OpenCall& call = *calls_[index];
        if (with_all_cpus || call.cpu != all_cpus) lists.emplace_back(call.inclusive->entries);
        if (index != 0 && (with_all_cpus || common_cpu(calls_[index - 1]->cpu, call.cpu) != all_cpus))
            lists.emplace_back(call.nested->entries);
    }
    return lists;
}

void MarkerThread::enter(const Lists& lists) {
    enter_all(lists, [&](ReadExtent extent) { return reader_.read_at_entry(extent); });
}

void MarkerThread::leave(const Lists& lists, bool completed) {
    if (!leave_all(lists, completed, scratch_.data(), [&](ReadExtent extent) { return reader_.read_at_exit(extent); }))
        report_other_source();
}

std::vector<Entry> MarkerThread::entries_of(std::span<SharedThread* const> others) {
    std::vector<Entry> entries;
    const std::size_t own_slots = store_->layout(group_).count(0);
    for (SharedThread* other : others) {
        const auto add = [&](Offset region, RegionPart part, int cpu) {
            const std::size_t first = entries.size();
            context_->add_entries({region, group_, part, cpu, other->counts_own_thread}, entries);
            if (!other->counts_own_thread || entries.size() == first) return;
            entries[first].to.sums->invalidate(own_slots);
            store_->add_problem(
                {"the group was switched while another thread was inside a region, and perf_event counts each thread "
                 "apart here; switch between regions",
                 RegionProblem::Kind::cause});
        };
        const auto room = store_->calls_of(*other);
        const auto calls = room.first(std::min<std::size_t>(other->depth, room.size()));
        const auto cpu_of = [&](const SharedThread::Call& call) { return call.covers_all ? all_cpus : other->cpu; };
        for (std::size_t index = 0; index < calls.size(); ++index) {
            add(calls[index].region, RegionPart::inclusive, cpu_of(calls[index]));
            if (index == 0) continue;
            const auto& parent = calls[index - 1];
            add(parent.region, RegionPart::nested, common_cpu(cpu_of(parent), cpu_of(calls[index])));
        }
    }
    // The other threads may be on any CPUs, so one reading of all CPUs serves their entries.
    for (Entry& entry : entries)
        if (entry.extent != ReadExtent::none) entry.extent = ReadExtent::all_cpus;
    return entries;
}

void MarkerThread::leave_group(std::span<SharedThread* const> others) {
    auto theirs = entries_of(others);
    Lists lists = open_lists(true);
    lists.emplace_back(theirs);
    leave(lists, true);
}

void MarkerThread::enter_group(std::span<SharedThread* const> others) {
    bind();
    auto theirs = entries_of(others);
    Lists lists = open_lists(true);
    lists.emplace_back(theirs);
    enter(lists);
}

/// Invalidates the open calls' sums in the domains that the thread has left for `cpu`, as nobody knows when it moved.
void MarkerThread::invalidate_moved(int cpu) {
    const GroupLayout& layout = store_->layout(group_);
    const bool same_group = epoch_ == epoch_when_seen_;
    if (same_group && reader_.counts_own_thread() && layout.count(0) == layout.size()) return;
    const SignalsBlocked blocked;
    Lists lists = open_lists(false);
    // The thread may have moved under any of the groups that were active since its last marker.
    std::vector<Entry> of_other_groups;
    for (const std::uint64_t signature : context_->signatures) {
        const Offset group = store_->find_group(signature).offset;
        if (same_group || group == 0) continue;
        for (const OpenCall* call : calls_)
            if (call->cpu != all_cpus)
                context_->add_entries({call->state->region, group, RegionPart::inclusive, cpu_, false},
                                      of_other_groups);
    }
    lists.emplace_back(of_other_groups);

    const Cpu* before = context_->measurement->node().find_cpu(cpu_);
    const Cpu* now = context_->measurement->node().find_cpu(cpu);
    bool any = false;
    for (const auto list : lists) {
        for (const Entry& entry : list) {
            const bool stays =
                before != nullptr && now != nullptr && domain_of(*before, entry.level) == domain_of(*now, entry.level);
            if (stays || entry.count() == 0 || (entry.level == 0 && reader_.counts_own_thread())) continue;
            entry.to.sums->invalidate(entry.count());
            any = true;
        }
    }
    if (any)
        report(fmt::format("a thread moved to another CPU inside region '{}', so the counts of the CPU that it left "
                           "are NaN; pin threads with -C",
                           innermost_->state->tag),
               RegionProblem::Kind::cause);
}

void MarkerThread::leave_cpu() {
    const SignalsBlocked blocked;
    leave(open_lists(false), true);
    shared_.cpu = cpu_ = steady_cpu_ = no_cpu;
    look_up_open_calls(no_cpu);
}

void MarkerThread::enter_cpu(int cpu) {
    reader_.select(cpu);
    shared_.cpu = cpu_ = steady_cpu_ = cpu;
    measured_ = context_->domains.find(0, cpu) != nullptr;
    ++version_;
    if (calls_.empty()) return;

    const SignalsBlocked blocked;
    for (const OpenCall* call : calls_)
        if (call->cpu != all_cpus && !measured_)
            report(fmt::format("region '{}' is partial: a thread moved to CPU {}, which is not measured",
                               call->state->tag, cpu),
                   RegionProblem::Kind::dropped);
    look_up_open_calls(cpu);
    enter(open_lists(false));
}

void MarkerThread::on_move(void* self, bool arrived) noexcept {
    auto& thread = *static_cast<MarkerThread*>(self);
    const int code = errno;
    try {
        thread.locked([&] {
            if (thread.reader_.counts_own_thread()) return;
            if (arrived) {
                thread.enter_cpu(thread.hold_.take(0, thread.context_->domains));
                thread.roams_ = thread.hold_.is_held();
                thread.reader_.note_move();
            } else {
                if (const int cpu = ::sched_getcpu(); cpu != thread.cpu_) thread.invalidate_moved(cpu);
                thread.leave_cpu();
                thread.hold_.settle(0);
            }
        });
    } catch (const std::exception&) {
        // The markers are closed, or the next marker call finds the thread elsewhere and says so.
        thread.hold_.settle(0);
    }
    errno = code;
}

/// Makes a region's call the innermost, for a Stop out of order. Its child becomes a child of its parent.
void MarkerThread::bring_to_top(const RegionState& state) {
    const SignalsBlocked blocked;
    const auto stopped = std::ranges::find(calls_, &state, &OpenCall::state);
    const auto index = static_cast<std::size_t>(stopped - calls_.begin());
    const auto renest = [this](OpenCall*& call, Place* nested) {
        call = &call_of(*call->state, call->cpu, call->roams, *call->inclusive, nested);
    };
    OpenCall*& child = calls_[index + 1];
    Place *const before = child->nested, *const nested = nested_place(index, child->cpu);
    note_parent(*child->state, index != 0 ? calls_[index - 1]->state->region : 0);
    renest(child, nested);
    // The child's new nested place may be the stopped call's, whose private interval the thread can enter only once.
    if (nested == (*stopped)->nested)
        renest(*stopped, nullptr);
    else if (nested != nullptr)
        enter({nested->entries});
    leave({before->entries}, true);
    std::rotate(stopped, stopped + 1, calls_.end());
    publish_open_calls();
}

void MarkerThread::publish_open_calls() {
    innermost_ = calls_.empty() ? nullptr : calls_.back();
    std::ranges::transform(calls_, published_.begin(), &OpenCall::published);
    shared_.depth = static_cast<std::uint32_t>(calls_.size());
}

void MarkerThread::close(std::string_view how) noexcept {
    if (closed_) return;
    const SignalsBlocked blocked;
    leave_short_path();
    try {
        if (!calls_.empty() && epoch_ != lease_.epoch) follow_switch();
        for (const OpenCall* call : calls_) {
            report(fmt::format("region '{}' is partial: {}, so that call is left out", call->state->tag, how),
                   RegionProblem::Kind::dropped);
            if (RegionFlags* flags = store_->flags(call->state->region)) flags->partial = 1;
        }
        leave_all(open_lists(true), false, scratch_.data(), [&](ReadExtent) { return reader_.stamp(nullptr); });
        calls_ = calls_.first(0);
        publish_open_calls();
    } catch (const std::exception& failure) {
        report(failure.what(), RegionProblem::Kind::dropped);
    }
    reader_.close();
    states_ = decltype(states_)();
    recent_ = {};
    private_memory_.clear();
    epoch_ = 0;
    closed_ = true;
}

void MarkerThread::close_at_exit() noexcept {
    try {
        const CallFlag::Call call(shared_.call, lease_.lock);
        close("a thread ended inside it");
    } catch (const Error&) {
        // Its calls stay in the store, where whoever reports the run finds them.
    }
    retire();
}

void MarkerThread::stop_holding() noexcept {
    hold_.watch_moves(nullptr);
    hold_.settle(0);
}

void MarkerThread::retire() noexcept {
    forget_latest();
    stop_holding();
    shared_.life.unlock();
}

}  // namespace pmugate::markers
