#include "client/api/likwid/marker_run.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "client/api/likwid/library.hpp"
#include "client/base/fork.hpp"
#include "client/base/log.hpp"
#include "client/base/write_file.hpp"
#include "client/formats/marker_file.hpp"
#include "client/formats/output.hpp"
#include "client/measure/environment.hpp"
#include "common/base/cpus.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::api {

constinit std::atomic<MarkerRun*> live_markers = nullptr;

namespace {

constinit std::atomic<bool> open_was_tried = false;
/// The warning for a marker call while markers are not live. It is null once a reason has been given.
constinit std::atomic<const char*> why_off = "a marker was called before LIKWID_MARKER_INIT; call that first";

/// The markers after Close. They are kept until the next Init, since other threads may still be on their way into a
/// marker call.
using ClosedRun = std::unique_ptr<MarkerRun>;

/// Reads an environment variable, which is empty if it is not set.
std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

template <typename Number>
std::optional<Number> numeric_variable(const char* name, int base) {
    auto text = trim(variable(name));
    if (text.empty()) return std::nullopt;
    if (base == 16 && upper(text).starts_with("0X")) text.remove_prefix(2);
    if (const auto number = parse_number<Number>(text, base)) return number;
    throw Error(EINVAL, "{} is '{}', which is not a {} number", name, variable(name), base == 16 ? "hex" : "whole");
}

bool is_switched_on(const char* name) { return numeric_variable<int>(name, 10).value_or(0) > 0; }

/// Reads LIKWID_THREADS as OS numbers, whatever the cpuset. A program that lists more CPUs than this machine has is
/// measured on the rest.
std::vector<int> listed_cpus(const Node& node) {
    std::vector<int> cpus;
    try {
        // Scripts that build the list in a loop leave a comma at its end.
        const auto list = trim(variable("LIKWID_THREADS"));
        for (const int cpu : parse_cpu_list(list.substr(0, list.size() - (list.ends_with(',') ? 1 : 0)))) {
            if (std::ranges::find(cpus, cpu) != cpus.end()) continue;
            try {
                cpus.push_back(node.cpu(cpu).id);
            } catch (const Error& absent) {
                warn_once(fmt::format("LIKWID_THREADS: {}", absent.what()));
            }
        }
    } catch (const Error& error) {
        throw Error(error.code(), "LIKWID_THREADS: {}", error.what());
    }
    if (cpus.empty()) throw Error(ENODEV, "LIKWID_THREADS names no CPU of this node");
    return cpus;
}

std::vector<groups::Group> listed_groups(bool launched, const Node& node) {
    const auto list = variable(launched ? "LIKWID_EVENTS" : "PMUGATE_GROUP");
    auto names = split(list, '|');
    std::erase_if(names, [](std::string_view name) { return trim(name).empty(); });
    const auto wanted = numeric_variable<std::size_t>("LIKWID_GROUPS", 10).value_or(names.size());
    if (wanted == 0 || wanted > names.size())
        throw Error(EINVAL,
                    "'{}' names {} groups and LIKWID_GROUPS asks for {}; at least one is needed, and no more "
                    "than are named",
                    list, names.size(), wanted);
    names.resize(wanted);

    const auto mask = numeric_variable<std::uint64_t>("LIKWID_MASK", 16);
    std::vector<groups::Group> groups;
    for (const auto name : names) {
        auto& columns = groups.emplace_back(groups::load_named_group(trim(name), node)).columns;
        for (std::size_t i = 0; mask && i < columns.size(); ++i) {
            if (i < 64 && (*mask >> i & 1) != 0) continue;
            columns[i].request = columns[i].divisor = {};
            columns[i].problem = fmt::format("{} is left out by LIKWID_MASK", columns[i].event);
        }
    }
    return groups;
}

/// Makes a path absolute, because the program may change its directory before it ends.
std::string absolute_path(std::string_view path) {
    if (path.starts_with('/')) return std::string(path);
    const std::unique_ptr<char, decltype(&std::free)> here(::getcwd(nullptr, 0), &std::free);
    if (!here) throw_errno("cannot resolve LIKWID_FILEPATH");
    return fmt::format("{}/{}", here.get(), path);
}

/// Returns the measurement for the markers. One that the program began with perfmon_init carries on, and gets the
/// markers' groups after its own.
std::shared_ptr<measure::Measurement> measurement_for(std::shared_ptr<backends::Backend> backend,
                                                      std::vector<int> cpus) {
    const auto& begun = library().measurement;
    if (!begun || (begun->group_count() == 0 && begun->cpus() != cpus))
        return std::make_shared<measure::Measurement>(std::move(backend), std::move(cpus));
    if (begun->cpus() != cpus)
        warn_once(fmt::format("markers measure the CPUs given to perfmon_init, {}", format_cpu_list(begun->cpus())));
    return begun;
}

const char* launchers_store() { return ::secure_getenv(markers::store_variable); }

void print_report(const MarkerRun& marked, markers::CollectedRegions collected) {
    if (collected.regions.empty()) return warn("PMUGATE_GROUP is set, but the program completed no region");
    results::Run run = results::describe_run(current_measurement());
    run.command = {program_invocation_name};
    run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - marked.began).count();
    run.problems.clear();
    for (markers::RegionProblem& problem : collected.problems) run.problems.push_back(std::move(problem.text));
    for (measure::Region& region : collected.regions) run.tables.push_back(results::table_of(std::move(region)));
    const std::string text = formats::format_tables(run, formats::style_for(STDERR_FILENO));
    std::fwrite(text.data(), 1, text.size(), stderr);
}

/// Appends a line to the launcher's file of `outsiders_suffix`, if this program cannot reach the launcher's store. That
/// happens in a container with process numbers of its own.
void tell_launcher(const MarkerRun& run, std::string line) {
    if (launchers_store() == nullptr || run.markers.has_launcher() || run.path.empty()) return;
    std::ranges::replace(line, '\n', ' ');
    const std::string path = run.path + markers::outsiders_suffix;
    if (const Descriptor file{::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)})
        write_all(file.get(), line + '\n', path);
}

void deliver_results(MarkerRun& run, markers::CollectedRegions collected) {
    for (const markers::RegionProblem& problem : collected.problems) {
        if (!problem.said && !run.markers.has_launcher()) warn_once(problem.text);
        if (problem.kind != markers::RegionProblem::Kind::note) tell_launcher(run, problem.text);
    }
    if (!run.path.empty()) return write_marker_file(collected, run.path);
    // A partial report does not count as `reported`: a later exit handler may yet stop the open regions and call Close.
    if (run.markers.created_by_this_process() && !std::exchange(run.reported, run.reported || !collected.is_partial()))
        print_report(run, std::move(collected));
}

/// Delivers the results of a program that exits without Close. It destroys nothing, because other threads may still be
/// inside marker calls, and a later destructor may call Close.
void deliver_at_exit() {
    MarkerRun* const live = live_markers;
    if (live == nullptr) return;
    live->markers.note_interruption();
    status([] {
        MarkerRun* run = live_markers;
        if (run != nullptr && run->markers.created_by_this_process())
            deliver_results(*run, run->markers.collect_at_exit());
    });
}

/// Whether perf_event would count one of these groups for each thread apart, so that no region could cover all CPUs.
bool counts_threads_apart(const measure::Measurement& measurement, const std::vector<groups::Group>& groups,
                          const measure::LeaseOptions& options) {
    if (measurement.backend().mode() != backends::Mode::perf) return false;
    const ScopedSilence silence;
    measure::Measurement trial(measurement.shared_backend(), measurement.cpus());
    return std::ranges::any_of(groups, [&](const groups::Group& group) {
        trial.set_up(trial.add(group, options));
        return trial.lease()->open_thread_reader()->counts_own_thread();
    });
}

void begin_markers(bool launched, markers::Coverage first_coverage) {
    Library& state = library();
    lasting<ClosedRun>().reset();
    if (std::exchange(state.left_by_markers, false)) state.measurement.reset();
    try {
        if (const auto level = numeric_variable<int>("LIKWID_DEBUG", 10)) set_verbosity(*level);
    } catch (const Error& harmless) {
        warn_once(harmless.what());
    }
    if (const auto mode = measure::mode_from_environment()) state.mode = mode;

    auto backend = shared_backend(!launched);
    const Node& node = backend->node();
    auto groups = listed_groups(launched, node);
    auto path = launched ? absolute_path(variable("LIKWID_FILEPATH")) : "";
    const auto measurement = measurement_for(backend, launched ? listed_cpus(node) : process_cpus(node));

    const int first_group = measurement->group_count();
    auto options = measure::lease_options_from_environment();
    options.subject = Subject::markers;
    const bool covers_all = is_switched_on(markers::all_cpus_variable);
    if ((covers_all || first_coverage == markers::Coverage::measured_cpus) &&
        counts_threads_apart(*measurement, groups, options))
        options.perf = {std::to_string(::getpid()), options.perf.flags};
    for (groups::Group& group : groups) measurement->add(std::move(group), options);
    auto run = std::make_unique<MarkerRun>(measurement, first_group, std::move(path));
    if (std::exchange(state.measurement, measurement) != measurement) state.threads.clear();

    run->pins = launched && std::getenv("LIKWID_PIN") != nullptr;
    if (run->pins) pin_as_launched(measurement->cpus().front(), measurement->cpus().size());
    if (covers_all) run->coverage = markers::Coverage::measured_cpus;
    // Registered this late so that it runs before the destructors of whatever the calls above have constructed.
    [[maybe_unused]] static const int registered = std::atexit(deliver_at_exit);
    tell_launcher(*run, "");
    live_markers = run.release();
}

}  // namespace

MarkerRun::MarkerRun(const std::shared_ptr<measure::Measurement>& measurement, int first_group, std::string file)
    : markers(measurement, first_group, launchers_store(), is_switched_on(markers::rdpmc_variable)),
      path(std::move(file)),
      initial_thread(::gettid()) {}

bool open_markers(markers::Coverage first_coverage) {
    if (MarkerRun* run = live_markers) return run->markers.renew(), true;
    why_off = nullptr;
    std::vector<const char*> unset{"LIKWID_FILEPATH", "LIKWID_EVENTS", "LIKWID_THREADS", "LIKWID_MODE"};
    const bool partly_launched = std::erase_if(unset, [](const char* name) { return !variable(name).empty(); }) > 1;
    const bool measures_itself = !variable("PMUGATE_GROUP").empty();
    try {
        if (unset.empty() || measures_itself)
            begin_markers(unset.empty(), first_coverage);
        else if (partly_launched)
            throw Error(EINVAL,
                        "{} is not set; run the program with 'pmugate stat -m', or set PMUGATE_GROUP to a group",
                        unset.front());
    } catch (const std::exception& failure) {
        warn_once(fmt::format("markers are off: {}", failure.what()));
        markers::report_dropped_calls(launchers_store(), failure.what());
    }
    open_was_tried = true;
    return partly_launched || measures_itself;
}

void open_markers_once(markers::Coverage first_coverage) {
    if (!open_was_tried) status([&] { return open_was_tried || open_markers(first_coverage); });
}

void say_why_markers_are_off() noexcept {
    if (why_off.load(std::memory_order_relaxed) == nullptr) return;
    const Uncancellable uncancellable;
    const char* reason = why_off.exchange(nullptr);
    if (reason == nullptr) return;
    warn_once(reason);
    markers::report_dropped_calls(launchers_store(), reason);
}

void close_markers() {
    std::unique_ptr<MarkerRun> run(live_markers.exchange(nullptr));
    if (!run) return;
    why_off = "a marker was called after LIKWID_MARKER_CLOSE, and is left out; close after the last region";
    library().left_by_markers = true;
    status([&] { deliver_results(*run, run->markers.close()); });
    if (run->markers.is_in_use())
        leave_untouched(run.release());
    else
        lasting<ClosedRun>() = std::move(run);
}

void write_marker_file(const markers::CollectedRegions& collected, const std::string& path) {
    const measure::Measurement& measurement = current_measurement();
    replace_file(path, formats::format_marker_file({.cpu_count = measurement.cpus().size(),
                                                    .group_count = measurement.group_count(),
                                                    .regions = collected.regions,
                                                    .simulated = measurement.node().simulated}));
}

}  // namespace pmugate::api
