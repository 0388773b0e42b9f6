#include "client/formats/tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client/base/escape.hpp"
#include "client/formats/roof_tables.hpp"
#include "client/results/region_tree.hpp"

namespace pmugate::formats {
namespace {

/// The most CPUs or ranks, and sockets or nodes, that get a column each. Beyond that, only the extremes are shown.
constexpr std::size_t most_members_listed = 4, most_parts_listed = 8;

/// The sockets, nodes, CPUs or ranks of a section, as columns.
class Breakdown {
public:
    Breakdown(const results::Summary::Division& division, const std::vector<results::Figures>& figures,
              std::size_t most_listed)
        : division_(division), figures_(figures) {
        for (std::size_t at = 0; at < figures_.size(); ++at) {
            if (!figures_[at].empty()) present_.push_back(at);
        }
        listed_ = present_.size() <= most_listed;
    }

    bool listed() const { return listed_; }

    void add_titles(std::vector<std::string>& titles) const {
        if (!listed_) {
            for (const char* end : {" min", " max"}) titles.push_back(std::string(division_.kind) + end);
        } else if (present_.size() > 1) {
            for (const std::size_t at : present_) titles.push_back(title(at));
        }
    }

    void add_cells(const Line& line, std::vector<Grid::Cell>& cells) const {
        if (!listed_) {
            double lowest = results::unavailable, highest = results::unavailable;
            bool owned = false;
            for (const std::size_t at : present_) {
                const double value = line.value(figures_[at]);
                if (value == results::not_its_own) continue;
                owned = true;
                lowest = std::fmin(lowest, value);
                highest = std::fmax(highest, value);
            }
            for (const double value : {lowest, highest}) cells.push_back(owned ? number_cell(value) : Grid::Cell{});
        } else if (present_.size() > 1) {
            for (const std::size_t at : present_) cells.push_back(number_cell(line.value(figures_[at])));
        }
    }

    /// Says which CPUs or ranks took part; returns "" if all did.
    std::string participants() const {
        if (present_.size() == figures_.size()) return "";
        if (present_.size() == 1) return ", on " + title(present_.front()) + " only";
        return fmt::format(", on {} of {} {}", present_.size(), figures_.size(), division_.plural);
    }

    /// Describes the imbalance of the runtimes, or returns "" if it is below `least` percent.
    std::string imbalance(double least) const {
        if (present_.size() < 2) return "";
        const auto seconds = [&](std::size_t at) { return figures_[at][results::seconds_figure]; };
        const auto [fastest, slowest] = std::ranges::minmax(present_, {}, seconds);
        double mean = 0;
        for (const std::size_t at : present_) mean += seconds(at) / static_cast<double>(present_.size());
        const double percent = mean > 0 ? std::max(0.0, 100 * (seconds(slowest) / mean - 1)) : 0;
        if (percent < least) return "";
        return fmt::format("Imbalance {:.1f}%: {} took {} s, the mean is {} s, {} took {} s", percent, title(slowest),
                           results::readable(seconds(slowest)), results::readable(mean), title(fastest),
                           results::readable(seconds(fastest)));
    }

private:
    std::string title(std::size_t at) const { return printable(division_.title(at)); }

    const results::Summary::Division& division_;
    const std::vector<results::Figures>& figures_;
    std::vector<std::size_t> present_;
    bool listed_;
};

/// Says how long a group ran; returns "" unless it took turns with others.
std::string share_of_rotation(const results::Summary& summary, const results::Summary::Section& section) {
    const int run = summary.runs.run_of(section.group);
    if (section.region || summary.groups.size() < 2 || std::ranges::count(summary.runs.of_group, run) == 1) return "";
    double all = 0;
    for (const results::Summary::Section& other : summary.sections)
        all += other.region || summary.runs.run_of(other.group) != run ? 0 : other.total[results::seconds_figure];
    const double own = section.total[results::seconds_figure];
    return fmt::format(", ran {} s ({:.0f}% of the time)", results::readable(own), all > 0 ? 100 * own / all : 0);
}

/// Adds the rows that come from no counter, such as the region's share of the run.
void add_share_rows(const results::Summary& summary, const results::Summary::Section& section, Grid& grid) {
    const auto add = [&](const char* name, double share, const char* remark) {
        grid.add({{{name}, {"%", Ink::faint}, number_cell(100 * share, Ink::strong)}, remark});
    };
    if (section.region && summary.seconds > 0) add("Share of run", summary.share_of(section), "");
    if (const auto& others = summary.other_programs; others && (!section.region || others->seconds > 0)) {
        add("Other programs", others->share(), section.region ? "over the whole run" : "");
    }
}

std::string format_section(const results::Summary& summary, std::size_t index, const Style& style, bool brief = false) {
    const results::Summary::Section& section = summary.sections[index];
    const groups::Group& group = summary.groups[section.group];
    const Breakdown parts(summary.parts, section.parts, style.per_cpu ? SIZE_MAX : most_parts_listed);
    const std::vector<results::Figures> by_member = summary.members_of(index);
    const Breakdown members(summary.members, by_member, style.per_cpu ? SIZE_MAX : most_members_listed);
    const bool repeated = section.spread.runs > 1;

    const auto format_lines = [&](const std::vector<Line>& lines, bool metrics) {
        const bool with_members = metrics || group.metrics.empty() || members.listed();
        std::vector<std::string> titles = {metrics ? "Metric" : "Event", metrics ? "Unit" : ""};
        titles.emplace_back(repeated ? "Mean" : "Total");
        if (repeated) titles.emplace_back("Spread");
        if (!section.exclusive.empty()) titles.emplace_back("Exclusive");
        parts.add_titles(titles);
        if (with_members) members.add_titles(titles);
        Grid grid(2);
        grid.add_heading(titles);
        for (const Line& line : lines) {
            Grid::Row row{{{line.name}, {line.detail, Ink::faint}}, why_unavailable(summary, section, line)};
            row.cells.push_back(number_cell(line.value(section.total), metrics ? Ink::strong : Ink::plain));
            if (repeated) row.cells.push_back(deviation_cell(line, section));
            if (!section.exclusive.empty()) row.cells.push_back(number_cell(line.value(section.exclusive)));
            parts.add_cells(line, row.cells);
            if (members.listed() || (with_members && line.scope <= Scope::core)) members.add_cells(line, row.cells);
            grid.add(std::move(row));
        }
        if (metrics) add_share_rows(summary, section, grid);
        return grid.format(style);
    };

    if (brief) {
        const bool metrics = !group.metrics.empty();
        return format_lines(metrics ? metric_lines(group, false) : event_lines(group, true), metrics);
    }
    std::string out = '\n' + inked(section_title(summary, section), Ink::heading, style);
    out += share_of_rotation(summary, section) + members.participants();
    if (section.spread.runs < summary.repeats) out += fmt::format(", in {} of the runs", section.spread.runs);
    out += '\n' + format_lines(metric_lines(group, section.region.has_value()), true);
    out += '\n' + format_lines(event_lines(group, !style.per_cpu), false);
    if (const std::string text = imbalance_text(summary, section, by_member); !text.empty()) out += "  " + text + '\n';
    for (const std::string& remark : section_remarks(section)) out += "  " + inked(remark, Ink::warning, style) + '\n';
    return out;
}

/// Formats the regions as a tree, longest first.
std::string format_overview(const results::Summary& summary, const Style& style) {
    const std::vector<results::TreeRow> tree = results::region_tree(summary);
    if (tree.size() < 2) return "";
    const bool nested = results::has_nesting(summary);
    std::vector<std::string> titles = {"Region", "Group", "Runtime [s]", "Calls"};
    if (nested) titles.emplace_back("Exclusive [s]");
    if (summary.seconds > 0) titles.emplace_back("Share of run");
    Grid grid(2);
    grid.add_heading(titles);
    for (const results::TreeRow& place : tree) {
        const results::Summary::Section& section = summary.sections[place.section];
        Grid::Row row{{{std::string(2 * place.indent(), ' ') + printable(section.region.value_or(""))},
                       {printable(summary.groups[section.group].name), Ink::faint},
                       number_cell(section.runtime()),
                       number_cell(section.total[results::calls_figure])},
                      place.elsewhere};
        if (nested) row.cells.push_back(number_cell(section.exclusive_or_total()[results::seconds_figure]));
        if (summary.seconds > 0) row.cells.push_back(share_cell(summary, section));
        grid.add(std::move(row));
    }
    return '\n' + grid.format(style);
}

std::string parents_text(const results::FoldedSite& site) {
    if (site.parents.empty()) return "";
    const std::string first = site.parents.front() ? printable(*site.parents.front()) : "the whole run";
    return "into " + first + (site.parents.size() > 1 ? fmt::format(" and {} more", site.parents.size() - 1) : "");
}

/// Formats the table of the sites that `--auto` has folded.
std::string format_folded(const results::Summary& summary, const Style& style) {
    if (summary.folded.empty()) return "";
    constexpr std::size_t most_listed = 20;
    std::vector<const results::FoldedSite*> sites;
    for (const results::FoldedSite& site : summary.folded) sites.push_back(&site);
    const auto weight = [](const results::FoldedSite* site) {
        return std::pair(std::isnan(site->seconds) ? 0 : site->seconds, site->calls);
    };
    std::ranges::stable_sort(sites, std::greater{}, weight);

    Grid grid(1);
    grid.add_heading({"Site", "Calls", "Time [s]"});
    for (std::size_t at = 0; at < std::min(sites.size(), most_listed); ++at) {
        const results::FoldedSite& site = *sites[at];
        std::string remark = parents_text(site);
        if (std::ranges::count(summary.sections, site.name, &results::Summary::Section::region) != 0)
            remark += "; its region has only its other calls";
        grid.add({{{printable(site.name)},
                   number_cell(static_cast<double>(site.calls)),
                   std::isnan(site.seconds) ? Grid::Cell{} : number_cell(site.seconds)},
                  remark});
    }
    std::string out = '\n' + inked("Folded, as too short to measure", Ink::heading, style) + '\n' + grid.format(style);
    if (sites.size() > most_listed)
        out += fmt::format("  and {} more, which --json lists\n", sites.size() - most_listed);
    return out;
}

}  // namespace

std::string section_title(const results::Summary& summary, const results::Summary::Section& section) {
    const std::string& group = summary.groups[section.group].name;
    return printable(section.region ? fmt::format("Region {}, group {}", *section.region, group) : "Group " + group);
}

std::string why_unavailable(const results::Summary& summary, const results::Summary::Section& section,
                            const Line& line) {
    const groups::Group& group = summary.groups[section.group];
    const std::size_t figure = line.figures.front();
    if (section.unmarked_threads && figure >= results::first_metric_figure &&
        figure < results::first_event_figure(group)) {
        const results::Reach reach = results::reach_of(group, group.metrics[figure - results::first_metric_figure]);
        if (reach.narrowest != reach.widest) return "threads outside the region add to the shared counts";
    }
    return why_unavailable(group, section.total, line);
}

std::vector<std::string> section_remarks(const results::Summary::Section& section) {
    std::vector<std::string> remarks;
    if (const auto cost = results::marker_cost(section.occupancy)) {
        remarks.push_back(fmt::format(
            "The markers cost {} s, {:.0f}% of the runtime. That is in the counts and in the time of rates.",
            results::readable(section.occupancy.seconds - section.occupancy.runtime), 100 * *cost));
    }
    if (section.suggests_rdpmc) remarks.emplace_back(results::rdpmc_advice);
    if (section.exclusive_lacks_shared) {
        remarks.emplace_back(
            "Counters that several ranks share have no exclusive count; each rank's file has its own.");
    }
    return remarks;
}

Grid::Cell deviation_cell(const Line& line, const results::Summary::Section& section) {
    // A row that sums several boxes gets no deviation, because deviations do not add up.
    if (line.figures.size() > 1) return {};
    const double deviation = line.value(section.spread.deviations), mean = line.value(section.total);
    if (!std::isfinite(deviation / mean)) return {};
    return {fmt::format("±{:.1f}%", 100 * deviation / std::abs(mean)), Ink::faint};
}

std::string imbalance_text(const results::Summary& summary, const results::Summary::Section& section,
                           const std::vector<results::Figures>& members) {
    if (!section.region && !summary.is_job) return "";
    return Breakdown(summary.members, members, 0).imbalance(summary.is_job ? 0 : 1);
}

Grid::Cell share_cell(const results::Summary& summary, const results::Summary::Section& section) {
    const double share = summary.share_of(section);
    return {std::isnan(share) ? "" : fmt::format("{:.1f}%", 100 * share)};
}

std::string format_heading(const results::Summary& summary, const Style& style, std::string_view label) {
    std::string facts;
    for (const std::string& fact : summary.facts) facts += (facts.empty() ? "" : ", ") + fact;
    std::string out(label);
    if (!summary.command.empty()) out += inked(printable(summary.title()), Ink::strong, style) + " on ";
    out += printable(facts) + '\n';
    if (summary.simulated) out += inked(results::simulation_warning, Ink::warning, style) + '\n';
    for (const std::string& warning : summary.warnings) out += inked(printable(warning), Ink::warning, style) + '\n';
    return out;
}

std::string format_summary(const results::Summary& summary, const Style& style, const std::string& timeline) {
    std::string out = format_heading(summary, style) + timeline + format_overview(summary, style);
    for (std::size_t index = 0; index < summary.sections.size(); ++index) out += format_section(summary, index, style);
    out += format_folded(summary, style);
    if (summary.roofs) out += format_roofline(results::roofline_of(summary), style);
    for (const std::size_t group : summary.never_ran) {
        out += '\n' + inked(printable(results::never_ran_warning(summary.groups[group])), Ink::warning, style) + '\n';
    }
    if (!summary.problems.empty()) out += '\n' + inked("Notes", Ink::heading, style) + '\n';
    for (const std::string& problem : summary.problems) out += "  " + printable(problem) + '\n';
    return out;
}

std::string format_metrics(const results::Summary& summary, const Style& style) {
    return format_section(summary, 0, style, true);
}

std::string format_tables(const results::Run& run, const Style& style) {
    return format_summary(results::summarise(run), style);
}

}  // namespace pmugate::formats
