// pmugate groups: lists, searches and explains a node's groups.
#include <algorithm>
#include <optional>

#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/groups/builtin.hpp"
#include "client/groups/channel_probe.hpp"
#include "client/launch/options.hpp"
#include "client/measure/environment.hpp"
#include "client/tools/pmugate/command.hpp"

namespace pmugate::tools {
namespace {

bool group_mentions(const groups::GroupListing& listing, const std::string& wanted, const Node& node) {
    std::string text = listing.name + "\n" + listing.summary;
    try {
        const groups::Group group = groups::load_group(listing.name, node);
        for (const auto& column : group.columns) text.append("\n").append(column.event);
        for (const auto& metric : group.metrics)
            text.append("\n").append(metric.name).append("\n").append(metric.alias);
    } catch (const Error&) {
        // A group that cannot be loaded is still found by its name and summary.
    }
    return upper(text).find(wanted) != std::string::npos;
}

void print_group_list(const std::vector<groups::GroupListing>& listings) {
    std::size_t width = 0;
    for (const auto& listing : listings) width = std::max(width, listing.name.size());
    for (const auto& listing : listings) {
        fmt::print("{:{}}  {}{}\n", printable(listing.name), width, printable(listing.summary),
                   listing.path.empty() ? "" : fmt::format("  ({})", printable(listing.path)));
        for (const std::string& path : listing.hidden)
            warn(fmt::format("{} is hidden by {}; rename it, or give its path to -g", printable(path),
                             listing.path.empty() ? "the built-in group" : printable(listing.path)));
    }
}

/// Returns whether a group file is free of faults. A built-in group has none, whatever this node lacks.
bool explain_and_check(const std::string& name, const Node& node) {
    const groups::Group group = groups::load_group(name, node);
    fmt::print("{}", groups::explain_group(group));
    if (group.path.empty() && group.name != "Custom") return true;
    bool sound = std::ranges::all_of(group.metrics,
                                     [](const groups::Metric& metric) { return metric.formula.uncounted().empty(); });
    for (const events::Column& column : group.columns) {
        if (column.problem.empty()) continue;
        warn_once(printable(column.problem));
        sound = false;
    }
    return sound;
}

/// Fits a group of Zen 2 or 3 to this board's memory channels, which a file cannot do for itself.
groups::Group fitted_to_board(groups::Group group, const Node& node) {
    std::vector<int> cpus;
    for (const Cpu& cpu : node.cpus) cpus.push_back(cpu.id);
    const auto backend = backends::open_default_backend(measure::mode_from_environment());
    groups::fit_to_channels(group, *backend, {.cpus = cpus});
    if (group.channels == groups::Group::Channels::unknown)
        throw Error(ENODEV, "{}; --cpu {} writes the file for a full board", groups::first_problem(group),
                    node.family->name);
    return group;
}

std::string dump(const std::string& name, const Node& node, bool is_this_node) {
    groups::Group group = groups::load_group(name, node);
    if (is_this_node && group.channels == groups::Group::Channels::assumed) group = fitted_to_board(group, node);
    if (is_this_node) return groups::dump_group(group, node);
    // Few nodes of a family have HBM, so only the groups that need it name it.
    Node plain = node;
    for (std::size_t unit = 0; unit < plain.units.size(); ++unit)
        if (plain.family->units[unit].name == "hbm") plain.units[unit] = {};
    return groups::dump_group(group, groups::builtin_group(group.name, plain).group ? plain : node);
}

}  // namespace

int groups_command(launch::Arguments arguments) {
    std::optional<std::string> name, search;
    std::string cpu;
    bool as_file = false;
    launch::CommandLine line("pmugate groups", "List the groups of events and metrics, search them, or explain one.");
    line.positional("NAME", name, "A group or group file to explain; any other word is searched for").candidates =
        launch::known_group_names;
    line.option("-s,--search", "TEXT", search, "List the groups with TEXT in their name, summary, events or metrics");
    line.flag("--dump", as_file, "Write the group NAME as a group file to start from");
    line.choice("--cpu", "FAMILY", cpu, family_names(), "Another CPU family than this node's");
    line.example("pmugate groups", "List the groups of this node");
    line.example("pmugate groups MEM_DP --cpu zen4", "Show a group's events, formulas and known errors");
    line.example("pmugate groups bandwidth", "Find the groups that measure a bandwidth");
    line.example("pmugate groups MEM --dump > MY_GROUP.txt", "Start a group of your own");
    line.example("pmugate groups ./MY_GROUP.txt", "Check a group file");
    line.parse(arguments);
    if (name && search) throw Error(EINVAL, "give either a group's name or --search, not both");
    if (as_file && !name) throw Error(EINVAL, "--dump needs a group's name, as in 'pmugate groups MEM --dump'");

    const Node node = node_of_cpu_option(cpu);
    if (as_file) {
        fmt::print("{}", dump(*name, node, cpu.empty()));
        return 0;
    }
    auto listings = groups::list_groups(node);
    const auto is_named = [&](const groups::GroupListing& listing) { return upper(listing.name) == upper(*name); };
    // A built-in group that this node cannot measure is not listed, and loading it says why.
    const auto is_group = [&] {
        return std::ranges::any_of(listings, is_named) ||
               std::ranges::binary_search(groups::builtin_group_names(*node.family), upper(*name));
    };
    if (search || (name && !is_group())) {
        const auto wanted = upper(search ? *search : *name);
        std::erase_if(listings,
                      [&](const groups::GroupListing& listing) { return !group_mentions(listing, wanted, node); });
    } else if (name) {
        listings.clear();
    }

    if (listings.empty()) {
        if (name) return explain_and_check(*name, node) ? 0 : 1;
        if (search) throw Error(ENOENT, "no group of {} mentions '{}'", node.family->title, *search);
        throw Error(ENOENT, "{} has no groups that can be measured here", node.family->title);
    }
    print_group_list(listings);
    return 0;
}

}  // namespace pmugate::tools
