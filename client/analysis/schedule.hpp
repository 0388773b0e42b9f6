// Chooses the groups that the analysis needs on a node.
#pragma once

#include <string>
#include <vector>

#include "common/model/node.hpp"

namespace pmugate::analysis {

struct ScheduledGroup {
    std::string name;       ///< for the results
    std::string selection;  ///< what -g would be given: a built-in group's name, or events
};

/// Returns the built-in groups that the rules name, then the rules' other events in as few groups as the node's
/// counters allow. Without hardware counters it is SOFTWARE alone. `kind` is as for `Rules`.
std::vector<ScheduledGroup> schedule_groups(const Node& node, CoreKind kind);

}  // namespace pmugate::analysis
