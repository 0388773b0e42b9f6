// A run or a whole job, reduced to what tables, comparisons and the page show.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/results/aggregate.hpp"
#include "client/results/run.hpp"

namespace pmugate::results {

/// The seconds of one CPU or rank in a region, with and without the regions inside it.
struct MemberTime {
    double inclusive = 0, exclusive = 0;
};

struct Summary {
    /// One way to divide the total, such as by socket or by CPU.
    struct Division {
        std::string_view kind, plural;  ///< "Socket", "sockets"
        std::string_view prefix;        ///< of a title: "Socket "
        std::vector<std::string> names;

        std::string title(std::size_t at) const { return std::string(prefix) + names[at]; }
    };
    /// One group over the whole run, or over one region.
    struct Section {
        std::optional<std::string> region;
        std::size_t group = 0;
        Figures total;
        std::vector<Figures> parts;
        Run::Spread spread;
        std::vector<std::optional<std::string>> parents;  ///< as in `Region`
        Figures exclusive;                                ///< the total without nested regions; none for a leaf
        measure::Occupancy occupancy;
        bool unmarked_threads = false, suggests_rdpmc = false;
        bool exclusive_lacks_shared = false;  ///< ranks shared a counter, so its exclusive count is not known

        double runtime() const { return total[seconds_figure]; }
        const Figures& exclusive_or_total() const { return exclusive.empty() ? total : exclusive; }
    };

    std::string command;
    std::vector<std::string> facts;     ///< where and how it ran
    std::vector<std::string> warnings;  ///< what to know before reading any number
    std::vector<std::string> problems;
    bool simulated = false;
    bool is_job = false;
    int repeats = 1;
    double seconds = 0;  ///< of the whole run; 0 if not known
    std::optional<OtherPrograms> other_programs;
    std::vector<FoldedSite> folded;
    std::string family;                  ///< the CPU family; empty for a job on several families
    CoreKind core_kind = CoreKind::any;  ///< that of all measured CPUs, if they have one; `any` for a job
    bool mixes_kinds = false;            ///< it is one run, on cores of several kinds
    double nominal_hz = 0;
    MergedRuns runs;
    bool from_analyze = false;
    bool is_excerpt = false;     ///< the user has picked some regions
    std::optional<Roofs> roofs;  ///< of exactly the measured CPUs; for a job, the sum over its nodes

    std::vector<groups::Group> groups;
    std::vector<std::size_t> never_ran;
    Division parts;                 ///< sockets, or nodes
    Division members;               ///< CPUs, or ranks
    std::vector<Section> sections;  ///< each has a total
    /// Computes a section's figures for each CPU or rank. That is most of the work, so it is done only on demand.
    std::function<std::vector<Figures>(std::size_t section)> members_of;
    /// Returns the time that each CPU or rank spent in a section.
    std::function<std::vector<MemberTime>(std::size_t section)> member_times;

    /// Returns a section's `share_of_run`, in the run that measured it.
    double share_of(const Section& section) const;
    /// Returns the heading: the command, unless the counts are mostly other programs'. Empty without a command.
    std::string title() const;
};

inline constexpr std::string_view simulation_warning = "Simulated node: these numbers were not measured on hardware.";

/// A region's runtime over the run's, from 0 to 1; NaN if the run's is not known.
double share_of_run(double runtime, double run_seconds);

/// The time that the markers added between the reads, over the runtime. Nothing unless it is above 5%.
std::optional<double> marker_cost(const measure::Occupancy& occupancy);

/// Whether the reads of the CPUs' own counters cost a region more than 5%, and the run has not tried `--rdpmc`.
bool suggests_rdpmc(const Run& run, const Run::Table& table);
inline constexpr std::string_view rdpmc_advice = "With --rdpmc, threads read their own counters and cost far less.";

/// Sets `Summary::other_programs`, with a warning if they matter and no problem says so.
void add_other_programs(Summary& summary, const std::optional<OtherPrograms>& others);

/// `run` must outlive the summary.
Summary summarise(const Run& run);

/// Calls `take` with each interval of the timeline, summarised as a run of its own, and with the time of its end.
void summarise_intervals(const Run& run, const std::function<void(const Summary&, double end)>& take);

/// Joins a command's words, with quotes where a shell would need them.
std::string format_command(const std::vector<std::string>& words);

/// The groups that have no section.
std::vector<std::size_t> groups_that_never_ran(const Summary& summary);
std::string never_ran_warning(const groups::Group& group);

}  // namespace pmugate::results
