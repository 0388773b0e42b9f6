// Events as sorted lines of text, the form of the built-in and the imported tables. A look-up bisects the text where it
// lies, so a table costs nothing to load. A line is
//
//     KEY FAMILY[.KIND],... NAME VENDOR_NAME UNIT CODE UMASK [ATTRIBUTE]...;SUMMARY
//
// with the attributes of maps/events/README.md. An event whose two names have different keys has a line for each.
//
// The built-in tables are long, so they say each name once. There, KEY may be in the vendor's spelling, less the prefix
// of an uncore event. A `+` at the end of VENDOR_NAME stands for KEY. A NAME of `=` is the key of KEY, and one of `+`
// is the key of VENDOR_NAME.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/events/event.hpp"
#include "common/model/node.hpp"

namespace pmugate::events {

/// Returns the key under which all spellings of a name are found: capitals, with `_` for `.` and `-`.
std::string event_key(std::string_view name);

/// A view of one family's events. Reading a damaged line throws.
class EventTable {
public:
    /// `rare_text` holds further keys. It is touched only for a key that `text` lacks.
    EventTable(std::string_view text, std::string_view family, Event::Source source, std::string_view rare_text = {})
        : text_(text), rare_text_(rare_text), family_(family), source_(source) {}

    /// Finds the event of that name, once for each kind of core that has it. Where units share the name, it takes the
    /// event of `unit`, whose prefix may also be left out; without one, the common event, or else that of each unit.
    std::vector<Event> find(std::string_view name, std::string_view unit = {}) const;
    /// Lists all events.
    std::vector<Event> all() const;
    /// Lists the rules, lowest precedence first. Each holds constraints for the events that have its code.
    std::vector<Event> rules() const;

private:
    std::vector<Event> with_key(std::string_view key) const;
    void read(std::string_view lines, bool aliases, std::vector<Event>& found) const;

    std::string_view text_, rare_text_, family_;
    Event::Source source_;
};

EventTable built_in_events(const Family& family);
/// Lists the units that libpfm4 may know, each as an event. Its summary holds libpfm4's name for the unit, then
/// patterns for the events that libpfm4 encodes wrongly.
std::vector<Event> libpfm_units(const Family& family);

/// The text of a table with these events.
std::string table_text(std::span<const Event> events, std::string_view family);

enum class Audience : std::uint8_t { user, system };

/// Returns the path of this node's imported events, or "" for a user with no home. CPUs without a description have one
/// file per model.
std::string imported_path(const Node& node, Audience audience);

/// A file that `pmugate events import` wrote, mapped into memory: a line with the format's version, then a table.
class TableFile {
public:
    /// The table is empty if there is no such file. Throws if the file cannot be read or has another version.
    TableFile(const std::string& path, const Family& family);

    const EventTable& table() const { return table_; }

private:
    std::shared_ptr<void> mapping_;
    EventTable table_;
};

/// Replaces the file atomically, so that programs which have mapped it go on undisturbed.
void write_table_file(const std::string& path, std::span<const Event> events, const Family& family);

}  // namespace pmugate::events
