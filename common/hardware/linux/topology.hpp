// The online CPUs and their domains, from sysfs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/model/node.hpp"

namespace pmugate::hardware {

struct LinuxTopology {
    std::vector<Cpu> cpus;
    std::map<int, int> package_of_cpu;  ///< the firmware's number, by OS CPU number
    std::map<int, int> numa_of_node;    ///< `Cpu::numa` by the kernel's number, for nodes that have CPUs
};

/// Reads the topology from the sysfs at `sys`, with one file per domain rather than per CPU. What it does not tell, as
/// in some containers, is taken to be one core per CPU and one of everything else.
LinuxTopology read_topology(const std::string& sys);

}  // namespace pmugate::hardware
