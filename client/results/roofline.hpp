// Places regions under the roofs of their CPUs: what each computes, what it transfers, and how much more it could.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/results/summary.hpp"

namespace pmugate::results {

struct Roofline {
    /// The most FLOP/s or bytes/s that a region can reach.
    struct Limit {
        enum class Origin : std::uint8_t {
            best,      ///< nothing is known, so it is the rate of the best region
            raised,    ///< a region beat the measured roof, so it is that region's rate
            measured,  ///< by `pmugate peaks`
            given,     ///< by the user; the only kind that a region can lie above
        };
        double rate = 0;
        Origin origin = Origin::best;
    };
    struct Point {
        std::optional<std::string> region;
        Precision precision = Precision::dp;  ///< the one with more operations; the other's are left out
        double flops = 0, bandwidth = 0;      ///< FLOP/s, and bytes/s to and from memory, both over the same time
        double intensity() const { return flops / bandwidth; }
    };

    std::vector<Point> points;  ///< longest first
    std::array<Limit, precision_names.size()> flop_limits;
    Limit memory;
    Roofs roofs;                     ///< all 0 if none are known
    std::vector<std::string> notes;  ///< sentences on where the limits come from

    const Limit& flop_limit(Precision precision) const { return flop_limits[static_cast<std::size_t>(precision)]; }
    /// Returns the FLOP/s that the limits allow at a point's intensity.
    double roof_over(const Point& point) const;
    /// Whether the sloping roof is the lower one over a point.
    bool under_memory(const Point& point) const;
    /// Returns a point's FLOP/s over its roof's; NaN unless both limits are known.
    double share(const Point& point) const;
};

/// Makes a point of each region that has a FLOP rate and a memory bandwidth, in one group or in several.
Roofline roofline_of(const Summary& summary);

}  // namespace pmugate::results
