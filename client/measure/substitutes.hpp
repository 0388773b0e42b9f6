// Other ways to count cycles and instructions, for when the kernel leaves them no counter.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "client/backends/backend.hpp"

namespace pmugate::measure {

/// A set of `substitute_rules`, a bit for each.
using Substitution = unsigned;

/// Counts `replaced` as `source`, multiplied in each interval by `times` / `over` unless those are empty.
struct Substitute {
    EventRequest replaced, source, times, over;
    std::string_view caveat;
    unsigned rule = 0;  ///< its bit in a `Substitution`

    bool replaces(const EventRequest& event) const { return !replaced.empty() && event.front() == replaced.front(); }
};

/// A request as it is leased: the caller's events with their substitutes, and then the factors that scale those.
struct SubstitutedRequest {
    SubstitutedRequest(const LeaseRequest& request, std::span<const Substitute> substitutes);

    struct Scaled {
        std::uint16_t event, times, over;  ///< events of `real`
    };
    LeaseRequest real;
    std::vector<Scaled> scaled;
};

/// `source` * `times` / `over`, for counts of one stretch of time.
std::uint64_t scaled_count(std::uint64_t source, std::uint64_t times, std::uint64_t over);

/// Acquires a lease with substitutes, which its caveats name. Its batches have the request's slots, and hide the
/// scaling. Its thread readers have those of `SubstitutedRequest::real`, since markers scale a region's sums, which
/// other processes add to.
std::unique_ptr<Lease> acquire_substituted(backends::Backend& backend, const LeaseRequest& request,
                                           std::span<const Substitute> substitutes);

/// Acquires the leases of one request, with substitutes where those leave fewer slots missing.
class Substitutes {
public:
    /// Without `estimates`, a substitute must count the same as the event that it replaces.
    explicit Substitutes(bool estimates) : estimates_(estimates) {}

    /// The lease has the request's slots, and its caveats name each substitute.
    std::unique_ptr<Lease> acquire(backends::Backend& backend, const LeaseRequest& request);

    /// Whether a recent `acquire` has found out which substitutes help.
    bool decided() const { return std::chrono::steady_clock::now() < decided_until_; }
    bool in_use() const { return decided() && !chosen_.empty(); }

    /// The substitutes that the latest `acquire` used.
    Substitution substitution() const;
    /// Makes every later `acquire` use just these substitutes.
    void keep(Substitution substitution, const LeaseRequest& request, const Node& node);
    std::vector<Substitute> of(Substitution substitution, const LeaseRequest& request, const Node& node) const;

private:
    bool estimates_;
    std::vector<Substitute> chosen_;
    std::chrono::steady_clock::time_point decided_until_;
};

}  // namespace pmugate::measure
