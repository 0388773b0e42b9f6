#include "common/gate/lease_record.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace pmugate::gate {
namespace {

/// The most outages that are listed singly. Older ones with the same cause are merged, so that any number fits a reply.
constexpr std::size_t most_outages = 256;

/// A time during which totals were missing for one cause.
struct Outage {
    std::uint64_t until, from;
    MissingCause cause;

    auto operator<=>(const Outage&) const = default;
};

/// For each outage, the latest first, the CPUs of each event that it hit.
using Outages = std::map<Outage, std::map<std::uint16_t, std::set<int>>, std::greater<>>;

/// Replaces all but the latest outages by one for each cause, which spans their times.
void merge_oldest(Outages& all) {
    Outages oldest;
    while (all.size() > most_outages) oldest.insert(all.extract(std::prev(all.end())));
    std::map<std::pair<MissingCause, bool>, Outage> spans;
    const auto span_of = [&](const Outage& outage) -> Outage& {
        return spans.try_emplace({outage.cause, outage.until == never}, outage).first->second;
    };
    for (const auto& [outage, events] : oldest) span_of(outage).from = std::min(span_of(outage).from, outage.from);
    for (auto& [outage, events] : oldest)
        for (auto& [event, cpus] : events) all[span_of(outage)][event].merge(cpus);
}

}  // namespace

std::vector<MissingReason> LeaseRecord::missing_reasons() const {
    Outages all;
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        const auto add = [&](const MissingCause& cause, std::uint64_t from, std::uint64_t until = never) {
            all[{until, from, cause}][static_cast<std::uint16_t>(slot % events)].insert(cpus[slot / events]);
        };
        const auto& [counter, zero, cause] = slots[slot];
        if (cause != 0) add(causes[cause], 0);
        if (cause == 0 && ended) add(end_cause, std::min(counter ? counter->interruption().from : never, ended_at));
        if (!counter) continue;
        for (const auto& [fault, from, until] : counter->past)
            if (until > granted_at && from < ended_at) add(cause_of(fault), from, until);
        const auto [fault, from, until] = counter->interruption();
        if (fault != fault_none && fault != fault_released && from < ended_at) add(cause_of(fault), from);
        if (all.size() > 2 * most_outages) merge_oldest(all);
    }
    merge_oldest(all);

    std::vector<MissingReason> found;
    for (const auto& [outage, hit] : all)
        for (const auto& [event, where] : hit)
            found.push_back({event, {where.begin(), where.end()}, outage.cause, outage.from, outage.until});
    return found;
}

void LeaseRecord::list_counters(std::vector<LeaseInfo>& list) const {
    std::map<std::pair<std::string, std::uint64_t>, std::vector<int>> cpus_by_counter;
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        const auto& counter = slots[slot].counter;
        if (!counter || counter->fault() != fault_none) continue;
        auto& where = cpus_by_counter[{counter->name(), counter->encoding.control}];
        if (where.empty() || where.back() != cpus[slot / events]) where.push_back(cpus[slot / events]);
    }
    for (auto& [counter, where] : cpus_by_counter)
        list.push_back({owner.uid, owner.pid, yielding, counter.first, counter.second, std::move(where)});
}

}  // namespace pmugate::gate
