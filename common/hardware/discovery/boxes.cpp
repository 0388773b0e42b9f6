#include "common/hardware/discovery/boxes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/hardware/discovery/discovery_table.hpp"

namespace pmugate::hardware {
namespace {

BoxInstance box_at(std::size_t box, Device* device, std::uint64_t base) {
    return {.box = static_cast<std::uint16_t>(box), .device = device, .base = static_cast<std::uint32_t>(base)};
}

void check_box_count(const Unit& unit, std::uint64_t count) {
    if (count > unit.boxes)
        throw Error(ERANGE, "the hardware reports {} boxes, but no more than {} are known", count, unit.boxes);
}

std::vector<BoxInstance> msr_boxes(Probe& probe, const Unit& unit, const Cpu& cpu, std::uint64_t count) {
    check_box_count(unit, count);
    ProbeSpec spec = *unit.probe;
    if (spec.packed) spec.stride = 2 * static_cast<std::uint32_t>(counters_per_box(probe, unit, cpu));
    std::vector<BoxInstance> instances;
    for (std::size_t box = 0; box < count; ++box) instances.push_back(box_at(box, nullptr, spec.base(box)));
    return instances;
}

/// Tells whether a box is switched on, by whether it keeps a write. This is the only write of discovery: an event code
/// without the enable bit, to an idle control, undone at once.
bool keeps_writes(Device& device, const ProbeSpec& spec) {
    if (spec.write_probe == no_register) return true;
    const auto check = [](int failure) {
        if (failure != 0) throw Error(failure, "cannot tell whether a box is switched on: {}", errno_text(failure));
    };
    constexpr std::uint64_t event = 1;
    std::uint64_t value = 0;
    check(device.read(spec.write_probe, 4, value));
    if (value != 0) return value != UINT32_MAX;
    check(device.write(spec.write_probe, 4, event));
    const int unread = device.read(spec.write_probe, 4, value);
    check(device.write(spec.write_probe, 4, 0));
    check(unread);
    return value == event;
}

/// Opens a PCI box. Returns null if the function does not answer, as when its link or channel is fused off.
Device* pci_box(Probe& probe, const Unit& unit, const PciFunction& function) {
    const bool answers = probe.config(function, unit.probe->first_base + unit.counters[0].control) != UINT32_MAX;
    Device& device = probe.machine().open_pci(function);
    return answers && keeps_writes(device, *unit.probe) ? &device : nullptr;
}

std::vector<BoxInstance> pci_boxes(Probe& probe, const Unit& unit, int socket) {
    std::vector<BoxInstance> instances;
    for (std::size_t box = 0; box < unit.probe->slots.size(); ++box) {
        const auto functions = probe.functions(unit.probe->slots[box], socket);
        if (functions.size() > 1)
            throw Error(ENODEV, "PCI functions {} and {} both seem to be box {} of socket {}",
                        pci_address(functions[0]), pci_address(functions[1]), box, socket);
        if (Device* device = functions.empty() ? nullptr : pci_box(probe, unit, functions[0]))
            instances.push_back(box_at(box, device, unit.probe->first_base));
    }
    return instances;
}

/// The bytes that are mapped for a box. It is the same for all units, so that those which share a box share its device.
constexpr std::size_t mapped_size = 0x400;

std::vector<BoxInstance> window_boxes(Probe& probe, const Unit& unit, int socket) {
    const Window& window = probe.topology().window;
    const std::uint64_t base = probe.window_base(socket);
    std::vector<BoxInstance> instances;
    for (std::size_t box = 0; box < unit.probe->window_boxes.size(); ++box) {
        const auto [controller, offset] = unit.probe->window_boxes[box];
        std::uint64_t pages = 0;
        if (window.controller_register != no_register) {
            pages = probe.config(probe.function(window.slot, socket), window.controller_register + 4U * controller) &
                    window.controller_bits;
            if (pages == window.controller_bits || (pages == 0 && controller > 0)) continue;
        }
        Device& device = probe.machine().map_memory(base + (pages << 12) + offset, mapped_size);
        if (keeps_writes(device, *unit.probe)) instances.push_back(box_at(box, &device, 0));
    }
    return instances;
}

/// Returns the box at an address from firmware, but only if the description expects such a box there. The gate will
/// write to that address.
std::optional<BoxInstance> expected_box(Probe& probe, const Unit& unit, int socket, std::uint64_t address) {
    if (unit.space == Space::msr) {
        const ProbeSpec& spec = *unit.probe;
        const std::uint32_t last = std::max(spec.last_base, spec.base(unit.boxes - 1U));
        if (address >= spec.first_base && address <= last && (address - spec.first_base) % spec.stride == 0)
            return box_at(0, nullptr, address);
    } else if (unit.space == Space::mmio) {
        if (address % mapped_size == 0 && address - probe.window_base(socket) < probe.topology().window.size)
            return box_at(0, &probe.machine().map_memory(address, mapped_size), 0);
    } else {
        for (const PciFunction& f : probe.intel_functions()) {
            const std::uint64_t own = std::uint64_t{f.domain} << 28 | std::uint64_t{f.bus} << 20 |
                                      std::uint64_t{f.device} << 15 | std::uint64_t{f.function} << 12;
            if (address != (own | unit.probe->first_base)) continue;
            if (Device* device = pci_box(probe, unit, f)) return box_at(0, device, unit.probe->first_base);
        }
    }
    return std::nullopt;
}

/// Returns the boxes that the discovery table lists. A box whose every record is wrong keeps its number and gets
/// `lost_box`, so that sums over the unit are NaN.
std::vector<BoxInstance> discovered_boxes(Probe& probe, const Unit& unit, int socket) {
    std::map<std::uint64_t, std::vector<BoxInstance>> by_id;
    std::set<std::uint64_t> taken;
    std::string fault;
    for (const ListedBox& listed : discover(probe, unit, socket)) {
        auto& found = by_id[listed.id];
        const bool usable = listed.has_layout && taken.insert(listed.address).second;
        if (auto instance = usable ? expected_box(probe, unit, socket, listed.address) : std::nullopt)
            found.emplace_back(*instance).freeze_address = listed.freeze_address;
        else
            fault = fmt::format("the discovery table of socket {} gives box {}, at {:#x}, an unexpected {}", socket,
                                listed.id, listed.address, listed.has_layout ? "address" : "layout");
    }
    std::vector<BoxInstance> instances;
    for (auto& [id, found] : by_id) {
        if (found.empty()) found.push_back({.device = &lost_box()});
        for (BoxInstance& instance : found) {
            instance.box = static_cast<std::uint16_t>(instances.size());
            instances.push_back(instance);
        }
    }
    if (!instances.empty() && std::ranges::count(instances, &lost_box(), &BoxInstance::device) == std::ssize(instances))
        throw Error(EPROTO, "{}", fault);
    check_box_count(unit, instances.size());
    return instances;
}

}  // namespace

std::vector<BoxInstance> find_boxes(Probe& probe, const Unit& unit, const Cpu& cpu) {
    const ProbeSpec& spec = *unit.probe;
    if (!spec.slots.empty()) return pci_boxes(probe, unit, cpu.socket);
    if (!spec.window_boxes.empty()) return window_boxes(probe, unit, cpu.socket);
    const std::uint64_t reported = spec.box_count ? probe.read(spec.box_count, cpu) : 0;
    if (reported == 0 && spec.discovery_type >= 0) return discovered_boxes(probe, unit, cpu.socket);
    return msr_boxes(probe, unit, cpu, spec.box_count ? reported : unit.boxes);
}

std::size_t counters_per_box(Probe& probe, const Unit& unit, const Cpu& cpu) {
    const ProbeSpec& spec = *unit.probe;
    if (!spec.counter_count) return unit.counters.size();
    const std::uint64_t count = probe.read(spec.counter_count, cpu);
    if (!spec.packed) return std::min(count, unit.counters.size());
    const std::uint64_t each = count / std::max<std::uint64_t>(probe.read(spec.box_count, cpu), 1);
    if (each > unit.counters.size())
        throw Error(ERANGE, "the CPU reports {} counters a box, but no more than {} are known", each,
                    unit.counters.size());
    return each;
}

}  // namespace pmugate::hardware
