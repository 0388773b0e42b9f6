// Get and Reset: what a thread sees of a region. That is its CPU's counts, and the shared ones that its CPU owns.
#include <algorithm>
#include <cerrno>
#include <set>

#include "client/base/signals.hpp"
#include "client/markers/marker_thread.hpp"

namespace pmugate::markers {
namespace {

constexpr unsigned every_level = (1U << level_count) - 1;

bool has_level(unsigned levels, const Entry& entry) { return (levels >> entry.level & 1) != 0; }

}  // namespace

/// A bit for each level in whose domain no CPU that is listed before `cpu` has run the region, or is running it.
unsigned MarkerThread::levels_owned(const RegionState& state, int cpu) const {
    const auto* own = context_->domains.find(0, cpu);
    if (own == nullptr) return every_level;
    const auto& cpus = context_->domains.cpus();
    unsigned owned = every_level;
    for (const Cpu& earlier : std::span(cpus).first(own->first_row)) {
        unsigned shared = 0;
        for (std::size_t level = 1; level < level_count; ++level)
            if (domain_of(earlier, level) == domain_of(cpus[own->first_row], level)) shared |= 1U << level;
        if ((shared & owned) == 0) continue;
        const Accumulator* sums =
            store_->find_accumulator({state.region, group_, earlier.id, 0, RegionPart::inclusive});
        if (sums != nullptr && sums->session >= context_->session.number &&
            (sums->is_open() || sums->calls.get(false) != 0))
            owned &= ~shared;
    }
    return owned;
}

/// Calls `action` with each entry and its part of a new reading, while the thread keeps the intervals open.
template <typename Action>
void MarkerThread::from_inside(Place& place, int cpu, const Action& action) {
    // The entries are copied, as the thread may be inside already. Private ones cannot be entered twice, so stay out.
    std::vector<Entry> entries(place.entries.begin(), place.entries.begin() + std::ptrdiff_t(place.shared_entries));
    ReadExtent extent = ReadExtent::none;
    for (Entry& entry : entries) {
        // A reading of one CPU is only for a thread that runs there.
        if (entry.extent != ReadExtent::none && cpu != cpu_) entry.extent = ReadExtent::all_cpus;
        extent = std::max(extent, entry.extent);
    }
    enter({entries});
    const CounterReading now = reader_.read_at_entry(extent);
    for (const Entry& entry : entries) action(entry, entry.part_of(now, extent));
    leave({entries}, false);
}

void MarkerThread::reset_place(Place& place, int cpu, unsigned levels) {
    // An interval of the node's ranks holds other ranks' calls, which are theirs to reset.
    const auto restarts = [&](const Entry& entry) {
        return has_level(levels, entry) && entry.interval == entry.to.sums;
    };
    if (std::ranges::any_of(place.entries,
                            [&](const Entry& entry) { return restarts(entry) && entry.interval->is_open(); }))
        from_inside(place, cpu, [&](const Entry& entry, const CounterReading& now) {
            if (restarts(entry)) entry.interval->restart(now, entry.count());
        });
    const std::uint64_t last_call = place.entries.front().to.sums->last_read_at;
    for (const Entry& entry : place.entries) {
        Accumulator& sums = *entry.to.sums;
        if (has_level(levels, entry)) {
            sums.clear(entry.to.gauges, false);
            sums.reset_at = monotonic_now();
        } else if (sums.reset_at < last_call && !entry.interval->is_open() && entry.count() != 0) {
            // The calls that are reset stay mixed with other threads', unless the sums' owner resets them too.
            sums.invalidate(entry.count());
            store_->add_problem(
                {"a thread reset a region after other threads had run it, and the counts that they "
                 "share cannot be told apart; reset it in all threads before any starts it again",
                 RegionProblem::Kind::cause});
        }
    }
}

void MarkerThread::reset(std::string_view tag) {
    const SignalsBlocked blocked;
    const auto found = states_.find(tag);
    if (found == states_.end())
        throw Error(EFAULT, "region '{}' cannot be reset: this thread has never started it", tag);
    RegionState& state = found->second;
    if (state.depth != 0) throw Error(EFAULT, "region '{}' cannot be reset while it runs; stop it first", tag);

    // A thread that roams has left counts on every CPU where it ran the region.
    std::set<int> cpus{state.last_cpu()};
    bool has_children = false;
    for (const auto& [key, place] : state.places) {
        const auto [group, part, cpu, roams] = key;
        has_children |= group == group_ && part == RegionPart::nested;
        if (group == group_ && (roams || (part == RegionPart::nested && state.last_cpu() == all_cpus)))
            cpus.insert(cpu);
    }
    for (const int cpu : cpus) {
        Place& place = place_of(state, RegionPart::inclusive, cpu, state.roamed());
        if (place.entries.empty()) continue;
        Accumulator& first = *place.entries.front().to.sums;
        // The calls are reset before `levels_owned` looks at other CPUs', so that of two threads that reset at once, at
        // least one owns what they share.
        std::uint64_t own_calls = 0;
        for (const bool roams : {false, true})
            if (const auto known = state.places.find({group_, RegionPart::inclusive, cpu, roams});
                known != state.places.end())
                own_calls += std::exchange(known->second.calls, 0);
        const bool ran = first.calls.get(false) != 0 || first.runtime.get(false) != 0;
        // An unpinned thread does not own its CPU, so other threads' calls there stay.
        const bool has_others = state.roamed() && first.calls.get(false) > own_calls;
        if (has_others) first.calls.latest -= own_calls;
        if (!has_others) first.calls.latest = 0;
        const unsigned levels = has_others ? 0 : ran ? levels_owned(state, cpu) : 1;
        if (!ran || (has_others && own_calls == 0)) continue;
        if (has_children) reset_place(place_of(state, RegionPart::nested, cpu, false), cpu, levels);
        reset_place(place, cpu, levels);
    }
    if (const auto own = state.own.find(group_); own != state.own.end()) {
        own->second->clear(store_->layout(group_).gauges_of(0), false);
    }
}

Markers::Totals MarkerThread::totals(std::string_view tag) {
    const SignalsBlocked blocked;
    const auto found = states_.find(tag);
    const measure::Measurement& measurement = *context_->measurement;
    const GroupLayout& layout = store_->layout(group_);
    const int group = context_->group_with(layout.signature);
    if (found == states_.end() || group < 0) return {};
    RegionState& state = found->second;
    reader_.check_local_reads();
    Place& place = place_of(state, RegionPart::inclusive, state.last_cpu(), state.roamed());
    Markers::Totals totals{std::vector<double>(measurement.group(group).columns.size())};
    if (place.entries.empty()) return totals;
    Accumulator& first = place.own != nullptr ? *place.own : *place.entries.front().to.sums;
    totals.calls = first.calls.get(false);
    std::uint64_t runtime = first.runtime.get(false);
    if (totals.calls == 0 && runtime == 0) return totals;

    const unsigned levels = levels_owned(state, state.last_cpu());
    std::vector<std::uint64_t> sums(layout.size());
    const auto is_wanted = [&](const Entry& entry) {
        return entry.interval == entry.to.sums && has_level(levels, entry) &&
               (entry.level != 0 || place.own == nullptr || entry.interval == place.own);
    };
    const auto add = [&](const Entry& entry, const CounterReading& now) {
        if (!is_wanted(entry)) return;
        for (std::size_t slot = 0; slot < entry.count(); ++slot) {
            const bool gauge = entry.to.gauges[slot] != 0;
            std::uint64_t& sum = sums[layout.events_of(entry.level)[slot]];
            sum = joined(gauge, sum, entry.interval->sum_until(now, slot, gauge));
        }
        if (entry.interval == &first) runtime = first.runtime_until(now);
    };
    const auto shared = std::span(place.entries).first(place.shared_entries);
    if (std::ranges::any_of(shared,
                            [&](const Entry& entry) { return is_wanted(entry) && entry.interval->unsettled(); }))
        from_inside(place, state.last_cpu(), add);
    else
        for (const Entry& entry : shared) add(entry, {});
    for (const Entry& entry : std::span(place.entries).subspan(place.shared_entries)) add(entry, {});
    layout.scale(sums);
    measurement.plan(group).convert(sums, levels, totals.values);
    totals.seconds = static_cast<double>(runtime) * 1e-9;
    return totals;
}

}  // namespace pmugate::markers
