// The uncore boxes that several generations of Xeon share.
#pragma once

#include "maps/cpus/intel_core.hpp"

namespace pmugate::cpus::intel {

inline constexpr std::uint64_t enable = bit(22);

/// A hypervisor may answer the uncore's MSRs with zeros.
inline constexpr Condition on_bare_metal{temperature_limit, 1, "a virtual machine has no uncore"};
inline constexpr ProbeSpec uncore_msrs{.confirmed_by = "Linux", .conditions = {on_bare_metal}};

inline constexpr auto box_options =
    std::to_array<OptionField>({{Option::edge, bit(18)}, {Option::threshold, bits(31, 24)}, {Option::invert, bit(23)}});

/// A box of Haswell to Ice Lake. `upper_umask` continues the unit mask above bit 31.
constexpr Unit classic_box(Space space, std::uint32_t box_control, std::uint64_t upper_umask = 0) {
    const bool wide = space == Space::msr || upper_umask != 0;
    return {.space = space,
            .control = {.allowed = 0xFFC4FFFF | upper_umask,
                        .preset = enable,
                        .running = enable,
                        .event = bits(7, 0),
                        .umask = bits(15, 8) | upper_umask,
                        .bits = static_cast<std::uint8_t>(wide ? 64 : 32)},
            .box_control = box_control,
            .box_freeze = bit(8),
            .options = box_options};
}

/// A box of Sapphire Rapids or later, whose base is its box control. It has no enable bit: any event counts.
constexpr Unit discovered_box(Space space, std::uint64_t upper_umask = 0) {
    Unit unit = classic_box(space, 0, upper_umask);
    unit.control.allowed &= ~enable;
    unit.control.preset = 0;
    unit.control.running = bits(15, 0);
    unit.box_freeze = bit(0);
    return unit;
}

/// The clock counter of `box`, whose control has only an enable bit.
constexpr Unit clock_of(Unit box, std::string_view name, std::span<const Counter> counter) {
    box.name = name;
    box.width = 48;
    box.counters = counter;
    box.control = {.allowed = enable, .preset = enable, .running = enable, .bits = box.control.bits};
    box.options = {};
    return box;
}

inline constexpr UncoreFreeze mesh_freeze{0x700, bit(63), bit(61)};

// Caching agents

inline constexpr const char* cha_names[] = {"CBOX#C0", "CBOX#C1", "CBOX#C2", "CBOX#C3"};
inline constexpr auto classic_cha_counters = counter_row(cha_names, {8}, {1});

/// The thread filter singles out another user's core, so its enable bit is in no write mask.
constexpr OptionField thread_filter(std::uint64_t field, unsigned enable_bit) {
    return {.option = Option::tid, .bits = field, .filter = 0, .enables = bit(enable_bit)};
}

// Memory channels

inline constexpr const char* imc_names[] = {"MBOX#C0", "MBOX#C1", "MBOX#C2", "MBOX#C3"};
inline constexpr auto pci_imc_counters = counter_row(imc_names, {0xA0, 8}, {0xD8, 4});
inline constexpr std::array pci_imc_clock{Counter{"MBOX#FIX", 0xD0, 0xF0}};
inline constexpr auto mmio_imc_counters = counter_row(imc_names, {8, 8}, {0x40, 4});
inline constexpr std::array mmio_imc_clock{Counter{"MBOX#FIX", 0x38, 0x54}};

constexpr Unit pci_imc(const ProbeSpec& spec) {
    const auto channels = static_cast<std::uint16_t>(spec.slots.size());
    return boxes_of(classic_box(Space::pci, 0xF4), "imc", pci_imc_counters, channels, "uncore_imc", spec);
}

/// Ice Lake and later keep a socket's memory-mapped registers in one aligned block.
constexpr Window register_block(std::uint16_t pci_id) {
    return {.slot = {pci_id},
            .base_register = 0xD0,
            .base_bits = bits(28, 0),
            .base_shift = 23,
            .size = 16 << 20,
            .controller_register = 0xD8,
            .controller_bits = bits(10, 0)};
}

// Bridges from the mesh to the memory controllers

inline constexpr const char* m2m_names[] = {"M2M#C0", "M2M#C1", "M2M#C2", "M2M#C3"};
/// From Ice Lake on, the registers follow the box control at this offset of the PCI function.
inline constexpr std::uint32_t m2m_base = 0x438;
inline constexpr auto m2m_counters = counter_row(m2m_names, {8, 8}, {0x30, 8});

/// LIKWID's events give the upper unit mask as MATCH0.
template <std::uint64_t UpperUmask>
inline constexpr auto m2m_options =
    std::to_array<OptionField>({box_options[0], box_options[1], box_options[2], {Option::match0, UpperUmask}});

// Power control, from Haswell to Ice Lake

inline constexpr auto pcu_counters = counter_row({"WBOX0", "WBOX1", "WBOX2", "WBOX3"}, {0x717}, {0x711});
inline constexpr std::array pcu_filters{Filter{0x715, bits(31, 0)}};
inline constexpr auto pcu_options = std::to_array<OptionField>({
    {Option::edge, bit(18)},
    {Option::threshold, bits(28, 24)},
    {Option::invert, bit(23)},
    {Option::occupancy, bits(15, 14)},
    {Option::occupancy_filter, bits(31, 0), 0},
    {Option::occupancy_edge, bit(31)},
    {Option::occupancy_invert, bit(30)},
});
inline constexpr Unit classic_pcu = [] {
    Unit unit = boxes_of(classic_box(Space::msr, 0x710), "pcu", pcu_counters, 1, "uncore_pcu", uncore_msrs);
    unit.control.allowed = 0xDFC4C0FF;
    return filtered(unit, pcu_filters, pcu_options);
}();

/// Time in sleep states. Some of these registers are a core's own, so each core reads them for itself.
constexpr Unit residencies(std::span<const Counter> counters) {
    return {.name = "pcu_fixed",
            .scope = Scope::core,
            .needs = class_uncore,
            .width = 64,
            .counters = counters,
            .probe = &uncore_msrs};
}
inline constexpr std::array residency_counters{free_running("WBOX0FIX", 0x3FC, "c3-residency", "cstate_core"),
                                               free_running("WBOX1FIX", 0x3FD, "c6-residency", "cstate_core"),
                                               free_running("WBOX2FIX", 0x3F8, "c3-residency", "cstate_pkg"),
                                               free_running("WBOX3FIX", 0x3F9, "c6-residency", "cstate_pkg")};

// The system configuration box, from Haswell to Ice Lake

inline constexpr auto ubox_counters = counter_row({"UBOX0", "UBOX1"}, {0x709}, {0x705});
inline constexpr Unit classic_ubox = [] {
    Unit unit = boxes_of(classic_box(Space::msr, no_register), "ubox", ubox_counters, 1, "uncore_ubox", uncore_msrs);
    unit.control.allowed = 0x1FC4FFFF;
    unit.box_freeze = 0;
    unit.options = std::span(pcu_options).first(3);
    return unit;
}();
inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0x704, 0x703}};
inline constexpr Unit classic_ubox_clock = clock_of(classic_ubox, "ubox_clock", ubox_clock_counter);

// Links between sockets

inline constexpr const char* qbox_names[] = {"QBOX#C0", "QBOX#C1", "QBOX#C2", "QBOX#C3"};
inline constexpr const char* sbox_names[] = {"SBOX#C0", "SBOX#C1", "SBOX#C2", "SBOX#C3"};

/// UPI matches packets by the upper half of the control register.
inline constexpr auto upi_options = std::to_array<OptionField>({
    box_options[0],
    box_options[1],
    box_options[2],
    {.option = Option::nid, .bits = bits(43, 40), .enables = bit(45)},
    {Option::match0, bits(39, 32)},
    {Option::match1, bits(55, 46)},
});

}  // namespace pmugate::cpus::intel
