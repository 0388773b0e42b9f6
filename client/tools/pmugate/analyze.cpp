// pmugate analyze: runs a program under each group that the analysis needs, and says what bounds its regions.
#include <algorithm>
#include <filesystem>

#include "client/analysis/peaks.hpp"
#include "client/analysis/schedule.hpp"
#include "client/base/log.hpp"
#include "client/launch/environment.hpp"
#include "client/launch/job.hpp"
#include "client/launch/launch.hpp"
#include "client/launch/repeated_streams.hpp"
#include "client/results/merge.hpp"
#include "client/results/results.hpp"
#include "client/results/well_known.hpp"
#include "client/tools/pmugate/command.hpp"
#include "client/tools/pmugate/views.hpp"

namespace pmugate::tools {
namespace {

using namespace std::chrono_literals;
using analysis::ScheduledGroup;

struct AnalyzeOptions {
    launch::LaunchOptions launch{.rotation = 20ms};
    std::optional<std::string> output, json;
    bool once = false, no_regions = false, no_peaks = false, everything = false;
};

/// Makes the runs of one analysis.
class Runner {
public:
    Runner(launch::LaunchOptions options, launch::Supervisor& supervisor)
        : options_(std::move(options)), supervisor_(supervisor) {}

    /// Runs the program once, while the groups take turns.
    results::Run run_with(std::span<const ScheduledGroup> groups) {
        options_.groups.clear();
        for (const ScheduledGroup& group : groups) options_.groups.push_back(group.selection);
        results::Run run =
            launch::measure_run(options_, launch::beside_executable(PMUGATE_BIN_TO_LIBRARIES), supervisor_);
        for (std::size_t at = 0; at < groups.size(); ++at) run.groups[at].name = groups[at].name;
        run.from_analyze = true;
        return run;
    }

    /// Runs the program once for each group, until one run fails. That one did other work than the rest, so it is kept
    /// only if it is the first.
    results::Run run_each(std::span<const ScheduledGroup> groups) {
        std::vector<results::Run> runs;
        std::vector<std::string> names;
        input_.restart();
        runs.push_back(run_with(groups.first(1)));
        if (runs.front().tables.empty() && options_.auto_regions && goes_on(runs.front())) {
            warn("the program has no regions, so the runs begin again and count it as a whole");
            options_.auto_regions = false;
            runs.front() = run_quietly(groups.front());
        }
        int status = runs.front().exit_status;
        std::string failure;
        try {
            while (runs.size() < groups.size() && goes_on(runs.back())) {
                const double left = runs.back().seconds * static_cast<double>(groups.size() - runs.size());
                progress(fmt::format("run {} of {}", runs.size() + 1, groups.size()) +
                         (left < 2 ? "" : fmt::format(", about {:.0f} s left", left)));
                runs.push_back(run_quietly(groups[runs.size()]));
                status = runs.back().exit_status;
            }
        } catch (const Error& error) {
            failure = fmt::format(": {}", error.what());
        }
        progress("");
        if (runs.size() > 1 && failure.empty() && !goes_on(runs.back())) runs.pop_back();
        for (std::size_t at = 0; at < runs.size(); ++at) names.push_back(groups[at].name);
        results::Run merged = results::merge_runs(std::move(runs), names);
        merged.exit_status = status;
        if (names.size() == groups.size()) return merged;
        incomplete = true;
        merged.problems.insert(merged.problems.begin(), fmt::format("stopped early, with the counts of {} of {} runs{}",
                                                                    names.size(), groups.size(), failure));
        return merged;
    }

    bool incomplete = false;

private:
    bool goes_on(const results::Run& run) { return run.exit_status == 0 && !supervisor_.interrupted(); }

    /// Runs the program again without its output, unless it fails.
    results::Run run_quietly(const ScheduledGroup& group) {
        input_.restart();
        launch::HeldOutput held;
        results::Run run = run_with({&group, 1});
        const std::string errors = held.release();
        if (run.exit_status == 0) return run;
        progress("");
        std::fwrite(errors.data(), 1, errors.size(), stderr);
        return run;
    }

    /// On a terminal, each text replaces the one before.
    static void progress(const std::string& text) {
        if (::isatty(STDERR_FILENO) != 0)
            std::fputs(fmt::format("\r{:60}\r{}{}", "", text.empty() ? "" : "pmugate: ", text).c_str(), stderr);
        else if (!text.empty())
            warn(text);
    }

    launch::LaunchOptions options_;
    launch::Supervisor& supervisor_;
    launch::RepeatedInput input_;
};

/// The files that an analysis goes to. They are checked before the program runs.
class Outputs {
public:
    explicit Outputs(const AnalyzeOptions& options, const std::optional<std::string>& json)
        : everything_(options.everything) {
        const std::string path = options.output.value_or(launch::Sink::standard_output);
        add(path, view_for_file(path, View::analysis));
        if (!json) return;
        add(*json, View::json);
        if (!sinks_.front().first.collides_with(sinks_.back().first)) return;
        if (options.output) throw Error(EINVAL, "--json and -o cannot both go to '{}'", *json);
        sinks_.erase(sinks_.begin());
    }

    /// Returns false if a file could not be written.
    bool write(const results::Summary& summary, const results::Run* run) {
        bool written = true;
        for (auto& [sink, view] : sinks_) {
            try {
                sink.write(format_view(view, summary, run, {.style = sink.style(), .everything = everything_}));
            } catch (const Error& error) {
                warn(error.what());
                written = false;
                // A result may turn out to have no roofline, and the runs should not be in vain then.
                if (view == View::svg) fmt::print(stderr, "{}", format_view(View::analysis, summary, run, {}));
            }
        }
        return written;
    }

private:
    void add(const std::string& path, View view) {
        sinks_.emplace_back(launch::Sink(launch::expand_placeholders(path), formats::Format::table, {}), view);
    }

    bool everything_;
    std::vector<std::pair<launch::Sink, View>> sinks_;
};

/// Waits for the files that the ranks of this launch write. Ranks of an MPI program end together, so it gives up on
/// those that take much longer.
std::vector<std::string> await_rank_files(const std::string& folder, const launch::Rank& rank,
                                          launch::Supervisor& supervisor) {
    namespace fs = std::filesystem;
    const auto launched =
        fs::file_time_type::clock::from_sys(launch::parent_start().value_or(std::chrono::system_clock::time_point{}));
    const auto deadline = launch::Supervisor::Clock::now() + 30s;
    std::vector<std::string> files;
    for (launch::Rank other{}; other.number < rank.count; ++other.number) {
        const std::string path = launch::rank_file(folder, other);
        const auto is_written = [&] {
            std::error_code absent;
            return fs::last_write_time(path, absent) >= launched;
        };
        while (!is_written() && !supervisor.interrupted() && launch::Supervisor::Clock::now() < deadline)
            supervisor.wait(launch::Supervisor::Clock::now() + 10ms);
        if (is_written()) files.push_back(path);
    }
    return files;
}

/// Every rank writes its result file, and rank 0 then shows the job.
int analyze_rank(const AnalyzeOptions& options, const std::vector<ScheduledGroup>& groups, const launch::Rank& rank) {
    const bool names_file = options.json && (options.json == launch::Sink::standard_output ||
                                             view_for_file(*options.json, View::analysis) == View::json);
    const std::string folder =
        options.json && !names_file ? launch::expand_placeholders(*options.json) : launch::unused_rank_folder(rank);
    launch::Sink own_file(launch::rank_file(folder, rank), formats::Format::result, {});
    std::optional<Outputs> outputs;
    if (rank.number == 0) {
        outputs.emplace(options, names_file ? options.json : std::nullopt);
        warn(fmt::format("each rank writes its results to {0}; 'pmugate report {0}' shows them again", folder));
    }
    launch::Supervisor supervisor;
    const results::Run run = Runner(options.launch, supervisor).run_with(groups);
    own_file.finish(run);
    if (!outputs || run.exit_status != 0 || rank.count == 0) return run.exit_status;
    const results::Results job(await_rank_files(folder, rank, supervisor));
    return outputs->write(job.summary(), job.run()) ? 0 : 1;
}

/// Gives a run the roofs of its CPUs, if it has counted anything to hold against them.
void add_roofs(results::Run& run) {
    const auto has_rates = [](const groups::Group& group) {
        using enum results::WellKnownMetric;
        return results::find_well_known(group, flops_dp) || results::find_well_known(group, bandwidth);
    };
    if (run.simulated || run.exit_status != 0 || std::ranges::none_of(run.groups, has_rates)) return;
    try {
        run.roofs = {analysis::ensure_roofs(cpu_ids(run.cpus))};
    } catch (const Error& error) {
        warn(fmt::format("cannot measure the roofs: {}", error.what()));
    }
}

/// Chooses the groups, and settles the mode.
std::vector<ScheduledGroup> choose_groups(launch::LaunchOptions& launch, const std::optional<launch::Rank>& rank) {
    const launch::LaunchOptions prepared = launch::prepared(launch);
    const auto backend = backends::open_default_backend(prepared.mode);
    std::vector<Cpu> cpus;
    // All ranks of a job must count the same groups, on whichever kind of core they run.
    if ((!rank || rank->count == 1) && has_kind(*backend->node().family, CoreKind::performance))
        for (const int cpu : launch::measured_cpus(prepared, *backend)) cpus.push_back(backend->node().cpu(cpu));
    auto groups = analysis::schedule_groups(backend->node(), results::common_kind(cpus).value_or(CoreKind::any));
    // Only perf_event has software events, also where a daemon runs without counters.
    launch.mode = groups.front().name == "SOFTWARE" && !prepared.mode ? backends::Mode::perf : backend->mode();
    // Ranks on the same CPUs would hold the counters that each other's next group needs.
    if (rank && groups.size() > 1 && launch.mode != backends::Mode::perf &&
        launch::ranks_on_node() * std::ssize(launch::measured_cpus(prepared, *backend)) >
            std::ssize(backend->node().cpus)) {
        groups.resize(1);
        if (rank->number == 0)
            warn("the ranks share CPUs, so only one group is counted; for top-down, bind each to cores of its own");
    }
    return groups;
}

int analyze(AnalyzeOptions options) {
    launch::LaunchOptions& launch = options.launch;
    if (launch.command.empty()) throw Error(EINVAL, "there is no program to analyse; name one after the options");
    // Beside the watchdog, the groups that are event strings need a substitute for their cycles, here and in the
    // program.
    ::setenv("PMUGATE_SUBSTITUTES", "1", 1);
    const auto rank = launch::rank_from_environment();
    const auto groups = choose_groups(launch, rank);
    // MPI does not let a rank start twice.
    const bool is_rank = rank && rank->count != 1;
    const bool turns = (options.once || rank) && groups.size() > 1;
    launch.turns_under_markers = turns && launch.mode == backends::Mode::daemon && !options.no_regions;
    launch.auto_regions = turns ? launch.turns_under_markers : !options.no_regions;

    std::optional<Outputs> outputs;
    if (!is_rank) outputs.emplace(options, options.json);
    if (!is_rank || rank->number == 0) {
        if (turns)
            warn(fmt::format("1 run, in which {} groups take turns", groups.size()));
        else if (groups.size() == 1)
            warn(groups.front().name == "SOFTWARE" ? "1 run, with software events only" : "1 run");
        else
            warn(fmt::format("{} runs, one for each group (--once makes one); only the first shows its output",
                             groups.size()));
        if (turns && !launch.auto_regions && !options.no_regions)
            warn("without pmugated, groups cannot take turns inside regions, so the program is counted as a whole");
    }
    if (is_rank) return analyze_rank(options, groups, *rank);

    launch::Supervisor supervisor;
    Runner runner(launch, supervisor);
    results::Run run = turns || rank ? runner.run_with(groups) : runner.run_each(groups);
    if (!options.no_peaks && !supervisor.interrupted()) add_roofs(run);
    const bool written = outputs->write(results::summarise(run), &run);
    return run.exit_status != 0 ? run.exit_status : written && !runner.incomplete && !run.tables.empty() ? 0 : 1;
}

}  // namespace

int analyze_command(launch::Arguments arguments) {
    AnalyzeOptions options;
    launch::LaunchOptions& launch = options.launch;
    launch::CommandLine line("pmugate analyze", "Run a program, and tell what bounds each of its regions.");
    line.program(launch.command, "The program to run, several times unless --once is given");
    launch::declare_cpu_options(line, launch);
    line.flag("--once", options.once, "Run it once, with the groups taking turns; the counts are scaled");
    line.option("-T,--rotate", "TIME", launch.rotation, "With --once: the length of a turn (default: 20ms)");
    line.flag("--no-regions", options.no_regions, "Count the program as a whole");
    line.flag("--no-peaks", options.no_peaks, "Do not measure the roofs of the CPUs where they are not known yet");
    line.flag("--all", options.everything, "Show every region and top-down node, and the source of each verdict");
    line.option("-o,--output", "FILE", options.output, "Write here, not to standard output; .html gives a page");
    line.option("--json", "FILE", options.json, "Also write a result file; under mpirun or srun, it may be a folder");
    line.flag("-f,--force", launch.force, "Take counters that another tool has left running");
    launch::declare_mode_option(line, launch.mode);
    line.example("pmugate analyze ./program", "Its regions, what bounds each, and what to try");
    line.example("pmugate analyze -C S0:0-7 -o run.html --json run.json ./program", "On eight cores, as a page");
    line.example("mpirun -n 64 --bind-to core pmugate analyze ./app", "A parallel job, in one run");
    line.parse(arguments);
    try {
        return analyze(std::move(options));
    } catch (const launch::CannotRun& error) {
        warn(error.what());
        return launch::CannotRun::exit_status;
    }
}

}  // namespace pmugate::tools
