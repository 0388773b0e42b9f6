// Finds what the kernel's PMUs offer of a family's description.
#pragma once

#include <string>

#include "common/perf/pmu_table.hpp"
#include "common/perf/pmus.hpp"

namespace pmugate::perf {

class PmuCatalog : public PmuTable {
public:
    /// `devices` is the kernel's folder of PMUs. The catalog's node has the units that they offer.
    PmuCatalog(Node identified, const std::string& devices);

protected:
    const std::array<std::uint64_t, 2>& fields_of(const PerfPmu& pmu) const override { return pmu.fields(); }

    mutable PerfPmus pmus_;  ///< read when first asked for

private:
    const PerfPmu* find_pmu(const Unit& unit, std::string_view name, std::size_t box, CoreKind kind) const;
    /// Returns the kernel's event for one counter of a box, and its scale: what one count is worth.
    std::pair<Offer, double> offer(const Unit& unit, std::size_t counter, std::size_t box, CoreKind kind) const;
    void add_offers(std::uint16_t index, CoreKind kind);
};

}  // namespace pmugate::perf
