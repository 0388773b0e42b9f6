// Everything that one run measured. It needs no hardware or group file to be shown, so it is what a result file holds
// and what every output format starts from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/measure/measurement.hpp"
#include "client/results/auto_sites.hpp"
#include "client/results/roofs.hpp"

namespace pmugate::results {

/// The busy time of the measured CPUs, and how much of it was not the measured program's.
struct OtherPrograms {
    double seconds = 0, busy_seconds = 0;

    double share() const { return busy_seconds > 0 ? seconds / busy_seconds : 0; }
    /// Whether other programs had more of the busy time than the measured one.
    bool dominate() const { return share() > 0.5; }
    /// The sentence for `Run::problems`.
    std::string problem() const;
};

/// The separate runs of a program that were merged into one result. Both lists are empty for a single run.
struct MergedRuns {
    std::vector<int> of_group;    ///< the run that measured each group
    std::vector<double> seconds;  ///< of each run

    int run_of(std::size_t group) const { return group < of_group.size() ? of_group[group] : 0; }
    /// Returns the time of a group's run, which for a single run is `otherwise`.
    double seconds_of(std::size_t group, double otherwise) const {
        return seconds.empty() ? otherwise : seconds[static_cast<std::size_t>(run_of(group))];
    }
};

struct Run {
    /// How much the totals of repeated runs differed, as sample standard deviations.
    struct Spread {
        int runs = 1;
        std::vector<double> deviations;  ///< laid out as `Figures`; empty for a single run
    };
    /// One group over the whole run, or over one region. Of repeated runs, the mean.
    struct Table {
        std::optional<std::string> region;
        int group = 0;
        measure::Counts counts;
        Spread spread;
        /// The regions inside which this one ran, as in `Region::parents`.
        std::vector<std::optional<std::string>> parents;
        std::optional<measure::Counts> exclusive, node_part;
    };
    /// One step of a timeline.
    struct Interval {
        int group = 0;
        double end = 0;  ///< seconds since `started`
        measure::Counts counts;
    };

    std::string host, family, family_title, brand, mode;
    std::string engine;  ///< as `engine_name` gives it
    double nominal_hz = 0;
    int sockets = 1, numa_nodes = 1;  ///< of the whole node: formulas may name them
    bool simulated = false;
    std::vector<Cpu> cpus;  ///< the measured ones, in row order

    std::vector<std::string> command;
    int exit_status = 0;
    double started = 0;  ///< seconds since 1970
    double seconds = 0;  ///< from start to end; 0 if not known
    int repeats = 1;

    std::string job;  ///< the batch system's or MPI's name for it, if any
    int rank = -1;    ///< -1 outside a parallel job
    int ranks = 0;    ///< 0 if not known
    /// The launcher gave no name of its own, so `job` does not tell this launch from an earlier one.
    bool nameless_launch = false;

    std::vector<groups::Group> groups;  ///< one that has no table, or none with a call, never ran
    std::vector<Table> tables;
    std::vector<Interval> timeline;  ///< only when read from a file: a `TimelineWriter` keeps none
    std::vector<std::string> problems;
    /// The share of other programs. Not set without a program, for counts that follow threads, or for idle CPUs.
    std::optional<OtherPrograms> other_programs;
    std::vector<FoldedSite> folded;
    MergedRuns runs;
    bool from_analyze = false;  ///< `pmugate analyze` chose the groups, so their tables are not for reading
    std::vector<Roofs> roofs;   ///< as `RoofCache::for_run` gave them
};

/// Returns a run that starts now, with a measurement's node, CPUs, groups and problems, and no table yet.
Run describe_run(const measure::Measurement& measurement);

/// Combines repeated runs into their mean counts and times, with the spread of each total. `runs` is not empty, and all
/// have the same CPUs and groups. A region counts only for the runs that entered it. The exit status is the first that
/// is not 0.
Run combine_repeats(std::span<const Run> runs);

Run::Table table_of(measure::Region region);

void merge_other_programs(std::optional<OtherPrograms>& all, const std::optional<OtherPrograms>& more);
/// Adds the parents that `all` does not have yet.
void merge_parents(std::vector<std::optional<std::string>>& all, const std::vector<std::optional<std::string>>& more);

/// Adds `more` to the sites of the same name in `all`, and appends the rest.
void merge_folded(std::vector<FoldedSite>& all, std::span<const FoldedSite> more);

/// Rebuilds as much of a run's node as formulas and `Counts::assign_owners` need.
Node node_of(const Run& run);

/// PMUGATE_NODE_NAME, or else the host name. Ranks that give the same name are taken to share counters.
std::string node_name();

/// Returns the kind of core that all these CPUs are, or nothing if they differ.
std::optional<CoreKind> common_kind(std::span<const Cpu> cpus);

}  // namespace pmugate::results
