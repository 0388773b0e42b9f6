#include "client/results/job.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "client/base/escape.hpp"
#include "client/results/node_counts.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"

namespace pmugate::results {
namespace {

/// The most problems that a job lists. Ranks tend to have the same one, each naming its own CPUs.
constexpr std::size_t most_problems = 20;

struct JobSection {
    using Nodes = std::map<std::size_t, NodeCounts>;

    std::optional<std::string> region;
    std::size_t group;
    Nodes nodes;
    std::optional<Nodes> exclusive;  ///< set once any rank has nested a region in this one
    std::vector<std::optional<std::string>> parents;
    struct Rank {
        int number;
        Figures figures;
        double exclusive_seconds;
    };
    std::vector<Rank> ranks;
};

struct JobNode {
    std::size_t number;
    double first_start = std::numeric_limits<double>::infinity(), last_end = 0, longest = 0;  ///< of its ranks
    std::set<int> cpus;
    std::vector<Roofs> roofs;  ///< all that its ranks carry
};

/// Adds up the roofs of the CPUs that the job has on each node. Returns nothing if any node's are not known.
std::optional<Roofs> job_roofs(const std::map<std::string, JobNode>& nodes) {
    std::optional<Roofs> sum;
    for (const auto& [name, node] : nodes) {
        const auto own = roofs_of(node.roofs, {node.cpus.begin(), node.cpus.end()});
        if (!own) return std::nullopt;
        sum = sum ? sum_of(*sum, *own) : *own;
    }
    return sum;
}

/// Adds up nodes. Their clocks cannot be compared, so they are taken to be inside a region at the same time.
class NodeSum {
public:
    explicit NodeSum(const groups::Group& group) : aggregate_(group) {}

    void add(const NodeCounts::Whole& node, bool unmarked_threads) {
        node.add_to(aggregate_);
        if (unmarked_threads) aggregate_.set_unmarked_threads();
        known_ &= node.occupancy.known();
        if (node.occupancy.runtime >= longest_.runtime) longest_ = node.occupancy;
    }
    measure::Occupancy occupancy() const { return known_ ? longest_ : measure::Occupancy{}; }

    /// Returns the sum's figures, and starts a new sum.
    Figures take() {
        aggregate_.set_occupancy(occupancy());
        Figures figures = aggregate_.figures();
        aggregate_.clear();
        longest_ = {};
        known_ = true;
        return figures;
    }

private:
    Aggregate aggregate_;
    measure::Occupancy longest_;
    bool known_ = true;
};

struct JobGroup {
    groups::Group group;
    std::string family;
    double nominal_hz;

    /// Whether one set of formulas serves this group and `other`. Measured nominal clocks differ a little between
    /// nodes.
    bool fits(const groups::Group& other, const Run& run) const {
        const auto event = [](const events::Column& column) {
            return std::tie(column.event, column.counter, column.options, column.scope, column.kind);
        };
        const auto metric = [](const groups::Metric& each) { return std::tie(each.name, each.formula.text()); };
        return group.name == other.name && family == run.family &&
               std::abs(nominal_hz - run.nominal_hz) <= 0.005 * nominal_hz &&
               std::ranges::equal(group.columns, other.columns, {}, event, event) &&
               std::ranges::equal(group.metrics, other.metrics, {}, metric, metric);
    }
};

std::string job_name(const Run& run) {
    const std::string size = run.ranks > 0 ? fmt::format(" of {} ranks", run.ranks) : "";
    return (run.job.empty() ? "a job" : "job " + printable(run.job)) + size;
}

std::string rank_list(const std::vector<int>& ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ") + format_cpu_list(ranks);
}

}  // namespace

struct Job::State {
    Run first;  ///< the first rank's command, job and family, without its results
    std::map<int, std::string> paths;
    std::map<std::string, JobNode> nodes;
    std::deque<JobGroup> groups;
    std::deque<Aggregate> aggregates;  ///< by group
    std::vector<JobSection> sections;
    std::map<std::pair<std::optional<std::string>, std::size_t>, std::size_t> section_numbers;
    std::set<std::string> titles;
    std::map<std::string, std::vector<int>> ranks_by_problem;
    std::vector<std::string> problems;  ///< the first few
    std::optional<OtherPrograms> other_programs;
    std::vector<FoldedSite> folded;
    std::vector<int> failed;
    std::map<int, double> nameless_ends;  ///< by rank, where only the time can tell one launch from another
    double longest = 0, latest_start = 0;
    bool simulated = false, overlapping = false, lacks_parts = false, cpus_measured_twice = false;

    void check(const Run& run, const std::string& path) const {
        if (run.rank < 0) {
            throw Error(EINVAL, "{} is not from a rank of a parallel job; report it on its own", printable(path));
        }
        if (paths.empty()) return;
        if (run.job != first.job || run.ranks != first.ranks) {
            throw Error(EINVAL, "{} is from {}, but {} from {}; choose one with --job, or name its files",
                        printable(paths.at(first.rank)), job_name(first), printable(path), job_name(run));
        }
        if (const auto twin = paths.find(run.rank); twin != paths.end()) {
            throw Error(EINVAL, "{} and {} are both rank {}; name the files of one run", printable(twin->second),
                        printable(path), run.rank);
        }
    }

    /// Returns the job's number for each of the run's groups. A group that was given twice stays two groups.
    std::vector<std::size_t> group_numbers(const Run& run) {
        std::vector<std::size_t> numbers;
        for (const groups::Group& group : run.groups) {
            std::size_t at = 0;
            while (at < groups.size() && (!groups[at].fits(group, run) || std::ranges::count(numbers, at) != 0)) ++at;
            if (at == groups.size()) {
                groups.push_back({group, run.family, run.nominal_hz});
                aggregates.emplace_back(groups.back().group);
            }
            numbers.push_back(at);
        }
        return numbers;
    }

    void add_table(const Run& run, const Run::Table& table, std::size_t group, std::size_t node) {
        const measure::Counts& counts = table.counts;
        const groups::Group& measured = run.groups[static_cast<std::size_t>(table.group)];
        Aggregate& aggregate = aggregates[group];
        aggregate.clear();
        for (std::size_t row = 0; row < counts.rows.size(); ++row) aggregate.add(counts, row, Scope::core);
        aggregate.set_occupancy(counts.anywhere);
        Figures own = aggregate.own_figures();
        if (own.empty()) return;

        const auto [number, added] = section_numbers.try_emplace({table.region, group}, sections.size());
        if (added) sections.push_back({table.region, group});
        JobSection& section = sections[number->second];
        const Figures exclusive = table.exclusive ? aggregate.total(*table.exclusive) : own;
        section.ranks.push_back({run.rank, std::move(own), exclusive.empty() ? 0 : exclusive[seconds_figure]});
        merge_parents(section.parents, table.parents);
        // The earlier ranks nested nothing in this region, so their exclusive counts are their inclusive ones.
        if (table.exclusive && !section.exclusive) section.exclusive = section.nodes;
        if (section.exclusive) {
            (*section.exclusive)[node].add_rank(run, measured, table.exclusive ? *table.exclusive : counts, {},
                                                aggregate);
        }
        section.nodes[node].add_rank(run, measured, counts, table.node_part, aggregate);
        overlapping |= section.nodes[node].ranks_shared_cpus();
        lacks_parts |= !table.node_part;
    }

    /// Whether the longest rank of a node is known to cover nearly all the time in which any rank ran.
    static bool longest_covers(const JobNode& node, const JobSection& section, const NodeCounts& counts) {
        // Ranks that run together still start a little apart.
        constexpr double tolerance = 1.05, start_up_seconds = 0.1;
        const double all = node.last_end - node.first_start;
        if (!section.region) return all <= node.longest * tolerance + start_up_seconds;
        return node.longest > 0 && all <= counts.longest_runtime() * tolerance;
    }

    std::vector<int> absent_ranks() const {
        std::vector<int> absent;
        const int ranks = std::max(first.ranks, paths.rbegin()->first + 1);
        for (int rank = 0; rank < ranks; ++rank) {
            if (!paths.contains(rank)) absent.push_back(rank);
        }
        return absent;
    }

    /// Returns the job's warnings. `partial` names the sections whose shared counts may be partial.
    std::vector<std::string> warnings(const std::vector<int>& absent, const std::vector<std::string>& partial) const {
        std::vector<std::string> all;
        if (!absent.empty()) all.push_back(fmt::format("Missing: {}. The totals are incomplete.", rank_list(absent)));
        if (std::vector<int> sorted = failed; !sorted.empty()) {
            std::ranges::sort(sorted);
            all.push_back(fmt::format("The program failed on {}.", rank_list(sorted)));
        }
        std::vector<int> early;
        for (const auto& [rank, end] : nameless_ends) {
            if (end < latest_start) early.push_back(rank);
        }
        if (!early.empty()) {
            all.push_back(fmt::format("Perhaps of an earlier run: {}, which ended before another rank started.",
                                      rank_list(early)));
        }
        if (!partial.empty()) {
            const std::string more = partial.size() > 1 ? fmt::format(" and {} more", partial.size() - 1) : "";
            all.push_back(fmt::format(
                "Partial unless the ranks were in step: {}{}. The runtime and the counts that ranks share, such as "
                "energy, are those of the longest rank, and lack the times when only others ran.",
                partial.front(), more));
        }
        if (overlapping) {
            all.push_back(fmt::format(
                "Ranks shared CPUs. Each CPU enters the totals once{}, and a rank's own figures include its "
                "neighbours' work: bind the ranks to keep them apart.",
                lacks_parts ? ", from the rank that measured it longest" : ""));
        }
        return all;
    }
};

Job::Job() : state_(std::make_unique<State>()) {}
Job::~Job() = default;

bool Job::empty() const { return state_->paths.empty(); }

void Job::add(const Run& run, const std::string& path) {
    State& job = *state_;
    job.check(run, path);
    if (empty()) {
        job.first = {.family = run.family,
                     .nominal_hz = run.nominal_hz,
                     .command = run.command,
                     .job = run.job,
                     .rank = run.rank,
                     .ranks = run.ranks,
                     .runs = run.runs,
                     .from_analyze = run.from_analyze};
    }
    if (run.family != job.first.family) job.first.family.clear();
    auto& run_seconds = job.first.runs.seconds;
    for (std::size_t at = 0; at < std::min(run_seconds.size(), run.runs.seconds.size()); ++at)
        run_seconds[at] = std::max(run_seconds[at], run.runs.seconds[at]);
    job.paths[run.rank] = path;
    job.titles.insert(run.family_title);
    job.simulated |= run.simulated;
    job.longest = std::max(job.longest, run.seconds);
    job.latest_start = std::max(job.latest_start, run.started);
    if (run.nameless_launch) job.nameless_ends[run.rank] = run.started + run.seconds;
    if (run.exit_status != 0) job.failed.push_back(run.rank);
    for (const std::string& problem : run.problems) {
        // The job reports other programs' share once, so each rank's own sentence is dropped.
        if (run.other_programs && problem == run.other_programs->problem()) continue;
        std::vector<int>& ranks = job.ranks_by_problem[problem];
        if (ranks.empty() && job.problems.size() < most_problems) job.problems.push_back(problem);
        if (ranks.empty() || ranks.back() != run.rank) ranks.push_back(run.rank);
    }
    merge_folded(job.folded, run.folded);
    merge_other_programs(job.other_programs, run.other_programs);
    JobNode& node = job.nodes.try_emplace(run.host, JobNode{job.nodes.size()}).first->second;
    node.first_start = std::min(node.first_start, run.started);
    node.last_end = std::max(node.last_end, run.started + run.seconds);
    node.longest = std::max(node.longest, run.seconds);
    for (const Cpu& cpu : run.cpus) job.cpus_measured_twice |= !node.cpus.insert(cpu.id).second;
    for (const Roofs& roofs : run.roofs) {
        if (!roofs_of(node.roofs, roofs.cpus)) node.roofs.push_back(roofs);
    }
    const std::vector<std::size_t> groups = job.group_numbers(run);
    for (const Run::Table& table : run.tables) {
        job.add_table(run, table, groups[static_cast<std::size_t>(table.group)], node.number);
    }
}

Summary Job::summarise() const {
    const State& job = *state_;
    const auto counted = [](std::size_t count, std::string_view noun) {
        return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
    };
    Summary summary{.command = format_command(job.first.command),
                    .facts = {counted(job.nodes.size(), "node"), counted(job.paths.size(), "rank")},
                    .simulated = job.simulated,
                    .is_job = true,
                    .family = job.first.family,
                    .nominal_hz = job.first.nominal_hz,
                    .runs = job.first.runs,
                    .from_analyze = job.first.from_analyze,
                    .parts = {"Node", "nodes", ""},
                    .members = {"Rank", "ranks", "Rank "}};
    summary.facts.insert(summary.facts.end(), job.titles.begin(), job.titles.end());
    if (!job.first.job.empty()) summary.facts.push_back("job " + job.first.job);
    if (job.longest > 0) summary.facts.push_back(readable(job.longest) + " s");
    for (const std::string& problem : job.problems) {
        std::vector<int> ranks = job.ranks_by_problem.at(problem);
        std::ranges::sort(ranks);
        summary.problems.push_back(fmt::format("{}: {}", rank_list(ranks), problem));
    }
    if (const std::size_t more = job.ranks_by_problem.size() - job.problems.size(); more > 0) {
        summary.problems.push_back(fmt::format("{} more are in the ranks' own files", more));
    }
    for (const JobGroup& each : job.groups) {
        summary.groups.push_back(each.group);
        const auto elsewhere = [&](const JobGroup& other) {
            return other.group.name == each.group.name &&
                   (other.family != each.family || other.nominal_hz != each.nominal_hz);
        };
        if (std::ranges::any_of(job.groups, elsewhere)) {
            summary.groups.back().name += fmt::format(" ({}, {:.2f} GHz)", each.family, each.nominal_hz / 1e9);
        }
    }

    auto& names = summary.parts.names;
    std::vector<const JobNode*> nodes(job.nodes.size());
    for (const auto& [name, node] : job.nodes) {
        names.push_back(name);
        nodes[node.number] = &node;
        summary.seconds = std::max(summary.seconds, node.longest > 0 ? node.last_end - node.first_start : 0);
    }
    std::ranges::sort(names, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
    std::vector<std::size_t> node_places(names.size());
    for (std::size_t place = 0; place < names.size(); ++place) node_places[job.nodes.at(names[place]).number] = place;
    std::vector<int> ranks;
    for (const auto& [rank, path] : job.paths) {
        ranks.push_back(rank);
        summary.members.names.push_back(std::to_string(rank));
    }

    const std::vector<int> absent = job.absent_ranks();
    std::vector<std::string> partial;
    for (const JobSection& section : job.sections) {
        const groups::Group& group = job.groups[section.group].group;
        NodeSum total(group), exclusive(group), part(group);
        Summary::Section merged{.region = section.region, .group = section.group, .parents = section.parents};
        merged.parts.resize(names.size());
        bool is_partial = false;
        for (const auto& [number, counts] : section.nodes) {
            const NodeCounts::Whole whole = counts.inclusive(group);
            for (NodeSum* sum : {&total, &part}) sum->add(whole, counts.unmarked_threads());
            merged.parts[node_places[number]] = part.take();
            merged.unmarked_threads |= counts.unmarked_threads();
            is_partial |= !whole.exact && counts.ranks_shared_counters() &&
                          !State::longest_covers(*nodes[number], section, counts);
            if (!section.exclusive) continue;
            const NodeCounts::Whole own = section.exclusive->at(number).exclusive(counts, whole.occupancy);
            exclusive.add(own, counts.unmarked_threads());
            merged.exclusive_lacks_shared |= !own.exact;
        }
        merged.occupancy = total.occupancy();
        merged.total = total.take();
        merged.exclusive = exclusive.take();
        if (is_partial) partial.push_back(section.region ? "region " + *section.region : "group " + group.name);
        summary.sections.push_back(std::move(merged));
    }
    summary.roofs = job_roofs(job.nodes);
    summary.warnings = job.warnings(absent, partial);
    summary.folded = job.folded;
    // Other programs' share is left out if ranks shared CPUs, as a rank takes the other ranks there for other programs.
    if (!job.cpus_measured_twice) add_other_programs(summary, job.other_programs);
    summary.never_ran = groups_that_never_ran(summary);
    const auto place_of = [ranks](int rank) {
        return static_cast<std::size_t>(std::ranges::lower_bound(ranks, rank) - ranks.begin());
    };
    summary.members_of = [&job, place_of](std::size_t section) {
        std::vector<Figures> members(job.paths.size());
        for (const auto& rank : job.sections[section].ranks) members[place_of(rank.number)] = rank.figures;
        return members;
    };
    summary.member_times = [&job, place_of](std::size_t section) {
        std::vector<MemberTime> times(job.paths.size());
        for (const auto& rank : job.sections[section].ranks)
            times[place_of(rank.number)] = {rank.figures[seconds_figure], rank.exclusive_seconds};
        return times;
    };
    return summary;
}

}  // namespace pmugate::results
