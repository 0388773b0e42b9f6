#include "client/results/reader.hpp"

#include <climits>
#include <set>
#include <unordered_map>

#include "client/base/escape.hpp"
#include "client/results/json_field.hpp"
#include "client/results/result_file.hpp"
#include "common/base/cpus.hpp"
#include "common/base/files.hpp"

namespace pmugate::results {
namespace {

/// The latest time accepted, in the year 2255. Nanoseconds up to it fit 64 bits with sign.
constexpr double latest_time = 9e9;

std::vector<std::string> read_texts(const JsonField& field) {
    std::vector<std::string> texts;
    field.each([&](const JsonField& entry, std::size_t) { texts.push_back(entry.text()); });
    return texts;
}

bool is_set(const JsonField& object, std::string_view key) {
    const auto flag = object.find(key);
    return flag && flag->boolean();
}

void check_format(const JsonField& root) {
    const auto format = root.find("format");
    if (format && format->text() == job_format)
        throw Error(EINVAL, "it is a merged job; name the job's folder instead");
    if (!format || format->text() != result_format) {
        throw Error(EINVAL, "it is JSON, but not a result file; 'pmugate stat --json' writes those");
    }
    if (const int version = root["version"].integer(1, INT_MAX); version > result_version) {
        throw Error(EINVAL, "it has version {} and this pmugate reads up to {}; use a newer one", version,
                    result_version);
    }
}

Roofs read_roofs(const JsonField& field) {
    Roofs roofs{.busy = is_set(field, "busy")};
    field["cpus"].each([&](const JsonField& cpu, std::size_t) { roofs.cpus.push_back(cpu.integer(0, max_cpus - 1)); });
    std::ranges::sort(roofs.cpus);
    for (std::size_t roof = 0; roof < roof_names.size(); ++roof) {
        if (const auto rate = field.find(roof_names[roof])) roofs.rates[roof] = rate->number(1, highest_roof);
    }
    return roofs;
}

Run read_heading(const JsonField& root) {
    const JsonField node = root["node"];
    Run run{.host = node["host"].text(),
            .family = node["family"].text(),
            .family_title = node["title"].text(),
            .brand = node["brand"].text(),
            .mode = root["mode"].text(),
            .nominal_hz = node["nominal_hz"].number(0, 1e12),
            .sockets = node["sockets"].integer(1, max_cpus),
            .numa_nodes = node["numa_nodes"].integer(1, max_cpus),
            .simulated = root["simulated"].boolean(),
            .command = read_texts(root["command"]),
            .exit_status = root["exit_status"].integer(INT_MIN, INT_MAX),
            .started = root["started"].number(0, latest_time),
            .seconds = root["seconds"].number(0, latest_time),
            .repeats = root["repeats"].integer(1, INT_MAX),
            .problems = read_texts(root["problems"])};
    // Files from before the daemon had a second engine do not name one.
    run.engine = root.find("engine") ? root["engine"].text() : run.mode == "perf" ? "perf" : "registers";
    if (const auto job = root.find("job")) {
        run.job = (*job)["id"].text();
        run.nameless_launch = is_set(*job, "nameless_launch");
        run.ranks = (*job)["ranks"].integer(0, max_ranks);
        run.rank = (*job)["rank"].integer(0, (run.ranks > 0 ? run.ranks : max_ranks) - 1);
    }
    if (const auto others = root.find("other_programs")) {
        const double busy = (*others)["busy_seconds"].number(0, latest_time * max_cpus);
        run.other_programs = {(*others)["seconds"].number(0, busy), busy};
    }
    if (const auto roofs = root.find("roofs")) {
        roofs->each([&](const JsonField& field, std::size_t) { run.roofs.push_back(read_roofs(field)); });
    }

    const JsonField cpus = root["cpus"];
    if (cpus.size() == 0) cpus.fail("is empty");
    std::set<int> seen;
    cpus.each([&](const JsonField& cpu, std::size_t) {
        const auto below = [&](std::string_view key, int limit) { return cpu[key].integer(0, limit - 1); };
        run.cpus.push_back({below("id", max_cpus), below("core", max_cpus), below("l3", max_cpus),
                            below("die", max_cpus), below("numa", run.numa_nodes), below("socket", run.sockets)});
        // A kind that only a later release knows is left as `any`.
        for (const auto kind = cpu.find("kind"); const CoreKindNames& each : core_kinds)
            if (kind && kind->text() == each.name) run.cpus.back().kind = each.kind;
        if (!seen.insert(run.cpus.back().id).second) cpu.fail("repeats a CPU");
    });
    return run;
}

groups::Group read_group(const JsonField& field, const Node& node) {
    groups::Group group{.name = field["name"].text()};
    const JsonField events = field["events"], metrics = field["metrics"];
    if (events.size() == 0) events.fail("is empty");
    events.limit_size(max_result_events);
    metrics.limit_size(max_result_metrics);
    events.each([&](const JsonField& event, std::size_t) {
        const auto problem = event.find("problem");
        group.columns.push_back({.event = event["name"].text(),
                                 .counter = event["counter"].text(),
                                 .options = event["options"].text(),
                                 .kind = event["kind"].named<events::Column::Kind>(kind_names),
                                 .scope = event["scope"].named<Scope>(scope_names),
                                 .measure = event["measure"].named<Measure>(measure_names),
                                 .problem = problem ? problem->text() : "",
                                 .follows_threads = is_set(event, "follows_threads")});
    });
    metrics.each([&](const JsonField& metric, std::size_t) {
        const JsonField formula = metric["formula"];
        const std::string name = metric["name"].text(), text = formula.text();
        try {
            group.metrics.push_back({name, groups::Formula(text, group.columns, node)});
        } catch (const Error& error) {
            formula.fail(fmt::format("cannot be used: {}", error.what()));
        }
        if (const auto declared = metric.find("aggregation"))
            group.metrics.back().aggregation = declared->named<groups::Aggregation>(aggregation_names);
        if (const auto alias = metric.find("alias")) {
            group.metrics.back().alias = alias->text();
            group.metrics.back().alias_scale = metric["alias_scale"].number(0, 1);
        }
    });
    return group;
}

/// Reads a table's counts. `least_time` is below 0 for a rank's part of a node's times, as only their sum has a
/// meaning.
measure::Counts read_counts(const JsonField& table, const groups::Group& group, const std::vector<int>& cpus,
                            const Node& node, double least_time = 0) {
    const JsonField calls = table["calls"], seconds = table["seconds"], values = table["counts"];
    // Checks the sizes before it allocates, so that a short file cannot ask for much memory.
    calls.require_size(cpus.size(), "CPU");
    values.require_size(group.columns.size(), "event");
    values.each([&](const JsonField& event, std::size_t) { event.require_size(cpus.size(), "CPU"); });

    measure::Counts counts(cpus, group.columns.size());
    calls.each([&](const JsonField& entry, std::size_t row) {
        counts.rows[row].calls = entry.integer<std::uint64_t>(0, std::uint64_t{1} << 50);
    });
    const auto read_times = [&](const JsonField& times, auto place_in) {
        times.require_size(cpus.size(), "CPU");
        times.each([&](const JsonField& time, std::size_t row) {
            *place_in(counts.rows[row]) = time.number(least_time, latest_time);
        });
    };
    for (std::size_t scope = 0; scope < scope_count; ++scope) {
        if (scope != 0 && std::ranges::count(group.columns, static_cast<Scope>(scope), &events::Column::scope) == 0)
            continue;
        read_times(seconds[scope_names[scope]], [&](measure::Counts::Row& row) { return &row.seconds[scope]; });
    }
    if (const auto runtime = table.find("runtime")) {
        const JsonField between_reads = table["between_reads"];
        read_times((*runtime)["thread"], [](measure::Counts::Row& row) { return &row.runtime; });
        read_times((*runtime)["socket"], [](measure::Counts::Row& row) { return &row.in_socket.runtime; });
        read_times(between_reads["socket"], [](measure::Counts::Row& row) { return &row.in_socket.seconds; });
        counts.anywhere = {(*runtime)["anywhere"].number(least_time, latest_time),
                           between_reads["anywhere"].number(least_time, latest_time)};
    }
    values.each([&](const JsonField& event, std::size_t column) {
        event.each([&](const JsonField& value, std::size_t row) { counts.of(row)[column] = value.value(); });
    });
    counts.unmarked_threads = is_set(table, "unmarked_threads");
    counts.assign_owners(node);
    return counts;
}

Figures read_figures(const JsonField& field, const groups::Group& group) {
    Figures figures = {field["seconds"].value(), field["calls"].value()};
    const JsonField metrics = field["metrics"], counts = field["counts"];
    for (const groups::Metric& metric : group.metrics) {
        const auto value = metrics.find(metric.name);
        figures.push_back(value ? value->value() : unavailable);
    }
    counts.require_size(group.columns.size(), "event");
    counts.each([&](const JsonField& count, std::size_t) { figures.push_back(count.value()); });
    return figures;
}

std::vector<std::optional<std::string>> read_parents(const JsonField& field) {
    std::vector<std::optional<std::string>> names;
    if (const auto parents = field.find("parents")) {
        parents->each([&](const JsonField& parent, std::size_t) {
            names.push_back(parent.is_null() ? std::nullopt : std::optional(parent.text()));
        });
    }
    return names;
}

MergedRuns read_merged(const JsonField& root, std::size_t groups) {
    MergedRuns runs;
    const auto merged = root.find("merged");
    if (!merged) return runs;
    const JsonField numbers = (*merged)["run_of_group"], seconds = (*merged)["seconds"];
    numbers.require_size(groups, "group");
    seconds.limit_size(groups);
    seconds.each([&](const JsonField& time, std::size_t) { runs.seconds.push_back(time.number(0, latest_time)); });
    const int last = static_cast<int>(runs.seconds.size()) - 1;
    numbers.each([&](const JsonField& number, std::size_t) { runs.of_group.push_back(number.integer(0, last)); });
    return runs;
}

void read_results(const JsonField& root, const Node& node, Run& run) {
    const std::vector<int> cpus = cpu_ids(run.cpus);
    const auto group_id = [&](const JsonField& table) {
        return table["group"].integer(0, static_cast<int>(run.groups.size()) - 1);
    };
    const auto group = [&](int id) -> const groups::Group& { return run.groups[static_cast<std::size_t>(id)]; };

    std::set<std::pair<std::optional<std::string>, int>> seen;
    root["tables"].each([&](const JsonField& field, std::size_t) {
        Run::Table table{.group = group_id(field)};
        if (const auto region = field.find("region")) table.region = region->text();
        if (!seen.emplace(table.region, table.group).second) field.fail("repeats an earlier region and group");
        table.counts = read_counts(field, group(table.group), cpus, node);
        if (const auto runs = field.find("runs")) table.spread.runs = runs->integer(1, run.repeats);
        if (table.spread.runs > 1) table.spread.deviations = read_figures(field["deviation"], group(table.group));
        table.parents = read_parents(field);
        if (const auto inner = field.find("exclusive")) {
            table.exclusive = read_counts(*inner, group(table.group), cpus, node);
        }
        if (const auto inner = field.find("node_part")) {
            table.node_part = read_counts(*inner, group(table.group), cpus, node, -latest_time);
        }
        run.tables.push_back(std::move(table));
    });
    if (const auto folded = root.find("folded")) {
        folded->each([&](const JsonField& field, std::size_t) {
            const auto seconds = field.find("seconds");
            run.folded.push_back({field["name"].text(), read_parents(field),
                                  field["calls"].integer<std::uint64_t>(0, std::uint64_t{1} << 53),
                                  seconds ? seconds->number(0, latest_time) : unavailable});
        });
    }
    root["timeline"].each([&](const JsonField& field, std::size_t) {
        const int id = group_id(field);
        run.timeline.push_back({id, field["end"].number(0, latest_time), read_counts(field, group(id), cpus, node)});
    });
}

std::string syntax_complaint(simdjson::error_code code, std::string_view text) {
    if (code == simdjson::EMPTY) return "it is empty";
    if (code == simdjson::UTF8_ERROR || text.find('\0') != std::string_view::npos) return "it is not UTF-8 text";
    if (code == simdjson::DEPTH_ERROR) return fmt::format("it nests deeper than the limit of {}", max_result_depth);
    const std::size_t first = text.find_first_not_of(" \t\r\n"), last = text.find_last_not_of(" \t\r\n");
    if (text[first] != '{') return "it is not a result file; 'pmugate stat --json' writes those";
    if (text[last] != '}') return "it ends too early, or has other text after its end";
    return "it is not valid JSON; a JSON tool such as jq shows the line";
}

}  // namespace

struct ResultReader::State {
    simdjson::dom::parser parser{max_result_bytes};
    std::unordered_map<std::string, groups::Group>
        groups;  ///< by their text and what their formulas take from the node

    Run parse(std::string& text) {
        const std::size_t start = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
        simdjson::dom::element document;
        const auto try_parsing = [&] {
            const std::size_t size = text.size() - start;
            text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
            if (size >= parser.capacity() && parser.allocate(size, max_result_depth)) throw std::bad_alloc();
            return parser.parse(text.data() + start, size, false).get(document);
        };
        if (const auto code = try_parsing()) {
            const std::string complaint = syntax_complaint(code, std::string_view(text).substr(start));
            if (!cut_to_timeline(text) || try_parsing()) throw Error(EINVAL, "{}", complaint);
        }
        std::string().swap(text);

        const JsonField root(document);
        check_format(root);
        Run run = read_heading(root);
        const Node node = node_of(run);
        const JsonField listed = root["groups"];
        if (listed.size() == 0) listed.fail("is empty");
        listed.limit_size(max_result_groups);
        listed.each([&](const JsonField& field, std::size_t) {
            const std::string key =
                fmt::format("{} {} {} {}{}", run.nominal_hz, run.sockets, run.numa_nodes, run.family, field.minified());
            auto known = groups.find(key);
            if (known == groups.end()) known = groups.emplace(key, read_group(field, node)).first;
            run.groups.push_back(known->second);
        });
        run.runs = read_merged(root, run.groups.size());
        run.from_analyze = is_set(root, "from_analyze");
        read_results(root, node, run);
        return run;
    }
};

ResultReader::ResultReader() : state_(std::make_unique<State>()) {}
ResultReader::~ResultReader() = default;

Run ResultReader::read(const std::string& path) { return parse(read_file(path, max_result_bytes), path); }

Run ResultReader::parse(std::string text, const std::string& name) {
    try {
        return state_->parse(text);
    } catch (const Error& error) {
        throw Error(error.code(), "cannot read {}: {}", printable(name), printable(error.what()));
    }
}

}  // namespace pmugate::results
