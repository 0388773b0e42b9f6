#include "client/backends/backend.hpp"

#include "client/backends/daemon/remote.hpp"
#include "client/backends/direct/direct.hpp"
#include "client/backends/perf/perf.hpp"
#include "client/base/log.hpp"
#include "common/base/text.hpp"
#include "common/hardware/discovery/discovery.hpp"

namespace pmugate::backends {
namespace {

/// Connects to the daemon, or returns null if none listens. A daemon's refusal is thrown, as nobody may go round it.
std::shared_ptr<Backend> daemon_if_listening() {
    try {
        return connect_to_daemon();
    } catch (const Error& error) {
        if (error.code() != ENOENT) throw;
        return nullptr;
    }
}

}  // namespace

std::shared_ptr<Backend> open_backend(Mode mode) {
    if (mode == Mode::perf) return open_perf();
    if (mode == Mode::daemon) return connect_to_daemon();
    auto daemon = daemon_if_listening();
    if (daemon) detail(1, "pmugated is running, so it serves in place of direct access");
    return daemon ? daemon : open_direct();
}

std::optional<Mode> parse_mode(std::string_view text) {
    const std::string name = upper(trim(text));
    if (name == "1" || name == "DAEMON") return Mode::daemon;
    if (name == "0" || name == "DIRECT") return Mode::direct;
    if (name == "-1" || name == "PERF") return Mode::perf;
    return std::nullopt;
}

std::shared_ptr<Backend> open_default_backend(std::optional<Mode> chosen,
                                              const std::function<bool(const Node&)>& clocks_will_do) {
    if (chosen) return open_backend(*chosen);
    auto daemon = daemon_if_listening();
    for (std::size_t unit = 0; daemon && unit < daemon->node().units.size(); ++unit) {
        const Node& node = daemon->node();
        if (node.units[unit].counters == 0 && !node.units[unit].withheld) continue;
        if (node.family->units[unit].perf_pmu != "msr" || !clocks_will_do || clocks_will_do(node)) return daemon;
    }
    const std::string why =
        daemon ? "pmugated can count nothing on this machine" : "no pmugated listens on " + socket_path();
    warn_once(why + ", so this uses perf_event; `pmugate doctor` tells more");
    return open_perf();
}

Node local_node() {
    Node node = hardware::identify(*hardware::linux_machine());
    node.units = described_node(*node.family).units;
    return node;
}

Node node_for_listing() {
    try {
        return connect_to_daemon()->node();
    } catch (const Error&) {
        return local_node();
    }
}

}  // namespace pmugate::backends
