// What LIKWID's C functions share: one connection and one measurement. Everything here is for use under `LibraryLock`.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "client/api/guard.hpp"
#include "client/measure/measurement.hpp"

namespace pmugate::api {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Returns a copy of a name that lasts as long as the process. Monitors keep names across init and finalize.
char* interned(std::string_view text);
/// Returns a copy for the caller to free.
char* malloced(const std::string& text);

struct Library {
    std::optional<backends::Mode> mode;  ///< as HPMmode set it
    std::shared_ptr<measure::Measurement> measurement;
    std::vector<int> threads;      ///< the CPUs as perfmon_init listed them, if it repeated one; otherwise empty
    bool left_by_markers = false;  ///< after Close, `measurement` only names results; perfmon_init replaces it
    std::weak_ptr<backends::Backend> connection;
    std::optional<Node> node;
};

inline Library& library() { return lasting<Library>(); }

/// The mode that HPMmode has set, or else that of LIKWID_MODE.
std::optional<backends::Mode> chosen_mode();

/// Returns the back end in use, or opens one. It closes with its last user, so a monitor outlives a daemon's restart.
/// If no mode is chosen, it is the daemon back end or, with `may_fall_back`, whichever works.
std::shared_ptr<backends::Backend> shared_backend(bool may_fall_back = false);

/// Returns the measured node, or else that of `backends::node_for_listing`. Valid until the next call.
const Node& current_node();

/// Fills the maps of likwid-maps.h. Returns 0, or a negative errno value.
int init_maps();

/// The measurement of the perfmon and marker calls. Throws before perfmon_init.
measure::Measurement& current_measurement();

}  // namespace pmugate::api
