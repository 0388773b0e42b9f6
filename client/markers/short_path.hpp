// Start and Stop for a call like the one before it: of the same region, under the same parent, on the same CPU and with
// the same group. They act on the `Markers` that the calling thread used last.
#pragma once

#include "client/markers/region_name.hpp"

namespace pmugate::markers {

/// Makes a call through `Markers`, and returns its status.
using LongPath = int (*)(RegionName) noexcept;

/// These make the call on the short path and return 0, or else return `otherwise(name)`. It counts on the thread's CPU.
int start_or(RegionName name, LongPath otherwise) noexcept;
int stop_or(RegionName name, LongPath otherwise) noexcept;

}  // namespace pmugate::markers
