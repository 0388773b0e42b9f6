// What the ranks of one node counted in one region under one group, with each CPU, core, cache and socket once.
//
// Ranks that shared a `markers::NodeStore` each bring a part of the shared counts, `node_part`, and the parts' sum is
// exact. Otherwise a domain's counts are those of the rank that measured it longest. Counts that follow threads are
// each rank's own wherever it ran, and add up.
#pragma once

#include <map>
#include <vector>

#include "client/results/aggregate.hpp"
#include "client/results/run.hpp"

namespace pmugate::results {

class NodeCounts {
public:
    /// Adds one rank's counts. `scratch` is an aggregate of the same group.
    void add_rank(const Run& run, const groups::Group& group, const measure::Counts& counts,
                  const std::optional<measure::Counts>& node_part, Aggregate& scratch);

    /// Whether two ranks counted all that ran on one CPU.
    bool ranks_shared_cpus() const { return ranks_shared_cpus_; }
    /// Whether two ranks read one core's, cache's or socket's counters.
    bool ranks_shared_counters() const { return ranks_shared_counters_; }
    bool unmarked_threads() const { return unmarked_threads_; }
    /// Returns the runtime of the rank that was inside the region longest.
    double longest_runtime() const { return longest_runtime_; }

    /// The counts of a whole node, ready for `add_to`.
    struct Whole;
    /// Returns the node's inclusive counts. It sums the ranks' parts only if all have one, and their time fits.
    Whole inclusive(const groups::Group& group) const;
    /// Returns the node's exclusive counts. `all` has the ranks' inclusive ones, whose times came to `occupancy`.
    Whole exclusive(const NodeCounts& all, const measure::Occupancy& occupancy) const;

private:
    /// The counts of one CPU, core, cache or socket.
    struct Domain {
        double seconds = 0, runtime = 0;
        std::ptrdiff_t lost = 0;  ///< how many of its counts are NaN
        std::vector<double> values;
        int ranks = 1;  ///< how many ranks measured it
    };
    using Domains = std::map<std::pair<Scope, int>, Domain>;

    static void join(Domain& held, Domain other, Scope scope, const groups::Group& group, Aggregate& scratch);
    void add_part(const Run& run, const measure::Counts& part, const Aggregate& columns);

    Domains longest_, summed_parts_;
    measure::Occupancy longest_occupancy_, summed_occupancy_, occupancy_of_parts_;
    double longest_runtime_ = 0;
    std::uint64_t calls_ = 0;
    int ranks_ = 0;
    bool all_have_parts_ = true, all_have_occupancy_ = true;
    bool ranks_shared_cpus_ = false, ranks_shared_counters_ = false, unmarked_threads_ = false;
};

struct NodeCounts::Whole {
    Domains domains;
    measure::Occupancy occupancy;
    std::uint64_t calls = 0;
    bool exact = false;  ///< the shared counts cover the time in which any rank was inside

    /// Adds the counts to `aggregate`. The caller sets the occupancy.
    void add_to(Aggregate& aggregate) const;
};

}  // namespace pmugate::results
