// Tells whether a thread is in a marker call, and lets a thread of any process keep it out of the next one.
//
// It does the job of a mutex for each thread, in two instructions on the marker's path. Whoever stops threads holds the
// lock of their `SharedLease` until it resumes them, so a stopped thread waits on that lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "client/base/signals.hpp"
#include "client/markers/process_mutex.hpp"

namespace pmugate::markers {

class CallFlag {
public:
    /// Keeps the flag set while it lives. For the thread itself.
    class Call {
    public:
        /// Throws EDEADLK in a signal handler that has interrupted another call.
        Call(CallFlag& flag, ProcessMutex& lease_lock) : flag_(flag) {
            if (!flag.try_enter()) [[unlikely]]
                flag.enter_when_resumed(lease_lock);
        }
        Call(const Call&) = delete;
        ~Call() { flag_.leave(); }

    private:
        CallFlag& flag_;
    };

    /// What a `Call` does, for a caller that must neither wait nor throw.
    bool try_enter() noexcept {
        std::uint32_t idle = 0;
        return word_.compare_exchange_strong(idle, in_call);
    }
    void leave() noexcept { word_.fetch_and(stopped); }

    void stop() noexcept { word_.fetch_or(stopped); }
    void resume() noexcept { word_.fetch_and(~stopped); }
    bool is_in_call() const noexcept { return (word_ & in_call) != 0; }
    /// Marks the thread's call in progress, if any, as interrupted by a signal handler that closes the markers. Only
    /// the thread itself calls this. No other thread may wait for such a call, since the handler may be waiting for it.
    void note_interruption() noexcept {
        if (is_in_call()) word_.fetch_or(interrupted);
    }
    bool is_interrupted() const noexcept { return (word_ & interrupted) != 0; }
    /// Resets the flag for a new thread, as the thread that had it may have died in a call.
    void clear() noexcept { word_ = 0; }

private:
    static constexpr std::uint32_t in_call = 1, stopped = 2, interrupted = 4;

    [[gnu::noinline]] void enter_when_resumed(ProcessMutex& lease_lock) {
        if (is_in_call()) throw Error(EDEADLK, "{}", marker_in_handler);
        // Signals wait: a handler that exits between wake-up and locking would leave the other waiters asleep.
        const SignalsBlocked blocked;
        // Clearing `stopped` under the lock also frees this thread if the one that stopped it has died.
        const std::lock_guard lock(lease_lock);
        word_ = in_call;
    }

    std::atomic<std::uint32_t> word_{0};
};

}  // namespace pmugate::markers
