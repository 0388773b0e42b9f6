// Looks up the events and counters that an event string names, on one node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/events/counters.hpp"
#include "client/events/event_catalog.hpp"
#include "client/events/event_string.hpp"

namespace pmugate::events {

struct ResolvedEvent {
    std::vector<Event> variants;  ///< one for each kind of core
    std::vector<Setting> settings;
};

/// Each look-up throws an error that names the cause and the fix.
class Resolver {
public:
    explicit Resolver(const Node& node);

    bool knows(std::string_view event);
    NamedCounter counter(std::string_view name);
    /// Finds an event and parses its options. If `counter` is given, the event must be one of that counter's unit.
    ResolvedEvent resolve(const EventWords& words, const std::optional<NamedCounter>& counter);

private:
    std::vector<Event> look_up(std::string_view name, const std::optional<NamedCounter>& counter);
    std::vector<Event> by_name(std::string_view name, const std::optional<NamedCounter>& counter);
    std::vector<Event> by_uncore_name(std::string_view name, const Unit& unit);
    ResolvedEvent by_number(const EventWords& words, const std::optional<NamedCounter>& counter,
                            const std::vector<Setting>& settings);

    const Node& node_;
    EventCatalog catalog_;
    /// The events of units with several boxes, by name and unit. A group asks for each once for every box.
    std::map<std::pair<std::string, int>, std::vector<Event>> found_;
    const bool architectural_only_;
    int suggestions_left_ = 8;  ///< finding the nearest names is slow, and nobody reads a thousand
};

}  // namespace pmugate::events
