// Sapphire Rapids and Emerald Rapids.
#pragma once

#include "maps/cpus/intel_uncore.hpp"

namespace pmugate::cpus::intel::spr {

inline constexpr ProbeSpec imc_probe{.confirmed_by = "Linux, PCM", .discovery_type = 6};
constexpr Unit imc(std::uint16_t channels) {
    return boxes_of(discovered_box(Space::mmio), "imc", mmio_imc_counters, channels, "uncore_imc", imc_probe);
}

/// Xeon Max has 16 HBM controllers of two channels each, whose registers are like a DDR channel's.
inline constexpr auto hbm_counters = counter_row({"HBM#C0", "HBM#C1", "HBM#C2", "HBM#C3"}, {8, 8}, {0x40, 4});
inline constexpr ProbeSpec hbm_probe{
    .confirmed_by = "Linux, PCM", .if_no_box = "the CPU lists no HBM; only a Xeon Max has any", .discovery_type = 14};

inline constexpr auto cha_counters = counter_row(cha_names, {8}, {2});
/// All that the filter register holds is the thread filter.
inline constexpr std::array cha_filters{Filter{0xE, 0}};
inline constexpr auto cha_options = std::to_array<OptionField>(
    {box_options[0], box_options[1], box_options[2], thread_filter(bits(9, 0), 16), {Option::match0, bits(63, 32)}});
/// Some firmware lists the wrong number of boxes, so a register has the last word.
inline constexpr ProbeSpec cha_probe{.confirmed_by = "Linux, PCM",
                                     .first_base = 0x2000,
                                     .stride = 0x10,
                                     .box_count = {HardwareField::msr, 0x2FFE, bits(31, 0)},
                                     .discovery_type = 0};
constexpr Unit cha(std::uint16_t boxes, const ProbeSpec& spec) {
    const Unit box = discovered_box(Space::msr, bits(63, 32));
    return filtered(boxes_of(box, "cha", cha_counters, boxes, "uncore_cha", spec), cha_filters, cha_options);
}

inline constexpr auto upi_counters = counter_row({"UPI#C0", "UPI#C1", "UPI#C2", "UPI#C3"}, {8, 8}, {0x38, 8});
/// Some firmware lists the links wrongly, so they are found by their ids.
inline constexpr auto upi_slots =
    std::to_array<PciSlot>({{0x3241, 1, 1}, {0x3241, 2, 1}, {0x3241, 3, 1}, {0x3241, 4, 1}});
inline constexpr ProbeSpec upi_probe{.confirmed_by = "Linux", .first_base = 0x318, .slots = upi_slots};
constexpr Unit upi(std::uint16_t links, const ProbeSpec& spec) {
    const Unit unit =
        boxes_of(discovered_box(Space::pci, bits(55, 32)), "upi", upi_counters, links, "uncore_upi", spec);
    return with(unit, &Unit::options, upi_options);
}

inline constexpr ProbeSpec m2m_probe{.confirmed_by = "Linux, PCM", .first_base = m2m_base, .discovery_type = 7};
constexpr Unit m2m(std::uint16_t boxes, std::string_view perf_pmu, const ProbeSpec& spec) {
    const Unit unit = boxes_of(discovered_box(Space::pci, bits(55, 32)), "m2m", m2m_counters, boxes, perf_pmu, spec);
    return with(unit, &Unit::options, m2m_options<bits(55, 32)>);
}

inline constexpr auto pcu_counters = counter_row({"WBOX#C0", "WBOX#C1", "WBOX#C2", "WBOX#C3"}, {8}, {2});
/// Anywhere between the last caching agent and the UBOX.
inline constexpr ProbeSpec pcu_probe{
    .confirmed_by = "firmware", .first_base = 0x2400, .stride = 0x10, .discovery_type = 4, .last_base = 0x2FC0};

inline constexpr auto ubox_counters = counter_row({"UBOX0", "UBOX1"}, {8}, {2});
inline constexpr ProbeSpec ubox_probe{.confirmed_by = "PCM", .conditions = {on_bare_metal}, .first_base = 0x2FD0};
inline constexpr Unit ubox = boxes_of(discovered_box(Space::msr), "ubox", ubox_counters, 1, {}, ubox_probe);
inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0xF, 0xE}};

inline constexpr std::array units{
    core_with_tsx(golden_cove_filters),
    fixed,
    topdown(8),
    skylake_clock,
    thermal,
    voltage,
    rapl(sapphire_rapids_energy),
    imc(12),
    clock_of(imc(12), "imc_clock", mmio_imc_clock),
    boxes_of(discovered_box(Space::mmio), "hbm", hbm_counters, 32, "uncore_hbm", hbm_probe),
    cha(64, cha_probe),
    upi(4, upi_probe),
    m2m(20, "uncore_m2m", m2m_probe),  // four for DDR, and room for the 16 of a Xeon Max's HBM
    boxes_of(discovered_box(Space::msr), "pcu", pcu_counters, 1, "uncore_pcu", pcu_probe),
    ubox,
    clock_of(ubox, "ubox_clock", ubox_clock_counter),
    software,
};

inline constexpr UncoreTopology topology{.node_device = 0x3250,
                                         .node_id = 0xC0,
                                         .node_map = 0xD4,
                                         .buses_after = 1,
                                         .window = register_block(0x3251),
                                         .uncore_freeze = {0x2FF0, bit(0)}};

inline constexpr std::array sapphire_models{ModelRange{6, 0x8F, 0x8F}};
inline constexpr std::array emerald_models{ModelRange{6, 0xCF, 0xCF}};
inline constexpr Family sapphire_rapids{"spr", "SPR",     "Intel Sapphire Rapids", Vendor::intel, sapphire_models,
                                        units, &topology, "Sapphire Rapids"};
inline constexpr Family emerald_rapids{"emr",
                                       "EMR",
                                       "Intel Emerald Rapids",
                                       Vendor::intel,
                                       emerald_models,
                                       units,
                                       &topology,
                                       "5th Generation Intel(R) Xeon|Emerald Rapids"};

}  // namespace pmugate::cpus::intel::spr
