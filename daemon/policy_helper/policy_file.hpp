// The policy as the administrator writes it; see pmugate-policy(5).
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/policy.hpp"

namespace pmugate::daemon {

/// Who must own the policy files. It is root when the daemon has file capabilities, because anybody may then start it,
/// and must not be able to give it a policy of their own.
enum class Ownership { any, root };

/// Adds the grants of one file to `policy`. Throws, naming `path` and the line, at the first fault.
void parse_policy(std::string_view text, const std::string& path, Policy& policy);

/// Loads the given file or the installed one, and its drop-in files. Root and the group pmugate get their default
/// classes unless a file names them.
Policy load_policy(const std::optional<std::string>& path, Ownership ownership = Ownership::any);

}  // namespace pmugate::daemon
