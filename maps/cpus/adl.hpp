// Alder Lake and Raptor Lake, with a unit for each of their two kinds of core.
#pragma once

#include "maps/cpus/icl.hpp"

namespace pmugate::cpus::intel::adl {

constexpr Unit on(CoreKind kind, Unit unit) {
    unit.core_kind = kind;
    unit.perf_pmu = names_of(kind).perf_pmu;
    return unit;
}

/// CPUID counts only the counters that both kinds have, so a performance core has all that can be read.
inline constexpr ProbeSpec performance_probe{.confirmed_by = "Linux", .conditions = {has_pmu}};
inline constexpr Unit performance_core =
    on(CoreKind::performance, with(core(golden_cove_filters), &Unit::probe, &performance_probe));

inline constexpr Unit imc_free = icl::imc_free<0xD800>;
inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0x2FDF, 0x2FDE, 0, bit(29)}};

inline constexpr std::array units{
    performance_core,
    on(CoreKind::efficiency, with(core(offcore<0x3FFFFFFFFF>), &Unit::counters, core_counters.first(6))),
    on(CoreKind::performance, fixed),
    on(CoreKind::efficiency, fixed),
    on(CoreKind::performance, topdown(8)),
    skylake_clock,
    thermal,
    voltage,
    rapl(client_energy),
    imc_free,
    icl::ubox_clock(ubox_clock_counter, 0x2FF0, "uncore_clock"),
    software,
};

inline constexpr auto models =
    std::to_array<ModelRange>({{6, 0x97, 0x97}, {6, 0x9A, 0x9A}, {6, 0xB7, 0xB7}, {6, 0xBA, 0xBA}, {6, 0xBE, 0xBF}});
inline constexpr Family alder_lake{
    "adl", "ADL", "Intel Alder Lake and Raptor Lake", Vendor::intel, models, units, &icl::topology, "12th|Alder Lake"};

}  // namespace pmugate::cpus::intel::adl
