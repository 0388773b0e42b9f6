#include "common/hardware/discovery/probe.hpp"

#include <algorithm>
#include <tuple>

#include "common/base/error.hpp"

namespace pmugate::hardware {
namespace {

/// A node map has room for this many packages.
constexpr int mapped_packages = 8;

bool fits(const PciFunction& function, const PciSlot& slot) {
    return (slot.id == 0 || function.device_id == slot.id) &&
           (slot.device < 0 || (function.device == slot.device && function.function == slot.function));
}

}  // namespace

Probe::Probe(Machine& machine, const Discovery& discovery)
    : machine_(machine),
      discovery_(discovery),
      topology_(discovery.node.family->uncore_topology ? *discovery.node.family->uncore_topology : UncoreTopology{}) {}

std::uint64_t Probe::read(const HardwareField& field, const Cpu& cpu) {
    std::uint64_t word = 0;
    if (field.source == HardwareField::pci) {
        word = config(function({field.pci_id}, cpu.socket), field.address, field.bits > UINT32_MAX ? 8 : 4);
    } else if (field.source == HardwareField::msr) {
        // An MSR that faults says no, like a CPUID leaf that is not there.
        if (discovery_.msr.at(static_cast<std::size_t>(cpu.id))->read(field.address, 8, word) != 0) return 0;
    } else {
        word = machine_.cpuid(cpu.id, field.address, field.subleaf).at(field.source);
    }
    return field.counts_bits ? static_cast<std::uint64_t>(std::popcount(word & field.bits))
                             : bit_field(word, field.bits);
}

std::uint64_t Probe::config(const PciFunction& function, std::uint32_t offset, std::size_t size) {
    std::uint64_t value = 0;
    if (const int failure = machine_.open_pci(function).read(offset, size, value))
        throw Error(failure,
                    "cannot read offset {:#x} of PCI function {}: {}; Linux shows only 64 bytes to a process without "
                    "CAP_SYS_ADMIN, and only 256 where firmware offers no extended configuration space",
                    offset, pci_address(function), errno_text(failure));
    return value;
}

const std::vector<PciFunction>& Probe::intel_functions() {
    if (functions_) return *functions_;
    auto all = machine_.pci_functions();
    std::erase_if(all, [](const PciFunction& each) { return each.vendor_id != intel_pci_vendor; });
    std::ranges::sort(all, {}, [](const PciFunction& f) { return std::tuple(f.domain, f.bus, f.device, f.function); });
    return functions_.emplace(std::move(all));
}

std::vector<PciFunction> Probe::functions(const PciSlot& slot, int socket) {
    std::vector<PciFunction> found;
    for (const PciFunction& function : intel_functions())
        if (fits(function, slot) && socket_of(function) == socket) found.push_back(function);
    return found;
}

PciFunction Probe::function(const PciSlot& slot, int socket) {
    const auto found = functions(slot, socket);
    if (!found.empty()) return found.front();
    throw Error(ENODEV, "socket {} shows no PCI function 8086:{:04x}; firmware or a hypervisor may hide it", socket,
                slot.id);
}

int Probe::socket_of(const PciFunction& function) {
    const Node& node = discovery_.node;
    const PciFunction* nearest = nullptr;
    for (const PciFunction& other : intel_functions()) {
        if (other.device_id != topology_.node_device || other.domain != function.domain) continue;
        if (topology_.node_device_first ? other.bus <= function.bus
                                        : other.bus + topology_.buses_after >= function.bus && nearest == nullptr)
            nearest = &other;
    }
    const int sockets = node.count(&Cpu::socket);
    if (nearest != nullptr && sockets <= mapped_packages) return socket_of_node_device(*nearest);

    // Without NUMA, all sockets are one node, which then tells nothing.
    const auto local = std::ranges::find(node.cpus, function.numa, &Cpu::numa);
    if (local != node.cpus.end() && node.count(&Cpu::numa) >= sockets) return local->socket;
    if (sockets == 1) return 0;
    throw Error(ENODEV, "cannot tell which socket PCI function {} belongs to; switch NUMA on in the firmware",
                pci_address(function));
}

int Probe::socket_of_node_device(const PciFunction& function) {
    const std::uint64_t id = config(function, topology_.node_id);
    const std::uint64_t map = config(function, topology_.node_map);
    for (int package = 0; id != UINT32_MAX && package < mapped_packages; ++package)
        if ((map >> 3 * package & 7) == (id & 7)) return socket_of_package(package);
    throw Error(ENODEV, "PCI function {} names no package: its node id is {:#x} and its node map {:#x}",
                pci_address(function), id, map);
}

int Probe::socket_of_package(int package) const {
    const auto& cpus = discovery_.node.cpus;
    const auto package_of = [&](const Cpu& cpu) { return machine_.package_id(cpu); };
    // Where dies count as sockets, the map numbers the dies.
    for (const Cpu& cpu : cpus)
        if (cpu.socket != cpus.front().socket && package_of(cpu) == package_of(cpus.front())) return package;
    const auto found = std::ranges::find(cpus, package, package_of);
    return found == cpus.end() ? -1 : found->socket;
}

std::uint64_t Probe::window_base(int socket) {
    const Window& window = topology_.window;
    const PciFunction holder = function(window.slot, socket);
    const std::uint64_t base =
        config(holder, window.base_register, window.base_bits > UINT32_MAX ? 8 : 4) & window.base_bits;
    if (base == 0 || base == window.base_bits)
        throw Error(ENODEV, "firmware has left no address for memory-mapped registers in PCI function {}",
                    pci_address(holder));
    return base << window.base_shift;
}

}  // namespace pmugate::hardware
