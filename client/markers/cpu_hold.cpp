#include "client/markers/cpu_hold.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <tuple>
#include <utility>

// Null unless the program has an OpenMP runtime.
extern "C" [[gnu::weak, gnu::visibility("default")]] int omp_in_parallel();

namespace pmugate::markers {

bool in_openmp_team() { return omp_in_parallel != nullptr && omp_in_parallel() != 0; }

CpuHold::CpuHold(std::span<std::atomic<std::uint64_t>> occupants, void (*on_move)(void*, bool))
    : occupants_(occupants) {
    static const auto state_of_thread = reinterpret_cast<HoldState* (*)()>(::dlsym(RTLD_DEFAULT, hold_state_function));
    state_ = state_of_thread != nullptr ? state_of_thread() : &unread_;
    state_->on_move = on_move;
}

/// Sets the thread's affinity, without libpmugate-hold.so reporting that as a move by the program.
bool CpuHold::apply(const CpuMask& mask) noexcept {
    void* context = std::exchange(state_->context, nullptr);
    const bool applied = mask.apply_to_this_thread();
    state_->context = context;
    state_->affinity_changed = false;
    return applied;
}

/// Picks a CPU for the thread, a free one if it can, as two threads on one would take turns and count each other's
/// work. With none free it joins the thread that has been held longest, which most likely waits in an outer region.
int CpuHold::choose_cpu(int current, const DomainMap& measured) {
    const auto& cpus = measured.cpus();
    const auto* here = measured.find(0, current);
    for (;;) {
        int best = -1;
        std::uint64_t least = UINT64_MAX;
        for (std::size_t step = 0, first = here != nullptr ? here->first_row : 0;
             step < cpus.size() && least >= one_occupant; ++step) {
            const int cpu = cpus[(first + step) % cpus.size()].id;
            const std::uint64_t word = occupants_[static_cast<std::size_t>(cpu)];
            if (own_mask_->has(cpu) && word < least) std::tie(best, least) = std::pair(cpu, word);
        }
        // A thread that the user did not ask to measure is not crowded onto the measured CPUs.
        if (best < 0 || (here == nullptr && least >= one_occupant)) return current;
        const std::uint64_t joined = (least / one_occupant + 1) * one_occupant + monotonic_now() / 1000 % one_occupant;
        if (occupants_[static_cast<std::size_t>(best)].compare_exchange_strong(least, joined)) return occupied_ = best;
    }
}

int CpuHold::take(std::size_t depth, const DomainMap& measured) {
    int cpu = ::sched_getcpu();
    state_->affinity_changed = false;
    if (cpu == held_) return cpu;
    // A held thread that is on another CPU was moved by the program, so its new affinity is taken as its own.
    held_ = -1;
    state_->own_mask = nullptr;
    *own_mask_ = CpuMask::of_this_thread();
    if (own_mask_->count() == 1) return ::sched_getcpu();

    if (depth == 0) cpu = choose_cpu(cpu, measured);
    CpuMask only;
    only.add(cpu);
    if (!apply(only)) return ::sched_getcpu();
    held_ = state_->cpu = cpu;
    state_->own_mask = own_mask_.get();
    lasts_from_depth_ = state_ != &unread_ ? 1 : in_openmp_team() ? depth + 1 : SIZE_MAX;
    return cpu;
}

void CpuHold::let_go(std::size_t depth) noexcept {
    if (depth == 0 && occupied_ >= 0)
        occupants_[static_cast<std::size_t>(std::exchange(occupied_, -1))] -= one_occupant;
    if (held_ < 0 || depth >= lasts_from_depth_) return;
    state_->own_mask = nullptr;
    // Restores the thread's own affinity, unless somebody has set another meanwhile.
    if (const auto now = CpuMask::of_this_thread(); now.count() == 1 && now.has(held_)) apply(*own_mask_);
    held_ = -1;
}

}  // namespace pmugate::markers
