#include "client/groups/event_lines.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::groups {
namespace {

/// What the alternative `0` counts: cycles in which 255 branches retire. No core has any, and as a real event it needs
/// no special case in any back end.
constexpr std::string_view impossible_event = "BR_INST_RETIRED_ALL_BRANCHES:THRESHOLD=0xFF";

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

/// Adds to a column of the first alternative the encodings of the others, for the kinds of core that it lacks.
void add_alternatives(events::Column& column, std::string_view alternatives, const Node& node) {
    const auto kind_of = [&](const EventEncoding& encoding) { return node.family->units[encoding.unit].core_kind; };
    for (const std::string_view name : split(alternatives, '/')) {
        const std::string event = name == "0" ? std::string(impossible_event) : std::string(name) + column.options;
        events::Column other = std::move(events::encode_events(event, node).front());
        if (name != "0" && !events::is_event(name, node)) {
            // A misspelt name must not pass for one that some cores lack.
            column.request.clear();
            column.problem = std::move(other.problem);
            break;
        }
        std::erase_if(other.request, [&](const EventEncoding& encoding) {
            return std::ranges::any_of(column.request, [&](const EventEncoding& earlier) {
                return kind_of(earlier) == CoreKind::any || kind_of(earlier) == kind_of(encoding);
            });
        });
        column.request.insert(column.request.end(), other.request.begin(), other.request.end());
    }
    column.event = alternatives;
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
    for (const auto& [number, counter, event] : lines)
        text.append(text.empty() ? "" : ",").append(event, 0, event.find('/')).append(":").append(counter);
    auto columns = events::encode_events(text, node);
    // An event with no counter would spread over all boxes, and its columns would no longer match the lines.
    if (columns.size() != lines.size()) throw Error(EINVAL, "each event needs its counter, such as MBOX0C0 or MBOX#C0");
    for (std::size_t i = 0; i < lines.size(); ++i)
        if (!columns[i].request.empty() && lines[i].event.find('/') != std::string::npos)
            add_alternatives(columns[i], lines[i].event, node);
    return columns;
}

}  // namespace pmugate::groups
