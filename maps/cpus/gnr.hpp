// Granite Rapids. Its boxes are those of Sapphire Rapids, and the discovery table locates them all.
#pragma once

#include <algorithm>

#include "maps/cpus/spr.hpp"

namespace pmugate::cpus::intel::gnr {

inline constexpr ProbeSpec cha_probe{
    .confirmed_by = "Linux, PCM", .first_base = 0x2000, .stride = 0x10, .discovery_type = 0};
inline constexpr ProbeSpec upi_probe{.confirmed_by = "Linux, PCM", .first_base = 0x318, .discovery_type = 8};
/// Intel calls these boxes B2CMI here. There is one for each memory channel.
inline constexpr ProbeSpec m2m_probe{.confirmed_by = "Linux, PCM", .first_base = m2m_base, .discovery_type = 16};

inline constexpr auto pcu_counters = counter_row({"PCU#C0", "PCU#C1", "PCU#C2", "PCU#C3"}, {8}, {2});
/// Anywhere between the last caching agent and the UBOX.
inline constexpr ProbeSpec pcu_probe{
    .confirmed_by = "firmware", .first_base = 0x2900, .stride = 0x10, .discovery_type = 4, .last_base = 0x3FE0};

inline constexpr ProbeSpec ubox_probe{.confirmed_by = "PCM", .conditions = {on_bare_metal}, .first_base = 0x3FF0};
inline constexpr Unit ubox =
    boxes_of(discovered_box(Space::msr), "ubox", spr::ubox_counters, 1, "uncore_ubox", ubox_probe);
inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0xD, 0xE}};

/// Sierra Forest and Clearwater Forest have the same.
inline constexpr std::array uncore{
    spr::imc(12),
    clock_of(spr::imc(12), "imc_clock", mmio_imc_clock),
    spr::cha(144, cha_probe),
    spr::upi(6, upi_probe),
    spr::m2m(12, "uncore_b2cmi", m2m_probe),
    boxes_of(discovered_box(Space::msr), "pcu", pcu_counters, 5, "uncore_pcu", pcu_probe),
    ubox,
    clock_of(ubox, "ubox_clock", ubox_clock_counter),
};

/// A family's units: `own`, then the uncore.
template <std::size_t N>
constexpr auto with_uncore(const Unit (&own)[N]) {
    std::array<Unit, N + uncore.size() + 1> all;
    *std::ranges::copy(uncore, std::ranges::copy(own, all.begin()).out).out = software;
    return all;
}

inline constexpr auto units = with_uncore({core_with_tsx(golden_cove_filters), fixed, topdown(8), skylake_clock,
                                           thermal, voltage, rapl(sapphire_rapids_energy)});

/// The freeze control may lie anywhere from Sapphire Rapids' address to the end of the uncore's MSRs.
inline constexpr UncoreTopology topology{
    .window = register_block(0x3251),
    .uncore_freeze = {.freeze = bit(0), .first_discovered = 0x2FF0, .last_discovered = 0x3FFF}};

inline constexpr std::array models{ModelRange{6, 0xAD, 0xAE}};
inline constexpr Family granite_rapids{"gnr",
                                       "GNR",
                                       "Intel Granite Rapids",
                                       Vendor::intel,
                                       models,
                                       units,
                                       &topology,
                                       "6 Processor with P-cores|Granite Rapids"};

}  // namespace pmugate::cpus::intel::gnr
