// One thread's open calls of sites. A call is measured with markers, or only counted and timed if its site is folded.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "client/tools/preload/auto/budget.hpp"
#include "client/tools/preload/auto/sites.hpp"

namespace pmugate::tools {

struct SiteCall {
    enum class Role : std::uint8_t {
        plain,
        function,
        fork,      ///< the whole of a parallel construct, on the thread that met it; it has no markers of its own
        member,    ///< one thread's part of that
        detached,  ///< it may begin in one function and end in another, so it ends with no other call
        ended,     ///< it has ended, but keeps its place as a detached call inside it is still open
    };
    /// Where a call's return address lies on the stack. Once that has changed, a longjmp or an exception has left it.
    struct ReturnSlot {
        const void* const* place = &no_address;
        const void* address = nullptr;

        bool is_left() const { return *place != address; }
    };
    static constexpr const void* no_address = nullptr;

    Site* site = nullptr;  ///< null for a call that only holds a place among the others
    Role role = Role::plain;
    bool measured = false;
    bool in_region = false;  ///< a member leaves its region before its call ends
    std::uint64_t began = 0, start_cost = 0;
    ReturnSlot return_slot;
    const void* id = nullptr;            ///< for whoever must find the call again, such as a function's address
    std::uintptr_t stack = UINTPTR_MAX;  ///< all that runs inside the call has its stack pointer at or below this

    // Of a function.
    std::array<std::uintptr_t, 2> entry{};  ///< the stack pointer and the return address of its entry hook
    unsigned inner_calls = 0;               ///< its open recursive calls
    bool forbids_regions = false;           ///< no region may start for it, or inside it
};

class ThreadCalls {
public:
    /// What this thread knows of one site.
    struct Use {
        launch::CallsRecord* record;  ///< null until the thread has made a call itself
        bool open;
        CallHistory history;
    };

    /// The calling thread's state. Null if it has none yet, or is inside this library already, as in a signal handler.
    static ThreadCalls* current() { return current_; }

    /// Runs `action` on the calling thread's state, unless nobody measures or the thread is inside this library
    /// already.
    template <typename Action>
    static auto with(const Action& action) -> decltype(action(*current())) {
        if (is_busy_ || nobody_measures.load(std::memory_order_relaxed)) return decltype(action(*current()))();
        const Busy busy;
        return busy.calls != nullptr ? action(*busy.calls) : decltype(action(*current()))();
    }

    /// Finds or adds a site; see `add_site`.
    Site* site(SiteKind kind, std::uint64_t key, const void* code, std::string_view label = {}) {
        Site* known = find_site(kind, key);
        return known != nullptr ? known : first_site(kind, key, code, label);
    }
    /// This thread's `Use` of a site, without allocating. Before its first call of the site, that is null or empty.
    Use* known_use(const Site& site) { return site.index < use_count_ ? &uses_[site.index] : nullptr; }

    /// Opens a call of a site; null if calls nest too deeply. Of a site's recursive calls, only the outermost counts.
    SiteCall* begin(Site* site, SiteCall::Role role = SiteCall::Role::plain);
    /// Ends a call and the calls inside it. A detached call neither ends others nor ends with them.
    void end(SiteCall& call);
    void end_inside(const SiteCall& call);
    /// Ends the calls that a longjmp or an exception has left.
    void end_left_calls();
    void enter_region(SiteCall& call);
    void leave_region(SiteCall& call);

    /// With no such call open, these give one that has no site.
    SiteCall& innermost() { return *top_; }
    SiteCall& innermost_function() { return *function_; }
    template <typename Predicate>
    SiteCall* innermost(const Predicate& is_wanted) {
        for (SiteCall* call = top_; call != calls_.data(); --call)
            if (is_wanted(*call)) return call;
        return nullptr;
    }

    /// The bounds of the thread's stack, for the function hooks; both are 0 until those have looked.
    std::uintptr_t stack_begin = 0, stack_size = 0;

private:
    struct Busy {
        Busy() {
            is_busy_ = true;
            calls = current_ != nullptr ? current_ : create();
            current_ = nullptr;
            std::atomic_signal_fence(std::memory_order_seq_cst);
        }
        ~Busy() {
            std::atomic_signal_fence(std::memory_order_seq_cst);
            current_ = calls;
            is_busy_ = false;
            errno = code;
        }
        const int code = errno;
        ThreadCalls* calls;
    };

    static ThreadCalls* create();
    static void end_thread(void* state);
    static void forget_after_fork();
    Site* first_site(SiteKind kind, std::uint64_t key, const void* code, std::string_view label);
    Use* use_of(const Site& site);
    void finish(SiteCall& call);
    void drop_ended_calls();
    void end_all();

    [[gnu::tls_model("initial-exec")]] static inline constinit thread_local ThreadCalls* current_ = nullptr;
    [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool is_busy_ = false;

    std::array<SiteCall, 256> calls_;  ///< outermost first, after one that never ends
    SiteCall *top_ = calls_.data(), *function_ = calls_.data();
    Use* uses_ = nullptr;  ///< by `Site::index`
    std::uint32_t use_count_ = 0;
    bool has_used_markers_ = false;
    MarkerBudget budget_;
};

inline void end_call(SiteCall* call) {
    if (call != nullptr) ThreadCalls::with([&](ThreadCalls& calls) { calls.end(*call); });
}

}  // namespace pmugate::tools
