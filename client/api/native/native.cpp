// The functions under the C++ API.
#include <pmugate.h>

#include <algorithm>
#include <array>

#include "client/api/likwid/library.hpp"
#include "client/api/likwid/marker_run.hpp"
#include "client/base/suggestion.hpp"
#include "client/formats/output.hpp"
#include "client/measure/environment.hpp"
#include "client/results/aggregate.hpp"
#include "common/base/cpus.hpp"
#include "common/base/text.hpp"

using namespace pmugate;
using namespace pmugate::api;

struct pmugate_measurement {
    measure::Measurement measurement;

    const groups::Group& group() const { return measurement.group(0); }
    const measure::Counts& counts(pmugate_period period) const {
        return period == PMUGATE_LAST ? measurement.last(0) : measurement.total(0);
    }
};

namespace {

/// The text for pmugate_last_error. It is an array, because exit handlers run after the main thread's thread-local
/// objects are destroyed.
thread_local std::array<char, 1024> last_error;

int keep_error(const std::exception& failure) noexcept {
    last_error[std::string_view(failure.what()).copy(last_error.data(), last_error.size() - 1)] = 0;
    return code_of(failure);
}

/// Runs `body` as `status` does, but keeps a failure's text for pmugate_last_error. The caller throws it itself.
int attempt(const auto& body) { return status(body, keep_error); }

struct NamedFigures {
    std::vector<std::size_t> figures;
    double scale = 1;
};

/// Finds a metric, event or counter by name, as indexes into `Figures`. An event that several boxes count, as memory
/// channels do, has an index for each.
NamedFigures figures_named(const groups::Group& group, std::string_view name) {
    const std::string wanted = upper(trim(name));
    std::vector<std::size_t> exact, bare;
    for (std::size_t i = 0; i < group.metrics.size(); ++i) {
        if (upper(group.metrics[i].name) == wanted) return {{results::first_metric_figure + i}};
        if (upper(results::split_unit(group.metrics[i].name).name) == wanted)
            bare.push_back(results::first_metric_figure + i);
    }
    for (std::size_t i = 0; i < group.columns.size(); ++i) {
        const events::Column& column = group.columns[i];
        if (upper(column.counter) == wanted) return {{results::first_event_figure(group) + i}};
        if (upper(column.event + column.options) == wanted) exact.push_back(i);
    }
    // The same event twice on a core is one count, not two.
    if (exact.size() > 1 && group.columns[exact[0]].scope == Scope::thread) exact = {exact[0]};
    for (std::size_t& column : exact) column += results::first_event_figure(group);
    if (!exact.empty()) return {exact};
    if (bare.size() == 1) return {bare};
    if (!bare.empty()) throw Error(EINVAL, "{} has several metrics called '{}'; add the unit", group.name, name);
    for (std::size_t i = 0; i < group.metrics.size(); ++i) {
        const std::string alias = upper(group.metrics[i].alias);
        if (!alias.empty() && (alias == wanted || results::split_unit(alias).name == wanted))
            return {{results::first_metric_figure + i}, group.metrics[i].alias_scale};
    }

    std::vector<std::string> names;
    for (const groups::Metric& metric : group.metrics) names.push_back(metric.name);
    for (const events::Column& column : group.columns) names.push_back(column.event + column.options);
    throw Error(ENOENT, "{} has no metric, event or counter '{}'{}", group.name, name, suggestion(name, names));
}

double value_named(const pmugate_measurement& handle, const measure::Counts& counts, std::string_view name, int cpu) {
    const groups::Group& group = handle.group();
    const auto [figures, scale] = figures_named(group, name);
    double sum = 0;
    if (cpu == PMUGATE_ALL_CPUS) {
        const results::Figures total = results::Aggregate(group).total(counts);
        for (const std::size_t figure : figures) sum += total.empty() ? not_a_number : total[figure];
        return scale * sum;
    }
    const auto& cpus = handle.measurement.cpus();
    const auto row = static_cast<std::size_t>(std::ranges::find(cpus, cpu) - cpus.begin());
    if (row == cpus.size()) throw Error(ENODEV, "CPU {} is not measured; choose from {}", cpu, format_cpu_list(cpus));
    if (counts.rows[row].calls == 0) return not_a_number;
    for (const std::size_t figure : figures)
        sum += figure < results::first_event_figure(group)
                   ? measure::metric_value(group, figure - results::first_metric_figure, counts, row)
                   : counts.of(row)[figure - results::first_event_figure(group)];
    return scale * sum;
}

template <markers::Coverage Least>
int open_and_start(markers::RegionName name) noexcept {
    if (live_markers.load(std::memory_order_relaxed) == nullptr) open_markers_once(Least);
    return start_the_long_way(name, Least);
}
constexpr auto start_here = open_and_start<markers::Coverage::own_cpu>;
constexpr auto start_everywhere = open_and_start<markers::Coverage::measured_cpus>;

markers::RegionName name_of(const pmugate_region* region) {
    return *reinterpret_cast<const markers::RegionHandle*>(region);
}

}  // namespace

int pmugate_region_start(const char* tag, std::size_t length) {
    return markers::start_or(std::string_view(tag, length), start_here);
}
int pmugate_region_start_all_cpus(const char* tag, std::size_t length) {
    return start_everywhere(std::string_view(tag, length));
}
int pmugate_region_stop(const char* tag, std::size_t length) { return stop_region(std::string_view(tag, length)); }

const pmugate_region* pmugate_region_handle(const char* tag, std::size_t length) {
    const markers::RegionHandle* handle = nullptr;
    unlocked_status([&] { handle = &markers::RegionHandle::of({given(tag, "a region's tag"), length}); }, keep_error);
    return reinterpret_cast<const pmugate_region*>(handle);
}

int pmugate_region_enter(const pmugate_region* region) {
    return region != nullptr ? markers::start_or(name_of(region), start_here) : -EINVAL;
}
int pmugate_region_enter_all_cpus(const pmugate_region* region) {
    return region != nullptr ? start_everywhere(name_of(region)) : -EINVAL;
}
int pmugate_region_leave(const pmugate_region* region) {
    return region != nullptr ? stop_region(name_of(region)) : -EINVAL;
}

void pmugate_region_expect_all_cpus() { open_markers_once(markers::Coverage::measured_cpus); }

int pmugate_region_depth() {
    MarkerRun* run = live_markers.load(std::memory_order_acquire);
    return run != nullptr ? unlocked_status([&] { return static_cast<int>(run->markers.depth()); }, keep_error) : 0;
}

int pmugate_open(pmugate_measurement** measurement, const char* events, const char* cpus, unsigned flags) {
    return attempt([&] {
        *given(measurement, "the measurement") = nullptr;
        const auto backend = shared_backend(true);
        const Node& node = backend->node();
        auto chosen = process_cpus(node);
        if (cpus != nullptr && *cpus != '\0')
            chosen = measure::parse_cpu_expression(cpus, node, chosen, measure::cpu_options_from_environment());
        auto opened = std::make_unique<pmugate_measurement>(pmugate_measurement{{backend, std::move(chosen)}});
        measure::LeaseOptions options = measure::lease_options_from_environment();
        options.force |= (flags & PMUGATE_FORCE) != 0;
        options.yielding |= (flags & PMUGATE_YIELDING) != 0;
        opened->measurement.add(groups::load_named_group(given(events, "the events"), node), options);
        *measurement = opened.release();
    });
}

void pmugate_close(pmugate_measurement* measurement) {
    attempt([&] { delete measurement; });
}

int pmugate_start(pmugate_measurement* handle) {
    return attempt([&] {
        measure::Measurement& measurement = given(handle, "the measurement")->measurement;
        if (measurement.state() == measure::Measurement::State::running)
            throw Error(EINVAL, "the measurement is running already; stop it first");
        measurement.switch_to(0);
    });
}

int pmugate_read(pmugate_measurement* handle) {
    return attempt([&] { given(handle, "the measurement")->measurement.read(); });
}

int pmugate_stop(pmugate_measurement* handle) {
    const int outcome = attempt([&] { given(handle, "the measurement")->measurement.stop(); });
    if (handle != nullptr) attempt([&] { handle->measurement.release(); });
    return outcome;
}

int pmugate_value(const pmugate_measurement* handle, pmugate_period period, const char* name, int cpu, double* value) {
    return attempt([&] {
        const measure::Counts& counts = given(handle, "the measurement")->counts(period);
        *given(value, "the value") = value_named(*handle, counts, given(name, "the name"), cpu);
    });
}

double pmugate_seconds(const pmugate_measurement* handle, pmugate_period period) {
    return handle != nullptr ? handle->counts(period).rows.front().time() : not_a_number;
}

int pmugate_cpu(const pmugate_measurement* handle, std::size_t index) {
    return handle != nullptr && index < handle->measurement.cpus().size() ? handle->measurement.cpus()[index] : -1;
}

const char* pmugate_entry(const pmugate_measurement* handle, pmugate_list list, std::size_t index) {
    const char* entry = nullptr;
    attempt([&] {
        const groups::Group& group = given(handle, "the measurement")->group();
        const auto& problems = handle->measurement.problems();
        if (list == PMUGATE_EVENTS && index < group.columns.size())
            entry = interned(group.columns[index].event + group.columns[index].options);
        if (list == PMUGATE_METRICS && index < group.metrics.size()) entry = group.metrics[index].name.c_str();
        if (list == PMUGATE_PROBLEMS && index < problems.size()) entry = problems[index].c_str();
    });
    return entry;
}

int pmugate_is_simulated(const pmugate_measurement* handle) {
    return handle != nullptr && handle->measurement.node().simulated ? 1 : 0;
}

char* pmugate_report(const pmugate_measurement* handle) {
    char* text = nullptr;
    attempt([&] {
        results::Run run = results::describe_run(given(handle, "the measurement")->measurement);
        run.command = {program_invocation_name};
        run.seconds = pmugate_seconds(handle, PMUGATE_TOTAL);
        run.tables.push_back({.counts = handle->counts(PMUGATE_TOTAL)});
        text = malloced(formats::format_tables(run));
    });
    return text;
}

const char* pmugate_last_error() { return last_error.data(); }
