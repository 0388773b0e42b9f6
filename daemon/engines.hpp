// What the daemon counts with, as found at its start.
#pragma once

#include <memory>

#include "common/hardware/discovery/discovery.hpp"
#include "common/perf/pmu_table.hpp"

namespace pmugate::daemon {

struct Engines {
    /// The devices and boxes for the gate. Its node is the one that clients see, but its `instances` leave out the
    /// units that are `by_perf`.
    hardware::Discovery registers;
    /// For the perf engine. Both are null unless some unit is `by_perf`.
    std::unique_ptr<perf::PmuTable> pmus;
    std::unique_ptr<perf::PerfKernel> kernel;
};

}  // namespace pmugate::daemon
