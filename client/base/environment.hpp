// The user's own settings, which hold for everything that a process does: where its files and its daemon are. These are
// the only variables that code below the C APIs and the commands may ask for, as .ci/lint checks. The APIs and commands
// read what steers one measurement, and pass it down: see client/measure/environment.hpp.
#pragma once

#include <cstdlib>
#include <string>

namespace pmugate::inline client_base {

/// A variable's value, or "". `trusted_variable` is for paths and the like, and is "" in a set-user-ID program.
inline std::string environment_variable(const char* name, char* (*get)(const char*) = std::getenv) {
    const char* value = get(name);
    return value != nullptr ? value : "";
}
inline std::string trusted_variable(const char* name) { return environment_variable(name, ::secure_getenv); }

inline std::string home_folder() { return trusted_variable("HOME"); }

/// One of the user's folders by the XDG rules, or "" if there is none.
inline std::string user_folder(const char* variable, const char* below_home) {
    if (std::string folder = trusted_variable(variable); folder.starts_with('/')) return folder;
    return home_folder().starts_with('/') ? home_folder() + below_home : "";
}
inline std::string user_data_folder() { return user_folder("XDG_DATA_HOME", "/.local/share"); }
inline std::string user_cache_folder() { return user_folder("XDG_CACHE_HOME", "/.cache"); }

/// Folders of group files, joined by colons.
inline std::string chosen_group_path() { return trusted_variable("PMUGATE_GROUP_PATH"); }
inline std::string chosen_socket() { return trusted_variable("PMUGATE_SOCKET"); }

inline bool terminal_takes_colour() {
    const std::string terminal = environment_variable("TERM");
    return environment_variable("NO_COLOR").empty() && !terminal.empty() && terminal != "dumb";
}

inline std::string chosen_node_name() { return environment_variable("PMUGATE_NODE_NAME"); }

}  // namespace pmugate::inline client_base
