// Start and Stop.
#include "client/markers/marker_thread.hpp"

#include <sched.h>

#include <algorithm>
#include <cerrno>

#include "client/base/log.hpp"
#include "client/base/signals.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::markers {
namespace {

std::span<std::atomic<std::uint64_t>> occupants_for(const MarkerContext& context) {
    // Ranks that nobody has bound would otherwise be held on the same CPU.
    RegionStore& store = context.node_store ? *context.node_store : *context.store;
    return store.occupants(static_cast<std::size_t>(context.measurement->node().cpus.back().id) + 1);
}

}  // namespace

MarkerThread::MarkerThread(const MarkerContext& context)
    : context_(&context),
      has_new_calls_(*context.has_new_calls),
      store_(context.store),
      node_store_(context.node_store),
      lease_(store_->lease(context.lease)),
      shared_(store_->take_thread(context.lease)),
      hold_(occupants_for(context), on_move) {
    reader_.now();  // the clock begins to measure its rate
}

MarkerThread::RegionState* MarkerThread::look_up_state(RegionName name) noexcept {
    const auto found = states_.find(name.tag());
    if (found == states_.end()) return nullptr;
    if (name.is_constant()) found->second.constant_name = name;
    return recent_state(name) = &found->second;
}

MarkerThread::RegionState& MarkerThread::add_state(std::string_view tag) {
    const SignalsBlocked blocked;
    const Offset region = store_->region(tag);
    auto& [own_tag, state] = *states_.try_emplace(std::string(tag)).first;
    state.tag = own_tag;
    state.size_as_c_string = tag.find('\0') == std::string_view::npos ? RegionName::c_string : RegionName::handle - 1;
    state.region = region;
    return state;
}

MarkerThread::Place& MarkerThread::place_of(RegionState& state, RegionPart part, int cpu, bool roams) {
    const RegionState::PlaceKey key{group_, part, cpu, roams && cpu != all_cpus};
    auto& [recent_key, recent] = state.recent[static_cast<std::size_t>(part)];
    if (recent_key != key) [[unlikely]] {
        recent = &look_up_place(state, key);
        recent_key = key;
    }
    return *recent;
}

Accumulator* MarkerThread::private_accumulator(std::size_t slots) {
    auto zeros = std::make_unique<std::uint64_t[]>(Accumulator::size_for(slots) / sizeof(std::uint64_t));
    return reinterpret_cast<Accumulator*>(private_memory_.emplace_back(std::move(zeros)).get());
}

[[gnu::noinline]] MarkerThread::Place& MarkerThread::look_up_place(RegionState& state,
                                                                   const RegionState::PlaceKey& key) {
    if (const auto known = state.places.find(key); known != state.places.end()) return known->second;
    const SignalsBlocked blocked;
    const auto [group, part, cpu, roams] = key;
    Place place;
    context_->add_entries({state.region, group, part, cpu, reader_.counts_own_thread()}, place.entries);
    place.shared_entries = place.entries.size();

    const auto gauges = store_->layout(group).gauges_of(0);
    const auto add_private = [&](Accumulator* interval, Accumulator* sums) {
        Entry entry = place.entries.front();
        entry.interval = interval;
        entry.to = {sums, gauges, sums == interval};
        entry.extent = gauges.empty() ? ReadExtent::none : ReadExtent::own_cpu;
        place.entries.push_back(entry);
    };
    if (reader_.counts_own_thread() && !place.entries.empty())
        add_private(private_accumulator(gauges.size()), place.entries.front().to.sums);
    if (roams && part == RegionPart::inclusive && !place.entries.empty()) {
        Accumulator*& own = state.own[group];
        if (own == nullptr) own = private_accumulator(gauges.size());
        add_private(place.own = own, own);
    }
    return state.places.emplace(key, std::move(place)).first->second;
}

/// The nested place of the parent of a call on `cpu` at that index of the open calls; null at the top level.
MarkerThread::Place* MarkerThread::nested_place(std::size_t index, int cpu) {
    if (index == 0) return nullptr;
    const OpenCall& parent = *calls_[index - 1];
    return &place_of(*parent.state, RegionPart::nested, common_cpu(parent.cpu, cpu), false);
}

MarkerThread::OpenCall& MarkerThread::call_of(RegionState& state, int cpu, bool roams, Place& inclusive,
                                              Place* nested) {
    if (const auto known = inclusive.by_nested.find(nested); known != inclusive.by_nested.end()) return known->second;
    const SignalsBlocked blocked;
    // On a CPU that is not measured, nobody reads the number of calls.
    Accumulator* sums = inclusive.entries.empty() ? private_accumulator(0) : inclusive.entries.front().to.sums;
    OpenCall call{&state, cpu, roams, &inclusive, nested, {state.region, cpu == all_cpus}, sums, inclusive.entries};
    if (nested != nullptr) call.entries.insert(call.entries.end(), nested->entries.begin(), nested->entries.end());
    const auto begin = call.entries.begin(), end = call.entries.end();
    const auto gather = [&](auto from, ReadExtent extent) {
        return std::stable_partition(from, end, [&](const Entry& entry) { return entry.extent == extent; });
    };
    const auto timed = gather(begin, ReadExtent::own_cpu), rest = gather(timed, ReadExtent::none);
    call.timed = {timed, rest};
    call.of_engine = {rest, end};
    call.is_plain = timed - begin == 1 && rest == end;
    return inclusive.by_nested.emplace(nested, std::move(call)).first->second;
}

[[gnu::noinline]] void MarkerThread::note_parent(RegionState& state, Offset parent) {
    auto known = std::ranges::find(state.parents, parent);
    if (known == state.parents.end()) {
        const SignalsBlocked blocked;
        store_->add_parent(state.region, parent);
        known = state.parents.insert(known, parent);
    }
    std::iter_swap(known, state.parents.begin());
}

[[gnu::noinline]] void MarkerThread::make_room_for_call() {
    const SignalsBlocked blocked;
    published_ = store_->calls_of(shared_, calls_.size() + 1);
    room_for_calls_.resize(published_.size());
    calls_ = std::span(room_for_calls_).first(calls_.size());
}

/// Finds out where the thread is, holds it there if it is unpinned, and with `brings_calls` moves its open calls there.
[[gnu::noinline]] void MarkerThread::arrive(bool brings_calls) {
    const bool own_thread = reader_.counts_own_thread();
    const int cpu = own_thread ? ::sched_getcpu() : hold_.take(calls_.size(), context_->domains);
    roams_ = own_thread || hold_.is_held();
    ++version_;
    steady_cpu_ = cpu == cpu_ ? cpu : no_cpu;
    if (std::exchange(seen_on_, cpu) != cpu) reader_.note_move();
    if (cpu == cpu_) return;
    if (!calls_.empty()) {
        invalidate_moved(cpu);
        // Counters that follow the thread are booked where its outermost call began.
        if (own_thread || !brings_calls) return;
        leave_cpu();
    }
    enter_cpu(cpu);
}

inline int MarkerThread::cpu_for(std::string_view tag, Coverage coverage) {
    if (::sched_getcpu() != steady_cpu_ || hold_.affinity_has_changed()) [[unlikely]]
        arrive(true);
    if (coverage == Coverage::measured_cpus) [[unlikely]] {
        if (!reader_.counts_own_thread()) return all_cpus;
        throw Error(EFAULT,
                    "region '{}' cannot cover all CPUs, as perf_event counts only its own thread here; use the daemon",
                    tag);
    }
    if (!measured_) [[unlikely]]
        throw Error(EFAULT,
                    "region '{}' is partial: it ran on CPU {}, which is not among the measured CPUs ({}); "
                    "pin the program with -C, or measure that CPU too",
                    tag, cpu_, format_cpu_list(context_->measurement->cpus()));
    return cpu_;
}

void MarkerThread::after_call() noexcept {
    epoch_when_seen_ = epoch_;
    hold_.settle(calls_.size());
    if (roams_ && !hold_.is_held() && !reader_.counts_own_thread()) steady_cpu_ = no_cpu;
    hold_.watch_moves(calls_.empty() ? nullptr : this);
}

void MarkerThread::note_threads(RegionState& state) const noexcept {
    if (std::exchange(state.known_as_threaded, true)) return;
    if (RegionFlags* flags = store_->flags(state.region)) flags->threaded = 1;
}

void MarkerThread::declare(std::string_view tag, Coverage coverage) {
    try {
        RegionState* state = find_state(tag);
        if (state == nullptr) state = &add_state(tag);
        const int cpu = cpu_for(tag, coverage);
        if (state->declared_on == no_cpu) state->declared_on = cpu;
        if (calls_.size() == published_.size()) make_room_for_call();
        for (const Entry& entry : place_of(*state, RegionPart::inclusive, cpu, roams_).entries)
            reader_.prepare(entry.extent);
        if (cpu != all_cpus) reader_.locate();
    } catch (const Error&) {
        after_call();
        throw;
    }
    after_call();
    if (reader_.failure()) fail();
}

void MarkerThread::start(RegionName name, Coverage coverage) {
    if (std::exchange(owes_failure_, false)) [[unlikely]]
        fail();
    RegionState* state = find_state(name);
    if (state != nullptr && state->depth != 0) [[unlikely]] {
        ++state->depth;
        return;
    }
    const std::size_t index = calls_.size();
    OpenCall* call = nullptr;
    try {
        if (state == nullptr) [[unlikely]] {
            add_state(name.tag());
            state = look_up_state(name);
        }
        const int cpu = cpu_for(state->tag, coverage);
        Place& inclusive = place_of(*state, RegionPart::inclusive, cpu, roams_);
        call = &call_of(*state, cpu, roams_, inclusive, nested_place(index, cpu));
        const Offset parent = index != 0 ? innermost_->state->region : 0;
        if (state->parents.empty() || state->parents.front() != parent) [[unlikely]]
            note_parent(*state, parent);
        if (index == published_.size()) [[unlikely]]
            make_room_for_call();
    } catch (const std::exception& failure) {
        store_->add_problem({failure.what(), RegionProblem::Kind::dropped, true});
        after_call();
        throw;
    }
    std::size_t own_reads = 0;
    if (call->cpu != all_cpus) {
        state->repeat = call;
        state->repeat_parent = innermost_;
        state->repeat_version = version_;
        own_reads = reader_.locate();
        take_short_path(own_reads);
    }
    if (own_reads != 0) {
        push(*call);
        enter_slowly(call->of_engine);
        // Ends a hold that lasts for this marker only, as it was needed just while waiting for the engine.
        after_call();
    }
    const bool entered = own_reads != 0 ? paths_.enter(*this) : push_and_enter(*call);
    if (own_reads == 0) after_call();
    if (!entered) [[unlikely]] {
        owes_failure_ = false;
        fail();
    }
}

/// Lets the next calls take the short path for `count` counters read by RDPMC. With 0, it is not taken while RDPMC may
/// yet become possible, since only the long path tries that.
void MarkerThread::take_short_path(std::size_t count) noexcept {
    choose_paths(count);
    const bool is_ready = count != 0 || (!reader_.may_locate() && !reader_.failure());
    if (is_ready && short_epochs_[count].load(relaxed) == epoch_) return;
    leave_short_path();
    if (is_ready) short_epochs_[count].store(epoch_, relaxed);
}

[[gnu::flatten]] void MarkerThread::enter_slowly(std::span<Entry> entries) noexcept {
    enter_all(std::array{entries}, [&](ReadExtent extent) { return reader_.read_at_entry(extent); });
}

/// Enters, with a reading from the engine, the accumulators that the thread could not enter with RDPMC.
bool MarkerThread::finish_entering(std::span<Entry> entries) noexcept {
    enter_slowly(entries);
    if (!reader_.is_located()) leave_short_path();
    return !reader_.failure() || end_failed_call();
}

/// Ends a call whose Start failed, leaving its sums unavailable. The program will not stop what failed to start.
bool MarkerThread::end_failed_call() noexcept { return leave_and_pop(*innermost_); }

[[gnu::flatten]] void MarkerThread::leave_slowly(std::span<Entry> entries) noexcept { leave_entries(entries); }

void MarkerThread::stop(RegionName name) {
    if (std::exchange(owes_failure_, false)) [[unlikely]]
        fail();
    RegionState* state = find_state(name);
    if (state == nullptr || state->depth == 0) [[unlikely]]
        throw Error(EFAULT, "region '{}' was stopped by a thread that has not started it; start it first", name.tag());
    if (state->depth > 1) [[unlikely]] {
        --state->depth;
        return;
    }
    if (::sched_getcpu() != steady_cpu_) [[unlikely]]
        arrive(false);
    if (innermost_->state != state) [[unlikely]]
        bring_to_top(*state);
    leave_and_pop(*innermost_);
    after_call();
    if (std::exchange(owes_failure_, false)) [[unlikely]]
        fail();
}

void MarkerThread::report(std::string text, RegionProblem::Kind kind) const noexcept {
    warn_once(text);
    store_->add_problem({std::move(text), kind, true});
}

void MarkerThread::report_other_source() const noexcept {
    const SignalsBlocked blocked;
    store_->add_problem(
        {"processes that each have counters of their own, as in direct and perf mode, overlapped in a region, so what "
         "they share cannot be added up; use the daemon",
         RegionProblem::Kind::cause});
}

void MarkerThread::fail() const { throw Error(reader_.failure().value_or(Error(EIO, "the counters cannot be read"))); }

}  // namespace pmugate::markers
