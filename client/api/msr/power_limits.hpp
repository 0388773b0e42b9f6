// RAPL's power limits, as the kernel's powercap driver shows them to everyone. The daemon never touches their
// registers.
#pragma once

#include <msr_rapl.h>

namespace pmugate::api {

enum class PowerLimit { long_term, short_term, dram };

/// Reads a limit of the socket that has this CPU. Throws if the kernel shows none. Needs the library's lock.
rapl_limit read_power_limit(int cpu, PowerLimit limit);

}  // namespace pmugate::api
