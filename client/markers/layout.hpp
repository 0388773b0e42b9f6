// How markers order a group's counters and the measured CPUs' domains.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "client/measure/measurement.hpp"
#include "common/model/request_check.hpp"

namespace pmugate::markers {

/// Accumulators exist at one level for each scope, and at one more for the whole node, which holds only time.
inline constexpr std::size_t socket_level = scope_count - 1, node_level = scope_count, level_count = scope_count + 1;

inline int domain_of(const Cpu& cpu, std::size_t level) {
    return level == node_level ? 0 : cpu.domain(static_cast<Scope>(level));
}

std::uint64_t hash_of_cpus(std::span<const int> cpus);

/// The events of a group's lease, substitutes and all, sorted by scope with the narrowest first. Instructions come
/// first of all, where a marker's own reads add the least to them. It holds no pointer: a process can follow another's
/// switch to any group from a copy in shared memory.
struct GroupLayout {
    /// Lays out a group. The markers' own groups begin at `first_group`; the program added the others before Init.
    static GroupLayout of(const measure::Measurement& measurement, int group, int first_group,
                          measure::Substitution substitution);
    /// A hash that identifies a group. It is equal for the same group in every process.
    static std::uint64_t signature_of(const measure::Measurement& measurement, int group, int first_group);

    /// Scales the substitutes among one domain's sums, by event, into the counts that the group asked for.
    void scale(std::span<std::uint64_t> sums) const;

    std::size_t size() const { return first[level_count]; }
    std::size_t count(std::size_t level) const { return first[level + 1] - first[level]; }
    std::span<const std::uint16_t> events_of(std::size_t level) const { return {&events[first[level]], count(level)}; }
    std::span<const std::uint8_t> gauges_of(std::size_t level) const { return {&gauges[first[level]], count(level)}; }

    std::uint64_t signature = 0;
    measure::Substitution substitution = 0;
    std::uint32_t scaled_events = 0;
    std::array<measure::SubstitutedRequest::Scaled, max_events> scaled{};
    std::array<std::uint32_t, level_count + 1> first{};
    std::array<std::uint16_t, max_events + 1> events{};
    std::array<std::uint8_t, max_events + 1> gauges{};
};

/// Adds two sums of a slot, or takes the later one of a gauge.
inline std::uint64_t joined(bool gauge, std::uint64_t earlier, std::uint64_t later) {
    return gauge ? later : earlier == missing || later == missing ? missing : earlier + later;
}

/// The distinct domains of the measured CPUs at each level.
class DomainMap {
public:
    explicit DomainMap(const measure::Measurement& measurement);

    struct Domain {
        std::uint32_t rank;       ///< its index among the measured domains of its level
        std::uint32_t first_row;  ///< the index in `cpus()` of the first measured CPU in it
    };
    /// Null if no measured CPU lies in it.
    const Domain* find(std::size_t level, int domain) const;
    /// The first row of each domain, by rank.
    const std::vector<std::uint32_t>& first_rows(std::size_t level) const { return first_rows_[level]; }
    const std::vector<Cpu>& cpus() const { return cpus_; }

    /// The slots for a reading of one row up to a level, as `GroupLayout::first` indexes it.
    static std::vector<SlotIndex> slots_of_row(const GroupLayout& layout, std::uint32_t row, std::size_t last_level);
    /// The slots for a reading of all CPUs, which has each shared counter once.
    std::vector<SlotIndex> all_slots(const GroupLayout& layout) const;
    /// Where a domain's slots begin in such a reading.
    std::uint32_t first_of_all(const GroupLayout& layout, std::size_t level, const Domain& domain) const;

private:
    std::vector<Cpu> cpus_;
    std::array<std::unordered_map<int, Domain>, level_count> domains_;
    std::array<std::vector<std::uint32_t>, level_count> first_rows_;
};

}  // namespace pmugate::markers
