// Keeps an unpinned thread on one CPU while it is inside a region. Counters belong to CPUs, so a thread that the
// scheduler moved would leave its counts behind.
//
// Threads and processes inherit their creator's affinity. So the hold lasts from Start to Stop only where that does no
// harm: under libpmugate-hold.so, which hides it, and in an OpenMP team, whose threads all exist. Elsewhere it lasts
// for one marker call, since waiting for the daemon invites the scheduler to wake the thread on another CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

#include "client/markers/hold_state.hpp"
#include "client/markers/layout.hpp"

namespace pmugate::markers {

bool in_openmp_team();

/// One thread's hold on a CPU. Only that thread may call it.
class CpuHold {
public:
    /// `occupants` has a word for each CPU: the number of unpinned threads that are inside a region there, times
    /// `one_occupant`, plus the microsecond at which the latest came.
    CpuHold(std::span<std::atomic<std::uint64_t>> occupants, void (*on_move)(void*, bool));

    /// Confines the thread, unless it is pinned, and gives its CPU. `depth` is its number of open calls; with none it
    /// may be moved to a free CPU among `measured`.
    int take(std::size_t depth, const DomainMap& measured);
    /// Ends the hold, unless it lasts until Stop and a call that began under it is among the `depth` still open.
    void settle(std::size_t depth) noexcept {
        if (needs_settling()) [[unlikely]]
            let_go(depth);
    }
    bool needs_settling() const noexcept { return (held_ & occupied_) >= 0; }
    /// Whether the program has set the thread's affinity since the last `take`.
    bool affinity_has_changed() const { return state_->affinity_changed; }
    bool is_held() const { return held_ >= 0; }

    /// See `HoldState::context`.
    void watch_moves(void* context) noexcept { state_->context = context; }

private:
    static constexpr std::uint64_t one_occupant = std::uint64_t{1} << 46;

    int choose_cpu(int current, const DomainMap& measured);
    void let_go(std::size_t depth) noexcept;
    bool apply(const CpuMask& mask) noexcept;

    std::span<std::atomic<std::uint64_t>> occupants_;
    HoldState unread_{};  ///< stands in for the state if libpmugate-hold.so is not loaded
    HoldState* state_;
    std::unique_ptr<CpuMask> own_mask_ = std::make_unique<CpuMask>();
    int held_ = -1;      ///< the CPU that the thread is confined to
    int occupied_ = -1;  ///< the CPU among whose occupants it is counted
    std::size_t lasts_from_depth_ = 0;
};

}  // namespace pmugate::markers
