// What the topology, NUMA and affinity calls share. These need the library's lock.
//
// CPUs and their domains are those of the measured node, so that they agree with CPU expressions and with the owners of
// shared counters. Caches and memory come from hwloc, which is loaded only when they are asked for.
#pragma once

#include <cstdint>
#include <vector>

#include "client/measure/cpu_expression.hpp"
#include "common/base/cpu_mask.hpp"
#include "common/model/node.hpp"

struct hwloc_topology;

namespace pmugate::api {

/// This machine with all its CPUs, whatever the cpuset. Valid until topology_finalize.
hwloc_topology* hwloc_machine();

/// How many CPUs of the node are in the first socket, core or cache; or how many cores, with `cores`.
std::uint32_t size_of_first(const Node& node, int Cpu::*domain, bool cores = false);

/// Returns the affinity domains within the process's cpuset. Valid until affinity_finalize.
std::vector<measure::AffinityDomain>& process_domains();

/// The node's CPUs that this process was given, wherever its threads have been pinned since.
std::vector<int> process_cpus(const Node& node);

/// Pins the calling thread for marker Init and ThreadInit under LIKWID_PIN, unless it is pinned already. A main thread
/// is only moved to `cpu` if several CPUs are listed and the threads that it creates could inherit its pinning.
void pin_as_launched(int cpu, std::size_t listed_cpus);

}  // namespace pmugate::api
