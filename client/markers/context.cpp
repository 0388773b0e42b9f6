#include "client/markers/context.hpp"

#include <algorithm>
#include <map>

#include "common/base/cpus.hpp"

namespace pmugate::markers {
namespace {

/// Claims an accumulator for a session, and moves the sums of a session that is over to `Sum::earlier`. A program's
/// Get, Reset and marker file start from zero, though the launcher adds up all programs.
void take_over(Accumulator& sums, const RegionStore::Session& session, std::span<const std::uint8_t> gauges) {
    std::uint64_t last = sums.session;
    while (last < session.number && !sums.session.compare_exchange_weak(last, session.number)) continue;
    if (last != 0 && last < session.number && std::ranges::count(session.others, last) == 0) sums.clear(gauges, true);
}

ReadExtent extent_of(std::size_t slots, std::size_t level, int cpu) {
    if (slots == 0) return ReadExtent::none;
    return cpu == all_cpus ? ReadExtent::all_cpus : level == 0 ? ReadExtent::own_cpu : ReadExtent::shared;
}

}  // namespace

int MarkerContext::group_with(std::uint64_t signature) const {
    const auto found = std::ranges::find(signatures, signature);
    return found != signatures.end() ? static_cast<int>(found - signatures.begin()) : -1;
}

void MarkerContext::add_entries(const Target& target, std::vector<Entry>& entries) const {
    const auto* own = domains.find(0, target.cpu);
    if (target.cpu != all_cpus && own == nullptr) return;
    const GroupLayout& layout = store->layout(target.group);
    const bool for_node = node_store && target.part == RegionPart::inclusive;
    const Offset node_region = for_node ? node_store->region(store->tag(target.region).value_or("")) : 0;
    // Ranks that differ in their substitutes still share all but the CPUs' own counters.
    std::array<Offset, 2> node_groups{};
    if (for_node)
        node_groups = {node_store->key(layout.signature), node_store->key(layout.signature + layout.substitution)};

    const auto add = [&](std::size_t level, const Cpu& cpu) {
        const int domain = domain_of(cpu, level);
        const auto gauges = layout.gauges_of(level);
        const auto sums_of = [&](RegionPart part) {
            const AccumulatorKey key{target.region, target.group, domain, static_cast<std::uint16_t>(level), part};
            Accumulator& sums = store->accumulator(key, gauges.size());
            take_over(sums, session, gauges);
            return &sums;
        };
        const auto counted = level == 0 && target.counts_own_thread ? gauges.first(0) : gauges;
        const auto append = [&](Accumulator* interval, Accumulator* sums) {
            entries.push_back({.interval = interval,
                               .to = {sums, counted, true},
                               .first_of_cpu = layout.first[level],
                               .first_of_all = domains.first_of_all(layout, level, *domains.find(level, domain)),
                               .extent = extent_of(counted.size(), level, target.cpu),
                               .level = static_cast<std::uint8_t>(level)});
        };
        // A level that holds only time is left out where it has the same domains as the next narrower one that is kept.
        const std::size_t narrower = level == node_level ? socket_level : 0;
        if (level == 0 || !gauges.empty() || domains.first_rows(level).size() != domains.first_rows(narrower).size()) {
            Accumulator* sums = sums_of(target.part);
            append(sums, sums);
        }
        if (!for_node) return;
        const AccumulatorKey key{node_region, node_groups[level == 0 ? 1 : 0], domain,
                                 static_cast<std::uint16_t>(level), target.part};
        append(&node_store->accumulator(key, gauges.size()), sums_of(RegionPart::node));
    };
    for (std::size_t level = 0; level < level_count; ++level) {
        if (level != 0 && level < socket_level && layout.count(level) == 0) continue;
        if (own != nullptr)
            add(level, domains.cpus()[own->first_row]);
        else
            for (const std::uint32_t row : domains.first_rows(level)) add(level, domains.cpus()[row]);
    }
}

void MarkerContext::invalidate_disturbed(Offset group, std::span<const MissingReason> missing_reasons) const {
    const GroupLayout layout = store->layout(group);
    struct Window {
        std::size_t slot;
        std::uint64_t from, until;
    };
    std::multimap<std::pair<std::size_t, int>, Window> windows;  // by level and domain
    for (const MissingReason& gap : missing_reasons) {
        store->add_problem({fmt::format("counts of CPU {} are missing: {}", format_cpu_list(gap.cpus), gap.reason),
                            RegionProblem::Kind::cause});
        for (std::size_t level = 0; level < scope_count && gap.from != 0; ++level) {
            const auto events = layout.events_of(level);
            const auto slot = static_cast<std::size_t>(std::ranges::find(events, gap.event) - events.begin());
            for (const int cpu : gap.cpus)
                if (const auto* measured = domains.find(0, cpu); measured != nullptr && slot < events.size())
                    windows.insert(
                        {{level, domain_of(domains.cpus()[measured->first_row], level)}, {slot, gap.from, gap.until}});
        }
    }
    if (windows.empty()) return;
    for (const auto& [key, sums, slots] : store->accumulators()) {
        if (key.group != group) continue;
        const std::uint64_t read_at = sums->last_read_at;
        for (auto [at, end] = windows.equal_range({key.level, key.domain}); at != end; ++at)
            if (const Window& window = at->second;
                window.slot < slots && window.from < read_at && read_at < window.until)
                sums->slots(slots)[window.slot].sum.invalidate();
    }
}

void MarkerContext::invalidate_unchecked() const noexcept {
    try {
        const SharedLease& shared = store->lease(lease);
        const std::uint64_t checked_until = shared.checked_until;
        if (checked_until == 0) return;
        for (const auto& [key, sums, slots] : store->accumulators()) {
            if (key.group != shared.group || key.level != 0 || sums->last_read_at <= checked_until) continue;
            sums->invalidate(slots);
            store->add_problem({"the counters were lost before the latest reads by rdpmc had been checked",
                                RegionProblem::Kind::cause});
        }
    } catch (const std::exception& failure) {
        store->add_problem({failure.what(), RegionProblem::Kind::dropped});
    }
}

}  // namespace pmugate::markers
