#include "client/analysis/analysis_json.hpp"

#include <array>

#include "client/results/json_text.hpp"
#include "client/results/result_file.hpp"

namespace pmugate::analysis {
namespace {

using results::json_array;
using results::JsonObject;

std::string verdict_json(const Verdict& verdict) {
    JsonObject object;
    object.text("rule", verdict.rule).text("text", verdict.text);
    object.text("certainty", certainty_name(verdict.certainty));
    object.json("evidence", json_array(verdict.evidence, json_string));
    return object.text("advice", verdict.advice).text("source", verdict.source).close();
}

std::string node_json(const TopdownNode& node) {
    JsonObject object;
    object.text("name", node.name).number("depth", static_cast<double>(node.depth)).number("percent", node.percent);
    return object.text("unit", node.unit).boolean("bottleneck", node.bottleneck).close();
}

std::string row_json(const RegionAnalysis& region) {
    JsonObject object, quantities;
    for (const auto& [name, value] : region.quantities) quantities.number(name, value);
    object.json("region", results::region_json(region.region));
    object.number("depth", static_cast<double>(region.depth)).text("elsewhere", region.elsewhere);
    object.number("seconds", region.seconds).number("own_seconds", region.own_seconds);
    object.number("share", region.share).number("own_share", region.own_share).number("calls", region.calls);
    object.json("verdict", verdict_json(region.verdict)).json("topdown", json_array(region.topdown, node_json));
    return object.json("quantities", quantities.close()).close();
}

}  // namespace

std::string_view certainty_name(Verdict::Certainty certainty) {
    constexpr std::array<std::string_view, 3> names = {"clear", "mixed", "unknown"};
    return names[static_cast<std::size_t>(certainty)];
}

std::string analysis_json(const Analysis& analysis) {
    JsonObject object;
    object.number("runs", analysis.runs).boolean("scaled", analysis.scaled);
    object.json("notes", json_array(analysis.notes, json_string));
    return object.json("regions", json_array(analysis.regions, row_json, ",\n")).close();
}

std::string with_analysis(std::string file, const Analysis& analysis) {
    file.resize(file.rfind('}'));
    return file.append(",\n\"analysis\":").append(analysis_json(analysis)).append("}\n");
}

}  // namespace pmugate::analysis
