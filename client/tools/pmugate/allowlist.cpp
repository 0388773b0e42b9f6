// pmugate allowlist: every register that the daemon touches on a CPU family, for audit.

#include "client/backends/allowlist.hpp"
#include "client/backends/backend.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/tools/pmugate/command.hpp"
#include "maps/probe_spec.hpp"

namespace pmugate::tools {
namespace {

void print_unit_heading(const Unit& unit) {
    static constexpr std::array<std::string_view, scope_count> scopes{"thread", "core", "L3", "socket"};
    const auto kind = unit.core_kind == CoreKind::any ? "" : fmt::format(" of {} cores", names_of(unit.core_kind).name);
    fmt::print("\nUnit {}{}: class {}, per {}\n", unit.name, kind, backends::class_names(unit.needs),
               scopes.at(static_cast<std::size_t>(unit.scope)));
}

std::string place_of_box(const Family& family, const ProbeSpec& spec, std::size_t box) {
    if (box < spec.slots.size()) {
        const PciSlot& slot = spec.slots[box];
        const auto at = slot.device < 0 ? "" : fmt::format(" at {:02x}.{}", slot.device, slot.function);
        return fmt::format("PCI function {:04x}:{:04x}{}", intel_pci_vendor, slot.id, at);
    }
    if (box < spec.window_boxes.size() && family.uncore_topology->window.controller_register == no_register)
        return fmt::format("at {:#x} in the host bridge's window", spec.window_boxes[box].offset);
    if (box < spec.window_boxes.size())
        return fmt::format("at {:#x} in the registers of memory controller {}", spec.window_boxes[box].offset,
                           spec.window_boxes[box].controller);
    return fmt::format("where the firmware's discovery table has type {}", spec.discovery_type);
}

std::string writers_of(const backends::AllowedRegister& row) {
    std::string text;
    if (row.client_mask != 0) text += fmt::format(" client={:#x}", row.client_mask);
    if (row.kernel_mask != 0) text += fmt::format(" kernel={:#x}", row.kernel_mask);
    if (row.gate_mask != 0) text += fmt::format(" daemon={:#x}", row.gate_mask);
    if (row.zeroable) text += " zeroed";
    if (row.set_back) text += " set back";
    return text.empty() ? " read-only" : text;
}

}  // namespace

int allowlist_command(launch::Arguments arguments) {
    std::string name;
    launch::CommandLine line("pmugate allowlist",
                             "Print every register that the daemon lets clients reach, with its write mask.");
    line.choice("--cpu", "FAMILY", name, family_names(), "The CPU family (default: this node's)");
    line.example("pmugate allowlist --cpu zen3", "Audit what users of a Zen 3 node could touch");
    line.parse(arguments);

    const Family& family = name.empty() ? *backends::node_for_listing().family : *find_family(name);
    fmt::print(
        "{} ({})\n\n"
        "Every register here can be read, and no other. What can be written:\n"
        "  client=MASK  by a client that holds the counter; a value with any other bit is refused\n"
        "  kernel=MASK  also, with the class kernel\n"
        "  daemon=MASK  by the daemon alone, to let lent counters run\n"
        "  zeroed       by the daemon alone, and only 0\n"
        "  set back     by the daemon alone, which lowers the count before it can wrap\n",
        family.title, family.name);
    static constexpr std::array<std::string_view, 3> spaces{"msr", "pci", "mmio"};
    const backends::AllowedRegister* last = nullptr;
    for (const auto rows = backends::allowlist(family); const backends::AllowedRegister& row : rows) {
        const Unit& unit = family.units[row.unit];
        const bool new_unit = !last || last->unit != row.unit;
        if (new_unit) print_unit_heading(unit);
        if (unit.space != Space::msr && (new_unit || last->box != row.box))
            fmt::print("Box {}: {}\n", row.box, place_of_box(family, *unit.probe, row.box));
        fmt::print("  {:4} {:<#10x} {:20}{}\n", spaces.at(static_cast<std::size_t>(row.space)), row.address, row.role,
                   writers_of(row));
        last = &row;
    }
    return 0;
}

}  // namespace pmugate::tools
