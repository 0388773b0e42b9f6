// The three ways to reach counters are engines behind this interface; everything above it is shared between them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/model/engine.hpp"

namespace pmugate::backends {

/// The values of LIKWID_MODE.
enum class Mode { perf = -1, direct = 0, daemon = 1 };

/// An engine as a client sees it. Its leases give their missing reasons in words too.
class Backend : public Engine {
public:
    virtual Mode mode() const = 0;
    /// Joins another holder's lease, in daemon mode; destroying the result gives nothing back. With a `successor`, the
    /// lease first exchanges its counters for those, for all its readers; that throws ESTALE if it has ended.
    virtual std::unique_ptr<Lease> join(const LeaseTicket& /*ticket*/, const LeaseRequest* /*successor*/) {
        throw Error(ENOTSUP, "only the daemon's leases can be shared");
    }
};

/// Opens a mode's back end. Direct mode becomes daemon mode where a daemon listens; no other mode ever changes.
std::shared_ptr<Backend> open_backend(Mode mode);

/// A mode by its number or its name.
std::optional<Mode> parse_mode(std::string_view text);
inline constexpr std::string_view mode_choices = "daemon (1), direct (0), perf (-1)";

/// The user's settings for perf mode, as they were typed. They are parsed only in that mode, as others ignore them.
struct PerfSettings {
    std::string pid, flags;  ///< empty if not given
    bool program_only = false;

    /// Throws on a bad value.
    PerfOptions parse(Mode mode) const;
};

/// Opens the `chosen` mode, or else the daemon if there is one that can count, or else perf_event, with a warning. A
/// machine without a PMU may still show clock registers. A daemon that has only those is used unless `clocks_will_do`
/// is given and returns false.
std::shared_ptr<Backend> open_default_backend(std::optional<Mode> chosen,
                                              const std::function<bool(const Node&)>& clocks_will_do = {});

/// Returns this machine with all that its family describes. It asks no daemon.
Node local_node();

/// For listings, which must work anywhere: the daemon's node if one answers, else this machine with all that its
/// family describes.
Node node_for_listing();

}  // namespace pmugate::backends
