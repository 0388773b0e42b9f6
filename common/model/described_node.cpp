// Builds a node from a description alone. Only clients need that, so pmugated does not link this file.
#include <numeric>

#include "common/model/node.hpp"

namespace pmugate::inline model {

Node described_node(const Family& family) {
    Node node;
    node.identity.vendor = family.vendor;
    node.brand = family.title;
    node.family = &family;
    // A hybrid family gets a CPU of each kind.
    for (const CoreKindNames& each : core_kinds) {
        const auto id = static_cast<int>(node.cpus.size());
        if (each.kind == CoreKind::any ? !has_kind(family, CoreKind::performance) : has_kind(family, each.kind))
            node.cpus.push_back({.id = id, .core = id, .kind = each.kind});
    }
    for (const Unit& unit : family.units) {
        UnitPresence& presence = node.units.emplace_back();
        presence.counters = static_cast<std::uint32_t>((std::uint64_t{1} << unit.counters.size()) - 1);
        presence.boxes.resize(unit.boxes);
        std::iota(presence.boxes.begin(), presence.boxes.end(), 0);
        presence.conversions.resize(unit.counters.size());
    }
    return node;
}

}  // namespace pmugate::inline model
