#include <algorithm>
#include <cstring>

#include "common/base/text.hpp"
#include "common/hardware/discovery/discovery.hpp"
#include "maps/probe_spec.hpp"

namespace pmugate::hardware {
namespace {

/// Returns the text that CPUID gives in registers, four characters in each.
std::string spelled(std::span<const std::uint32_t> registers) {
    std::string text(registers.size_bytes(), '\0');
    std::memcpy(text.data(), registers.data(), text.size());
    return text;
}

CpuIdentity identity_of(Machine& machine, int cpu) {
    const auto maker = machine.cpuid(cpu, 0, 0);
    const std::string vendor = spelled(std::array{maker[1], maker[3], maker[2]});
    const std::uint32_t signature = machine.cpuid(cpu, 1, 0)[0];
    const std::uint32_t base_family = signature >> 8 & 0xF;
    return {.vendor = vendor == "GenuineIntel"   ? Vendor::intel
                      : vendor == "AuthenticAMD" ? Vendor::amd
                                                 : Vendor::other,
            .family = base_family + (base_family == 0xF ? signature >> 20 & 0xFF : 0),
            .model = (signature >> 4 & 0xF) | (base_family >= 6 ? signature >> 12 & 0xF0 : 0),
            .stepping = signature & 0xF};
}

std::string brand_of(Machine& machine, int cpu) {
    std::string brand;
    for (std::uint32_t leaf = 0x80000002; leaf <= 0x80000004; ++leaf) brand += spelled(machine.cpuid(cpu, leaf, 0));
    return std::string(trim(brand.c_str()));
}

/// Gives each CPU of a hybrid family its kind. Where sysfs does not tell it, as on parts with one kind only, CPUID
/// does.
void settle_kinds(Machine& machine, Node& node) {
    constexpr std::uint32_t core_type_leaf = 0x1A, atom = 0x20, crestmont = atom << 24 | 2;
    if (!has_kind(*node.family, CoreKind::performance)) return;
    const bool has_low_power = has_kind(*node.family, CoreKind::low_power);
    for (Cpu& cpu : node.cpus) {
        if (cpu.kind != CoreKind::any) continue;
        const std::uint32_t design = machine.cpuid(cpu.id, core_type_leaf, 0)[0];
        cpu.kind = design >> 24 == atom ? CoreKind::efficiency : CoreKind::performance;
        if (design == crestmont && has_low_power) cpu.kind = CoreKind::low_power;
    }
}

}  // namespace

Node identify(Machine& machine) {
    Node node{.simulated = machine.simulated(), .cpus = machine.cpus()};
    node.identity = identity_of(machine, node.cpus.front().id);
    node.family = &family_of(node.identity);
    node.brand = brand_of(machine, node.cpus.front().id);
    if (node.brand.empty()) node.brand = node.family->title;
    settle_kinds(machine, node);
    if (node.family->uncore_topology && node.family->uncore_topology->die_is_socket &&
        node.count(&Cpu::die) > node.count(&Cpu::socket))
        for (Cpu& cpu : node.cpus) cpu.socket = cpu.die;
    for (const Unit& unit : node.family->units)
        node.units.push_back(
            {.conversions = std::vector<Conversion>(unit.counters.size()), .absence = "the registers are not open"});
    node.nominal_hz = machine.nominal_hz();
    return node;
}

}  // namespace pmugate::hardware
