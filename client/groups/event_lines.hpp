// The event lines of a group, built in or from a file, and how they become columns.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "client/events/column.hpp"

namespace pmugate::groups {

struct EventLine {
    std::size_t number;   ///< of its line
    std::string counter;  ///< with its options; a # stands for the number of each box
    std::string event;    ///< or alternatives, as in A/B, of which each kind of core counts the first that it has
};

/// Repeats the lines that have a # for each box of the node. Adjacent lines of one unit are repeated together.
std::vector<EventLine> for_each_box(std::span<const EventLine> lines, const Node& node);

/// Encodes lines that have no #, one column for each. Throws if one of them is malformed.
std::vector<events::Column> encode_lines(std::span<const EventLine> lines, const Node& node);

}  // namespace pmugate::groups
