#include "client/analysis/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "client/analysis/rules.hpp"
#include "client/groups/builtin.hpp"
#include "common/model/placement.hpp"

namespace pmugate::analysis {
namespace {

bool is_countable(const events::Column& column) { return column.problem.empty() && !column.request.empty(); }

/// A group that is being filled with events.
class GroupDraft {
public:
    explicit GroupDraft(const Node& node) : node_(node) {}

    /// Adds the event if a counter is left for it.
    bool add(const events::Column& column) {
        const EventEncoding& encoding = column.request.front();
        const std::uint32_t counters = node_.units[encoding.unit].counters;
        auto& [placement, used] = units_.try_emplace(encoding.unit, Placement(counters), 0).first->second;
        // Leaves one general counter to the kernel's watchdog, or to the cycles event that the watchdog displaces. A
        // core with only four has none to spare, so there APERF stands in for the cycles.
        const int count = std::popcount(counters);
        if (column.counter.starts_with("PMC") && count > 4 && used + 1 == count) return false;
        if (placement.add(encoding.counters, encoding.paired) < 0) return false;
        ++used;
        events_.append(events_.empty() ? "" : ",").append(column.event).append(column.options);
        return true;
    }

    const std::string& events() const { return events_; }

private:
    const Node& node_;
    std::map<std::uint16_t, std::pair<Placement, int>> units_;
    std::string events_;
};

}  // namespace

std::vector<ScheduledGroup> schedule_groups(const Node& node, CoreKind kind) {
    const Rules rules(node.family->name, kind);
    std::vector<ScheduledGroup> scheduled;
    std::set<std::string> counted(rules.constant_events.begin(), rules.constant_events.end());
    for (const std::string& name : rules.groups) {
        const auto group = groups::builtin_group(name, node).group;
        if (!group || std::ranges::none_of(group->columns, [](const events::Column& column) {
                return column.problem.empty() && column.counter.starts_with("PMC");
            }))
            continue;
        scheduled.insert(name == "SUMMARY" ? scheduled.begin() : scheduled.end(), {name, name});
        for (const events::Column& column : group->columns) counted.insert(column.event + column.options);
    }

    const bool has_smt = std::ssize(node.cpus) > node.count(&Cpu::core);
    const auto encoded = [&](const std::string& event) {
        events::Column column = events::encode_events(event, node).front();
        std::erase_if(column.request, [&](const EventEncoding& encoding) {
            const CoreKind needed = node.family->units[encoding.unit].core_kind;
            return kind != CoreKind::any && needed != CoreKind::any && needed != kind;
        });
        return column;
    };
    std::vector<GroupDraft> drafts;
    for (const Quantity& quantity : rules.quantities) {
        if (quantity.origin != Quantity::Origin::event || counted.contains(quantity.name)) continue;
        if (quantity.only_with_smt && !has_smt) continue;
        const events::Column column = encoded(quantity.name);
        if (!is_countable(column) || node.family->units[column.request.front().unit].name == "software") continue;
        if (std::ranges::any_of(drafts, [&](GroupDraft& draft) { return draft.add(column); })) continue;
        GroupDraft& draft = drafts.emplace_back(node);
        for (const std::string& event : rules.constant_events)
            if (const events::Column constant = encoded(event); is_countable(constant)) draft.add(constant);
        draft.add(column);
    }
    for (std::size_t at = 0; at < drafts.size(); ++at)
        scheduled.push_back({fmt::format("TOPDOWN_{}", at + 1), drafts[at].events()});
    if (scheduled.empty()) scheduled.push_back({"SOFTWARE", "SOFTWARE"});
    return scheduled;
}

}  // namespace pmugate::analysis
