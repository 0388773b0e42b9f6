#include "client/events/event_catalog.hpp"

#include <algorithm>
#include <tuple>

#include "client/base/log.hpp"
#include "client/events/counters.hpp"
#include "common/base/error.hpp"

namespace pmugate::events {
namespace {

/// One of perf's generic names, and the events it stands for. They are not in the tables, so no list has duplicates.
struct PerfName {
    std::string_view key, intel, amd;
};
constexpr PerfName perf_names[] = {
    {"CYCLES", "CPU_CLK_UNHALTED_CORE", "CPU_CLOCKS_UNHALTED"},
    {"CPU_CYCLES", "CPU_CLK_UNHALTED_CORE", "CPU_CLOCKS_UNHALTED"},
    {"REF_CYCLES", "CPU_CLK_UNHALTED_REF", "REF_CYCLES"},
    {"INSTRUCTIONS", "INSTR_RETIRED_ANY", "RETIRED_INSTRUCTIONS"},
    {"BRANCHES", "BR_INST_RETIRED_ALL_BRANCHES", "RETIRED_BRANCH_INSTR"},
    {"BRANCH_INSTRUCTIONS", "BR_INST_RETIRED_ALL_BRANCHES", "RETIRED_BRANCH_INSTR"},
    {"BRANCH_MISSES", "BR_MISP_RETIRED_ALL_BRANCHES", "RETIRED_MISP_BRANCH_INSTR"},
};

const PerfName* find_perf_name(std::string_view name) {
    const auto* found = std::ranges::find(perf_names, event_key(name), &PerfName::key);
    return found == std::end(perf_names) ? nullptr : found;
}

bool is_second_form(const Event& event, const Event& rule) { return rule.second == (event.umask << 8U | event.code); }

bool binds(const Event& rule, const Event& event) {
    if (rule.unit != event.unit || (rule.core_kind != CoreKind::any && rule.core_kind != event.core_kind)) return false;
    if (rule.last) return event.code >= rule.code && event.code <= *rule.last;
    return (event.code == rule.code && event.umask == rule.umask) || is_second_form(event, rule);
}

}  // namespace

bool is_perf_name(std::string_view name) { return find_perf_name(name) != nullptr; }

EventCatalog::EventCatalog(const Node& node)
    : node_(node), built_in_(built_in_events(*node.family)), rules_(built_in_.rules()) {}

const EventTable& EventCatalog::imported(Audience audience) {
    const auto open = [&](Audience owner) { return TableFile(imported_path(node_, owner), *node_.family); };
    if (imported_.empty()) imported_ = {open(Audience::user), open(Audience::system)};
    return imported_[static_cast<std::size_t>(audience)].table();
}

std::vector<Event> EventCatalog::find_imported(std::string_view name) {
    auto found = imported(Audience::user).find(name);
    return found.empty() ? imported(Audience::system).find(name) : found;
}

std::vector<std::string> EventCatalog::names_spelt_as(std::string_view typo) {
    const bool dotted = typo.find('.') != std::string_view::npos;
    std::vector<std::string> names;
    for (Event& event : list())
        names.push_back(std::move(dotted && !event.vendor_name.empty() ? event.vendor_name : event.name));
    return names;
}

void EventCatalog::apply_rules(Event& event) const {
    for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
        if (!binds(*rule, event)) continue;
        if (!event.counters) event.counters = rule->counters;
        for (std::size_t n = 0; n < max_filters; ++n)
            if (!event.filters.at(n)) event.filters.at(n) = rule->filters.at(n);
        if (rule->second)
            std::tie(event.code, event.umask, event.second) = std::tie(rule->code, rule->umask, rule->second);
    }
}

std::vector<Event> EventCatalog::find_imported_or_warn(std::string_view name) try {
    return find_imported(name);
} catch (const Error& damage) {
    warn_once(damage.what());
    return {};
}

void EventCatalog::add_other_kinds(std::string_view name, std::vector<Event>& found) {
    const auto lacks = [&](CoreKind kind) {
        return kind != CoreKind::any && std::ranges::count(found, kind, &Event::core_kind) == 0;
    };
    if (std::ranges::none_of(node_.family->units, lacks, &Unit::core_kind)) return;
    for (Event& event : find_imported_or_warn(name))
        if (lacks(event.core_kind)) found.push_back(std::move(event));
}

std::vector<Event> EventCatalog::find(std::string_view name, std::string_view unit) {
    std::vector<Event> found = built_in_.find(name, unit);
    if (const PerfName* generic = found.empty() ? find_perf_name(name) : nullptr)
        found = built_in_.find(node_.family->vendor == Vendor::amd ? generic->amd : generic->intel);
    if (!found.empty() && found.front().core_kind != CoreKind::any) add_other_kinds(name, found);
    if (found.empty()) found = find_imported(name);
    if (found.empty()) found = find_in_libpfm(name, node_);
    for (Event& event : found) apply_rules(event);
    return found;
}

void EventCatalog::describe(Event& event) {
    if (!event.summary.empty() || event.vendor_name.empty()) return;
    for (Event& other : find_imported_or_warn(event.vendor_name))
        if (other.core_kind == event.core_kind) event.summary = std::move(other.summary);
}

std::vector<Event> EventCatalog::list(Extent extent) {
    std::vector<Event> events = built_in_.all();
    const auto add = [&](Event& event) {
        const auto hides = [&](const Event& known) {
            return known.core_kind == CoreKind::any || known.core_kind == event.core_kind;
        };
        if (std::ranges::any_of(built_in_.find(event.name), hides)) return;
        if (event.source == Event::Source::libpfm && std::ranges::any_of(find_imported(event.name), hides)) return;
        events.push_back(std::move(event));
    };
    if (extent >= Extent::imported) {
        for (Event& event : imported(Audience::user).all()) add(event);
        for (Event& event : imported(Audience::system).all())
            if (imported(Audience::user).find(event.name).empty()) add(event);
    }
    if (extent >= Extent::libpfm)
        for (Event& event : list_libpfm(node_)) add(event);

    // Sorts pointers, because an event is slow to move.
    std::vector<Event*> countable;
    for (Event& event : events) {
        const auto counts = [&](const Unit& unit) { return counters_naming(event, unit) != 0; };
        if (event.needs.empty() && std::ranges::any_of(node_.family->units, counts)) countable.push_back(&event);
    }
    std::ranges::stable_sort(countable, {}, &Event::name);
    std::vector<Event> sorted;
    sorted.reserve(countable.size());
    for (Event* event : countable) apply_rules(sorted.emplace_back(std::move(*event)));
    return sorted;
}

}  // namespace pmugate::events
