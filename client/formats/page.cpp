#include "client/formats/page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/analysis/analysis_json.hpp"
#include "client/formats/analysis_text.hpp"
#include "client/formats/labels.hpp"
#include "client/formats/page_groups.hpp"
#include "client/formats/roof_tables.hpp"
#include "client/formats/roofline_svg.hpp"
#include "client/formats/tables.hpp"
#include "client/results/json_text.hpp"
#include "client/results/region_tree.hpp"
#include "common/base/error.hpp"
#include "config.hpp"

namespace pmugate::formats {

/// Returns the text of a file in page/, by its name without the suffix.
std::string_view page_file(std::string_view stem);

namespace {

using results::json_array;
using results::JsonObject;

constexpr std::size_t label_length = 56, caption_length = 110;

std::string regions_json(const RegionNumbers& numbers) {
    std::vector<std::string> names(numbers.size());
    for (const auto& [region, number] : numbers) names[number] = region_name(region);
    const auto whole = numbers.find(std::nullopt);
    return JsonObject()
        .json("names", json_array(names, json_string))
        .json("labels", json_array(distinct_labels(names, label_length), json_string))
        .json("whole", whole == numbers.end() ? "null" : std::to_string(whole->second))
        .close();
}

std::string division_json(const results::Summary::Division& division) {
    JsonObject object;
    object.text("kind", division.kind).text("plural", division.plural).text("prefix", division.prefix);
    return object.json("names", printable_array(division.names)).close();
}

std::string verdict_json(const analysis::Verdict& verdict) {
    if (verdict.text.empty()) return "null";
    JsonObject object;
    object.text("text", verdict.text).text("certainty", analysis::certainty_name(verdict.certainty));
    object.json("evidence", printable_array(verdict.evidence));
    return object.text("advice", verdict.advice).text("source", verdict.source).close();
}

std::string node_json(const analysis::TopdownNode& node) {
    JsonObject object;
    object.text("name", node.name).number("depth", static_cast<double>(node.depth)).text("share", topdown_figure(node));
    return object.text("unit", node.unit).boolean("bottleneck", node.bottleneck).close();
}

/// Writes the tree of regions. It is null for a flat list of regions on which the groups allow no verdict.
std::string tree_json(const results::Summary& summary, const analysis::Analysis& analysis,
                      const RegionNumbers& numbers) {
    const auto& regions = analysis.regions;
    const bool judged =
        summary.from_analyze || std::ranges::any_of(regions, [](const analysis::RegionAnalysis& row) {
            return row.verdict.certainty != analysis::Verdict::Certainty::unknown || !row.topdown.empty();
        });
    if (regions.empty() || (!judged && !results::has_nesting(summary) && summary.folded.empty())) return "null";
    const auto row_json = [&](const analysis::RegionAnalysis& row) {
        JsonObject object;
        object.number("region", static_cast<double>(numbers.at(row.region))).text("elsewhere", row.elsewhere);
        object.number("indent", static_cast<double>(results::TreeRow{.depth = row.depth}.indent()));
        object.text("seconds", results::readable(row.seconds));
        object.text("share", whole_percent(row.share)).text("ownShare", whole_percent(row.own_share));
        object.json("verdict", judged ? verdict_json(row.verdict) : "null");
        return object.json("topdown", json_array(row.topdown, node_json)).close();
    };
    const auto longest = std::ranges::max_element(regions, {}, &analysis::RegionAnalysis::own_seconds);
    return JsonObject()
        .json("rows", json_array(regions, row_json))
        .json("notes", json_array(analysis.notes, json_string))
        .number("first", static_cast<double>(numbers.at(longest->region)))
        .close();
}

/// Says in one printable line what ran and where.
std::string caption_of(const results::Summary& summary) {
    std::string text = summary.simulated ? "(simulated) " : "";
    if (!summary.command.empty()) text += distinct_labels({printable(summary.title())}, label_length).front() + " on ";
    for (const std::string& fact : summary.facts)
        text += printable(fact) + (&fact == &summary.facts.back() ? "" : ", ");
    return text;
}

/// A result's roofline, with that of the baseline if there is one.
struct Rooflines {
    results::Roofline own;
    std::optional<results::Roofline> earlier;
    std::string caption;
    std::vector<std::string> notes = own.notes;

    Rooflines(const results::Summary& summary, const results::Summary* baseline)
        : own(results::roofline_of(summary)), caption(caption_of(summary)) {
        if (!baseline) return;
        if (earlier.emplace(results::roofline_of(*baseline)).points.empty() || own.points.empty()) {
            throw Error(EINVAL, "the {} has no roofline to compare: {}", own.points.empty() ? "result" : "baseline",
                        needs);
        }
        notes.insert(notes.begin(), "Hollow points: " + caption_of(*baseline));
    }

    std::string svg(int width, int height, const std::vector<std::string>& lines = {}) const {
        return roofline_svg(own, {width, height, earlier ? &*earlier : nullptr, lines});
    }
    std::string file() const {
        if (own.points.empty()) throw Error(EINVAL, "there is no roofline to draw: {}", needs);
        std::vector<std::string> lines = notes;
        lines.insert(lines.begin(), caption);
        return svg(760, 480, distinct_labels(lines, caption_length));
    }

    static constexpr std::string_view needs =
        "no region has both a FLOP rate and a memory bandwidth, as from 'pmugate analyze' or the group MEM_DP";
};

std::string roofline_json(const Rooflines& rooflines, const RegionNumbers& numbers) {
    const auto& points = rooflines.own.points;
    if (points.empty()) return "null";
    const RooflineTable table = roofline_table(rooflines.own, rooflines.earlier ? &*rooflines.earlier : nullptr);
    return JsonObject()
        .json("regions",
              results::json_numbers(points.size(), [&](std::size_t at) { return numbers.at(points[at].region); }))
        .json("titles", printable_array(table.titles))
        .json("rows", json_array(table.rows, printable_array))
        .json("notes", printable_array(rooflines.notes))
        .text("wide", rooflines.svg(570, 380))
        .text("narrow", rooflines.svg(350, 340))
        .text("file", rooflines.file())
        .close();
}

std::string list_items(const std::vector<std::string>& texts) {
    std::string out;
    for (const std::string& text : texts) out += "<li>" + markup_text(printable(text)) + "</li>";
    return out;
}

}  // namespace

std::string format_page(const results::Summary& summary, const results::Run* run, const results::Summary* baseline) {
    const analysis::Analysis analysis = analysis::analyse(summary);
    RegionNumbers numbers;
    for (const analysis::RegionAnalysis& row : analysis.regions) numbers.emplace(row.region, numbers.size());
    for (const results::Summary::Section& section : summary.sections) numbers.emplace(section.region, numbers.size());
    JsonObject data;
    data.json("regions", regions_json(numbers)).json("groups", groups_json(summary, run, numbers));
    data.json("parts", division_json(summary.parts)).json("members", division_json(summary.members));
    data.json("analysis", tree_json(summary, analysis, numbers));
    data.json("roofline", roofline_json(Rooflines(summary, baseline), numbers));

    std::vector<std::string> warnings = summary.warnings;
    if (summary.simulated) warnings.emplace(warnings.begin(), results::simulation_warning);
    for (const std::size_t group : summary.never_ran)
        warnings.push_back(results::never_ran_warning(summary.groups[group]));
    std::string script;
    for (const char* stem : {"elements", "state", "analysis", "roofline", "tables", "balance", "timeline", "main"}) {
        script += page_file(stem);
    }
    return fmt::format(fmt::runtime(page_file("frame")),
                       fmt::arg("title", markup_text(printable(summary.command.empty() ? "pmugate" : summary.title()))),
                       fmt::arg("facts", list_items(summary.facts)), fmt::arg("warnings", list_items(warnings)),
                       fmt::arg("notes", list_items(summary.problems)), fmt::arg("version", PMUGATE_VERSION),
                       fmt::arg("style", page_file("style")), fmt::arg("data", data.close()),
                       fmt::arg("script", script));
}

std::string format_roofline_file(const results::Summary& summary, const results::Summary* baseline) {
    return Rooflines(summary, baseline).file();
}

}  // namespace pmugate::formats
