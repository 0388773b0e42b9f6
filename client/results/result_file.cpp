#include "client/results/result_file.hpp"

#include "client/results/aggregate.hpp"
#include "client/results/json_text.hpp"
#include "client/results/summary.hpp"
#include "config.hpp"

namespace pmugate::results {
namespace {

std::string cpu_json(const Cpu& cpu) {
    JsonObject object;
    object.number("id", cpu.id).number("core", cpu.core).number("l3", cpu.l3).number("die", cpu.die);
    object.number("numa", cpu.numa).number("socket", cpu.socket);
    if (cpu.kind != CoreKind::any) object.text("kind", names_of(cpu.kind).name);
    return object.close();
}

std::string event_json(const events::Column& column) {
    JsonObject object;
    object.text("name", column.event).text("counter", column.counter).text("options", column.options);
    object.text("scope", scope_names[static_cast<std::size_t>(column.scope)]);
    object.text("kind", kind_names[static_cast<std::size_t>(column.kind)]);
    object.text("measure", measure_names[static_cast<std::size_t>(column.measure)]);
    if (column.follows_threads) object.boolean("follows_threads", true);
    if (!column.problem.empty()) object.text("problem", column.problem);
    return object.close();
}

std::string metric_json(const groups::Metric& metric) {
    JsonObject object;
    object.text("name", metric.name).text("formula", metric.formula.text());
    if (!metric.alias.empty()) object.text("alias", metric.alias).number("alias_scale", metric.alias_scale);
    return object.text("aggregation", aggregation_names[static_cast<std::size_t>(metric.aggregation)]).close();
}

void add_occupancy(JsonObject& object, const measure::Counts& counts) {
    const auto by_cpu = [&](auto value_of) {
        return json_numbers(counts.rows.size(), [&](std::size_t row) { return value_of(counts.rows[row]); });
    };
    JsonObject runtime, between_reads;
    runtime.json("thread", by_cpu([](const measure::Counts::Row& row) { return row.runtime; }));
    runtime.json("socket", by_cpu([](const measure::Counts::Row& row) { return row.in_socket.runtime; }));
    between_reads.json("socket", by_cpu([](const measure::Counts::Row& row) { return row.in_socket.seconds; }));
    object.json("runtime", runtime.number("anywhere", counts.anywhere.runtime).close());
    object.json("between_reads", between_reads.number("anywhere", counts.anywhere.seconds).close());
}

/// Adds the counts as the last field, which is how `cut_to_timeline` knows a whole interval.
std::string with_counts(JsonObject& object, const groups::Group& group, const measure::Counts& counts) {
    const std::size_t rows = counts.rows.size();
    std::array<bool, scope_count> used = {true};
    std::string values = "[";
    for (std::size_t column = 0; column < counts.columns; ++column) {
        used[static_cast<std::size_t>(group.columns[column].scope)] = true;
        if (column != 0) values += ',';
        values += json_numbers(rows, [&](std::size_t row) { return counts.of(row)[column]; });
    }
    JsonObject seconds;
    for (std::size_t scope = 0; scope < scope_count; ++scope) {
        if (!used[scope]) continue;
        seconds.json(scope_names[scope], json_numbers(rows, [&](auto row) { return counts.rows[row].seconds[scope]; }));
    }
    const auto has_times = [](const measure::Counts::Row& row) {
        return row.runtime != 0 || row.in_socket.seconds != 0;
    };
    if (counts.anywhere.known() || std::ranges::any_of(counts.rows, has_times)) add_occupancy(object, counts);
    if (counts.unmarked_threads) object.boolean("unmarked_threads", true);
    return object.json("calls", json_numbers(rows, [&](std::size_t row) { return counts.rows[row].calls; }))
        .json("seconds", seconds.close())
        .json("counts", values += ']')
        .close();
}

std::string with_total(JsonObject& object, const groups::Group& group, const measure::Counts& counts) {
    return with_counts(object.json("total", figures_json(group, Aggregate(group).total(counts))), group, counts);
}

std::string folded_json(const FoldedSite& site) {
    JsonObject object;
    object.text("name", site.name).json("parents", json_array(site.parents, region_json));
    return object.number("calls", static_cast<double>(site.calls)).number("seconds", site.seconds).close();
}

std::string table_json(const Run& run, const Run::Table& table) {
    const groups::Group& group = run.groups[static_cast<std::size_t>(table.group)];
    JsonObject object;
    object.json("region", region_json(table.region)).number("group", table.group);
    if (table.spread.runs > 1) {
        object.number("runs", table.spread.runs).json("deviation", figures_json(group, table.spread.deviations));
    }
    if (!table.parents.empty()) object.json("parents", json_array(table.parents, region_json));
    const Figures total = Aggregate(group).total(table.counts);
    const double run_seconds = run.runs.seconds_of(static_cast<std::size_t>(table.group), run.seconds);
    if (table.region && !total.empty()) object.number("share", share_of_run(total[seconds_figure], run_seconds));
    if (const auto cost = marker_cost(table.counts.anywhere)) object.number("marker_cost", *cost);
    if (suggests_rdpmc(run, table)) object.text("advice", rdpmc_advice);
    if (JsonObject inner; table.exclusive) object.json("exclusive", with_total(inner, group, *table.exclusive));
    if (JsonObject inner; table.node_part) object.json("node_part", with_counts(inner, group, *table.node_part));
    return with_counts(object.json("total", figures_json(group, total)), group, table.counts);
}

std::string merged_json(const MergedRuns& runs) {
    JsonObject object;
    return object.json("run_of_group", json_numbers(runs.of_group)).json("seconds", json_numbers(runs.seconds)).close();
}

}  // namespace

std::string group_json(const groups::Group& group) {
    return JsonObject(",\n")
        .text("name", group.name)
        .json("events", json_array(group.columns, event_json, ",\n"))
        .json("metrics", json_array(group.metrics, metric_json, ",\n"))
        .close();
}

std::string figures_json(const groups::Group& group, const Figures& figures) {
    if (figures.empty()) return "null";
    JsonObject metrics;
    for (std::size_t index = 0; index < group.metrics.size(); ++index) {
        metrics.number(group.metrics[index].name, figures[first_metric_figure + index]);
    }
    return JsonObject()
        .number("seconds", figures[seconds_figure])
        .number("calls", figures[calls_figure])
        .json("metrics", metrics.close())
        .json("counts", json_numbers(std::span(figures).subspan(first_event_figure(group))))
        .close();
}

std::string region_json(const std::optional<std::string>& region) { return region ? json_string(*region) : "null"; }

std::string result_head(const Run& run) {
    JsonObject node, file(",\n");
    node.text("host", run.host).text("family", run.family).text("title", run.family_title).text("brand", run.brand);
    node.number("nominal_hz", run.nominal_hz).number("sockets", run.sockets).number("numa_nodes", run.numa_nodes);
    file.text("format", result_format).number("version", result_version).text("writer", "pmugate " PMUGATE_VERSION);
    file.boolean("simulated", run.simulated).json("node", node.close()).text("mode", run.mode);
    file.text("engine", run.engine);
    file.json("command", json_array(run.command, json_string)).number("started", run.started);
    if (run.rank >= 0) {
        JsonObject job;
        job.text("id", run.job).number("rank", run.rank).number("ranks", run.ranks);
        if (run.nameless_launch) job.boolean("nameless_launch", true);
        file.json("job", job.close());
    }
    return file.json("cpus", json_array(run.cpus, cpu_json, ",\n"))
        .json("groups", json_array(run.groups, group_json, ",\n"))
        .json("timeline", "[")
        .open();
}

std::string result_interval(const Run& run, const Run::Interval& interval) {
    return with_total(JsonObject().number("end", interval.end).number("group", interval.group),
                      run.groups[static_cast<std::size_t>(interval.group)], interval.counts);
}

std::string result_tail(const Run& run) {
    JsonObject file(",\n");
    const auto json_of_table = [&](const Run::Table& table) { return table_json(run, table); };
    file.json("tables", json_array(run.tables, json_of_table, ",\n"));
    file.number("seconds", run.seconds).number("repeats", run.repeats).number("exit_status", run.exit_status);
    if (const auto& others = run.other_programs) {
        JsonObject object;
        object.number("share", others->share()).number("seconds", others->seconds);
        file.json("other_programs", object.number("busy_seconds", others->busy_seconds).close());
    }
    if (!run.folded.empty()) file.json("folded", json_array(run.folded, folded_json, ",\n"));
    if (!run.runs.seconds.empty()) file.json("merged", merged_json(run.runs));
    if (run.from_analyze) file.boolean("from_analyze", true);
    if (!run.roofs.empty()) file.json("roofs", json_array(run.roofs, roofs_json, ",\n"));
    file.json("problems", json_array(run.problems, json_string, ",\n"));
    return file.close().replace(0, 1, "],\n") += '\n';
}

bool cut_to_timeline(std::string& text) {
    // Each interval has a line of its own, and no string holds a line break.
    constexpr std::string_view opening = "\n\"timeline\":[", line_start = "\n{\"end\":", interval_end = "]]}";
    const std::size_t opened = text.find(std::string(opening) + "\n{");
    if (opened == std::string::npos) return false;
    std::size_t whole = opened + opening.size();
    for (std::size_t line = text.size();
         (line = text.rfind(line_start, line - 1)) != std::string::npos && line > opened;) {
        const std::string_view interval = std::string_view(text).substr(line, text.find('\n', line + 1) - line);
        const std::size_t end = interval.find(interval_end);
        if (end == std::string_view::npos) continue;
        whole = line + end + interval_end.size();
        break;
    }
    // A file that has its tables and its end was not cut short, but has some other fault.
    const std::size_t status = text.find("\n\"exit_status\":", text.find("\n\"tables\":[{", whole));
    if (text.find("]}\n", status) != std::string::npos) return false;
    text.resize(whole);
    text += result_tail({.problems = {std::string(unfinished_problem)}});
    return true;
}

}  // namespace pmugate::results
