// What the gate tells threads that read their CPU's counters with RDPMC. The gate does not see those reads, so it
// *watches* such counters: it checks them for interference on its timer.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/base/cpus.hpp"

namespace pmugate::inline model {

/// Memory that the gate writes, and its clients can only read. It fills whole pages.
struct alignas(4096) WatchPage {
    std::atomic<std::uint64_t> checked_at;  ///< when the latest check of all watched counters began
    /// A number for each CPU, by which a thread learns that it must ask the gate again. It rises before one of the
    /// CPU's counters stops, restarts or is set back, and when a lease there ends.
    std::array<std::atomic<std::uint32_t>, max_cpus> changes;
};

/// The page of this process's gate. The daemon maps a memory file over it, so that clients can map it too.
inline constinit WatchPage watch_page{};

inline void note_change_on(int cpu) noexcept { ++watch_page.changes[static_cast<std::size_t>(cpu)]; }

struct CounterWatch {
    std::shared_ptr<const WatchPage> page;  ///< null if there is none
    /// The address of each slot's count register. It is 0 unless the counter runs and will never wrap.
    std::vector<std::uint32_t> registers;
};

}  // namespace pmugate::inline model
