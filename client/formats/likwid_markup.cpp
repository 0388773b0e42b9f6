// LIKWID's JSON and XML, with every region kept and numbers at full precision.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "client/formats/likwid_formats.hpp"
#include "client/results/aggregate.hpp"
#include "client/results/json_text.hpp"

namespace pmugate::formats {
namespace {

/// Makes the keys of one object unique. Two custom groups, or two events on one counter, must not hide each other.
std::string unique_key(std::set<std::string>& taken, const std::string& wanted) {
    std::string key = wanted;
    for (int copy = 2; !taken.insert(key).second; ++copy) key = fmt::format("{} {}", wanted, copy);
    return key;
}

double shown(const LikwidSection& section, double value) { return std::isnan(value) ? section.absent : value; }

std::string json_values(const LikwidSection& section, const LikwidSection::Row& row) {
    return results::json_numbers(row.values.size(), [&](std::size_t at) { return shown(section, row.values[at]); });
}

void add_json_tables(results::JsonObject& tables, const LikwidSection& section, bool raw) {
    results::JsonObject values(",\n"), statistics(",\n");
    std::set<std::string> keys;
    for (const LikwidSection::Row& row : raw ? section.events : section.metrics) {
        const std::string key = unique_key(keys, raw ? row.counter : row.name);
        results::JsonObject entry, summed;
        if (raw) {
            entry.text("Event", row.name);
            summed.text("Event", row.name + " STAT");
        }
        values.json(key, entry.json("Values", json_values(section, row)).close());
        const auto numbers = row.statistics();
        for (std::size_t at = 0; at < numbers.size(); ++at) {
            summed.number(LikwidSection::statistic_names[at], shown(section, numbers[at]));
        }
        statistics.json(raw ? key : key + " STAT", summed.close());
    }
    tables.json(raw ? "Raw" : "Metric", values.close());
    if (section.statistics) tables.json(raw ? "Raw STAT" : "Metric STAT", statistics.close());
}

std::string json_section(const LikwidSection& section, results::JsonObject tables) {
    if (section.region) {
        results::JsonObject info;
        info.json("CPU list", results::json_numbers(section.cpus));
        for (const auto* row : {&section.seconds, &section.calls}) info.json(row->name, json_values(section, *row));
        tables.json("Region Info", info.close());
    }
    add_json_tables(tables, section, true);
    if (!section.metrics.empty()) add_json_tables(tables, section, false);
    return tables.close();
}

results::JsonObject json_document(const results::Run& run) {
    results::JsonObject info, document(",\n");
    info.text("CPU name:", likwid_cpu_name(run))
        .text("CPU type:", run.family_title)
        .text("CPU clock:", fmt::format("{} GHz", run.nominal_hz / 1e9))
        .json("CPU list", results::json_numbers(run.cpus.size(), [&](std::size_t row) { return run.cpus[row].id; }));
    return document.json("Info", info.close());
}

std::string element(std::string_view name, std::string_view text) {
    return fmt::format("<{0}>{1}</{0}>\n", name, markup_text(text));
}

std::string xml_values(const LikwidSection& section, const LikwidSection::Row& row, bool statistics) {
    std::string out;
    const auto append = [&](const std::string& name, double value) {
        out += '<' + name + '>';
        append_number(out, shown(section, value), "-");
        out += "</" + name + ">\n";
    };
    for (std::size_t at = 0; at < row.values.size(); ++at)
        append("hwthread" + std::to_string(section.cpus[at]), row.values[at]);
    if (!statistics) return out;
    const auto numbers = row.statistics();
    for (std::size_t at = 0; at < numbers.size(); ++at) append(std::array{"sum", "min", "max", "avg"}[at], numbers[at]);
    return out;
}

std::string xml_section(const LikwidSection& section) {
    std::string out = fmt::format("<group{}>\n<rawvalues>\n", section.number);
    for (const LikwidSection::Row& row : section.events) {
        out += "<event>\n" + element("name", row.name) + element("counter", row.counter);
        out += xml_values(section, row, section.statistics) + "</event>\n";
    }
    out += "</rawvalues>\n<metrics>\n";
    for (const LikwidSection::Row& row : section.metrics) {
        const auto [name, unit] = results::split_unit(row.name);
        out += "<metric>\n" + element("name", name) + (unit.empty() ? "" : element("unit", unit));
        out += xml_values(section, row, section.statistics) + "</metric>\n";
    }
    out += fmt::format("</metrics>\n</group{}>\n", section.number);
    if (!section.region) return out;
    return fmt::format("<region>\n{}<runtime>\n{}</runtime>\n<calls>\n{}</calls>\n{}</region>\n",
                       element("name", *section.region), xml_values(section, section.seconds, false),
                       xml_values(section, section.calls, false), out);
}

}  // namespace

std::string format_likwid_json(const results::Run& run, const Style& style) {
    std::vector<results::JsonObject> groups(run.groups.size(), results::JsonObject(",\n"));
    std::vector<std::set<std::string>> names(run.groups.size());  // a region may be named like the whole run's table
    for (const results::Run::Table& table : run.tables) {
        const LikwidSection section(run, table.group, table.counts, table.region, style);
        const auto group = static_cast<std::size_t>(table.group);
        groups[group].json(unique_key(names[group], table.region.value_or(section.group)),
                           json_section(section, results::JsonObject(",\n")));
    }
    results::JsonObject document = json_document(run);
    std::set<std::string> keys{"Info"};
    for (std::size_t at = 0; at < groups.size(); ++at)
        document.json(unique_key(keys, run.groups[at].name), groups[at].close());
    return document.close() + '\n';
}

std::string likwid_json_head(const results::Run& run) { return json_document(run).json("Timeline", "[").open(); }

std::string likwid_json_interval(const results::Run& run, const results::Run::Interval& interval, const Style& style) {
    const LikwidSection section(run, interval.group, interval.counts, {}, style);
    results::JsonObject tables(",\n");
    tables.number("GID", section.number).text("Group", section.group).number("Total runtime [s]", interval.end);
    return json_section(section, std::move(tables));
}

std::string likwid_xml_head(const results::Run& run) {
    return "<perfctr>\n" + element("name", likwid_cpu_name(run)) + element("cpu", run.family_title) +
           element("clock", fmt::format("{}", run.nominal_hz / 1e9));
}

std::string likwid_xml_interval(const results::Run& run, const results::Run::Interval& interval, const Style& style) {
    return fmt::format("<interval>\n<time>{}</time>\n{}</interval>\n", interval.end,
                       xml_section({run, interval.group, interval.counts, {}, style}));
}

std::string format_likwid_xml(const results::Run& run, const Style& style) {
    std::string out = likwid_xml_head(run);
    for (const results::Run::Table& table : run.tables)
        out += xml_section({run, table.group, table.counts, table.region, style});
    return out += likwid_xml_tail;
}

}  // namespace pmugate::formats
