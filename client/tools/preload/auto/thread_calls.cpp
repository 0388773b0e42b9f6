#include "client/tools/preload/auto/thread_calls.hpp"

#include <pthread.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include "client/tools/preload/auto/loaded_objects.hpp"

namespace pmugate::tools {
namespace {

using launch::tsc_now;
using Role = SiteCall::Role;

/// What a thread's first marker costs, in pairs. Nested teams of GCC's runtime get new threads for every call.
constexpr std::int64_t new_thread_cost = 32;

/// The alignment of a thread's state. It gets pages of its own, as other CPUs' prefetchers stay within a page.
constexpr std::size_t page = 4096;

constinit pthread_key_t thread_key{};
/// The states of threads that have ended. Using them again keeps short-lived threads from filling the launcher's file,
/// and from each bringing a fresh budget.
constinit std::array<std::atomic<ThreadCalls*>, 1024> spare_states{};

std::uint64_t since(std::uint64_t start, std::uint64_t now) { return now - std::min(start, now); }

}  // namespace

ThreadCalls* ThreadCalls::create() {
    // This key is older than the markers' own, so a thread's calls end before the markers drop them.
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ::pthread_once(&once, [] {
        if (::pthread_key_create(&thread_key, end_thread) != 0) nobody_measures = true;
        ::pthread_atfork(nullptr, nullptr, forget_after_fork);
    });
    if (nobody_measures) return nullptr;
    ThreadCalls* calls = nullptr;
    for (auto& spare : spare_states)
        if (spare != nullptr && (calls = spare.exchange(nullptr)) != nullptr) break;
    if (void* memory = calls == nullptr ? allocate_apart(sizeof(ThreadCalls), page) : nullptr)
        calls = new (memory) ThreadCalls;
    ::pthread_setspecific(thread_key, calls);
    return calls;
}

void ThreadCalls::end_thread(void* state) {
    auto* calls = static_cast<ThreadCalls*>(state);
    is_busy_ = true;  // for good, as the destructors of other keys may be instrumented
    current_ = nullptr;
    calls->end_all();
    calls->has_used_markers_ = false;
    calls->stack_begin = calls->stack_size = 0;
    for (auto& spare : spare_states)
        if (ThreadCalls* none = nullptr; spare.compare_exchange_strong(none, calls)) return;
    std::free(calls->uses_);
    std::free(calls);
}

/// Makes a forked child forget the open regions and the counts of folded calls, which stay the parent's.
void ThreadCalls::forget_after_fork() {
    for (auto& spare : spare_states) spare = nullptr;
    ThreadCalls* calls = current_;
    if (calls == nullptr) return;
    for (SiteCall* call = calls->top_; call != calls->calls_.data(); --call) {
        call->site = nullptr;
        call->measured = call->in_region = false;
    }
    std::ranges::fill(std::span(calls->uses_, calls->use_count_), Use{});
}

Site* ThreadCalls::first_site(SiteKind kind, std::uint64_t key, const void* code, std::string_view label) {
    Site* site = add_site(kind, key, code, label);
    if (site != nullptr && !label.empty() && budget_.folds_new_site(tsc_now())) site->folded = true;
    return site;
}

ThreadCalls::Use* ThreadCalls::use_of(const Site& site) {
    if (site.index >= use_count_) {
        const std::uint32_t count = 2 * site.index + 16;
        auto* more = static_cast<Use*>(allocate_apart(count * sizeof(Use), page));
        if (more == nullptr) return nullptr;
        std::uninitialized_fill(std::uninitialized_copy_n(uses_, use_count_, more), more + count, Use{});
        std::free(std::exchange(uses_, more));
        use_count_ = count;
    }
    return &uses_[site.index];
}

SiteCall* ThreadCalls::begin(Site* site, Role role) {
    end_left_calls();
    if (top_ == &calls_.back()) return nullptr;
    Use* use = site != nullptr ? use_of(*site) : nullptr;
    SiteCall& call = *++top_ = {.role = role};
    if (role == Role::function) function_ = &call;
    if (use == nullptr || use->open) return &call;
    if (role != Role::member && use->record == nullptr && (use->record = add_calls_record(*site)) == nullptr)
        return &call;

    call.site = site;
    call.measured = role == Role::member || !site->folded.load(std::memory_order_relaxed);
    use->open = role != Role::fork;
    if (role == Role::member) return enter_region(call), &call;
    ++(call.measured ? use->record->measured : use->record->folded).calls;
    if (call.measured && site->record->at_top_level == 0 && is_outside_regions()) site->record->at_top_level = 1;
    if (call.measured && role != Role::fork) enter_region(call);
    call.began = tsc_now();
    return &call;
}

void ThreadCalls::enter_region(SiteCall& call) {
    const std::uint64_t before = tsc_now();
    call.in_region = start_region(*call.site);
    call.start_cost = since(before, tsc_now());
    if (std::exchange(has_used_markers_, true)) return;
    if (call.role == Role::member) call.site->has_new_thread = true;
    // The first marker has registered the exit handler that reports open regions, and this one must run before it.
    static constinit std::atomic<bool> registered = false;
    if (!registered.exchange(true)) std::atexit([] { with([](ThreadCalls& calls) { calls.end_all(); }); });
}

void ThreadCalls::leave_region(SiteCall& call) {
    if (!std::exchange(call.in_region, false)) return;
    const std::uint64_t before = tsc_now();
    stop_region(*call.site);
    const std::uint64_t now = tsc_now();
    budget_.observe_pair(call.start_cost + since(before, now));
    budget_.spend(1, now);
}

void ThreadCalls::finish(SiteCall& open) {
    SiteCall call = std::exchange(open, {.role = Role::ended});
    if (call.site == nullptr) return;
    Site& site = *call.site;
    Use& use = uses_[site.index];
    use.open = false;
    const std::uint64_t now = tsc_now(), duration = since(call.began, now);
    leave_region(call);
    if (call.role == Role::member) return;
    (call.measured ? use.record->measured : use.record->folded).ticks += duration;
    if (call.measured) {
        if (site.has_new_thread && site.has_new_thread.exchange(false)) budget_.spend(new_thread_cost, tsc_now());
        use.history.add(duration, now);
        if (budget_.folds(use.history)) site.folded = true;
    } else if (budget_.unfolds(use.history, duration, now)) {
        site.folded = false;
    }
}

void ThreadCalls::drop_ended_calls() {
    while (top_->role == Role::ended) --top_;
    while (function_ != calls_.data() && function_->role != Role::function) --function_;
}

void ThreadCalls::end_inside(const SiteCall& call) {
    for (SiteCall* inner = top_; inner > &call; --inner)
        if (inner->role != Role::detached) finish(*inner);
    drop_ended_calls();
}

void ThreadCalls::end(SiteCall& call) {
    if (call.role != Role::detached) end_inside(call);
    finish(call);
    drop_ended_calls();
}

void ThreadCalls::end_all() {
    while (top_ != calls_.data()) end(*top_);
}

void ThreadCalls::end_left_calls() {
    // Searches from the outermost call, as the return slots of inner calls that were left too may still be intact.
    for (SiteCall* call = &calls_[1]; call <= top_; ++call)
        if (call->return_slot.is_left()) return end(*call);
}

}  // namespace pmugate::tools
