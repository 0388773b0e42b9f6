// The one form in which the daemon's helpers call perf_event_open: for a whole CPU, and never for a task or a cgroup.
#pragma once

#include "common/base/cpus.hpp"
#include "common/perf/kernel.hpp"

namespace pmugate::daemon {

inline constexpr long no_task = -1;

inline int open_on_cpu(const perf_event_attr& attributes, int cpu, int leader) {
    return static_cast<int>(::syscall(SYS_perf_event_open, &attributes, no_task, cpu, leader, PERF_FLAG_FD_CLOEXEC));
}

/// Whether this process may count whole CPUs, which it tries with a dummy event. Sets errno if it may not.
inline bool may_count_whole_cpus() {
    const auto trial = perf::perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, {});
    return static_cast<bool>(Descriptor(open_on_cpu(trial, affinity().at(0), -1)));
}

}  // namespace pmugate::daemon
