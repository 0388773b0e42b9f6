// Finds a thread's area for restartable sequences.
#pragma once

#include "client/backends/rdpmc/local_counters.hpp"

namespace pmugate::backends {

/// The calling thread's area. glibc registers it from 2.35 on, and this function otherwise. Throws `NotLocal`.
ThreadArea& area_of_thread();

}  // namespace pmugate::backends
