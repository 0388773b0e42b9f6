// Group files in LIKWID's format.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/groups/event_lines.hpp"
#include "client/groups/group.hpp"

namespace pmugate::groups {

inline constexpr std::size_t max_group_file_size = 256 << 10;
/// The most events, and the most metrics, that a file may have.
inline constexpr std::size_t max_group_entries = 1024;

/// Another name for a metric, from a line "NAME = ALIAS" or, for a fraction, "NAME / 100 = ALIAS".
struct Alias {
    explicit Alias(std::string_view line);
    /// Gives the alias to its metric. Returns false if there is none of that name.
    bool apply(std::vector<Metric>& metrics) const;

    std::string metric, name;
    double scale = 1;
};

struct GroupFile {
    struct Formula {
        std::size_t line;
        std::string name, text;
    };

    std::string path;
    std::string summary, description;
    bool needs_no_smt = false;
    std::vector<EventLine> events;
    std::vector<Formula> metrics;
    std::vector<std::pair<std::size_t, Alias>> aliases;  ///< each with its line
};

/// Parses the text of a group file. Error messages start with "`path`:line".
GroupFile parse_group_file(std::string_view text, std::string path);

/// Encodes the events and checks the formulas for one node. The group has no name yet.
Group resolve_group_file(const GroupFile& file, const Node& node);

/// Writes a group as a file, with these lines in place of its columns.
std::string format_group_file(const Group& group, std::span<const EventLine> lines, std::string_view head = "");

}  // namespace pmugate::groups
