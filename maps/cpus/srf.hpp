// Sierra Forest and Clearwater Forest: efficiency cores on the uncore of Granite Rapids.
#pragma once

#include "maps/cpus/gnr.hpp"

namespace pmugate::cpus::intel::srf {

inline constexpr auto sierra_units =
    gnr::with_uncore({crestmont_core, fixed, clock, thermal, voltage, rapl(sapphire_rapids_energy)});
inline constexpr std::array sierra_models{ModelRange{6, 0xAF, 0xAF}};
inline constexpr Family sierra_forest{
    "srf",         "SRF",        "Intel Sierra Forest", Vendor::intel,
    sierra_models, sierra_units, &gnr::topology,        "6 Processor with E-cores|Sierra Forest"};

/// Slots lost to wrong guesses, slots starved of instructions, and slots that retired. There is no fixed counter 3.
inline constexpr auto slot_counters = [] {
    std::array counters{fixed_counter("FIXC4", 4, "topdown-bad-spec"), fixed_counter("FIXC5", 5, "topdown-fe-bound"),
                        fixed_counter("FIXC6", 6, "topdown-retiring")};
    for (Counter& counter : counters) counter.follows_clock = false;
    return counters;
}();
/// Leaf 0xA counts only the fixed counters before the gap. Leaf 0x23 has a bit for each.
inline constexpr HardwareField slot_counter_count{
    .source = HardwareField::ebx, .address = 0x23, .bits = bits(6, 4), .counts_bits = true, .subleaf = 1};
/// Linux keeps writing the global control with a bit for each counter that it knows, which stops any other.
inline constexpr Condition known_to_kernel{
    {HardwareField::msr, global_control, bits(38, 36), true},
    3,
    "the kernel has not enabled them, and would stop them; general counters count the same events"};
inline constexpr ProbeSpec slots_probe{.confirmed_by = "Linux",
                                       .conditions = {{{slot_counter_count, 3, no_pmu}, known_to_kernel}}};
inline constexpr Unit fixed_slots =
    with(with(with(fixed, &Unit::name, "fixed_slots"), &Unit::counters, slot_counters), &Unit::probe, &slots_probe);

/// The platform's energy is left out, as no source confirms its unit.
inline constexpr auto clearwater_units = gnr::with_uncore({with_second_umask(crestmont_core), fixed, fixed_slots, clock,
                                                           thermal, voltage, rapl(std::span(client_energy).first(4))});
inline constexpr std::array clearwater_models{ModelRange{6, 0xDD, 0xDD}};
inline constexpr Family clearwater_forest{"cwf",
                                          "CWF",
                                          "Intel Clearwater Forest",
                                          Vendor::intel,
                                          clearwater_models,
                                          clearwater_units,
                                          &gnr::topology,
                                          "Clearwater Forest"};

}  // namespace pmugate::cpus::intel::srf
