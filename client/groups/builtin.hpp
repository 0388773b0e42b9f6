// The built-in groups, put together from the blocks of maps/groups; common.txt there explains their form.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/groups/channels.hpp"
#include "client/groups/event_lines.hpp"
#include "client/groups/group.hpp"

namespace pmugate::groups {

/// Lists, sorted, the groups that the family's files name, whether or not it can measure them.
std::vector<std::string> builtin_group_names(const Family& family);

struct BuiltinGroup {
    std::optional<Group> group;
    std::string refusal;  ///< why this family cannot measure it; empty, with no group, if the name is unknown
    std::map<std::string_view, std::string> quantities;  ///< the formula of each that its metrics can name
    std::vector<std::string> omissions;                  ///< the problem of each optional event that was left out
    bool yields = false;                                 ///< a user's file of its name goes first
    bool needs_no_smt = false;
    std::vector<EventLine> lines;  ///< the events that it counts, with # for the boxes
};

/// Builds the group `name`, which must be in upper case, for a node.
BuiltinGroup builtin_group(const std::string& name, const Node& node, const ChannelChoice& channels = one_of_each_pair);

/// The same, but its formulas sum over the boxes with names such as MBOX#C0.
BuiltinGroup builtin_group_for_any_boxes(const std::string& name, const Node& node);

/// Throws an error that says why the node cannot measure the group, from `builtin.refusal`.
[[noreturn]] void refuse_group(const std::string& name, const BuiltinGroup& builtin, const Node& node);

}  // namespace pmugate::groups
