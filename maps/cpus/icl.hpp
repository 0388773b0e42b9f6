// Ice Lake, Tiger Lake and Rocket Lake for laptops and desktops. Their cores count like those of Ice Lake-SP.
#pragma once

#include "maps/cpus/skl.hpp"

namespace pmugate::cpus::intel::icl {

/// From Tiger Lake on, each memory controller counts all requests, and the reads and writes that reach DRAM.
inline constexpr std::array free_counters{free_running("MBOX#C0", 0x40, "data_total"),
                                          free_running("MBOX#C1", 0x58, "data_read"),
                                          free_running("MBOX#C2", 0xA0, "data_write")};
template <std::uint32_t Offset>
inline constexpr auto free_boxes = std::to_array<WindowBox>({{0, Offset}, {0, Offset + 0x10000}});
template <std::uint32_t Offset>
inline constexpr ProbeSpec free_probe{
    .confirmed_by = "Linux, PCM", .conditions = {on_bare_metal, skl::window_is_on}, .window_boxes = free_boxes<Offset>};
/// The two controllers, of which the first lies at `Offset` in the host bridge's window.
template <std::uint32_t Offset>
inline constexpr Unit imc_free = boxes_of({.space = Space::mmio, .width = 64, .fastest = 1e10}, "imc_free",
                                          free_counters, 2, "uncore_imc_free_running", free_probe<Offset>);

inline constexpr UncoreTopology topology{
    .window = {.slot = {0, 0, 0}, .base_register = 0x48, .base_bits = bits(51, 12), .size = 0x20000}};

/// The uncore's clock counter, which also needs bit 29 of `global`, if there is such a register.
constexpr Unit ubox_clock(std::span<const Counter> counter, std::uint32_t global, std::string_view perf_pmu) {
    Unit unit = with(skl::ubox_clock, &Unit::counters, counter);
    unit.width = 48;
    unit.global_control = global;
    unit.perf_pmu = perf_pmu;
    return unit;
}
/// Ice Lake's global enable bit does not work, and Linux leaves it alone.
inline constexpr std::array ungated_clock_counter{Counter{"UBOXFIX", 0x395, 0x394}};
inline constexpr Unit gated_clock = ubox_clock(skl::ubox_clock_counter, 0xE01, "uncore_clock");

constexpr std::array<Unit, 10> units_with(const Unit& memory, const Unit& uncore_clock) {
    return {core_with_tsx(offcore_and_front_end<0x3FFFFFBFFF>),
            fixed,
            topdown(4),
            skylake_clock,
            thermal,
            voltage,
            rapl(client_energy),
            memory,
            uncore_clock,
            software};
}

inline constexpr auto ice_lake_units =
    units_with(skl::imc, ubox_clock(ungated_clock_counter, no_register, "uncore_clock"));
inline constexpr std::array ice_lake_models{ModelRange{6, 0x7D, 0x7E}};
inline constexpr Family ice_lake{"icl",           "ICL",          "Intel Ice Lake", Vendor::intel,
                                 ice_lake_models, ice_lake_units, &topology,        "10th Generation"};

inline constexpr auto tiger_lake_units = units_with(imc_free<0x5000>, gated_clock);
inline constexpr std::array tiger_lake_models{ModelRange{6, 0x8C, 0x8D}};
inline constexpr Family tiger_lake{
    "tgl", "TGL", "Intel Tiger Lake", Vendor::intel, tiger_lake_models, tiger_lake_units, &topology, "11th Generation"};

/// Tiger Lake H has its controllers where Alder Lake has.
inline constexpr auto tiger_lake_h_units = units_with(imc_free<0xD800>, gated_clock);
inline constexpr Family tiger_lake_h = [] {
    Family family = tiger_lake;
    family.units = tiger_lake_h_units;
    return family;
}();
inline constexpr std::array tiger_lake_h_models{ModelRange{6, 0x8D, 0x8D}};

inline constexpr auto rocket_lake_units = units_with(skl::imc, gated_clock);
inline constexpr std::array rocket_lake_models{ModelRange{6, 0xA7, 0xA7}};
inline constexpr Family rocket_lake{"rkl",
                                    "RKL",
                                    "Intel Rocket Lake",
                                    Vendor::intel,
                                    rocket_lake_models,
                                    rocket_lake_units,
                                    &topology,
                                    "11th Generation|Rocket Lake"};

}  // namespace pmugate::cpus::intel::icl
