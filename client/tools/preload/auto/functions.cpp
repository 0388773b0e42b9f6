// The hooks that code built with -finstrument-functions calls, which make a region of each function.
//
// They run for every call of the smallest function, so a folded call only raises a count, and has no `SiteCall`.
#include <pthread.h>
#include <unwind.h>

#include "client/tools/preload/auto/loaded_objects.hpp"
#include "client/tools/preload/auto/thread_calls.hpp"

namespace pmugate::tools {
namespace {

/// One in so many calls of a folded function is timed, to notice when they have become long.
constexpr std::uint64_t calls_per_sample = 256;

/// Whether the thread runs on its own stack. A coroutine's calls do not nest with the thread's, and are left out.
bool is_own_stack(const ThreadCalls& calls, std::uintptr_t stack) {
    return stack - calls.stack_begin < calls.stack_size;
}

void find_own_stack(ThreadCalls& calls) {
    pthread_attr_t attributes;
    if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) {
        calls.stack_size = UINTPTR_MAX;
        return;
    }
    void* begin = nullptr;
    ::pthread_attr_getstack(&attributes, &begin, &calls.stack_size);
    calls.stack_begin = key_of(begin);
    ::pthread_attr_destroy(&attributes);
}

/// What the stack says of a function that has just been entered.
struct Callers {
    SiteCall::ReturnSlot return_slot;
    /// It runs in a signal handler, or for the markers, as a program's own `operator new` does. No region may start.
    bool forbid_regions = false;
};

/// Walks up from the entry hook at `stack`, to the call at `outer_stack`, whose callers have been looked at before.
Callers find_callers(const void* return_address, std::uintptr_t stack, std::uintptr_t outer_stack) {
    struct Walk {
        const void* return_address;
        std::uintptr_t stack, outer_stack;
        int frames = 0;
        Callers found;
    } walk{return_address, stack, outer_stack};
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* context) {
            constexpr int most_frames = 24;
            auto& state = *static_cast<Walk*>(context);
            // This is the stack pointer that the frame has when its callee returns.
            const std::uintptr_t above = _Unwind_GetCFA(frame);
            if (above <= state.stack) return _URC_NO_REASON;
            const auto* slot = reinterpret_cast<const void* const*>(above) - 1;
            if (state.frames++ == 0 && *slot == state.return_address) state.found.return_slot = {slot, *slot};
            int was_interrupted = 0;
            const auto* code = reinterpret_cast<const void*>(_Unwind_GetIPInfo(frame, &was_interrupted));
            state.found.forbid_regions = was_interrupted != 0 || is_marker_code(code);
            const bool is_done = state.found.forbid_regions || above > state.outer_stack || state.frames == most_frames;
            return is_done ? _URC_END_OF_STACK : _URC_NO_REASON;
        },
        &walk);
    return walk.found;
}

/// Ends the calls that a longjmp or an exception has left without their exit hooks.
void end_left_calls(ThreadCalls& calls, std::uintptr_t stack) {
    while (calls.innermost_function().stack < stack) calls.end(calls.innermost_function());
    calls.end_left_calls();
}

/// Whether a call needs no `SiteCall`, being inside another of its function, or folded and now counted.
[[gnu::always_inline]] inline bool passes_unseen(ThreadCalls& calls, const void* function) {
    const Site* site = find_site(SiteKind::function, key_of(function));
    const ThreadCalls::Use* use = site != nullptr ? calls.known_use(*site) : nullptr;
    if (use == nullptr || use->open) return use != nullptr;
    if (use->record == nullptr || !site->folded.load(std::memory_order_relaxed) ||
        use->record->folded.calls % calls_per_sample == 0 || MarkerBudget::may_unfold_soon(use->history)) [[unlikely]]
        return false;
    ++use->record->folded.calls;
    return true;
}

[[gnu::noinline]] void enter_function(const void* function, const void* return_address, std::uintptr_t stack,
                                      std::uintptr_t hook_caller) {
    const std::array entry{stack, hook_caller};
    ThreadCalls::with([&](ThreadCalls& calls) {
        if (calls.stack_size == 0) find_own_stack(calls);
        if (!is_own_stack(calls, stack)) return;
        end_left_calls(calls, stack);
        // A call that begins just where the open one did is not inside it.
        if (calls.innermost_function().entry == entry) calls.end(calls.innermost_function());
        SiteCall& outer = calls.innermost_function();
        if (outer.id == function) return void(++outer.inner_calls);
        if (outer.forbids_regions) return;

        Site* site = find_site(SiteKind::function, key_of(function));
        const ThreadCalls::Use* use = site != nullptr ? calls.known_use(*site) : nullptr;
        if (use != nullptr && use->open) return;
        // The unwinder is too slow for the samples of a folded function.
        const bool is_sample = use != nullptr && use->record != nullptr && site->folded;
        const std::uint64_t before = launch::tsc_now();
        const Callers callers = is_sample ? Callers{} : find_callers(return_address, stack, outer.stack);
        const std::uint64_t walked = launch::tsc_now();
        site = callers.forbid_regions ? nullptr : calls.site(SiteKind::function, key_of(function), function);
        SiteCall* call = calls.begin(site, SiteCall::Role::function);
        if (call == nullptr) return;
        call->start_cost += walked - std::min(walked, before);
        call->id = function;
        call->return_slot = callers.return_slot;
        call->stack = callers.return_slot.address != nullptr ? key_of(callers.return_slot.place) : stack;
        call->entry = entry;
        call->forbids_regions = callers.forbid_regions;
    });
}

[[gnu::noinline]] void leave_function(const void* function, std::uintptr_t stack) {
    ThreadCalls::with([&](ThreadCalls& calls) {
        // Ends abandoned calls, but not this function's, which looks abandoned too after a tail jump to the hook.
        while (calls.innermost_function().id != function && calls.innermost_function().stack < stack)
            calls.end(calls.innermost_function());
        SiteCall& own = calls.innermost_function();
        if (own.id == function && own.inner_calls-- == 0) calls.end(own);
    });
}

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate::tools;

STAND_IN void __cyg_profile_func_enter(void* function, void* return_address) {
    const std::uintptr_t stack = key_of(__builtin_dwarf_cfa()), hook_caller = key_of(__builtin_return_address(0));
    ThreadCalls* calls = ThreadCalls::current();
    if (calls != nullptr && is_own_stack(*calls, stack)) [[likely]] {
        SiteCall& outer = calls->innermost_function();
        if (stack <= outer.stack && !outer.return_slot.is_left()) [[likely]] {
            if (outer.id != function && passes_unseen(*calls, function)) [[likely]]
                return;
            if (outer.id == function && (stack != outer.entry[0] || hook_caller != outer.entry[1]))
                return void(++outer.inner_calls);
        }
    }
    enter_function(function, return_address, stack, hook_caller);
}

STAND_IN void __cyg_profile_func_exit(void* function, void*) {
    const std::uintptr_t stack = key_of(__builtin_dwarf_cfa());
    ThreadCalls* calls = ThreadCalls::current();
    if (calls == nullptr) return;
    SiteCall& own = calls->innermost_function();
    if ((own.id != function && stack <= own.stack) || !is_own_stack(*calls, stack)) [[likely]]
        return;
    if (own.id == function && own.inner_calls != 0)
        --own.inner_calls;
    else
        leave_function(function, stack);
}
