// Meteor Lake, Lunar Lake and Arrow Lake. Arrow Lake U has the cores of Meteor Lake, and counts as that.
#pragma once

#include "maps/cpus/adl.hpp"

namespace pmugate::cpus::intel::mtl {

using adl::on;

inline constexpr Unit lion_cove_core = [] {
    Unit unit =
        filtered(adl::performance_core, offcore_and_front_end<0xFFF'FFFF'FFFF, 0x7FFF1F>, long_response_options);
    unit.counters = ten_core_counters;
    return with_second_umask(unit);
}();

inline constexpr std::array ubox_clock_counter{Counter{"UBOXFIX", 0x2408, 0x2402, 0, bit(29)}};
inline constexpr Unit ubox_clock = icl::ubox_clock(ubox_clock_counter, 0x240E, "uncore_cncu");

/// Its low-power cores are of the same design as its other efficiency cores, and so of that kind.
inline constexpr std::array meteor_lake_units{
    adl::performance_core,
    on(CoreKind::efficiency, crestmont_core),
    on(CoreKind::performance, fixed),
    on(CoreKind::efficiency, fixed),
    on(CoreKind::performance, topdown(8)),
    skylake_clock,
    thermal,
    voltage,
    rapl(client_energy),
    adl::imc_free,
    ubox_clock,
    software,
};
inline constexpr auto meteor_lake_models =
    std::to_array<ModelRange>({{6, 0xAA, 0xAA}, {6, 0xAC, 0xAC}, {6, 0xB5, 0xB5}});
inline constexpr Family meteor_lake{
    "mtl",          "MTL",        "Intel Meteor Lake", Vendor::intel, meteor_lake_models, meteor_lake_units,
    &icl::topology, "Meteor Lake"};

/// Linux knows no clock counter among its uncore's MSRs.
inline constexpr std::array lunar_lake_units{
    lion_cove_core,
    on(CoreKind::efficiency, crestmont_core),
    on(CoreKind::performance, fixed),
    on(CoreKind::efficiency, fixed),
    on(CoreKind::performance, topdown(8)),
    skylake_clock,
    thermal,
    voltage,
    rapl(client_energy),
    adl::imc_free,
    software,
};
inline constexpr std::array lunar_lake_models{ModelRange{6, 0xBD, 0xBD}};
inline constexpr Family lunar_lake{
    "lnl", "LNL", "Intel Lunar Lake", Vendor::intel, lunar_lake_models, lunar_lake_units, &icl::topology, "Lunar Lake"};

/// Only Arrow Lake H has the low-power cores. They are Crestmont, where the efficiency cores are Skymont.
inline constexpr std::array arrow_lake_units{
    lion_cove_core,
    on(CoreKind::efficiency, crestmont_core),
    on(CoreKind::low_power, crestmont_core),
    on(CoreKind::performance, fixed),
    on(CoreKind::efficiency, fixed),
    on(CoreKind::low_power, fixed),
    on(CoreKind::performance, topdown(8)),
    skylake_clock,
    thermal,
    voltage,
    rapl(client_energy),
    adl::imc_free,
    ubox_clock,
    software,
};
inline constexpr std::array arrow_lake_models{ModelRange{6, 0xC5, 0xC6}};
inline constexpr Family arrow_lake{
    "arl", "ARL", "Intel Arrow Lake", Vendor::intel, arrow_lake_models, arrow_lake_units, &icl::topology, "Arrow Lake"};

}  // namespace pmugate::cpus::intel::mtl
