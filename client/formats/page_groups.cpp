#include "client/formats/page_groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client/formats/tables.hpp"
#include "client/results/json_text.hpp"
#include "client/results/well_known.hpp"

namespace pmugate::formats {
namespace {

using results::json_array;
using results::JsonObject;

// Limits that keep a page small enough to mail. The longest regions have all their figures for each CPU or rank, and
// further ones only the runtime.
constexpr std::size_t most_member_figures = 300'000, most_member_runtimes = 300'000, most_points = 1000;

/// The second level of the group TMA. Each is a part of its parent, so the page shows it below that.
constexpr std::pair<std::string_view, std::string_view> topdown_parents[] = {
    {"Fetch Latency", "Front End"},    {"Fetch Bandwidth", "Front End"}, {"Branch Mispredicts", "Speculation"},
    {"Machine Clears", "Speculation"}, {"Heavy Operations", "Retiring"}, {"Light Operations", "Retiring"},
    {"Memory Bound", "Back End"},      {"Core Bound", "Back End"},
};

std::string figure_json(double value) { return '"' + results::readable(value) + '"'; }

/// A group's rows in the page's order: the runtime, the calls, the other metrics, then the events.
struct PageLines {
    struct Entry : Line {
        bool is_key = false;   ///< it stays in the table of regions when that would be crowded
        bool is_part = false;  ///< it is a part of the nearest line above that is not itself a part
    };
    std::vector<Entry> lines = {{{"Runtime", "s", {results::seconds_figure}}, true},
                                {{"Calls", "", {results::calls_figure}}, true}};
    std::size_t headline;  ///< how many come before the events, or all of them in a group without metrics

    explicit PageLines(const groups::Group& group) {
        for (const Line& line : metric_lines(group, false)) {
            if (line.figures.front() == results::seconds_figure) continue;
            const groups::Metric& metric = group.metrics[line.figures.front() - results::first_metric_figure];
            if (!is_time(metric)) add_metric(line, metric.name);
        }
        headline = lines.size();
        for (const Line& line : event_lines(group, true)) lines.push_back({line});
        if (group.metrics.empty()) headline = lines.size();
    }

    std::string json(const results::Figures& figures) const {
        if (figures.empty()) return "null";
        return json_array(lines, [&](const Line& line) { return figure_json(line.value(figures)); });
    }

private:
    void add_metric(const Line& line, const std::string& metric) {
        for (const auto& [part, parent] : topdown_parents) {
            const auto above = std::ranges::find(lines, parent, &Line::name);
            if (line.name != part || above == lines.end()) continue;
            above->is_key = true;
            lines.insert(std::ranges::find(above + 1, lines.end(), false, &Entry::is_part), {line, false, true});
            return;
        }
        lines.push_back(
            {line, results::well_known_traits(metric) || metric == "CPI" || metric == "Operational intensity"});
    }
};

/// Writes each line's values over time. If intervals outnumber points, a point has their mean, lowest and highest.
std::string timeline_json(const results::Run& run, std::size_t group, const PageLines& page) {
    std::vector<const results::Run::Interval*> intervals;
    for (const results::Run::Interval& interval : run.timeline) {
        if (static_cast<std::size_t>(interval.group) == group) intervals.push_back(&interval);
    }
    if (intervals.empty()) return "null";
    const std::size_t stride = (intervals.size() + most_points - 1) / most_points;
    results::Aggregate aggregate(run.groups[group]);
    std::vector<std::string> points;
    for (std::size_t first = 0; first < intervals.size(); first += stride) {
        const std::size_t end = std::min(first + stride, intervals.size());
        std::vector<double> means(page.headline, results::unavailable), lows(means), highs(means),
            seconds(page.headline);
        for (std::size_t at = first; at < end; ++at) {
            const results::Figures figures = aggregate.total(intervals[at]->counts);
            for (std::size_t line = 0; line < page.headline; ++line) {
                const double value = page.lines[line].value(figures);
                if (!std::isfinite(value)) continue;
                seconds[line] += figures[results::seconds_figure];
                const double weight = figures[results::seconds_figure] / seconds[line];
                means[line] = std::isnan(means[line]) ? value : std::lerp(means[line], value, weight);
                lows[line] = std::fmin(lows[line], value);
                highs[line] = std::fmax(highs[line], value);
            }
        }
        JsonObject point;
        point.text("time", fmt::format("{:.3f}", intervals[end - 1]->end)).json("mean", json_array(means, figure_json));
        if (stride > 1) point.json("low", json_array(lows, figure_json)).json("high", json_array(highs, figure_json));
        points.push_back(point.close());
    }
    return json_array(points, std::identity{});
}

class GroupWriter {
public:
    GroupWriter(const results::Summary& summary, std::size_t group, const RegionNumbers& numbers)
        : summary_(summary), group_(group), page_(summary.groups[group]), numbers_(numbers) {}

    std::string json(const results::Run* run) {
        std::vector<std::size_t> sections;
        for (std::size_t index = 0; index < summary_.sections.size(); ++index) {
            if (summary_.sections[index].group == group_) sections.push_back(index);
        }
        std::ranges::stable_sort(sections, std::greater{},
                                 [&](std::size_t at) { return summary_.sections[at].runtime(); });
        const auto line_json = [](const PageLines::Entry& line) {
            JsonObject object;
            object.text("name", line.name).text("detail", line.detail);
            return object.boolean("key", line.is_key).boolean("part", line.is_part).close();
        };
        return JsonObject()
            .text("name", printable(summary_.groups[group_].name))
            .json("lines", json_array(page_.lines, line_json))
            .number("headline", static_cast<double>(page_.headline))
            .json("sections", json_array(sections, [&](std::size_t index) { return section_json(index); }))
            .json("timeline", run ? timeline_json(*run, group_, page_) : "null")
            .close();
    }

private:
    std::string section_json(std::size_t index) {
        const results::Summary::Section& section = summary_.sections[index];
        const std::vector<results::Figures> members = summary_.members_of(index);
        JsonObject object, reasons;
        for (std::size_t at = 0; at < page_.lines.size(); ++at) {
            const std::string reason = why_unavailable(summary_, section, page_.lines[at]);
            if (!reason.empty()) reasons.text(std::to_string(at), reason);
        }
        object.number("region", static_cast<double>(numbers_.at(section.region)));
        object.json("total", page_.json(section.total)).json("reasons", reasons.close());
        if (section.spread.runs > 1) {
            const auto spread = [&](const Line& line) { return json_string(deviation_cell(line, section).text); };
            object.json("spread", json_array(page_.lines, spread));
        }
        object.json("exclusive", page_.json(section.exclusive));
        if (section.parts.size() > 1) {
            object.json("parts", json_array(section.parts, [&](const auto& figures) { return page_.json(figures); }));
        }
        object.json("remarks", json_array(remarks(section, members), json_string));
        return object.json("members", members_json(members)).close();
    }

    std::vector<std::string> remarks(const results::Summary::Section& section,
                                     const std::vector<results::Figures>& members) const {
        std::vector<std::string> all = section_remarks(section);
        if (const auto& others = summary_.other_programs; others && others->seconds > 0) {
            all.push_back(
                fmt::format("Other programs: {}% of the CPUs' busy time", results::readable(100 * others->share())));
        }
        const std::string share = share_cell(summary_, section).text;
        if (section.region && !share.empty()) all.insert(all.begin(), "Share of run: " + share);
        if (std::string text = imbalance_text(summary_, section, members); !text.empty()) all.insert(all.begin(), text);
        return all;
    }

    /// Writes for each line the values of all CPUs or ranks, or null if they have none of their own.
    std::string members_json(const std::vector<results::Figures>& members) {
        const std::size_t groups = summary_.groups.size();
        if (members.size() < 2 || runtimes_ >= most_member_runtimes / groups) return "[]";
        const std::size_t count = figures_ < most_member_figures / groups ? page_.headline : 1;
        runtimes_ += members.size();
        return json_array(std::span(page_.lines).first(count), [&](const Line& line) {
            if (line.scope == Scope::socket) return std::string("null");
            figures_ += members.size();
            return json_array(members, [&](const results::Figures& own) { return figure_json(line.value(own)); });
        });
    }

    const results::Summary& summary_;
    std::size_t group_;
    PageLines page_;
    const RegionNumbers& numbers_;
    std::size_t figures_ = 0, runtimes_ = 0;  ///< written so far for single CPUs or ranks
};

}  // namespace

std::string groups_json(const results::Summary& summary, const results::Run* run, const RegionNumbers& numbers) {
    std::vector<std::string> groups;
    for (std::size_t group = 0; group < summary.groups.size(); ++group) {
        // Skips the groups of `analyze` that have no metrics. Their counts mean something only in the top-down tree.
        if (summary.from_analyze && summary.groups[group].metrics.empty()) continue;
        groups.push_back(GroupWriter(summary, group, numbers).json(run));
    }
    return json_array(groups, std::identity{});
}

std::string printable_array(const std::vector<std::string>& texts) {
    return json_array(texts, [](const std::string& text) { return json_string(printable(text)); });
}

}  // namespace pmugate::formats
