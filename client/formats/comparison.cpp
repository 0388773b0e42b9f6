#include "client/formats/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client/base/escape.hpp"
#include "client/formats/grid.hpp"
#include "client/formats/records.hpp"
#include "client/formats/tables.hpp"
#include "client/results/json_text.hpp"
#include "client/results/region_tree.hpp"
#include "client/results/result_file.hpp"

namespace pmugate::formats {
namespace {

constexpr double notable_change = 0.05;
constexpr std::string_view noise_remark = "within the spread";

bool in_both(const FigureChange& change) { return change.before && change.after; }
bool in_both(const SectionChanges& section) { return section.before && section.after; }

/// Returns the cells "A", "B" and "Change" of a figure that both runs have.
std::vector<Grid::Cell> cells_of(const FigureChange& change) {
    std::vector<Grid::Cell> cells = {number_cell(*change.before), number_cell(*change.after)};
    const double relative = change.relative();
    const bool notable = !change.within_spread && std::abs(relative) >= notable_change;
    if (std::isfinite(relative))
        cells.push_back(
            {relative == 0 ? "=" : fmt::format("{:+.1f}%", 100 * relative), notable ? Ink::strong : Ink::faint});
    return cells;
}

Grid::Row row_of(const std::string& name, const std::string& detail, const FigureChange& change) {
    Grid::Row row{cells_of(change), std::string(change.within_spread ? noise_remark : "")};
    row.cells.insert(row.cells.begin(), {{name}, {detail, Ink::faint}});
    return row;
}

std::string format_section(const SectionChanges& section, const Style& style) {
    Grid grid(2);
    for (const bool metrics : {true, false}) {
        if (!metrics) grid.add({});
        grid.add_heading({metrics ? "Metric" : "Event", metrics ? "Unit" : "", "A", "B", "Change"});
        for (const FigureChange& change : section.changes)
            if (change.is_metric == metrics && in_both(change)) grid.add(row_of(change.name, change.detail, change));
    }
    return '\n' + inked(section.title, Ink::heading, style) + '\n' + grid.format(style);
}

/// Formats the runtimes of the regions that both sides have. Nested regions stand as in the tree of the first run.
std::string format_overview(const Comparison& comparison, const Style& style) {
    const results::Summary &before = comparison.before, &after = comparison.after;
    struct Entry {
        const SectionChanges *inclusive = nullptr, *exclusive = nullptr;
    };
    std::vector<Entry> entries(before.sections.size());
    for (const SectionChanges& section : comparison.sections) {
        if (!in_both(section)) continue;
        Entry& entry = entries[static_cast<std::size_t>(section.before - before.sections.data())];
        entry = {section.exclusive ? entry.inclusive : &section, &section};
    }
    const bool nested = results::has_nesting(before) || results::has_nesting(after);
    std::vector<results::TreeRow> tree = results::region_tree(before);
    if (!nested) std::ranges::sort(tree, {}, &results::TreeRow::section);
    std::erase_if(tree, [&](const results::TreeRow& place) { return entries[place.section].inclusive == nullptr; });
    if (tree.size() < 2) return "";

    std::vector<std::string> titles = {"Region", "Group", "A [s]", "B [s]", "Change"};
    if (nested) titles.insert(titles.end(), {"A exclusive", "B exclusive", "Change", "A share", "B share"});
    Grid grid(2);
    grid.add_heading(titles);
    for (const results::TreeRow& place : tree) {
        const SectionChanges& section = *entries[place.section].inclusive;
        Grid::Row row = row_of(std::string(2 * place.indent(), ' ') + printable(section.region.value_or("")),
                               printable(section.group), section.runtime());
        if (nested) {
            row.cells.resize(5);
            std::ranges::move(cells_of(entries[place.section].exclusive->runtime()), std::back_inserter(row.cells));
            row.cells.resize(8);
            row.cells.insert(row.cells.end(), {share_cell(before, *section.before), share_cell(after, *section.after)});
        }
        grid.add(std::move(row));
    }
    return '\n' + grid.format(style);
}

/// Returns a printable line for each section that only one run has.
std::vector<std::string> lone_sections(const Comparison& comparison) {
    std::vector<std::string> lines;
    for (const SectionChanges& section : comparison.sections)
        if (!in_both(section))
            lines.push_back(fmt::format("Only in {}: {}", section.before ? 'A' : 'B', section.title));
    return lines;
}

/// Returns both runs' warnings or problems as printable lines, each after the name of its run.
std::vector<std::string> of_both(const Comparison& comparison, std::vector<std::string> results::Summary::*list) {
    std::vector<std::string> lines;
    for (const std::string& line : comparison.before.*list) lines.push_back("A: " + printable(line));
    for (const std::string& line : comparison.after.*list) lines.push_back("B: " + printable(line));
    return lines;
}

/// Escapes the characters that Markdown could take for markup.
std::string markdown_text(std::string_view text) {
    std::string out;
    for (const char letter : text) {
        if (std::string_view("\\`*_[]<>|&~#!$@:").find(letter) != std::string_view::npos) out += '\\';
        out += letter;
    }
    return out;
}

double or_nan(const std::optional<double>& value) { return value.value_or(results::unavailable); }
std::string_view kind_of(const FigureChange& change) { return change.is_metric ? "metric" : "event"; }
std::string_view unit_of(const FigureChange& change) { return change.is_metric ? std::string_view(change.detail) : ""; }

}  // namespace

std::string Comparison::tables(const Style& style) const {
    std::string out = format_heading(before, style, "A: ") + format_heading(after, style, "B: ");
    out += format_overview(*this, style);
    const std::vector<std::string> lone = lone_sections(*this), notes = of_both(*this, &results::Summary::problems);
    if (!lone.empty()) out += '\n';
    for (const std::string& line : lone) out += line + '\n';
    for (const SectionChanges& section : sections)
        if (in_both(section)) out += format_section(section, style);
    if (!notes.empty()) out += '\n' + inked("Notes", Ink::heading, style) + '\n';
    for (const std::string& note : notes) out += "  " + note + '\n';
    return out;
}

std::string Comparison::markdown() const {
    std::string out;
    const auto add_list = [&](std::string_view title, const std::vector<std::string>& items) {
        if (!items.empty()) out += fmt::format("\n### {}\n\n", title);
        for (const std::string& item : items) out += "- " + markdown_text(item) + '\n';
    };
    add_list("Runs", {"A: " + printable(before.title()), "B: " + printable(after.title())});
    if (before.simulated || after.simulated) out += fmt::format("\n{}\n", results::simulation_warning);
    add_list("Failed limits", failures);
    add_list("Warnings", of_both(*this, &results::Summary::warnings));
    for (const SectionChanges& section : sections) {
        if (!in_both(section)) continue;
        out += fmt::format("\n### {}\n\n| | Unit | A | B | Change |\n|---|---|--:|--:|--:|\n",
                           markdown_text(section.title));
        for (const FigureChange& change : section.changes) {
            if (!in_both(change)) continue;
            std::vector<Grid::Cell> cells = cells_of(change);
            cells.resize(3);
            if (cells[2].ink == Ink::strong) cells[2].text = "**" + cells[2].text + "**";
            if (change.within_spread) cells[2].text += fmt::format(", {}", noise_remark);
            out += fmt::format("| {} | {} | {} | {} | {} |\n", markdown_text(change.name),
                               markdown_text(unit_of(change)), cells[0].text, cells[1].text, cells[2].text);
        }
    }
    add_list("Not compared", lone_sections(*this));
    add_list("Notes", of_both(*this, &results::Summary::problems));
    return out.substr(1);
}

std::string Comparison::csv() const {
    std::string out = "region,group,level,kind,name,unit,a,b,change_percent,within_spread,simulated\n";
    for (const SectionChanges& section : sections) {
        for (const FigureChange& change : section.changes) {
            out += fmt::format("{},{},{},{},{},{}", csv_region(section.region), csv_field(section.group),
                               section.exclusive ? "exclusive" : "total", kind_of(change), csv_field(change.name),
                               csv_field(unit_of(change)));
            for (const double value : {or_nan(change.before), or_nan(change.after), 100 * change.relative()})
                append_number(out += ',', value, "");
            out += fmt::format(",{},{}\n", change.within_spread, before.simulated || after.simulated);
        }
    }
    return out;
}

std::string Comparison::json() const {
    using results::json_array, results::JsonObject;
    const auto run = [](const results::Summary& summary) {
        return JsonObject()
            .text("command", summary.command)
            .boolean("simulated", summary.simulated)
            .json("warnings", json_array(summary.warnings, json_string))
            .json("problems", json_array(summary.problems, json_string))
            .close();
    };
    const auto figure = [](const FigureChange& change) {
        return JsonObject()
            .text("kind", kind_of(change))
            .text("name", change.name)
            .text("unit", unit_of(change))
            .number("a", or_nan(change.before))
            .number("b", or_nan(change.after))
            .number("change_percent", 100 * change.relative())
            .boolean("within_spread", change.within_spread)
            .close();
    };
    const auto section = [&](const SectionChanges& each) {
        return JsonObject()
            .json("region", results::region_json(each.region))
            .text("group", each.group)
            .boolean("exclusive", each.exclusive)
            .json("figures", json_array(each.changes, figure, ",\n"))
            .close();
    };
    return JsonObject(",\n")
               .json("a", run(before))
               .json("b", run(after))
               .json("failures", json_array(failures, json_string))
               .json("sections", json_array(sections, section, ",\n"))
               .close() +
           '\n';
}

}  // namespace pmugate::formats
