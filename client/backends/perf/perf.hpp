// The kernel's perf_event interface as a back end.
#pragma once

#include <memory>
#include <string>

#include "client/backends/backend.hpp"
#include "common/perf/kernel.hpp"

namespace pmugate::backends {

/// Opens perf mode on this machine. Throws, naming cause and fix, if the kernel lets this process count nothing.
std::shared_ptr<Backend> open_perf();

/// Opens perf mode on a given kernel, for tests. `identified` is as `identify` returns it; `devices` is the folder that
/// describes the kernel's PMUs.
std::shared_ptr<Backend> open_perf(Node identified, const std::string& devices, perf::PerfKernel& kernel);

}  // namespace pmugate::backends
