#include "common/hardware/linux/topology.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/cpus.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::hardware {
namespace {

std::vector<int> listed_in(const std::string& path) { return parse_cpu_list(read_attribute(path).value_or("")); }

/// Sets a member of those of the listed CPUs that are online.
template <typename Value>
bool assign_listed(std::vector<Cpu>& cpus, const std::string& path, Value Cpu::*member, Value value) {
    bool any = false;
    for (const int id : listed_in(path)) {
        const auto found = std::ranges::lower_bound(cpus, id, {}, &Cpu::id);
        if (found == cpus.end() || found->id != id) continue;
        (*found).*member = value;
        any = true;
    }
    return any;
}

/// Numbers the groups of CPUs that name each other in `file`, in the order of their lowest CPUs. Without the file,
/// the groups are those of `otherwise`.
void group_by(std::vector<Cpu>& cpus, const std::string& folder, std::string_view file, int Cpu::*domain,
              int Cpu::*otherwise) {
    for (Cpu& cpu : cpus) cpu.*domain = -1;
    int groups = 0;
    for (Cpu& cpu : cpus) {
        if (cpu.*domain >= 0) continue;
        if (!assign_listed(cpus, fmt::format("{}/cpu{}/{}", folder, cpu.id, file), domain, groups))
            for (Cpu& other : cpus)
                if (other.*domain < 0 && other.*otherwise == cpu.*otherwise) other.*domain = groups;
        cpu.*domain = groups++;
    }
}

/// Renumbers the sockets in the order of their packages, as `lscpu` and the board's labels have them.
void order_sockets(LinuxTopology& topology, const std::string& folder) {
    std::vector<int> packages;
    for (const Cpu& cpu : topology.cpus) {
        if (static_cast<std::size_t>(cpu.socket) < packages.size()) continue;
        const auto text = read_attribute(fmt::format("{}/cpu{}/topology/physical_package_id", folder, cpu.id));
        packages.push_back(parse_number<int>(text.value_or("")).value_or(cpu.socket));
    }
    for (Cpu& cpu : topology.cpus) {
        const int package = packages[static_cast<std::size_t>(cpu.socket)];
        topology.package_of_cpu[cpu.id] = package;
        cpu.socket = static_cast<int>(std::ranges::count_if(packages, [&](int other) { return other < package; }));
    }
}

}  // namespace

LinuxTopology read_topology(const std::string& sys) {
    const std::string folder = sys + "/devices/system/cpu";
    LinuxTopology topology;
    auto& cpus = topology.cpus;
    const auto online = listed_in(folder + "/online");
    for (const int id : online.empty() ? affinity() : online) cpus.push_back({.id = id});

    group_by(cpus, folder, "topology/core_siblings_list", &Cpu::socket, &Cpu::numa);
    order_sockets(topology, folder);
    group_by(cpus, folder, "topology/die_cpus_list", &Cpu::die, &Cpu::socket);
    group_by(cpus, folder, "cache/index3/shared_cpu_list", &Cpu::l3, &Cpu::die);
    group_by(cpus, folder, "topology/thread_siblings_list", &Cpu::core, &Cpu::id);

    for (const int node : listed_in(sys + "/devices/system/node/online")) {
        const auto numa = static_cast<int>(topology.numa_of_node.size());
        if (assign_listed(cpus, fmt::format("{}/devices/system/node/node{}/cpulist", sys, node), &Cpu::numa, numa))
            topology.numa_of_node[node] = numa;
    }
    for (const CoreKindNames& each : std::span(core_kinds).subspan(1))
        assign_listed(cpus, fmt::format("{}/devices/{}/cpus", sys, each.perf_pmu), &Cpu::kind, each.kind);
    return topology;
}

}  // namespace pmugate::hardware
