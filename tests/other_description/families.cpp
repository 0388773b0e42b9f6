// CPU descriptions as another release might have them. This file takes the place of maps/cpus/families.cpp.
#include <algorithm>

#include "maps/cpus/adl.hpp"
#include "maps/cpus/generic.hpp"
#include "maps/cpus/skx.hpp"

namespace pmugate::inline maps {
namespace {

using namespace cpus;
using namespace cpus::intel;

// Cascade Lake has its units in another order, a new one, and no voltage. Its fixed and energy counters are in another
// order, with one more and one fewer of the latter, and its core has no offcore filters.
constexpr std::array shuffled_fixed{fixed_counters[2], fixed_counters[0], fixed_counters[1]};
constexpr std::array shuffled_energy{haswell_ep_energy[4], haswell_ep_energy[3], haswell_ep_energy[0]};
constexpr std::array new_counters{Counter{.name = "NEW0", .count = 0x34}};
constexpr std::array clx_units{
    with(with(intel::clock, &Unit::name, "new"), &Unit::counters, new_counters),
    rapl(shuffled_energy),
    skx::imc,
    clock_of(skx::imc, "imc_clock", pci_imc_clock),
    with(intel::fixed, &Unit::counters, shuffled_fixed),
    thermal,
    architectural_core,
    skylake_clock,
    classic_pcu,
    classic_ubox_clock,
    software,
};
constexpr Family clx{"clx",     "CLX",         skx::cascade_lake.title, Vendor::intel, skx::cascade_lake_models,
                     clx_units, &skx::topology};

// A hybrid CPU of a model that the client has never heard of.
constexpr std::array toy_models{ModelRange{6, 0xFE, 0xFE}};
constexpr Family toy{"toy", "toy", "Toy Lake", Vendor::intel, toy_models, adl::units};

// No Zen is known.
constexpr std::array all_families{&clx, &toy, &generic::any_intel, &generic::any_amd, &generic::any};

}  // namespace

std::span<const Family* const> families() { return all_families; }

const Family& family_of(const CpuIdentity& cpu) {
    return **std::ranges::find_if(all_families, [&](const Family* family) {
        return family->vendor == cpu.vendor && (family->models.empty() || family->models[0].first_model == cpu.model);
    });
}

}  // namespace pmugate::inline maps
