// Lists the calling thread's CPUs. pmugated does not need that, so it does not link this file.
#include "common/base/cpu_mask.hpp"

namespace pmugate::inline base {

std::vector<int> affinity() {
    const auto mask = CpuMask::of_this_thread();
    const auto count = static_cast<std::size_t>(mask.count());
    std::vector<int> cpus;
    for (int cpu = 0; cpus.size() < count; ++cpu)
        if (mask.has(cpu)) cpus.push_back(cpu);
    return cpus;
}

}  // namespace pmugate::inline base
