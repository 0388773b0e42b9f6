#include "common/hardware/discovery/discovery.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <set>

#include "common/base/error.hpp"
#include "common/hardware/discovery/boxes.hpp"
#include "common/hardware/discovery/discovery_table.hpp"

namespace pmugate::hardware {
namespace {

/// Returns the lowest CPU of each domain that has the unit.
std::vector<const Cpu*> domain_leaders(const Node& node, const Unit& unit) {
    std::set<int> seen;
    std::vector<const Cpu*> leaders;
    for (const Cpu& cpu : node.cpus)
        if ((unit.core_kind == CoreKind::any || unit.core_kind == cpu.kind) &&
            seen.insert(cpu.domain(unit.scope)).second)
            leaders.push_back(&cpu);
    return leaders;
}

/// Throws why a unit is absent, if one of its description's conditions fails or the kernel forbids writing to it.
void check_usable(Probe& probe, const Unit& unit, const Cpu& cpu) {
    for (const Condition& condition : unit.probe->conditions) {
        if (!condition.field) continue;
        const std::uint64_t number = probe.read(condition.field, cpu);
        if (number < condition.at_least || number > condition.at_most) throw Error(ENODEV, "{}", condition.otherwise);
    }
    const bool programmed = unit.counters[0].control != no_register;
    if (probe.machine().read_only && (programmed || unit.space != Space::msr))
        throw Error(EPERM, "the kernel has no PMU for it, and the engine perf programs no register");
    if (!programmed) return;
    if (const auto ban = probe.machine().write_ban(unit.space); !ban.empty()) throw Error(EPERM, "{}", ban);
}

/// Reads the registers of a box's first `count` counters. Returns those that answer, as bits.
std::uint32_t answering_counters(const Unit& unit, std::size_t count, Device& device, std::uint32_t base) {
    std::uint32_t found = 0;
    for (std::size_t n = 0; n < count; ++n) {
        const Counter& counter = unit.counters[n];
        std::uint64_t value = 0;
        if (counter.control != no_register && device.read(base + counter.control, control_size(unit), value) != 0)
            continue;
        if (device.read(base + counter.count, count_size(unit), value) != 0) continue;
        // A memory controller that the model lacks reads as all ones.
        if (unit.space == Space::mmio && value == UINT64_MAX) continue;
        // Only the counter's own width tells: Sapphire Rapids keeps other data above its energy counts.
        if (value << (64 - unit.width) != 0 || (unit.probe->absent_if_zero >> n & 1) == 0) found |= 1U << n;
    }
    return found;
}

std::vector<Conversion> conversions_of(Probe& probe, const Unit& unit, const Cpu& cpu) {
    const auto calibration = unit.probe->calibration ? static_cast<int>(probe.read(unit.probe->calibration, cpu)) : 0;
    std::vector<Conversion> conversions;
    for (const Counter& counter : unit.counters) {
        Conversion& conversion = conversions.emplace_back();
        if (counter.measure == Measure::joules) conversion.scale = std::ldexp(1.0, -calibration);
        if (counter.measure == Measure::celsius) conversion = {.scale = -1, .offset = static_cast<double>(calibration)};
        if (counter.fixed_scale != 0) conversion.scale = counter.fixed_scale;
    }
    return conversions;
}

/// Adds a unit to `result`, or throws why it is absent and adds nothing.
void discover_unit(Probe& probe, Discovery& result, std::uint16_t index) {
    const Unit& unit = result.node.family->units[index];
    if (unit.space == Space::software)
        throw Error(ENOTSUP, "only the kernel counts software events: set LIKWID_MODE=-1");
    const auto leaders = domain_leaders(result.node, unit);
    if (leaders.empty()) throw Error(ENODEV, "no core of that kind is online");
    check_usable(probe, unit, *leaders.front());

    std::vector<BoxInstance> instances;
    std::set<std::uint16_t> boxes;
    std::uint32_t counters = 0;
    bool located = false;
    for (const Cpu* cpu : leaders) {
        // Sockets can differ, but cores are alike, and asking each would wake them all.
        const bool ask = unit.scope == Scope::socket || cpu == leaders.front();
        const std::size_t count = ask ? counters_per_box(probe, unit, *cpu) : 0;
        for (BoxInstance instance : find_boxes(probe, unit, *cpu)) {
            located = true;
            Device& device = instance.device ? *instance.device : *result.msr[static_cast<std::size_t>(cpu->id)];
            const std::uint32_t found = ask ? answering_counters(unit, count, device, instance.base) : counters;
            if (found == 0 && &device != &lost_box()) continue;
            counters |= found;
            instance.unit = index;
            instance.domain = cpu->domain(unit.scope);
            if (instance.freeze_address == no_register && obeys_uncore_freeze(*result.node.family, unit))
                instance.freeze_address = freeze_address(probe, cpu->socket);
            instances.push_back(instance);
            boxes.insert(instance.box);
        }
    }
    if (!located) throw Error(ENODEV, "{}", unit.probe->if_no_box);
    if (counters == 0) throw Error(ENODEV, "its registers do not answer; the model or a hypervisor leaves them out");

    result.node.units[index] = {
        counters, {boxes.begin(), boxes.end()}, conversions_of(probe, unit, *leaders.front()), {}};
    result.instances.insert(result.instances.end(), instances.begin(), instances.end());
}

}  // namespace

Discovery discover(Machine& machine) {
    Discovery result{.node = identify(machine)};
    result.msr.resize(static_cast<std::size_t>(result.node.cpus.back().id) + 1);
    for (const Cpu& cpu : result.node.cpus) result.msr[static_cast<std::size_t>(cpu.id)] = &machine.open_msr(cpu.id);

    Probe probe(machine, result);
    for (std::size_t index = 0; index < result.node.units.size(); ++index) {
        try {
            discover_unit(probe, result, static_cast<std::uint16_t>(index));
        } catch (const Error& error) {
            result.node.units[index].absence = error.what();
        }
    }
    return result;
}

}  // namespace pmugate::hardware
