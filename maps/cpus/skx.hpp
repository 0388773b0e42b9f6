// Skylake-SP, and Cascade Lake and Cooper Lake, which are later steppings of it.
#pragma once

#include "maps/cpus/intel_uncore.hpp"

namespace pmugate::cpus::intel::skx {

inline constexpr auto imc_slots = std::to_array<PciSlot>(
    {{0x2042, 10, 2}, {0x2046, 10, 6}, {0x204A, 11, 2}, {0x2042, 12, 2}, {0x2046, 12, 6}, {0x204A, 13, 2}});
inline constexpr ProbeSpec imc_probe{.confirmed_by = "Linux", .slots = imc_slots};
inline constexpr Unit imc = pci_imc(imc_probe);

inline constexpr std::uint64_t all_opcodes = bit(3);
inline constexpr auto cha_filters = std::to_array<Filter>({
    {.address = 5, .mask = bits(26, 17)},
    {.address = 6, .mask = bits(31, 30) | bits(28, 9) | bits(5, 3) | bits(1, 0), .preset = 0x33 | all_opcodes},
});
inline constexpr auto cha_options = std::to_array<OptionField>({
    box_options[0],
    box_options[1],
    box_options[2],
    thread_filter(bits(8, 0), 19),
    {Option::state, bits(26, 17), 0},
    {.option = Option::opcode, .bits = bits(28, 9), .filter = 1, .clears = all_opcodes},
    {Option::match0, bits(31, 30), 1},
    {Option::match1, bits(5, 0), 1},
});
inline constexpr ProbeSpec cha_probe{.confirmed_by = "Linux",
                                     .first_base = 0xE00,
                                     .stride = 0x10,
                                     .box_count = {HardwareField::pci, 0x9C, bits(27, 0), true, 0x2083}};
inline constexpr Unit cha =
    boxes_of(classic_box(Space::msr, 0), "cha", classic_cha_counters, 28, "uncore_cha", cha_probe);

inline constexpr auto upi_counters = counter_row(sbox_names, {0x318, 8}, {0x350, 8});
inline constexpr auto upi_slots = std::to_array<PciSlot>({{0x2058, 14, 0}, {0x2058, 15, 0}, {0x2058, 16, 0}});
inline constexpr Condition before_cooper_lake{.field = {HardwareField::eax, 1, bits(3, 0)},
                                              .at_least = 0,
                                              .otherwise = "only three of Cooper Lake's six links are described",
                                              .at_most = 9};
inline constexpr ProbeSpec upi_probe{.confirmed_by = "Linux", .conditions = {before_cooper_lake}, .slots = upi_slots};
inline constexpr Unit upi = [] {
    Unit unit = boxes_of(classic_box(Space::pci, 0x378, bits(55, 32)), "upi", upi_counters, 3, "uncore_upi", upi_probe);
    unit.control.allowed &= ~bit(44);
    unit.options = upi_options;
    return unit;
}();

inline constexpr auto m2m_counters = counter_row(m2m_names, {0x200, 8}, {0x228, 8});
inline constexpr auto m2m_slots = std::to_array<PciSlot>({{0x2066, 8, 0}, {0x2066, 9, 0}});
inline constexpr ProbeSpec m2m_probe{.confirmed_by = "Linux, PCM", .slots = m2m_slots};

inline constexpr std::array units{
    with_any_thread(core_with_tsx(offcore_and_front_end<0x3FFFFF8FFF>)),
    with_any_thread(fixed),
    skylake_clock,
    thermal,
    voltage,
    rapl(std::span(haswell_ep_energy).first(4)),
    imc,
    clock_of(imc, "imc_clock", pci_imc_clock),
    filtered(cha, cha_filters, cha_options),
    upi,
    boxes_of(classic_box(Space::pci, 0x258), "m2m", m2m_counters, 2, "uncore_m2m", m2m_probe),
    classic_pcu,
    residencies(residency_counters),
    classic_ubox,
    classic_ubox_clock,
    software,
};

inline constexpr UncoreTopology topology{.node_device = 0x2014,
                                         .node_id = 0xC0,
                                         .node_map = 0xD4,
                                         .node_device_first = true,
                                         .die_is_socket = true,
                                         .uncore_freeze = mesh_freeze};

inline constexpr std::array skylake_models{ModelRange{6, 0x55, 0x55, 0, 4}};
inline constexpr std::array cascade_lake_models{ModelRange{6, 0x55, 0x55, 5, 15}};
inline constexpr Family skylake{"skx",          "skylakeX", "Intel Skylake SP", Vendor::intel,
                                skylake_models, units,      &topology,          "Scalable Family based on Skylake"};
inline constexpr Family cascade_lake{"clx", "CLX",     "Intel Cascade Lake SP", Vendor::intel, cascade_lake_models,
                                     units, &topology, "Cascade Lake"};

}  // namespace pmugate::cpus::intel::skx
