// A group is a set of events, with the metrics that derive from them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/events/column.hpp"

namespace pmugate::groups {

inline constexpr std::size_t max_formula_size = 8192;
inline constexpr int max_formula_depth = 32;

/// How a metric's total follows from the counts of several CPUs or sockets.
enum class Aggregation : std::uint8_t {
    recomputed,  ///< from the summed counts, so a rate adds up and a ratio stays a ratio
    mean,        ///< from the mean counts, as for a clock or a time per event
    offset,      ///< from the summed counts, but the term without counts, as in PMC0-1000, enters once for each
};

/// A metric's formula, compiled once. Copies share the compiled form, and any thread may evaluate it.
class Formula {
public:
    /// Compiles `text`. Throws if it is malformed, past a limit, or has a name that is no variable or counter.
    Formula(std::string text, std::span<const events::Column> columns, const Node& node);

    const std::string& text() const;
    /// Returns the indices of the columns that the formula names, ascending.
    std::span<const std::size_t> inputs() const;
    /// Returns the counters that the formula names and the group does not use. They make its value NaN.
    std::span<const std::string> uncounted() const;
    /// Computes the value from `values`, which has one entry per column of the group. It is NaN if any input is.
    double evaluate(std::span<const double> values, double seconds) const;

    /// Infers the aggregation from the unit in the metric's name and from how the value grows with the counts.
    /// Group files and older result files have no way to declare it.
    Aggregation infer_aggregation(std::string_view metric_name) const;

private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

/// Whether `word` is a function that would change the value of `formula`, if no blank stood between them.
bool could_call(std::string_view word, std::string_view formula);

struct Metric {
    std::string name;  ///< with its unit in brackets, as LIKWID has it
    Formula formula;
    Aggregation aggregation = formula.infer_aggregation(name);
    std::string alias;  ///< LIKWID's name for it on this CPU, if that is another
    /// The value under that name, over its own: 0.01 where LIKWID has a fraction for a percentage.
    double alias_scale = 1;

    /// The name that LIKWID's command and API give it. Their values are multiplied by `alias_scale`.
    const std::string& likwid_name() const { return alias.empty() ? name : alias; }
};

struct Group {
    /// Whether the group counts some DRAM channels in place of all, and whether they suit the board. See channels.hpp.
    enum class Channels : std::uint8_t { none, assumed, found, unknown };

    std::string name;  ///< "Custom" for an event string
    std::string summary, description;
    std::string path;  ///< of its file, if it has one
    std::vector<events::Column> columns;
    std::vector<Metric> metrics;
    Channels channels = Channels::none;
    std::vector<std::string> omissions;  ///< for SUMMARY, a sentence for each cause of metrics that it leaves out
};

/// Whether any of the group's events can be counted.
bool has_usable_event(const Group& group);
/// Returns the problem of the first event that cannot be counted, or "" if all can.
std::string first_problem(const Group& group);

/// Loads what -g names: a group, a group file or an event string. Throws if it is unknown or has no usable event.
Group load_group(std::string_view name_or_events, const Node& node);

/// Calls `load_group` for a group that the user chose, and warns once if the site's policy keeps optional rows out of
/// it. Rows for missing hardware go in silence.
Group load_named_group(std::string_view name_or_events, const Node& node);

struct GroupListing {
    std::string name, summary, description;
    std::string path;                 ///< of its file; empty for a built-in group
    std::vector<std::string> hidden;  ///< the site's and the user's files of that name that come later in the search
};

/// Lists the groups that `load_group` knows on this node, sorted by name.
std::vector<GroupListing> list_groups(const Node& node);
std::vector<std::string> group_names(const Node& node);

/// The group's summary, events, formulas and description, as a group file in LIKWID's own syntax that people can read.
std::string explain_group(const Group& group);

/// Returns a group file that gives the same results as the group. For a built-in one, it fits any number of boxes.
std::string dump_group(const Group& group, const Node& node);

/// LIKWID's group path: a folder with one folder of group files per CPU family.
std::string group_path();
void set_group_path(std::string path);

}  // namespace pmugate::groups
