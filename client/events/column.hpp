// A column is one event of a group, encoded for one node.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/model/node.hpp"
#include "common/model/request.hpp"

namespace pmugate::events {

struct Column {
    enum class Kind : std::uint8_t {
        count,        ///< the difference of two totals
        gauge,        ///< the latest level
        ratio,        ///< the difference of `request` over that of `divisor`, as for top-down shares
        placeholder,  ///< counts nothing and reads 0, as AMD's MERGE or a box that the node lacks
    };

    std::string event;    ///< as the user wrote it
    std::string counter;  ///< "PMC0": only a name, as the gate picks the counter
    std::string options;  ///< as written, each with its colon: ":EDGEDETECT:THRESHOLD=0x2"
    Kind kind = Kind::count;
    Scope scope = Scope::thread;
    Measure measure = Measure::events;
    Conversion conversion;
    EventRequest request, divisor;
    std::string problem;  ///< if not empty, why it cannot be counted: it has no request and reads as NaN
    /// Whether pmugate appended the event to those that the user asked for.
    bool implied = false;
    /// Whether a result's counts are those of the measured threads alone, and not of all that ran on their CPUs.
    bool follows_threads = false;
};

/// Encodes "EVENT[:COUNTER][:OPTION[=HEX]]...,..." in order. An event that is unknown or does not fit keeps its place
/// and gets a `problem`. Counters that were left out are assigned; such an event gets a column for each of its unit's
/// boxes. Throws only if the text is malformed or past a limit of event_string.hpp.
std::vector<Column> encode_events(std::string_view text, const Node& node);

/// Like `encode_events`, but on Intel it appends the three fixed counters, as LIKWID does for a user's own events.
std::vector<Column> encode_custom_events(std::string_view text, const Node& node);

/// Whether this node has an event of that name.
bool is_event(std::string_view name, const Node& node);

}  // namespace pmugate::events
