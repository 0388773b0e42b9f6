// Counts context switches and migrations without privilege. They happen in kernel mode, so their events read 0 for a
// user who may count user mode only. The kernel still tells such a user of each switch of their own threads, as a
// record in a ring.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "common/model/node.hpp"
#include "common/perf/kernel.hpp"
#include "common/perf/source.hpp"

namespace pmugate::backends {

enum SwitchTotal : std::size_t { total_switches, total_migrations, switch_totals };

// The two functions that count throw if the kernel refuses.

/// Counts the calling thread's switches and migrations. Reading makes no system call unless it has been switched out.
std::shared_ptr<perf::Source> count_thread_switches(perf::PerfKernel& kernel,
                                                    std::shared_ptr<perf::ReadProblems> problems);
/// Whether `count_thread_switches` has migrations. It needs the kernel's scheduler statistics for them.
bool kernel_tells_thread_migrations();

/// Counts the switches and migrations of `threads` and their children, by CPU. A total is at index CPU number *
/// `switch_totals` + a `SwitchTotal`.
std::shared_ptr<perf::Source> count_switches_by_cpu(perf::PerfKernel& kernel, std::span<const perf::PerfPlace> threads,
                                                    const Node& node, std::shared_ptr<perf::ReadProblems> problems);

/// Describes an event that logs switches and counts nothing.
perf_event_attr switch_attributes(const perf::PerfPlace& place);
[[noreturn]] void refuse_ring();

}  // namespace pmugate::backends
