#include <algorithm>

#include "maps/cpus/all.hpp"

namespace pmugate::inline maps {
namespace {

using cpus::all_families;

bool is_among(const CpuIdentity& cpu, std::span<const ModelRange> models) {
    return std::ranges::any_of(models, [&](const ModelRange& range) {
        return cpu.family == range.family && cpu.model >= range.first_model && cpu.model <= range.last_model &&
               cpu.stepping >= range.first_stepping && cpu.stepping <= range.last_stepping;
    });
}

}  // namespace

std::span<const Family* const> families() { return all_families; }

const Family& family_of(const CpuIdentity& cpu) {
    const Family* found = *std::ranges::find_if(all_families, [&](const Family* family) {
        return family->vendor == cpu.vendor && (family->models.empty() || is_among(cpu, family->models));
    });
    for (const auto& [variant, models] : cpus::variants)
        if (variant->name == found->name && is_among(cpu, models)) return *variant;
    return *found;
}

}  // namespace pmugate::inline maps
