// `pmugate events`: lists, searches and explains a node's events.
#include <algorithm>
#include <array>
#include <map>

#include "client/backends/backend.hpp"
#include "client/base/suggestion.hpp"
#include "client/events/column.hpp"
#include "client/events/counters.hpp"
#include "client/events/encoder.hpp"
#include "client/events/event_catalog.hpp"
#include "client/events/resolver.hpp"
#include "client/results/json_text.hpp"
#include "client/tools/pmugate/command.hpp"

namespace pmugate::tools {
namespace {

struct ListedEvent {
    events::Event event;
    EventEncoding encoding;  ///< on a node that has everything
    std::string problem;     ///< why this node cannot count it
};

std::string_view source_name(events::Event::Source source) {
    return std::array{"built-in", "imported", "libpfm4", "raw"}.at(static_cast<std::size_t>(source));
}

bool has_words(const events::Event& event, std::span<const std::string> words) {
    if (words.empty()) return true;
    const std::string text = events::event_key(event.name + " " + event.vendor_name + " " + event.summary);
    return std::ranges::all_of(words, [&](const std::string& word) {
        return text.find(events::event_key(word)) != std::string::npos || upper(word) == upper(event.unit);
    });
}

/// Encodes an event for the listing. Throws if no node of the family could count it.
ListedEvent encoded(const events::Event& event, const Node& node, const Node& complete) {
    ListedEvent listed{event, events::encode_event({&event, 1}, {}, 0, complete).front()};
    try {
        events::encode_event({&event, 1}, {}, 0, node);
    } catch (const Error& cause) {
        listed.problem = cause.what();
    }
    return listed;
}

/// The events of an event string, with its options in place of their own.
std::vector<ListedEvent> named_events(std::string_view text, const Node& node) {
    const Node complete = described_node(*node.family);
    events::Resolver resolver(node);
    std::vector<ListedEvent> found;
    for (const events::EventWords& words : events::split_events(text)) try {
            const auto counter = words.counter.empty() ? std::nullopt : std::optional(resolver.counter(words.counter));
            events::ResolvedEvent resolved = resolver.resolve(words, counter);
            // Throws if no kind of core can count it.
            const EventRequest request = events::encode_event(resolved.variants, resolved.settings, 0, complete);
            for (events::Event& event : resolved.variants) {
                const auto counts = [&](const EventEncoding& each) {
                    return event.belongs_to(node.family->units[each.unit]);
                };
                if (std::ranges::none_of(request, counts)) continue;
                for (const events::Setting& given : resolved.settings) {
                    std::erase_if(event.settings,
                                  [&](const events::Setting& own) { return own.option == given.option; });
                    event.settings.push_back(given);
                }
                found.push_back(encoded(event, node, complete));
            }
        } catch (const Error& cause) {
            throw Error(cause.code(), "cannot count {}: {}", words.event, cause.what());
        }
    return found;
}

/// Finds the events that match a search. It leaves out those of libpfm4 that no node of the family could count.
std::vector<ListedEvent> search_events(const Node& node, events::EventCatalog::Extent extent,
                                       std::span<const std::string> words) {
    const Node complete = described_node(*node.family);
    events::EventCatalog catalog(node);
    std::vector<events::Event> all = catalog.list(extent);
    std::vector<ListedEvent> found;
    found.reserve(all.size());
    for (events::Event& event : all) {
        catalog.describe(event);
        if (!has_words(event, words)) continue;
        try {
            found.push_back(encoded(event, node, complete));
        } catch (const Error&) {
            continue;
        }
    }
    return found;
}

std::string hex_or_null(std::optional<std::uint64_t> value) {
    return value ? fmt::format("\"{:#x}\"", *value) : "null";
}

std::vector<std::size_t> counter_numbers(std::uint32_t counters) {
    std::vector<std::size_t> numbers;
    for (std::size_t n = 0; n < 32; ++n)
        if ((counters >> n & 1) != 0) numbers.push_back(n);
    return numbers;
}

std::string event_json(const ListedEvent& listed, const Family& family) {
    const events::Event& event = listed.event;
    const auto text_or_null = [](const std::string& text) { return text.empty() ? "null" : json_string(text); };
    // Intel lists the upper bits of a umask as a field of their own.
    const std::uint64_t extension = family.vendor == Vendor::intel ? event.umask >> 8U : 0;
    results::JsonObject options;
    for (const events::Setting& setting : event.settings)
        options.json(events::name_of(setting.option).name, std::to_string(setting.value));
    const Unit& unit = family.units[listed.encoding.unit];
    const auto& filters = listed.encoding.filters;
    return results::JsonObject()
        .text("name", event.name)
        .json("vendor_name", text_or_null(event.vendor_name))
        .text("unit", event.unit)
        .json("code", std::to_string(event.code))
        .json("umask", std::to_string(event.umask & ~(extension << 8U)))
        .json("umask_extension", std::to_string(extension))
        .json("options", options.close())
        .text("core_kind", names_of(event.core_kind).name)
        .json("counters", results::json_array(counter_numbers(listed.encoding.counters),
                                              [&](std::size_t n) { return json_string(unit.counters[n].name); }))
        .json("control", hex_or_null(listed.encoding.control))
        .json("filters", results::json_array(std::span(filters).first(filters[2] ? 3 : 2), hex_or_null))
        .text("source", source_name(event.source))
        .text("summary", event.summary)
        .json("problem", text_or_null(listed.problem))
        .close();
}

void print_event_list(std::span<const ListedEvent> events, const Node& node) {
    std::map<std::uint16_t, std::vector<const ListedEvent*>> by_unit;
    for (const ListedEvent& listed : events) by_unit[listed.encoding.unit].push_back(&listed);
    fmt::print("Events of {}{}\n", node.family->title, node.simulated ? " (simulated)" : "");
    for (const auto& [index, members] : by_unit) {
        const Unit& unit = node.family->units[index];
        // A gauge unit's further counters are for libmsr's calls, and have no events.
        const std::size_t count = unit.reading == Reading::gauge ? 1 : unit.counters.size();
        fmt::print("\n{}{}: {}{}\n", unit.name,
                   unit.core_kind == CoreKind::any ? "" : fmt::format(" ({} cores)", names_of(unit.core_kind).name),
                   counter_name(unit.counters.front(), 0),
                   count * unit.boxes == 1 ? "" : " to " + counter_name(unit.counters[count - 1], unit.boxes - 1U));
        const bool absent = node.units[index].counters == 0;
        if (absent) fmt::print("  ({})\n", printable(events::absence_of(index, {}, node)));
        for (const ListedEvent* listed : members) {
            const events::Event& event = listed->event;
            const bool respelt = events::event_key(event.vendor_name) != event.name;
            const std::string remark = (event.summary.empty() && respelt ? event.vendor_name : event.summary) +
                                       (absent || listed->problem.empty() ? "" : " (not on this node)");
            fmt::print("  {:{}}{}\n", printable(event.name) + (remark.empty() ? "" : " "), remark.empty() ? 0 : 45,
                       printable(remark));
        }
    }
}

void print_encoding(const EventEncoding& encoding, const Family& family) {
    const Unit& unit = family.units[encoding.unit];
    std::string text;
    for (const std::size_t n : counter_numbers(encoding.counters))
        text += (text.empty() ? "" : " ") + counter_name(unit.counters[n], encoding.box);
    if (unit.core_kind != CoreKind::any) text += fmt::format(" of {} cores", names_of(unit.core_kind).name);
    if (unit.control.allowed != 0) text += fmt::format(", control {:#x}", encoding.control);
    for (std::size_t n = 0; n < max_filters; ++n)
        if (const auto& filter = encoding.filters.at(n)) text += fmt::format(", filter {} {:#x}", n, *filter);
    fmt::print("  Counted on   {}{}\n", text, encoding.paired ? ", as a pair" : "");
}

/// Prints how each event of `text` is counted. Returns whether all of them can be.
bool explain_events(const std::string& text, const Node& node) {
    const std::vector<events::Column> columns = events::encode_events(text, node);
    events::EventCatalog catalog(node);
    for (const events::Column& column : columns) {
        fmt::print("{}{}{}{}\n", column.event, column.counter.empty() ? "" : ":", column.counter, column.options);
        if (!column.problem.empty()) {
            fmt::print("  Problem      {}\n", printable(column.problem));
            continue;
        }
        const auto counter = events::find_counter(column.counter, node);
        for (events::Event& event : catalog.find(column.event, counter ? node.family->units[counter->unit].name : "")) {
            if (!event.needs.empty()) continue;
            catalog.describe(event);
            fmt::print(
                "  Counts       {}{}\n", printable(event.summary.empty() ? "(not described)" : event.summary),
                event.core_kind == CoreKind::any ? "" : fmt::format(", on {} cores", names_of(event.core_kind).name));
            fmt::print("  Source       {}; {}\n", source_name(event.source),
                       event.vendor_name.empty() ? "no vendor name" : "vendor name " + printable(event.vendor_name));
        }
        for (const EventEncoding& encoding : column.request) print_encoding(encoding, *node.family);
        if (column.request.empty()) continue;
        // Only an offcore event has two encodings in one unit, one for each response register.
        const std::uint16_t unit = column.request.front().unit;
        const bool offcore = std::ranges::count(column.request, unit, &EventEncoding::unit) > 1;
        fmt::print("  Options      {}\n", events::option_list(node.family->units[unit], offcore));
    }
    return std::ranges::all_of(columns, [](const events::Column& column) { return column.problem.empty(); });
}

}  // namespace

std::vector<std::string> family_names() {
    std::vector<std::string> names;
    for (const Family* family : families()) names.emplace_back(family->name);
    return names;
}

Node node_of_cpu_option(const std::string& name) {
    return name.empty() ? backends::node_for_listing() : described_node(*find_family(name));
}

int events_command(launch::Arguments arguments) {
    const std::size_t first = arguments.size() > 2 && arguments.front() == launch::completion_request ? 1 : 0;
    if (!arguments.empty() && arguments[first] == "import") {
        std::vector<std::string> rest(arguments.begin(), arguments.end());
        rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(first));
        return import_events_command(rest);
    }
    std::vector<std::string> words;
    std::string cpu;
    bool json = false, all = false;
    launch::CommandLine line("pmugate events", "List, search and explain the events that can be counted.");
    line.positional("TEXT", words, "Words to search for in all sources, or an event string to explain");
    line.choice("--cpu", "NAME", cpu, family_names(), "A CPU family in place of this node's");
    line.flag("--all", all, "List every event, and not only those with a description");
    line.flag("--json", json, "Print a list of JSON objects");
    line.example("pmugate events l2 miss", "Find the events for L2 misses");
    line.example("pmugate events --cpu spr L1D.REPLACEMENT:KERNEL", "Show the register values for an event");
    line.example("pmugate events import graniterapids_core.json", "Add a vendor's list; see its own --help");
    line.parse(arguments);

    const Node node = node_of_cpu_option(cpu);
    // perf's generic names are plain words, so they are taken as search terms.
    const bool named = words.size() == 1 && (words[0].find_first_of(":,") != std::string::npos ||
                                             (!events::is_perf_name(words[0]) && events::is_event(words[0], node)));
    if (named && !json) return explain_events(words[0], node) ? 0 : 1;
    const auto extent =
        all || !words.empty() ? events::EventCatalog::Extent::libpfm : events::EventCatalog::Extent::imported;
    auto found = named ? named_events(words[0], node) : search_events(node, extent, words);
    if (json) {
        const auto object = [&](const ListedEvent& listed) { return event_json(listed, *node.family); };
        fmt::print("{}\n", results::json_array(found, object, ",\n "));
    } else if (found.empty()) {
        throw Error(ENOENT, "no event of {} matches{}", node.family->title,
                    words.size() == 1 ? suggestion(words[0], events::EventCatalog(node).names_spelt_as(words[0])) : "");
    } else {
        const std::size_t hidden = std::erase_if(found, [&](const ListedEvent& listed) {
            return !all && words.empty() && listed.event.summary.empty() &&
                   listed.event.source == events::Event::Source::built_in;
        });
        print_event_list(found, node);
        if (hidden != 0) fmt::print("\n{} more events have no description. Search for them, or give --all.\n", hidden);
    }
    return 0;
}

}  // namespace pmugate::tools
