// The results of one group over some stretch of time: a row per measured CPU, a column per event.
//
// A counter that several CPUs share appears once, in the row of its owner, and is 0 in the others, so that sums over
// rows are right. The owner is the first listed CPU of the domain that took part.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/groups/group.hpp"

namespace pmugate::measure {

/// How long a region was occupied. Both times are 0 where they are not known, as outside regions.
struct Occupancy {
    double runtime = 0;  ///< the time during which at least one thread was inside
    double seconds = 0;  ///< the same stretches between the reads that gave the counts, so with the markers' own cost

    bool known() const { return runtime > 0 || seconds > 0; }
    /// Adds another's times, divided by `parts`.
    void add(const Occupancy& more, double parts = 1) {
        runtime += more.runtime / parts;
        seconds += more.seconds / parts;
    }
};

struct Counts {
    struct Row {
        int cpu = 0;
        std::uint64_t calls = 0;  ///< a region's calls, or a measurement's intervals
        /// The time between the reads, by scope, which is what rates divide by. Threads take turns in a region, so
        /// what they share may have counted longer than any of them.
        std::array<double, scope_count> seconds{};
        std::array<std::uint32_t, scope_count> owner{};  ///< by scope, a row number
        double runtime = 0;                              ///< during which a thread was inside on this CPU
        Occupancy in_socket;                             ///< the same in all rows of a socket

        /// The runtime to show: `runtime` where it is known, or else the time between the reads.
        double time() const { return runtime > 0 || in_socket.known() ? runtime : seconds[0]; }
        /// Whether the CPU has calls or time. A call that spans a group switch has time under each, but ends under one.
        bool took_part() const { return calls != 0 || runtime > 0 || (in_socket.known() && seconds[0] > 0); }
    };

    Counts() = default;
    /// All zero, each row its own owner.
    Counts(std::span<const int> cpus, std::size_t column_count);

    std::span<double> of(std::size_t row) { return {values.data() + row * columns, columns}; }
    std::span<const double> of(std::size_t row) const { return {values.data() + row * columns, columns}; }

    /// Bit n is set if the row owns its counters of scope n.
    unsigned owned_scopes(std::size_t row) const;

    /// Sets `Row::owner` from the rows that took part. CPUs that the node lacks own their counters.
    void assign_owners(const Node& node);

    std::size_t columns = 0;
    std::vector<Row> rows;
    std::vector<double> values;  ///< converted (joules, degrees); NaN where missing
    Occupancy anywhere;          ///< how long the region was occupied on any CPU of the run
    /// Other threads of the program worked on measured CPUs that took no part. Shared counts then hold their work too,
    /// so no metric may set a CPU's own counts against them.
    bool unmarked_threads = false;
};

/// Evaluates a metric for one row. A formula that names a CPU's own counter borrows shared ones from their owners; one
/// that names only shared counters does not, so that it too can be summed over rows.
double metric_value(const groups::Group& group, std::size_t metric, const Counts& counts, std::size_t row);
/// The same, in the unit that goes with the metric's `likwid_name`.
inline double likwid_value(const groups::Group& group, std::size_t metric, const Counts& counts, std::size_t row) {
    return group.metrics[metric].alias_scale * metric_value(group, metric, counts, row);
}

/// The results of one region tag under one group.
struct Region {
    std::string tag;
    int group = 0;
    Counts counts;
    /// The regions that it was directly inside, with nullopt for the top level. Empty if that is not known.
    std::vector<std::optional<std::string>> parents;
    /// The counts without what its nested regions cover; nothing for a leaf.
    std::optional<Counts> exclusive;
    /// For a rank of a job: its additive part of the shared counts, their seconds, `in_socket` and `anywhere`. The sum
    /// over the ranks of a node is what happened while any of them was inside. Thread-scope columns are unused.
    std::optional<Counts> node_part;
};

}  // namespace pmugate::measure
