// The perfmon calls that measure, and the getters of their results.
#include <likwid.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "client/api/likwid/library.hpp"
#include "client/api/likwid/marker_run.hpp"
#include "client/base/log.hpp"
#include "client/measure/cpu_expression.hpp"
#include "client/measure/environment.hpp"
#include "common/base/cpus.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

using State = measure::Measurement::State;

int group_id(int group) {
    const measure::Measurement& measurement = current_measurement();
    if (group < 0 && measurement.active() < 0)
        throw Error(EINVAL, "no group is active; call perfmon_setupCounters first");
    const auto count = static_cast<std::size_t>(measurement.group_count());
    return static_cast<int>(index_below(count, group < 0 ? measurement.active() : group, "group"));
}

const groups::Group& group_at(int group) { return current_measurement().group(group_id(group)); }

const events::Column& column_at(int group, int event) {
    const auto& columns = group_at(group).columns;
    return columns[index_below(columns.size(), event, "event")];
}

/// Returns the CPU of each thread index.
const std::vector<int>& thread_cpus() {
    const std::vector<int>& measured = current_measurement().cpus();
    return library().threads.empty() ? measured : library().threads;
}

std::size_t row_of(int thread) {
    const std::size_t index = index_below(thread_cpus().size(), thread, "thread");
    if (library().threads.empty()) return index;
    const auto& cpus = current_measurement().cpus();
    return static_cast<std::size_t>(std::ranges::find(cpus, library().threads[index]) - cpus.begin());
}

/// Whether an earlier thread has the same CPU. Only that thread reports shared counts, so that their sums are right.
bool is_repeat(int thread) {
    const auto& threads = library().threads;
    return !threads.empty() &&
           std::ranges::find(threads, threads[static_cast<std::size_t>(thread)]) != threads.begin() + thread;
}

void require_active(int group) {
    if (group_id(group) != current_measurement().active())
        throw Error(EINVAL, "group {} is not running; call perfmon_switchActiveGroup first", group);
}

/// Returns a group's counts for a getter. It reads the counters only if a region has ended since the last read, because
/// programs expect that to show in the perfmon totals too.
const measure::Counts& counts_of(int group, bool last) {
    measure::Measurement& measurement = current_measurement();
    MarkerRun* run = live_markers;
    if (run != nullptr && run->markers.take_new_calls() && measurement.state() == State::running) measurement.read();
    return last ? measurement.last(group_id(group)) : measurement.total(group_id(group));
}

double result_of(int group, int event, int thread, bool last) {
    // A bad index gives 0 in perfmon_getLastResult and NaN elsewhere, as in LIKWID.
    return guarded(last ? 0.0 : not_a_number, [&] {
        const auto values = counts_of(group, last).of(row_of(thread));
        const double value = values[index_below(values.size(), event, "event")];
        return is_repeat(thread) && column_at(group, event).scope != Scope::thread && !std::isnan(value) ? 0 : value;
    });
}

double metric_of(int group, int metric, int thread, bool last) {
    return guarded(not_a_number, [&] {
        const groups::Group& chosen = group_at(group);
        const std::size_t index = index_below(chosen.metrics.size(), metric, "metric"), row = row_of(thread);
        const measure::Counts& counts = counts_of(group, last);
        const groups::Formula& formula = chosen.metrics[index].formula;
        const auto is_shared = [&](std::size_t column) { return chosen.columns[column].scope != Scope::thread; };
        const double value = measure::likwid_value(chosen, index, counts, row);
        if (!is_repeat(thread) || !std::ranges::all_of(formula.inputs(), is_shared) || std::isnan(value)) return value;
        return chosen.metrics[index].alias_scale *
               formula.evaluate(std::vector<double>(counts.columns), counts.rows[row].time());
    });
}

double seconds_of(int group, bool last) {
    return guarded(not_a_number, [&] {
        return std::ranges::max(counts_of(group, last).rows, {}, &measure::Counts::Row::time).time();
    });
}

/// Returns the measurement for an explicit read. That read covers the regions so far, so no getter may read again and
/// cut its interval short.
measure::Measurement& measurement_to_read() {
    if (MarkerRun* run = live_markers) run->markers.take_new_calls();
    return current_measurement();
}

/// A back end that knows the node, and refuses every lease with the error that is being handled when it is made.
struct NoAccess final : backends::Backend {
    backends::Mode mode() const override { return backends::Mode::daemon; }
    const Node& node() const override { return listed; }
    std::unique_ptr<Lease> acquire(const LeaseRequest& /*request*/) override { std::rethrow_exception(refusal); }

    std::exception_ptr refusal = std::current_exception();
    Node listed = backends::node_for_listing();
};

/// Connects, or falls back on `NoAccess`. With LIKWID_NO_ACCESS a program can name events and evaluate marker files
/// where it cannot measure.
std::shared_ptr<backends::Backend> backend_or_stand_in() {
    try {
        return shared_backend();
    } catch (const Error&) {
        if (std::getenv("LIKWID_NO_ACCESS") == nullptr) throw;
        return std::make_shared<NoAccess>();
    }
}

template <typename Body>
char* name_from(const Body& body) {
    return guarded<char*>(nullptr, [&] { return interned(body()); });
}

char** copy_listings(const std::vector<groups::GroupListing>& listings, std::string groups::GroupListing::*field) {
    auto* texts = static_cast<char**>(std::calloc(listings.size() + 1, sizeof(char*)));
    if (texts == nullptr) throw std::bad_alloc();
    std::ranges::transform(listings, texts, malloced, field);
    return texts;
}

}  // namespace

int perfmon_init(int count, const int* cpus) {
    return status([&] {
        if (count <= 0 || count > max_cpus) throw Error(EINVAL, "perfmon_init needs 1 to {} CPUs", max_cpus);
        const std::vector<int> listed(given(cpus, "the list of CPUs"), cpus + count);
        const std::vector<int> wanted = measure::without_repeats(listed);
        Library& state = library();
        const bool over = std::exchange(state.left_by_markers, false);
        if (!state.measurement || over || state.measurement->cpus() != wanted) {
            if (live_markers != nullptr) {
                return warn_once(fmt::format("markers are live, so perfmon calls measure their CPUs, {}",
                                             format_cpu_list(state.measurement->cpus())));
            }
            state.measurement.reset();
            state.measurement = std::make_shared<measure::Measurement>(backend_or_stand_in(), wanted);
        }
        state.threads = listed != wanted ? listed : std::vector<int>();
    });
}

void perfmon_finalize() {
    status([] {
        close_markers();
        library().measurement.reset();
        library().left_by_markers = false;
    });
    perfmon_destroyMarkerResults();
}

int perfmon_addEventSet(const char* events) {
    return status([&] {
        measure::Measurement& measurement = current_measurement();
        const char* text = given(events != nullptr ? events : std::getenv("LIKWID_EVENTS"), "the event set");
        try {
            return measurement.add(groups::load_named_group(text, measurement.node()),
                                   measure::lease_options_from_environment());
        } catch (const Error& error) {
            throw Error(EINVAL, "{}", error.what());
        }
    });
}

int perfmon_setupCounters(int group) {
    return status([&] {
        measure::Measurement& measurement = current_measurement();
        if (group < 0 || group >= measurement.group_count())
            throw Error(ENOENT, "there is no group {}; pass what perfmon_addEventSet returned", group);
        MarkerRun* run = live_markers;
        if (run == nullptr) return measurement.set_up(group);
        // Skips the switch if this group is set up already. Counters run free, so open regions then survive.
        if (group != measurement.active() || measurement.state() == State::idle) run->markers.switch_to(group);
        if (measurement.state() == State::running) measurement.stop();
    });
}

int perfmon_startCounters() {
    return status([] { current_measurement().start(); });
}

int perfmon_stopCounters() {
    return status([] { measurement_to_read().stop(); });
}

int perfmon_readCounters() {
    return status([] { measurement_to_read().read(); });
}

int perfmon_readCountersCpu(int cpu) {
    return status([&] {
        const auto& cpus = current_measurement().cpus();
        const auto found = std::ranges::find(cpus, cpu);
        if (found == cpus.end()) {
            warn_once(fmt::format("CPU {} is not measured; perfmon_init was given {}", cpu, format_cpu_list(cpus)));
            return 1;
        }
        measurement_to_read().read_row(static_cast<std::size_t>(found - cpus.begin()));
        return 0;
    });
}

int perfmon_readGroupCounters(int group) {
    return status([&] {
        require_active(group);
        measurement_to_read().read();
    });
}

int perfmon_readGroupThreadCounters(int group, int thread) {
    return status([&] {
        require_active(group);
        measurement_to_read().read_row(row_of(thread));
    });
}

int perfmon_switchActiveGroup(int group) {
    return status([&] {
        MarkerRun* run = live_markers;
        if (run != nullptr)
            run->markers.switch_to(group_id(group));
        else
            current_measurement().switch_to(group_id(group));
    });
}

double perfmon_getResult(int group, int event, int thread) { return result_of(group, event, thread, false); }
double perfmon_getLastResult(int group, int event, int thread) { return result_of(group, event, thread, true); }
double perfmon_getMetric(int group, int metric, int thread) { return metric_of(group, metric, thread, false); }
double perfmon_getLastMetric(int group, int metric, int thread) { return metric_of(group, metric, thread, true); }
double perfmon_getTimeOfGroup(int group) { return seconds_of(group, false); }
double perfmon_getLastTimeOfGroup(int group) { return seconds_of(group, true); }

int perfmon_getNumberOfGroups() {
    return status([] { return current_measurement().group_count(); });
}

int perfmon_getIdOfActiveGroup() {
    return status([] { return current_measurement().active(); });
}

int perfmon_getNumberOfThreads() {
    return status([] { return thread_cpus().size(); });
}

int perfmon_getNumberOfEvents(int group) {
    return status([&] { return group_at(group).columns.size(); });
}

int perfmon_getNumberOfMetrics(int group) {
    return status([&] { return group_at(group).metrics.size(); });
}

char* perfmon_getEventName(int group, int event) {
    return name_from([&] { return column_at(group, event).event; });
}

char* perfmon_getCounterName(int group, int event) {
    return name_from([&] { return column_at(group, event).counter + column_at(group, event).options; });
}

char* perfmon_getMetricName(int group, int metric) {
    return name_from([&] {
        const auto& metrics = group_at(group).metrics;
        return metrics[index_below(metrics.size(), metric, "metric")].likwid_name();
    });
}

char* perfmon_getGroupName(int group) {
    return name_from([&] { return group_at(group).name; });
}

char* perfmon_getGroupInfoShort(int group) {
    return name_from([&] { return group_at(group).summary.empty() ? group_at(group).name : group_at(group).summary; });
}

char* perfmon_getGroupInfoLong(int group) {
    return name_from([&] {
        const groups::Group& chosen = group_at(group);
        return chosen.description.empty() ? chosen.name : chosen.description;
    });
}

int perfmon_getGroups(char*** names, char*** summaries, char*** descriptions) {
    return status([&] {
        for (char*** list : {names, summaries, descriptions}) *given(list, "a list of perfmon_getGroups") = nullptr;
        const auto listings = groups::list_groups(current_node());
        *names = copy_listings(listings, &groups::GroupListing::name);
        *summaries = copy_listings(listings, &groups::GroupListing::summary);
        *descriptions = copy_listings(listings, &groups::GroupListing::description);
        return listings.size();
    });
}

void perfmon_returnGroups(int count, char** names, char** summaries, char** descriptions) {
    for (char** texts : {names, summaries, descriptions}) {
        for (int i = 0; texts != nullptr && i < count; ++i) std::free(texts[i]);
        std::free(texts);
    }
}
