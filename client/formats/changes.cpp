#include "client/formats/changes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "client/base/escape.hpp"
#include "client/formats/tables.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::formats {
namespace {

using Section = results::Summary::Section;
using SectionPair = std::pair<const Section*, const Section*>;

/// Pairs the sections of two summaries by region and group, then by region alone, as groups may share some metrics.
/// The first pairs are those of `before`, in its order.
std::vector<SectionPair> pair_sections(const results::Summary& before, const results::Summary& after) {
    std::map<std::optional<std::string>, std::vector<const Section*>> unpaired;
    for (const Section& section : after.sections) unpaired[section.region].push_back(&section);
    std::vector<SectionPair> pairs;
    for (const Section& section : before.sections) pairs.emplace_back(&section, nullptr);
    for (const bool same_group : {true, false}) {
        for (SectionPair& pair : pairs) {
            auto& candidates = unpaired[pair.first->region];
            const auto found = std::ranges::find_if(candidates, [&](const Section* other) {
                return !same_group || after.groups[other->group].name == before.groups[pair.first->group].name;
            });
            if (pair.second || found == candidates.end()) continue;
            pair.second = *found;
            candidates.erase(found);
        }
    }
    for (const Section& section : after.sections)
        if (std::ranges::count(unpaired[section.region], &section) != 0) pairs.emplace_back(nullptr, &section);
    return pairs;
}

/// One run's value of a figure, and its standard deviation if the run was repeated.
struct OneSide {
    FigureChange change;
    double value, deviation;
    std::string likwid_name;  ///< a metric's whole name in LIKWID, unless LIKWID scales the metric differently
};

std::vector<OneSide> values_of(const results::Summary& summary, const Section* section, bool exclusive) {
    if (section == nullptr) return {};
    const groups::Group& group = summary.groups[section->group];
    std::vector<OneSide> values;
    for (const bool metrics : {true, false}) {
        for (const Line& line : metrics ? metric_lines(group, section->region.has_value()) : event_lines(group, true)) {
            const std::size_t figure = line.figures.front();
            const groups::Metric* metric = metrics && figure >= results::first_metric_figure
                                               ? &group.metrics[figure - results::first_metric_figure]
                                               : nullptr;
            const bool is_runtime = figure == results::seconds_figure || (metric != nullptr && is_time(*metric));
            const bool repeated = section->spread.runs > 1 && !exclusive;
            values.push_back({{line.name, line.detail, metrics, is_runtime},
                              line.value(exclusive ? section->exclusive_or_total() : section->total),
                              repeated ? line.value(section->spread.deviations) : results::unavailable});
            if (metric == nullptr) continue;
            values.back().change.alias = printable(metric->alias);
            if (metric->alias_scale == 1) values.back().likwid_name = metric->likwid_name();
        }
    }
    return values;
}

std::vector<FigureChange> pair_values(const std::vector<OneSide>& before, std::vector<OneSide> after) {
    std::vector<FigureChange> changes;
    for (const OneSide& first : before) {
        FigureChange& change = changes.emplace_back(first.change);
        change.before = first.value;
        const auto twin = std::ranges::find_if(after, [&](const OneSide& second) {
            const FigureChange& other = second.change;
            return (other.is_runtime && change.is_runtime) ||
                   (!first.likwid_name.empty() && first.likwid_name == second.likwid_name) ||
                   (other.name == change.name && other.is_metric == change.is_metric &&
                    (!change.is_metric || other.detail == change.detail));
        });
        if (twin == after.end()) continue;
        change.after = twin->value;
        if (change.alias.empty()) change.alias = twin->change.alias;
        change.within_spread = twin->value != first.value &&
                               std::abs(twin->value - first.value) <= std::hypot(first.deviation, twin->deviation);
        after.erase(twin);
    }
    for (const OneSide& second : after) changes.emplace_back(second.change).after = second.value;
    return changes;
}

bool has_name(const FigureChange& change, const std::string& name) {
    const std::string own = upper(change.name), alias = upper(change.alias);
    return name == own || name == fmt::format("{} [{}]", own, upper(change.detail)) || name == alias ||
           name == results::split_unit(alias).name || (change.is_runtime && name == "RUNTIME");
}

/// Returns why the change breaks the limit, or "".
std::string breach(const FigureChange& change, const ChangeLimit& limit) {
    for (const auto& [side, value] : {std::pair{'A', change.before}, {'B', change.after}})
        if (!std::isfinite(value.value_or(results::unavailable))) return fmt::format("has no value in {}", side);
    const double percent = 100 * change.relative() * (limit.is_floor ? -1 : 1);
    // A change of exactly the limit passes, whatever the rounding of its quotient.
    if (percent <= limit.percent * (1 + 1e-12)) return "";
    return fmt::format("{} from {} to {}, by more than {}%", limit.is_floor ? "fell" : "rose",
                       results::readable(*change.before), results::readable(*change.after), limit.percent);
}

}  // namespace

double FigureChange::relative() const {
    if (!before || !after) return results::unavailable;
    return *after == *before ? 0 : (*after - *before) / std::abs(*before);
}

const FigureChange& SectionChanges::runtime() const {
    return *std::ranges::find(changes, true, &FigureChange::is_runtime);
}

std::vector<SectionChanges> list_changes(const results::Summary& before, const results::Summary& after) {
    std::vector<SectionChanges> all;
    for (const auto& [first, second] : pair_sections(before, after)) {
        const results::Summary& summary = first ? before : after;
        const Section& section = first ? *first : *second;
        const std::string& group = summary.groups[section.group].name;
        std::string title = section_title(summary, section);
        if (second && after.groups[second->group].name != group)
            title += " against " + printable(after.groups[second->group].name);
        const bool nests = first && second && !(first->exclusive.empty() && second->exclusive.empty());
        for (const bool exclusive : {false, true})
            if (!exclusive || nests)
                all.push_back({first, second, section.region, group, exclusive ? title + ", exclusive" : title,
                               exclusive,
                               pair_values(values_of(before, first, exclusive), values_of(after, second, exclusive))});
    }
    return all;
}

ChangeLimit ChangeLimit::parse(std::string_view text, bool is_floor) {
    const std::size_t sign = text.rfind('=');
    const std::string_view name = trim(text.substr(0, sign)), amount = trim(text.substr(sign + 1));
    const auto percent = parse_number<double>(trim(amount.substr(0, amount.size() - 1)));
    if (sign == std::string_view::npos || name.empty() || !amount.ends_with('%') || !percent ||
        !std::isfinite(*percent) || *percent < 0)
        throw Error(EINVAL, "'{}' is not NAME=PERCENT% with a percentage from 0, such as Runtime=5%", printable(text));
    return {printable(name), *percent, is_floor};
}

std::vector<std::string> broken_limits(const std::vector<SectionChanges>& sections,
                                       const std::vector<ChangeLimit>& limits) {
    std::vector<std::string> broken;
    for (const ChangeLimit& limit : limits) {
        const std::string name = upper(limit.name);
        bool found = false;
        for (const SectionChanges& section : sections) {
            const bool names_region = section.region && printable(*section.region) == limit.name;
            for (const FigureChange& change : section.changes) {
                if (section.exclusive || !(has_name(change, name) || (names_region && change.is_runtime))) continue;
                found = true;
                if (const std::string why = breach(change, limit); !why.empty())
                    broken.push_back(fmt::format("{}: {} {}", section.title, change.name, why));
            }
        }
        if (!found) broken.push_back(fmt::format("Neither run has a metric, event or region '{}'", limit.name));
    }
    return broken;
}

}  // namespace pmugate::formats
