// The results of many CPUs as one. Counts are added up and each metric is computed from the sums, so that a ratio is
// never a sum or a mean of ratios.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "client/measure/counts.hpp"

namespace pmugate::results {

/// The numbers of one CPU, socket, rank, node or job under one group: runtime, calls, each metric, then each event. NaN
/// means unavailable, and an empty vector that it took no part.
using Figures = std::vector<double>;
inline constexpr std::size_t seconds_figure = 0, calls_figure = 1, first_metric_figure = 2;
inline std::size_t first_event_figure(const groups::Group& group) { return first_metric_figure + group.metrics.size(); }
inline std::size_t figure_count(const groups::Group& group) { return first_event_figure(group) + group.columns.size(); }

inline constexpr double unavailable = std::numeric_limits<double>::quiet_NaN();
/// Stands for a figure that belongs to something wider. Memory traffic, for example, does not belong to one CPU.
inline constexpr double not_its_own = -std::numeric_limits<double>::infinity();

/// Formats four significant digits, or a whole number with commas. NaN gives "n/a", and `not_its_own` gives "".
std::string readable(double value);

/// The narrowest and the widest scope among a metric's events.
struct Reach {
    Scope narrowest = Scope::thread, widest = Scope::thread;
};
Reach reach_of(const groups::Group& group, const groups::Metric& metric);

struct NameAndUnit {
    std::string_view name, unit;
};
/// Splits a metric's name: "Clock [MHz]" gives Clock and MHz.
NameAndUnit split_unit(std::string_view metric);
/// Returns the unit in which an event is shown, or "" for a plain count.
std::string_view unit_of(Measure measure);

/// Whether a counter sees all that runs in its domain, and not only the program's threads.
bool sees_neighbours(const events::Column& column);

class Aggregate {
public:
    /// `group` must outlive it.
    explicit Aggregate(const groups::Group& group);

    const std::vector<std::size_t>& columns_of(Scope scope) const { return columns_[static_cast<std::size_t>(scope)]; }

    void clear();
    /// Adds the counts of one CPU, core, cache or socket: those columns of `values` that have that scope.
    void add(Scope scope, std::span<const double> values, double seconds);
    /// Adds the runtime of one CPU. The longest one stands for all.
    void add_runtime(double runtime) { runtime_ = std::max(runtime_, runtime); }
    void add_calls(std::uint64_t calls) { calls_ += calls; }
    /// Adds the counts that a row owns, up to the scope `widest`. A row that took no part adds nothing.
    void add(const measure::Counts& counts, std::size_t row, Scope widest = Scope::socket);
    /// Sets the runtime of all that was added, and the time by which its rates divide. Without this, each is the
    /// longest time that was added, which is too short for CPUs that took turns.
    void set_occupancy(const measure::Occupancy& occupancy) { occupancy_ = occupancy; }
    /// See `Counts::unmarked_threads`.
    void set_unmarked_threads() { unmarked_threads_ = true; }

    Figures figures() const { return evaluate(false); }
    /// Returns the figures of one CPU or rank. It leaves out metrics that mix its own counts with shared ones.
    Figures own_figures() const { return evaluate(true); }

    /// Clears, then adds every row.
    Figures total(const measure::Counts& counts);
    /// Clears, then adds the rows of one socket.
    Figures socket_total(const measure::Counts& counts, std::span<const std::size_t> rows);

private:
    double runtime() const { return occupancy_.known() ? occupancy_.runtime : runtime_; }
    Figures evaluate(bool own) const;
    double metric(std::size_t index, std::span<const double> sums, bool own) const;

    const groups::Group& group_;
    std::vector<Reach> reaches_;  ///< by metric
    std::array<std::vector<std::size_t>, scope_count> columns_;
    std::optional<std::size_t> slots_;  ///< the column that weighs top-down shares

    std::vector<double> sums_;
    mutable std::vector<double> means_;
    std::array<double, scope_count> longest_{}, summed_seconds_{}, domains_{}, weights_{};
    double runtime_ = 0;
    measure::Occupancy occupancy_;
    bool unmarked_threads_ = false;
    std::uint64_t calls_ = 0;
};

}  // namespace pmugate::results
