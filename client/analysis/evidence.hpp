// Gathers what the groups of a summary say about one region, as the rules' quantities.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "client/analysis/rules.hpp"
#include "client/results/summary.hpp"

namespace pmugate::analysis {

/// A region's times in one run: summed over groups that took turns, and averaged over separate runs.
struct RegionTimes {
    double seconds = 0, own_seconds = 0;  ///< in a job, of the average rank
    double calls = 0;
    double run_seconds = 0;  ///< the mean duration of the runs that entered the region
    double threads = 1;      ///< the mean number of CPUs or ranks inside; NaN if the region covers CPUs, not threads
    std::vector<double> members;  ///< the own seconds of each CPU or rank that entered, if `threads` is known
    double marker_cost = 0;
    double fastest_run = 0, slowest_run = 0;  ///< own seconds
    bool took_turns = false;
};

class Evidence {
public:
    /// `summary` and `rules` must outlive this object.
    Evidence(const results::Summary& summary, const Rules& rules);

    /// The part of the run that was counted, from 0 to 1. Nothing counts while groups that take turns are switched, so
    /// times and counts are scaled up by it.
    double coverage() const { return coverage_; }

    /// Returns the times of one region, given the indexes of its sections in the summary.
    RegionTimes times(std::span<const std::size_t> sections) const;
    /// Returns the region's events and metrics without its children. A count stands for one whole run: groups have seen
    /// different runs or turns, so each count is scaled by the cycles, or else the time, of its own group.
    Values counts(std::span<const std::size_t> sections) const;

private:
    /// Where a group's figures hold a quantity.
    struct Source {
        std::size_t quantity, figure;
        bool scales;
    };

    results::Figures outside_regions(const results::Summary::Section& whole) const;
    const results::Figures& own_figures(std::size_t section) const;
    int runs_of(std::span<const std::size_t> sections) const;

    const results::Summary& summary_;
    const Rules& rules_;
    std::vector<std::vector<Source>> sources_;        ///< by group
    std::vector<std::optional<std::size_t>> cycles_;  ///< by group, the index of its cycles in `Figures`
    double coverage_ = 1;
    std::map<std::size_t, results::Figures> outside_;  ///< `outside_regions` of each whole-run section
};

}  // namespace pmugate::analysis
