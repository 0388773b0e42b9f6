#include "client/formats/analysis_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "client/base/escape.hpp"
#include "client/formats/grid.hpp"
#include "common/base/text.hpp"

namespace pmugate::formats {
namespace {

using analysis::RegionAnalysis;
using Rows = std::vector<const RegionAnalysis*>;

constexpr std::size_t most_listed = 15, most_explained = 4, most_problems = 3, widest_name = 48;
constexpr double least_listed = 0.01, least_explained = 0.05, least_percent = 5;

/// Cuts the middle out of a long name. The ends matter most: they hold the function, and its file and line.
std::string shortened(const std::string& name, std::size_t width) {
    if (display_width(name) <= width || name.size() <= width) return name;
    const auto at_letter = [&](std::size_t at) {
        while (at > 0 && (static_cast<unsigned char>(name[at]) & 0xC0) == 0x80) --at;
        return at;
    };
    return name.substr(0, at_letter(width / 2 - 2)) + "..." + name.substr(at_letter(name.size() - width / 2 + 1));
}

Ink ink_of(const analysis::Verdict& verdict) {
    return verdict.certainty == analysis::Verdict::Certainty::clear ? Ink::strong : Ink::warning;
}

/// Returns the regions whose verdicts get reasons, with the most time of their own first.
Rows explained_regions(const analysis::Analysis& analysis, bool everything) {
    Rows rows;
    for (const RegionAnalysis& region : analysis.regions)
        if (!region.verdict.text.empty()) rows.push_back(&region);
    std::ranges::stable_sort(rows, std::greater{}, &RegionAnalysis::own_seconds);
    while (!everything && rows.size() > 1 && (rows.size() > most_explained || rows.back()->own_share < least_explained))
        rows.pop_back();
    // Explains each rule's unknown verdict only once, because its reasons are the same for all regions.
    std::set<std::string> seen;
    std::erase_if(rows, [&](const RegionAnalysis* region) {
        return !everything && region->topdown.empty() &&
               region->verdict.certainty == analysis::Verdict::Certainty::unknown &&
               !seen.insert(region->verdict.rule).second;
    });
    return rows;
}

/// Tells for each region whether the tree shows it: the longest, the explained ones, and the parents of both.
std::vector<bool> listed_regions(const analysis::Analysis& analysis, const Rows& explained, bool everything) {
    const auto& regions = analysis.regions;
    std::vector<bool> listed(regions.size(), everything);
    Rows longest;
    for (const RegionAnalysis& region : regions)
        if (!(region.share < least_listed)) longest.push_back(&region);
    std::ranges::stable_sort(longest, std::greater{}, &RegionAnalysis::seconds);
    longest.resize(std::min(longest.size(), most_listed));
    for (const Rows& rows : {longest, explained})
        for (const RegionAnalysis* region : rows) listed[static_cast<std::size_t>(region - regions.data())] = true;
    std::size_t wanted_above = 0;
    for (std::size_t at = regions.size(); at-- > 0;) {
        if (regions[at].depth < wanted_above) listed[at] = true;
        if (listed[at]) wanted_above = regions[at].depth;
    }
    return listed;
}

std::string format_tree(const analysis::Analysis& analysis, const Rows& explained, const Style& style,
                        bool everything) {
    const std::vector<bool> listed = listed_regions(analysis, explained, everything);
    const bool nests = std::ranges::any_of(analysis.regions, [](const auto& region) { return region.depth > 0; });
    Grid grid(1);
    std::vector<Grid::Cell> verdicts = {{"Bound by", Ink::faint}};
    std::vector<std::string> titles = {"Region", "Time [s]", "Share", "Own"};
    titles.resize(nests ? 4 : 3);
    grid.add_heading(titles);
    for (std::size_t at = 0; at < listed.size(); ++at) {
        if (!listed[at]) continue;
        const RegionAnalysis& region = analysis.regions[at];
        const std::size_t indent = 2 * std::min<std::size_t>(region.depth, 10);
        const std::string name = printable(region.name());
        Grid::Row row{{{std::string(indent, ' ') + (everything ? name : shortened(name, widest_name - indent))},
                       number_cell(region.seconds),
                       {whole_percent(region.share)},
                       {whole_percent(region.own_share)}}};
        row.cells.resize(titles.size());
        grid.add(std::move(row));
        verdicts.push_back({region.verdict.text, ink_of(region.verdict)});
    }
    // Keeps the grid from splitting into blocks, because a verdict is appended to each of its lines.
    Style unbroken = style;
    unbroken.width = SIZE_MAX;
    const std::string lines = grid.format(unbroken);
    std::string out = "\n";
    const auto rows = split(lines, '\n');
    for (std::size_t at = 0; at < verdicts.size(); ++at) {
        out += rows[at];
        if (!verdicts[at].text.empty()) out += "  " + inked(verdicts[at].text, verdicts[at].ink, style);
        out += '\n';
    }
    if (const auto hidden = std::ranges::count(listed, false))
        out += inked(fmt::format("  and {} shorter, which --all shows", hidden), Ink::faint, style) + '\n';
    return out;
}

std::string format_reasons(const Rows& explained, const Style& style, bool everything) {
    std::string out;
    for (std::size_t at = 0; at < explained.size(); ++at) {
        const RegionAnalysis& region = *explained[at];
        const analysis::Verdict& verdict = region.verdict;
        std::string name = printable(region.name()), figures;
        if (!everything) name = shortened(name, widest_name);
        if (region.own_seconds < 0.99 * region.seconds) name += ", own time";
        out += fmt::format("\n{} {}\n", inked(fmt::format("[{}] {}:", at + 1, name), Ink::heading, style),
                           inked(verdict.text, ink_of(verdict), style));
        for (const std::string& figure : verdict.evidence) figures.append(figures.empty() ? "" : "; ").append(figure);
        if (!figures.empty()) out += wrapped("    Why: ", figures, style);
        const auto same =
            std::ranges::find(explained, verdict.advice, [](auto* other) { return other->verdict.advice; });
        if (*same == &region)
            out += wrapped("    Try: ", verdict.advice, style);
        else
            out += fmt::format("    Try: as for [{}]\n", same - explained.begin() + 1);
        if (everything) out += wrapped("    Limits: ", verdict.source, style, Ink::faint);
    }
    return out;
}

/// Formats the trees side by side. Below the first level it shows the children of bottlenecks, unless they are small.
std::string format_topdown(const Rows& explained, const Style& style, bool everything) {
    std::vector<std::string> titles = {"Top-down, * is the bottleneck", "% of"};
    Rows columns;
    for (std::size_t at = 0; at < explained.size(); ++at) {
        if (explained[at]->topdown.empty()) continue;
        columns.push_back(explained[at]);
        titles.push_back(fmt::format("[{}] ", at + 1));
    }
    if (columns.empty()) return "";
    Grid grid(2);
    grid.add_heading(titles);
    std::size_t open_depth = 0;
    for (std::size_t at = 0; at < columns.front()->topdown.size(); ++at) {
        const analysis::TopdownNode& node = columns.front()->topdown[at];
        if (node.depth > open_depth && !everything) continue;
        open_depth = node.depth;
        Grid::Row row{{{std::string(2 * node.depth, ' ') + node.name}, {node.unit, Ink::faint}}};
        bool matters = everything;
        for (const RegionAnalysis* region : columns) {
            const analysis::TopdownNode& own = region->topdown[at];
            row.cells.push_back(
                {topdown_figure(own) + (own.bottleneck ? '*' : ' '), own.bottleneck ? Ink::strong : Ink::plain});
            if (own.bottleneck) open_depth = node.depth + 1;
            matters = matters || own.bottleneck || own.percent >= (node.depth == 0 ? -HUGE_VAL : least_percent);
        }
        if (matters) grid.add(std::move(row));
    }
    return '\n' + grid.format(style);
}

std::string format_notes(const analysis::Analysis& analysis, std::span<const std::string> problems, const Style& style,
                         bool everything) {
    std::string out;
    for (const std::string& note : analysis.notes) out += wrapped("  ", note, style);
    const std::size_t shown = everything ? problems.size() : std::min(problems.size(), most_problems);
    for (const std::string& problem : problems.first(shown)) out += wrapped("  ", printable(problem), style);
    if (shown < problems.size()) out += fmt::format("  and {} more, which --all shows\n", problems.size() - shown);
    return out.empty() ? out : '\n' + inked("Notes", Ink::heading, style) + '\n' + out;
}

}  // namespace

std::string whole_percent(double share) { return std::isnan(share) ? "" : fmt::format("{:.0f}%", 100 * share); }

std::string topdown_figure(const analysis::TopdownNode& node) {
    const std::string number = std::isnan(node.percent) ? "n/a" : fmt::format("{:.0f}", node.percent);
    return number == "-0" ? "0" : number;
}

std::string format_analysis(const analysis::Analysis& analysis, std::span<const std::string> problems,
                            const Style& style, bool everything) {
    const Rows explained = explained_regions(analysis, everything);
    std::string out = analysis.regions.empty() ? "" : format_tree(analysis, explained, style, everything);
    out += format_reasons(explained, style, everything) + format_topdown(explained, style, everything);
    return out + format_notes(analysis, problems, style, everything);
}

}  // namespace pmugate::formats
