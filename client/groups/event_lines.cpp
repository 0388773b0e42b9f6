#include "client/groups/event_lines.hpp"

#include <algorithm>

#include "client/events/event_catalog.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::groups {
namespace {

/// What the alternative `0` counts: cycles in which 255 branches retire, as a raw code. No core has any, and as a real
/// event it needs no special case in any back end.
constexpr std::string_view impossible_event = "rFF0000C4";

/// Lists this node's boxes for a counter such as MBOX#C0. With none it returns box 0, whose column then has the reason.
std::vector<std::uint16_t> boxes_of(std::string_view counter, const Node& node) {
    const std::string name = upper(counter.substr(0, counter.find(':')));
    for (std::size_t i = 0; i < node.units.size(); ++i) {
        const auto counters = node.family->units[i].counters;
        if (!node.units[i].boxes.empty() && std::ranges::find(counters, name, &Counter::name) != counters.end())
            return node.units[i].boxes;
    }
    return {0};
}

/// What the kinds of core count for a line such as `A/B/0`.
struct Alternatives {
    std::string leading;  ///< the event whose column stands for all: the first that is counted, or else the culprit
    EventRequest request;
};

/// Gives each kind of core the first alternative that it has. If that one is refused, the kind counts none.
Alternatives choose_alternatives(const EventLine& line, const Node& node) {
    const auto names = split(line.event, '/');
    Alternatives chosen{std::string(names.front())};
    events::EventCatalog catalog(node);
    std::vector<CoreKind> settled;
    for (const std::string_view name : names) {
        // A misspelt name must not pass for one that some cores lack.
        if (name != "0" && !events::is_event(name, node)) return {std::string(name)};
        const std::string event(name == "0" ? impossible_event : name);
        const auto columns = events::encode_events(name == "0" ? event : event + ":" + line.counter, node);
        for (const EventEncoding& encoding : columns.front().request) {
            const CoreKind kind = node.family->units[encoding.unit].core_kind;
            if (std::ranges::any_of(settled, [&](CoreKind each) { return each == kind || each == CoreKind::any; }))
                continue;
            if (chosen.request.empty()) chosen.leading = event;
            chosen.request.push_back(encoding);
        }
        const auto variants = catalog.find(name);
        for (const events::Event& variant : variants) settled.push_back(variant.core_kind);
        if (variants.empty()) settled.push_back(CoreKind::any);  // a raw code is every kind's
    }
    return chosen;
}

}  // namespace

std::vector<EventLine> for_each_box(std::span<const EventLine> lines, const Node& node) {
    std::vector<EventLine> repeated;
    while (!lines.empty()) {
        const std::string& counter = lines.front().counter;
        const std::size_t mark = counter.find('#');
        std::size_t run = 1;
        if (mark == std::string::npos) {
            repeated.push_back(lines.front());
        } else {
            const std::string unit = upper(counter.substr(0, mark + 1));
            while (run < lines.size() && lines[run].number == lines[run - 1].number + 1 &&
                   upper(lines[run].counter).starts_with(unit))
                ++run;
            for (const auto box : boxes_of(counter, node))
                for (const EventLine& line : lines.first(run))
                    repeated.emplace_back(line).counter.replace(mark, 1, std::to_string(box));
        }
        lines = lines.subspan(run);
    }
    return repeated;
}

std::vector<events::Column> encode_lines(std::span<const EventLine> lines, const Node& node) {
    std::string text;
    std::vector<Alternatives> chosen;
    for (const EventLine& line : lines) {
        const bool several = line.event.find('/') != std::string::npos;
        chosen.push_back(several ? choose_alternatives(line, node) : Alternatives{line.event});
        text.append(text.empty() ? "" : ",").append(chosen.back().leading).append(":").append(line.counter);
    }
    auto columns = events::encode_events(text, node);
    // An event with no counter would spread over all boxes, and its columns would no longer match the lines.
    if (columns.size() != lines.size()) throw Error(EINVAL, "each event needs its counter, such as MBOX0C0 or MBOX#C0");
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (chosen[i].leading == lines[i].event) continue;
        columns[i].event = lines[i].event;
        if (!columns[i].request.empty() && !chosen[i].request.empty()) columns[i].request = chosen[i].request;
    }
    return columns;
}

}  // namespace pmugate::groups
