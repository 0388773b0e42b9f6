#include "client/results/roofline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "client/results/well_known.hpp"

namespace pmugate::results {
namespace {

using Origin = Roofline::Limit::Origin;

/// A region's rates from all of its groups; NaN for what none has.
struct RegionRates {
    double dp = unavailable, sp = unavailable, bandwidth = unavailable;
    /// The bandwidth again, but over the time by which the FLOP rates divide. Where threads were out of step and the
    /// result does not say for how long any was inside, the bandwidth's time is longer.
    double traffic = unavailable;
    double seconds = 0;
};

RegionRates rates_of(const groups::Group& group, const Summary::Section& section) {
    const auto rate = [&](WellKnownMetric id, bool over_flop_time = false) {
        const auto found = find_well_known(group, id);
        if (!found) return unavailable;
        const auto events = std::span(section.total).subspan(first_event_figure(group));
        const double value = over_flop_time && !section.occupancy.known()
                                 ? group.metrics[found->metric].formula.evaluate(events, section.runtime())
                                 : section.total[first_metric_figure + found->metric];
        const double in_base_unit = value * found->to_base_unit;
        return in_base_unit >= 1 / highest_roof && in_base_unit <= highest_roof ? in_base_unit : unavailable;
    };
    using enum WellKnownMetric;
    return {rate(flops_dp), rate(flops_sp), rate(bandwidth), rate(bandwidth, true), section.runtime()};
}

std::vector<Roofline::Point> points_of(const Summary& summary, const Roofs& roofs) {
    std::map<std::optional<std::string>, RegionRates> regions;
    for (const Summary::Section& section : summary.sections) {
        // Skips a region with unmarked threads, as its memory traffic includes theirs, but its FLOPs do not.
        if (section.unmarked_threads) continue;
        const RegionRates found = rates_of(summary.groups[section.group], section);
        RegionRates& rates = regions[section.region];
        // Rates that one group measured together are preferred.
        const bool whole = found.bandwidth > 0 && (found.dp > 0 || found.sp > 0);
        for (const auto rate : {&RegionRates::dp, &RegionRates::sp, &RegionRates::bandwidth, &RegionRates::traffic}) {
            if (found.*rate > 0 && (whole || std::isnan(rates.*rate))) rates.*rate = found.*rate;
        }
        rates.seconds += found.seconds;
    }
    std::vector<Roofline::Point> points;
    for (const auto& [region, rates] : regions) {
        const double flops = std::fmax(rates.dp, rates.sp) * (rates.bandwidth / rates.traffic);
        if (std::isnan(flops)) continue;
        // Some of AMD's counters give both precisions the sum of all, so there only the roof can tell them apart.
        const double dp_roof = roofs.flops(Precision::dp);
        const bool single =
            std::isnan(rates.dp) || rates.sp > rates.dp || (rates.sp == rates.dp && dp_roof > 0 && flops > dp_roof);
        points.push_back({region, single ? Precision::sp : Precision::dp, flops, rates.bandwidth});
    }
    std::ranges::stable_sort(points, std::greater{}, [&](const auto& point) { return regions[point.region].seconds; });
    return points;
}

Roofline::Limit limit_of(double roof, bool given, double best) {
    if (given) return {roof, Origin::given};
    if (roof == 0) return {best, Origin::best};
    return best > roof ? Roofline::Limit{best, Origin::raised} : Roofline::Limit{roof, Origin::measured};
}

std::vector<std::string> notes_on(const Roofline& roofline) {
    std::vector<std::string> notes;
    const auto note_if_raised = [&](const Roofline::Limit& limit, std::string_view name, double roof,
                                    const char* unit) {
        if (limit.origin != Origin::raised) return;
        notes.push_back(fmt::format("A region beat the measured {} roof of {} {}, so its own rate is the roof.", name,
                                    readable(roof / 1e9), unit));
    };
    for (const Precision precision : {Precision::dp, Precision::sp}) {
        note_if_raised(roofline.flop_limit(precision), precision_names[static_cast<std::size_t>(precision)],
                       roofline.roofs.flops(precision), "GFLOP/s");
    }
    note_if_raised(roofline.memory, "memory", roofline.roofs[Roof::memory], "GB/s");
    if (roofline.roofs.busy) notes.emplace_back("The roofs were measured on a busy node, and may be too low.");
    if (roofline.roofs.given_flops || roofline.roofs.given_memory) {
        notes.emplace_back("A roof marked 'given' was stated on the command line, not measured.");
    }
    if (roofline.memory.origin == Origin::best || roofline.flop_limit(Precision::dp).origin == Origin::best) {
        notes.emplace_back("The limits of these CPUs are not known; 'pmugate peaks -C CPUS' measures them.");
    }
    return notes;
}

}  // namespace

double Roofline::roof_over(const Point& point) const {
    return std::min(flop_limit(point.precision).rate, memory.rate * point.intensity());
}

bool Roofline::under_memory(const Point& point) const { return roof_over(point) < flop_limit(point.precision).rate; }

double Roofline::share(const Point& point) const {
    const bool known = memory.origin != Origin::best && flop_limit(point.precision).origin != Origin::best;
    return known ? point.flops / roof_over(point) : unavailable;
}

Roofline roofline_of(const Summary& summary) {
    Roofline roofline{.roofs = summary.roofs.value_or(Roofs{})};
    const Roofs& roofs = roofline.roofs;
    roofline.points = points_of(summary, roofs);
    if (roofline.points.empty()) return roofline;
    std::array<double, precision_names.size()> best_flops{};
    double best_bandwidth = 0;
    for (const Roofline::Point& point : roofline.points) {
        double& best = best_flops[static_cast<std::size_t>(point.precision)];
        best = std::max(best, point.flops);
        best_bandwidth = std::max(best_bandwidth, point.bandwidth);
    }
    for (std::size_t at = 0; at < best_flops.size(); ++at) {
        roofline.flop_limits[at] = limit_of(roofs.flops(static_cast<Precision>(at)), roofs.given_flops, best_flops[at]);
    }
    roofline.memory = limit_of(roofs[Roof::memory], roofs.given_memory, best_bandwidth);
    roofline.notes = notes_on(roofline);
    std::set<std::optional<std::string>> regions;
    for (const Summary::Section& section : summary.sections) regions.insert(section.region);
    if (regions.size() > roofline.points.size()) {
        roofline.notes.push_back(fmt::format("Left out for lack of FLOPs or memory traffic: {} of {} regions.",
                                             regions.size() - roofline.points.size(), regions.size()));
    }
    return roofline;
}

}  // namespace pmugate::results
