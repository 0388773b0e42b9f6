#include "client/markers/region_counts.hpp"

#include <algorithm>

namespace pmugate::markers {
namespace {

double seconds_of(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }
std::uint64_t less(std::uint64_t whole, std::uint64_t part) { return whole - std::min(whole, part); }

}  // namespace

RegionCounts::RegionCounts(const MarkerContext& context, int group, const GroupLayout& layout,
                           std::span<const RegionStore::Listed> accumulators, bool with_earlier)
    : plan_(context.measurement->plan(group)),
      layout_(layout),
      shape_(context.measurement->cpus(), context.measurement->group(group).columns.size()) {
    const auto known = [&](const Accumulator::Sum& sum) {
        const std::uint64_t value = sum.get(with_earlier);
        return value != missing ? value : 0;
    };
    // Completed calls in an interval that nobody closed are in no sum. A runtime of 1 ns makes their row show its NaNs.
    const auto runtime_of = [&](const Accumulator& sums) {
        return std::max<std::uint64_t>(known(sums.runtime), sums.unsettled() ? 1 : 0);
    };
    const auto first_row = [&](const AccumulatorKey& key) {
        return context.domains.find(key.level, key.domain)->first_row;
    };
    for (const auto& [key, sums, slots] : accumulators) {
        if (key.level != 0 || key.part != RegionPart::inclusive) continue;
        measure::Counts::Row& row = shape_.rows[first_row(key)];
        row.calls += known(sums->calls);
        row.runtime += seconds_of(runtime_of(*sums));
    }
    shape_.assign_owners(context.measurement->node());

    const std::size_t rows = shape_.rows.size(), events = layout.size();
    for (const auto& [key, sums, slots] : accumulators) {
        const Times times{runtime_of(*sums), known(sums->between_reads)};
        const bool unsettled = sums->unsettled();
        if (key.part == RegionPart::nested && times.runtime == 0) continue;
        auto& part = parts_[static_cast<std::size_t>(key.part)];
        if (!part) part = Sums{std::vector<std::uint64_t>(rows * events), decltype(Sums::times)(rows)};
        part->has_sockets |= key.level == socket_level;
        if (key.level == node_level && !part->anywhere) part->anywhere = Times{};
        const std::size_t row = key.level == node_level ? 0 : shape_.rows[first_row(key)].owner[key.level];
        Times& total = key.level == node_level ? *part->anywhere : part->times[row][key.level];
        total.runtime += times.runtime;
        total.between_reads += times.between_reads;
        std::size_t slot = 0;
        for (const std::size_t event : layout.events_of(key.level)) {
            const std::uint64_t value = sums->slots(slots)[slot++].sum.get(with_earlier);
            std::uint64_t& sum = part->slots[row * events + event];
            // Two threads that added one key at once have left an unused twin, whose gauges read 0.
            if (value != 0 || unsettled) sum = joined(is_gauge(event), sum, unsettled ? missing : value);
        }
    }
}

bool RegionCounts::is_gauge(std::size_t slot) const {
    const std::size_t event = slot % layout_.size();
    return event < plan_.events().size() && plan_.is_gauge(event);
}

measure::Counts RegionCounts::convert(Sums sums, RegionPart part) const {
    const bool is_node_part = part == RegionPart::node;
    measure::Counts counts = shape_;
    const std::size_t events = layout_.size();
    const auto occupancy = [](Times times) {
        return measure::Occupancy{seconds_of(times.runtime), seconds_of(times.between_reads)};
    };
    // Gives a domain the time of a narrower one where its own is lacking. A socket with one measured CPU has no time of
    // its own, and a Reset by some of the threads can leave a domain with less time than one of its CPUs.
    const auto widen = [&](measure::Occupancy& whole, measure::Occupancy narrower) {
        if (part == RegionPart::inclusive ? whole.runtime < narrower.runtime
                                          : !is_node_part && !sums.has_sockets && !whole.known())
            whole = narrower;
    };
    for (std::size_t row = 0; row < counts.rows.size(); ++row)
        counts.rows[row].in_socket = occupancy(sums.times[row][socket_level]);
    for (std::size_t row = 0; row < counts.rows.size(); ++row)
        widen(counts.rows[counts.rows[row].owner[socket_level]].in_socket, occupancy(sums.times[row][0]));
    counts.anywhere = occupancy(sums.anywhere.value_or(Times{}));

    for (std::size_t row = 0; row < counts.rows.size(); ++row) {
        measure::Counts::Row& each = counts.rows[row];
        const bool took_part = shape_.rows[row].took_part();
        each.in_socket = counts.rows[each.owner[socket_level]].in_socket;
        if (!sums.anywhere) counts.anywhere = each.in_socket;
        widen(counts.anywhere, each.in_socket);
        if (!took_part) continue;
        each.runtime = seconds_of(sums.times[row][0].runtime);
        for (std::size_t level = 0; level < scope_count; ++level) {
            each.seconds[level] = seconds_of(sums.times[row][level].between_reads);
            if (each.seconds[level] == 0 && !is_node_part) each.seconds[level] = each.seconds[0];
        }
        const auto own = std::span(sums.slots).subspan(row * events, events);
        layout_.scale(own);
        plan_.convert(own, counts.owned_scopes(row), counts.of(row));
    }
    return counts;
}

measure::Counts RegionCounts::inclusive() const {
    return parts_[0] ? convert(*parts_[0], RegionPart::inclusive) : shape_;
}

std::optional<measure::Counts> RegionCounts::exclusive(bool partial) const {
    const auto& nested = parts_[static_cast<std::size_t>(RegionPart::nested)];
    if (!parts_[0] || !nested) return std::nullopt;
    Sums rest = *parts_[0];
    for (std::size_t slot = 0; slot < rest.slots.size(); ++slot) {
        if (is_gauge(slot)) continue;
        const bool known = !partial && rest.slots[slot] != missing && nested->slots[slot] != missing;
        rest.slots[slot] = known ? less(rest.slots[slot], nested->slots[slot]) : missing;
    }
    const auto subtract = [](Times& whole, Times part) {
        whole = {less(whole.runtime, part.runtime), less(whole.between_reads, part.between_reads)};
    };
    for (std::size_t row = 0; row < rest.times.size(); ++row)
        for (std::size_t level = 0; level < scope_count; ++level)
            subtract(rest.times[row][level], nested->times[row][level]);
    if (rest.anywhere) subtract(*rest.anywhere, nested->anywhere.value_or(Times{}));
    return convert(std::move(rest), RegionPart::nested);
}

std::optional<measure::Counts> RegionCounts::node_part() const {
    const auto& part = parts_[static_cast<std::size_t>(RegionPart::node)];
    if (!parts_[0] || !part) return std::nullopt;
    Sums sums = *part;
    for (std::size_t slot = 0; slot < sums.slots.size(); ++slot) {
        const std::uint64_t own = parts_[0]->slots[slot];
        if (sums.slots[slot] == missing && own != missing) return std::nullopt;
        if (own == missing || is_gauge(slot)) sums.slots[slot] = own;
    }
    return convert(std::move(sums), RegionPart::node);
}

}  // namespace pmugate::markers
