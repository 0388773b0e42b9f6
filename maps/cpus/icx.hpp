// Ice Lake-SP and Ice Lake-D.
#pragma once

#include "maps/cpus/intel_uncore.hpp"

namespace pmugate::cpus::intel::icx {

/// A controller uses two of its three channels, nearly always the first two. Those are boxes 0 to 7, as in LIKWID.
inline constexpr auto imc_boxes = [] {
    std::array<WindowBox, 12> boxes;
    for (std::uint32_t n = 0; n < boxes.size(); ++n)
        boxes[n] = {static_cast<std::uint8_t>(n < 8 ? n / 2 : n - 8), 0x22800 + 0x4000 * (n < 8 ? n % 2 : 2)};
    return boxes;
}();
inline constexpr ProbeSpec imc_probe{
    .confirmed_by = "Linux", .window_boxes = imc_boxes, .write_probe = mmio_imc_counters.back().control};
inline constexpr Unit imc =
    boxes_of(classic_box(Space::mmio, 0), "imc", mmio_imc_counters, 12, "uncore_imc", imc_probe);

/// Cache lines read from and written to DRAM, the same for persistent memory, and the DRAM clock.
inline constexpr std::array free_counters{
    free_running("MDEV#C0", 0x290, "read"), free_running("MDEV#C1", 0x298, "write"),
    free_running("MDEV#C2", 0x2A0, "ddrt_read"), free_running("MDEV#C3", 0x2A8, "ddrt_write"),
    free_running("MDEV#C4", 0x2B0, "dclk")};
inline constexpr auto free_boxes = std::to_array<WindowBox>({{0, 0x2000}, {1, 0x2000}, {2, 0x2000}, {3, 0x2000}});
inline constexpr ProbeSpec free_probe{.confirmed_by = "Linux", .window_boxes = free_boxes};
inline constexpr Unit imc_free =
    boxes_of({.space = Space::mmio}, "imc_free", free_counters, 4, "uncore_imc_free_running", free_probe);

inline constexpr auto cha_bases = [] {
    std::array<std::uint32_t, 40> bases{};
    for (std::uint32_t n = 0; n < bases.size(); ++n)
        bases[n] = n < 18 ? 0xE00 + 0xE * n : n < 34 ? 0xE00 + 0xE * (n + 1) : 0xB60 + 0xE * (n - 34);
    return bases;
}();
/// All that the filter register holds is the thread filter.
inline constexpr std::array cha_filters{Filter{5, 0}};
inline constexpr auto cha_options = std::to_array<OptionField>({
    box_options[0],
    box_options[1],
    box_options[2],
    thread_filter(bits(8, 0), 19),
    {Option::match0, bits(57, 32)},
});
inline constexpr ProbeSpec cha_probe{
    .confirmed_by = "Linux, PCM", .bases = cha_bases, .box_count = {HardwareField::msr, 0x702, bits(5, 0)}};
inline constexpr Unit cha =
    boxes_of(classic_box(Space::msr, 0, bits(57, 32)), "cha", classic_cha_counters, 40, "uncore_cha", cha_probe);

inline constexpr auto upi_counters = counter_row(qbox_names, {0x320, 8}, {0x350, 8});
inline constexpr auto upi_slots = std::to_array<PciSlot>({{0x3441, 2, 1}, {0x3441, 3, 1}, {0x3441, 4, 1}});
inline constexpr ProbeSpec upi_probe{.confirmed_by = "Linux", .slots = upi_slots};
inline constexpr Unit upi =
    boxes_of(classic_box(Space::pci, 0x318, bits(55, 32)), "upi", upi_counters, 3, "uncore_upi", upi_probe);

inline constexpr auto m2m_slots =
    std::to_array<PciSlot>({{0x344A, 12, 0}, {0x344A, 13, 0}, {0x344A, 14, 0}, {0x344A, 15, 0}});
inline constexpr ProbeSpec m2m_probe{.confirmed_by = "Linux, PCM", .first_base = m2m_base, .slots = m2m_slots};
inline constexpr Unit m2m =
    boxes_of(classic_box(Space::pci, 0, bits(39, 32)), "m2m", m2m_counters, 4, "uncore_m2m", m2m_probe);

inline constexpr std::array units{
    core_with_tsx(offcore_and_front_end<0x3FFFFFBFFF>),
    fixed,
    topdown(4),
    skylake_clock,
    thermal,
    voltage,
    rapl(haswell_ep_energy),
    imc,
    clock_of(imc, "imc_clock", mmio_imc_clock),
    imc_free,
    filtered(cha, cha_filters, cha_options),
    with(upi, &Unit::options, upi_options),
    with(m2m, &Unit::options, m2m_options<bits(39, 32)>),
    classic_pcu,
    residencies(residency_counters),
    classic_ubox,
    classic_ubox_clock,
    software,
};

inline constexpr UncoreTopology topology{.node_device = 0x3450,
                                         .node_id = 0xC0,
                                         .node_map = 0xD4,
                                         .buses_after = 1,
                                         .window = register_block(0x3451),
                                         .uncore_freeze = mesh_freeze};

inline constexpr auto models = std::to_array<ModelRange>({{6, 0x6A, 0x6A}, {6, 0x6C, 0x6C}});
inline constexpr Family ice_lake{"icx",  "ICX", "Intel Ice Lake SP", Vendor::intel,
                                 models, units, &topology,           "Scalable Family based on Ice Lake"};

}  // namespace pmugate::cpus::intel::icx
