// Skylake for laptops and workstations, and its successors up to Comet Lake.
#pragma once

#include "maps/cpus/intel_uncore.hpp"

namespace pmugate::cpus::intel::skl {

inline constexpr Condition window_is_on{
    {HardwareField::pci, 0x48, bit(0)}, 1, "firmware has switched the host bridge's memory window (MCHBAR) off"};

/// Cache lines that I/O requested, and all that were read and written.
inline constexpr std::array imc_counters{free_running("MBOX#C0", 0x48, "io_requests"),
                                         free_running("MBOX#C1", 0x50, "data_reads"),
                                         free_running("MBOX#C2", 0x54, "data_writes")};
inline constexpr std::array imc_boxes{WindowBox{0, 0x5000}};
inline constexpr ProbeSpec imc_probe{
    .confirmed_by = "Linux", .conditions = {on_bare_metal, window_is_on}, .window_boxes = imc_boxes};
inline constexpr Unit imc =
    boxes_of({.space = Space::mmio, .width = 32, .fastest = 2e9}, "imc", imc_counters, 1, "uncore_imc", imc_probe);

inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0x395, 0x394, 0, bit(29)}};
inline constexpr Unit ubox_clock = [] {
    Unit unit = clock_of(classic_ubox, "ubox_clock", ubox_clock_counter);
    unit.width = 44;
    unit.fastest = 1e10;
    unit.global_control = 0xE01;
    unit.perf_pmu = "uncore_cbox";
    return unit;
}();

inline constexpr std::array units{
    with_any_thread(core_with_tsx(offcore_and_front_end<0x3FFFFF8FFF>)),
    with_any_thread(fixed),
    skylake_clock,
    thermal,
    voltage,
    rapl(client_energy),
    imc,
    ubox_clock,
    software,
};

inline constexpr UncoreTopology topology{
    .window = {.slot = {0, 0, 0}, .base_register = 0x48, .base_bits = bits(38, 12), .size = 0x6000}};

inline constexpr auto models =
    std::to_array<ModelRange>({{6, 0x4E, 0x4E}, {6, 0x5E, 0x5E}, {6, 0x8E, 0x8E}, {6, 0x9E, 0x9E}, {6, 0xA5, 0xA6}});
inline constexpr Family skylake{"skl",  "skylake", "Intel Skylake", Vendor::intel,
                                models, units,     &topology,       "6th Generation Intel(R) Core"};

}  // namespace pmugate::cpus::intel::skl
