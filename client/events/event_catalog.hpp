// All the events that a node knows by name: the built-in ones, then the imported ones, then those of libpfm4.
#pragma once

#include <string_view>
#include <vector>

#include "client/events/event.hpp"
#include "client/events/table.hpp"
#include "common/model/node.hpp"

namespace pmugate::events {

class EventCatalog {
public:
    explicit EventCatalog(const Node& node);

    /// Finds an event, once for each kind of core that has it. A source is opened only if the earlier ones lack the
    /// name. `unit` chooses among the units that share a name; without it, the result may hold the event of each.
    std::vector<Event> find(std::string_view name, std::string_view unit = {});

    /// Gives an event that has no summary that of the imported event of the same name, if there is one.
    void describe(Event& event);

    enum class Extent : std::uint8_t { built_in, imported, libpfm };
    /// Lists the family's events from all sources up to `extent`, sorted by name. It leaves out those that no node
    /// can count, but this one may lack the counters of others.
    std::vector<Event> list(Extent extent = Extent::imported);

    /// Returns the names to suggest for a mistyped one. If the typo has a dot, they are in the vendor's spelling.
    std::vector<std::string> names_spelt_as(std::string_view typo);

    /// Adds the counter constraints and filter values that follow from the event's code, unless it has its own.
    void apply_rules(Event& event) const;

private:
    /// Returns the user's imported table or the system's. The user's events hide the system's of the same name.
    const EventTable& imported(Audience audience);
    std::vector<Event> find_imported(std::string_view name);
    /// Like `find_imported`, but a damaged table gives only a warning.
    std::vector<Event> find_imported_or_warn(std::string_view name);
    /// Completes an event that is built in for only some kinds of core with its imported variants for the others.
    void add_other_kinds(std::string_view name, std::vector<Event>& found);

    const Node& node_;
    EventTable built_in_;
    std::vector<Event> rules_;
    std::vector<TableFile> imported_;  ///< by `Audience`, once opened
};

/// Whether `name` is one of perf's generic names, such as `cycles`. `EventCatalog` finds those, but does not list them.
bool is_perf_name(std::string_view name);

// The events that libpfm4 knows. Both calls load it, once; where it is not installed they find nothing.

/// Finds an event by EVENT.UMASK or EVENT_UMASK, once for each kind of core.
std::vector<Event> find_in_libpfm(std::string_view name, const Node& node);

/// Lists the events that `find_in_libpfm` can find.
std::vector<Event> list_libpfm(const Node& node);

}  // namespace pmugate::events
