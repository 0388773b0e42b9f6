// The list of all descriptions.
#pragma once

#include <utility>

#include "maps/cpus/generic.hpp"
#include "maps/cpus/gnr.hpp"
#include "maps/cpus/hsx.hpp"
#include "maps/cpus/icx.hpp"
#include "maps/cpus/mtl.hpp"
#include "maps/cpus/skl.hpp"
#include "maps/cpus/skx.hpp"
#include "maps/cpus/spr.hpp"
#include "maps/cpus/srf.hpp"
#include "maps/cpus/zen2.hpp"
#include "maps/cpus/zen3.hpp"
#include "maps/cpus/zen4.hpp"

namespace pmugate::cpus {

inline constexpr std::array all_families{
    &intel::hsx::haswell,
    &intel::hsx::broadwell,
    &intel::skl::skylake,
    &intel::skx::skylake,
    &intel::skx::cascade_lake,
    &intel::icx::ice_lake,
    &intel::spr::sapphire_rapids,
    &intel::spr::emerald_rapids,
    &intel::gnr::granite_rapids,
    &intel::srf::sierra_forest,
    &intel::srf::clearwater_forest,
    &intel::icl::ice_lake,
    &intel::icl::tiger_lake,
    &intel::icl::rocket_lake,
    &intel::adl::alder_lake,
    &intel::mtl::meteor_lake,
    &intel::mtl::lunar_lake,
    &intel::mtl::arrow_lake,
    &amd::zen2::family,
    &amd::zen3::family,
    &amd::zen4::family,
    &amd::zen4::successor,
    &generic::any_intel,
    &generic::any_amd,
    &generic::any,
};

/// Descriptions that take the place of their namesake on some models, and are the same to a client.
inline constexpr std::pair<const Family*, std::span<const ModelRange>> variants[] = {
    {&intel::icl::tiger_lake_h, intel::icl::tiger_lake_h_models},
    {&generic::early_amd, generic::early_amd_models},
};

}  // namespace pmugate::cpus
