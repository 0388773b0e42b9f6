// Finds groups, in this order: in the program's group path, among the site's, built in, among the user's and LIKWID's.
#include "client/groups/group.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "client/base/environment.hpp"
#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/base/suggestion.hpp"
#include "client/events/counters.hpp"
#include "client/events/event_catalog.hpp"
#include "client/groups/builtin.hpp"
#include "client/groups/group_file.hpp"
#include "client/groups/tokens.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/folder.hpp"
#include "common/base/text.hpp"
#include "config.hpp"

namespace pmugate::groups {
namespace {

constexpr const char* likwid_group_paths[] = {"/usr/share/likwid/perfgroups", "/usr/local/share/likwid/perfgroups"};
constexpr std::string_view group_suffix = ".txt";

std::mutex chosen_path_mutex;
std::string chosen_path;

using Paths = std::vector<std::string>;

std::string program_path() {
    const std::scoped_lock lock(chosen_path_mutex);
    return chosen_path;
}

std::string in_likwid_layout(std::string_view root, const Node& node) {
    return fmt::format("{}/{}", root, node.family->likwid_name);
}

/// The folders whose files go before the built-in groups: the program's, the environment's and the site's.
Paths first_folders(const Node& node) {
    Paths folders;
    if (const std::string root = program_path(); !root.empty()) folders.push_back(in_likwid_layout(root, node));
    const std::string roots = chosen_group_path() + ":" PMUGATE_SYSCONFDIR "/pmugate/groups";
    for (const std::string_view root : split(roots, ':')) {
        if (root.empty()) continue;
        folders.push_back(fmt::format("{}/{}", root, node.family->name));
        if (node.family->name != node.family->likwid_name) folders.push_back(in_likwid_layout(root, node));
        folders.emplace_back(root);
    }
    return folders;
}

Paths user_folders(const Node& node) {
    return home_folder().empty() ? Paths{} : Paths{in_likwid_layout(home_folder() + "/.likwid/groups", node)};
}

Paths likwid_folders(const Node& node) {
    return {in_likwid_layout(likwid_group_paths[0], node), in_likwid_layout(likwid_group_paths[1], node)};
}

bool has_group_suffix(std::string_view name) {
    return name.size() > group_suffix.size() &&
           same_ignoring_case(name.substr(name.size() - group_suffix.size()), group_suffix);
}

std::string_view group_name_of(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    if (has_group_suffix(path)) path.remove_suffix(group_suffix.size());
    return path;
}

/// The paths of a folder's group files: all of them, or those that have the name `wanted` in any letter case.
Paths group_files(const std::string& folder, std::string_view wanted = "") {
    Paths paths;
    for (const std::string& name : list_folder(folder))
        if (has_group_suffix(name) && (wanted.empty() || same_ignoring_case(group_name_of(name), wanted)))
            paths.push_back(fmt::format("{}/{}", folder, name));
    // An empty file is no group. The shell makes one before `pmugate groups NAME --dump >NAME.txt` starts.
    std::error_code ignored;
    std::erase_if(paths, [&](const std::string& path) { return std::filesystem::file_size(path, ignored) == 0; });
    std::ranges::sort(paths);
    return paths;
}

GroupFile read_group_file(const std::string& path) {
    return parse_group_file(read_file(path, max_group_file_size), path);
}

Group load_group_file(const std::string& path, const Node& node) {
    Group group = resolve_group_file(read_group_file(path), node);
    group.name = group_name_of(path);
    return group;
}

std::optional<Group> search_folders(const Paths& folders, std::string_view name, const Node& node) {
    for (const auto& folder : folders) {
        const Paths paths = group_files(folder, name);
        const auto exact = std::ranges::find(paths, name, group_name_of);
        if (!paths.empty()) return load_group_file(exact != paths.end() ? *exact : paths.front(), node);
    }
    return std::nullopt;
}

void require_usable(const Group& group, std::string_view text) {
    if (has_usable_event(group)) return;
    const std::string cause = first_problem(group);
    throw Error(EINVAL, "nothing in '{}' can be counted{}", text, cause.empty() ? " on this node" : ": " + cause);
}

void refuse_groups_among(const std::vector<events::Column>& columns, const Node& node) {
    const auto is_suspect = [](const events::Column& column) {
        return column.counter.empty() && !column.problem.empty();
    };
    if (std::ranges::none_of(columns, is_suspect)) return;
    for (const auto& listing : list_groups(node))
        for (const events::Column& column : columns)
            if (is_suspect(column) && same_ignoring_case(column.event, listing.name) &&
                !events::is_event(column.event, node))
                throw Error(
                    EINVAL,
                    "{0} is a group, and commas join only events; repeat -g for each group, as in -g {0} -g ...",
                    listing.name);
}

Group custom_group(std::string_view events, const Node& node) {
    Group group{.name = "Custom",
                .summary = "Custom",
                .description = "Custom",
                .columns = events::encode_custom_events(events, node)};
    if (events.find(',') != std::string_view::npos) refuse_groups_among(group.columns, node);
    // Fails if none of the user's own events can be counted, even if the appended fixed counters can.
    if (!group.columns.front().problem.empty())
        require_usable({.columns = events::encode_events(events, node)}, events);
    return group;
}

Group find_group(std::string_view text, const Node& node) {
    if (text.empty()) throw Error(EINVAL, "no group or events given; 'pmugate groups' lists the groups");
    if (text.find('/') != std::string_view::npos || has_group_suffix(text))
        return load_group_file(std::string(text), node);
    if (text.find_first_of(":,") != std::string_view::npos) return custom_group(text, node);

    if (auto group = search_folders(first_folders(node), text, node)) return std::move(*group);
    auto builtin = builtin_group(upper(text), node);
    if (!builtin.group || builtin.yields)
        if (auto group = search_folders(user_folders(node), text, node)) return std::move(*group);
    if (builtin.group) return std::move(*builtin.group);
    if (auto group = search_folders(likwid_folders(node), text, node)) return std::move(*group);
    if (!builtin.refusal.empty()) refuse_group(upper(text), builtin, node);
    if (events::is_event(text, node)) return custom_group(text, node);

    std::vector<std::string> names = group_names(node);
    for (auto& name : events::EventCatalog(node).names_spelt_as(text)) names.push_back(std::move(name));
    const auto near = suggestion(text, names);
    throw Error(EINVAL, "{} has no group or event '{}'{} 'pmugate groups' and 'pmugate events' list them",
                node.family->title, text, near.empty() ? ";" : near);
}

std::string alias_lines(const Group& group, std::string_view prefix) {
    std::string text;
    for (const Metric& metric : group.metrics)
        if (!metric.alias.empty())
            text += fmt::format("{}ALIAS {}{} = {}\n", prefix, metric.name, metric.alias_scale == 1 ? "" : " / 100",
                                metric.alias);
    return text;
}

}  // namespace

bool has_usable_event(const Group& group) {
    return std::ranges::any_of(group.columns, [](const events::Column& column) {
        return column.problem.empty() && column.kind != events::Column::Kind::placeholder;
    });
}

std::string first_problem(const Group& group) {
    const auto found = std::ranges::find_if_not(group.columns, &std::string::empty, &events::Column::problem);
    return found == group.columns.end() ? "" : found->problem;
}

Group load_group(std::string_view name_or_events, const Node& node) {
    const auto text = trim(name_or_events);
    Group group = find_group(text, node);
    require_usable(group, text);
    return group;
}

Group load_named_group(std::string_view name_or_events, const Node& node) {
    Group group = load_group(name_or_events, node);
    std::vector<std::uint16_t> withheld;
    for (std::uint16_t unit = 0; std::cmp_less(unit, node.units.size()); ++unit)
        if (node.units[unit].withheld) withheld.push_back(unit);
    if (withheld.empty() || !group.omissions.empty() || !group.path.empty()) return group;

    const BuiltinGroup builtin = builtin_group(group.name, node);
    for (const std::uint16_t unit : withheld)
        if (std::ranges::count(builtin.omissions, events::absence_of(unit, {}, node)) != 0)
            warn_once(fmt::format("{} leaves out the rows that need the {} counters: {}", group.name,
                                  node.family->units[unit].name, node.units[unit].absence));
    return group;
}

std::vector<GroupListing> list_groups(const Node& node) {
    std::map<std::string, GroupListing> by_name;
    const auto add_file = [&](const std::string& path, bool is_own) {
        const std::string name(group_name_of(path));
        const auto [entry, is_new] = by_name.try_emplace(upper(name), GroupListing{.name = name, .path = path});
        GroupListing& listing = entry->second;
        if (!is_new && is_own && path != listing.path) listing.hidden.push_back(path);
        if (!is_new) return;
        try {
            auto file = read_group_file(path);
            listing.summary = std::move(file.summary);
            listing.description = std::move(file.description);
        } catch (const Error& error) {
            listing.summary = fmt::format("Unusable: {}", error.what());
        }
    };
    const auto add_files = [&](const Paths& folders, bool are_own) {
        for (const auto& folder : folders)
            for (const auto& path : group_files(folder)) add_file(path, are_own);
    };
    add_files(first_folders(node), true);
    std::vector<GroupListing> yielding;
    for (const auto& name : builtin_group_names(*node.family)) {
        const BuiltinGroup builtin = builtin_group(name, node);
        if (!builtin.group || !has_usable_event(*builtin.group)) continue;
        GroupListing listing{name, builtin.group->summary, builtin.group->description};
        if (builtin.yields)
            yielding.push_back(std::move(listing));
        else
            by_name.try_emplace(name, std::move(listing));
    }
    add_files(user_folders(node), true);
    for (const GroupListing& listing : yielding) by_name.try_emplace(listing.name, listing);
    add_files(likwid_folders(node), false);

    std::vector<GroupListing> listings;
    listings.reserve(by_name.size());
    for (auto& entry : by_name) listings.push_back(std::move(entry.second));
    return listings;
}

std::vector<std::string> group_names(const Node& node) {
    std::vector<std::string> names;
    for (GroupListing& listing : list_groups(node)) names.push_back(std::move(listing.name));
    return names;
}

std::string explain_group(const Group& group) {
    std::vector<EventLine> lines;
    for (const auto& column : group.columns)
        lines.push_back(
            {0, column.counter + column.options,
             column.event + (column.problem.empty() ? "" : "  # unavailable: " + printable(column.problem))});
    return format_group_file(group, lines, alias_lines(group, "# "));
}

std::string dump_group(const Group& group, const Node& node) {
    if (!group.path.empty()) return read_file(group.path, max_group_file_size);
    const BuiltinGroup builtin = builtin_group_for_any_boxes(group.name, node);
    // An event string has no # to keep, and neither has a group that was fitted to the board's channels.
    if (!builtin.group || group.channels == Group::Channels::found) return explain_group(group);
    return format_group_file(*builtin.group, builtin.lines,
                             (builtin.needs_no_smt ? "REQUIRE_NOHT\n" : "") + alias_lines(group, ""));
}

std::string group_path() {
    const std::string chosen = program_path();
    return chosen.empty() ? likwid_group_paths[0] : chosen;
}

void set_group_path(std::string path) {
    const std::scoped_lock lock(chosen_path_mutex);
    chosen_path = std::move(path);
}

}  // namespace pmugate::groups
