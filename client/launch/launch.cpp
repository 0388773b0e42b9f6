#include "client/launch/launch.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "client/base/log.hpp"
#include "client/launch/group_turns.hpp"
#include "client/launch/job.hpp"
#include "client/launch/marker_channel.hpp"
#include "client/launch/other_programs.hpp"
#include "client/measure/cpu_expression.hpp"
#include "client/results/roof_cache.hpp"
#include "client/results/run.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::launch {
namespace {

/// Whether --perfpid names the process to count, which is then not the program that is started.
bool counts_other_process(const LaunchOptions& options, const backends::Backend& backend) {
    return backend.mode() == backends::Mode::perf && !options.lease.perf.pid.empty();
}

/// Returns the CPUs that the measured program may use. With -p or --perfpid, this process's affinity says nothing
/// of them.
std::vector<int> reachable_cpus(const LaunchOptions& options, const backends::Backend& backend) {
    if (!(counts_other_process(options, backend) || options.process) || options.pinned_cpus)
        return measure::allowed_cpus(backend.node(), options.cpu_options);
    return cpu_ids(backend.node().cpus);
}

std::vector<int> chosen_cpus(const LaunchOptions& options, const Node& node, const std::vector<int>& allowed) {
    const auto& expression = options.pinned_cpus ? options.pinned_cpus : options.measured_cpus;
    auto cpus = expression ? measure::parse_cpu_expression(*expression, node, allowed, options.cpu_options) : allowed;
    const std::size_t threads = options.pinned_cpus && !options.command.empty() ? options.openmp_threads : 0;
    if (threads > cpus.size()) warn(fmt::format("OMP_NUM_THREADS is {}, so threads will share CPUs", threads));
    if (threads > 0 && threads < cpus.size() && options.as_likwid) {
        cpus.resize(threads);
        warn(fmt::format("OMP_NUM_THREADS is {}, so only CPU {} is used", threads, format_cpu_list(cpus)));
    }
    return cpus;
}

/// Throws if the list repeats CPUs only because it is meant for more than this process may use.
void check_room(const LaunchOptions& options, const Node& node, std::span<const int> listed,
                std::span<const int> allowed, std::string_view who) {
    if (listed.size() <= allowed.size()) return;
    const ScopedSilence silence;
    const std::size_t meant = measure::without_repeats(chosen_cpus(options, node, cpu_ids(node.cpus))).size();
    if (meant > allowed.size())
        throw Error(EINVAL,
                    "{} CPUs are selected, but this {} may use only {}: CPU {}; select fewer, or bind it to more",
                    meant, who, allowed.size(), format_cpu_list(allowed));
}

/// Returns the group for a run without -g. Without a PMU, as in most virtual machines, perf mode gets SOFTWARE.
groups::Group default_group(const backends::Backend& backend) {
    try {
        return groups::load_group("SUMMARY", backend.node());
    } catch (const Error&) {
        if (backend.mode() != backends::Mode::perf) throw;
        return groups::load_group("SOFTWARE", backend.node());
    }
}

/// Whether the user has named a group, and the node can count any of it.
bool can_count_named(const LaunchOptions& options, const Node& node) try {
    return !options.groups.empty() && groups::has_usable_event(groups::load_group(options.groups.front(), node));
} catch (const Error&) {
    return false;
}

/// Returns perf_event as a back end if it can count every event of the named groups, and otherwise null.
std::shared_ptr<backends::Backend> perf_if_it_counts_all(const LaunchOptions& options) try {
    const ScopedSilence silence;
    auto perf = backends::open_backend(backends::Mode::perf);
    for (const std::string& name : options.groups)
        if (!groups::first_problem(groups::load_group(name, perf->node())).empty()) return nullptr;
    return perf;
} catch (const Error&) {
    return nullptr;
}

/// Returns the back end. Tools pass --perfpid and the like to likwid-perfctr whatever its mode, so there these flags
/// choose perf_event only if no mode is given and perf_event can count every event.
std::shared_ptr<backends::Backend> backend_for(const LaunchOptions& options) {
    if (!options.mode && has_perf_flags(options))
        if (auto perf = perf_if_it_counts_all(options)) return perf;
    auto backend =
        backends::open_default_backend(options.mode, [&](const Node& node) { return can_count_named(options, node); });
    if (has_perf_flags(options) && backend->mode() != backends::Mode::perf)
        warn_once("--perfpid, --execpid and --perfflags have no effect outside perf mode; whole CPUs are counted");
    return backend;
}

bool lacks_wanted_counts(const results::Run& run) {
    for (const results::Run::Table& table : run.tables) {
        const auto& columns = run.groups[static_cast<std::size_t>(table.group)].columns;
        for (std::size_t at = 0; at < table.counts.values.size(); ++at)
            if (std::isnan(table.counts.values[at]) && !columns[at % columns.size()].implied) return true;
    }
    return false;
}

bool ever_ran(const results::Run& run, int group) {
    return std::ranges::any_of(run.tables, [&](const results::Run::Table& table) {
        return table.group == group && std::ranges::any_of(table.counts.rows, &measure::Counts::Row::took_part);
    });
}

/// Returns the name by which the program's markers find a group. A file gets its whole path, as the program may change
/// its directory first. But `|` separates the names, so a path with one cannot serve.
std::string name_for_program(const std::string& name, const groups::Group& group) {
    if (group.path.empty() || group.path.starts_with('/')) return name;
    const std::string path = std::filesystem::absolute(group.path);
    return path.find('|') == std::string::npos ? path : name;
}

class Launcher {
public:
    Launcher(const LaunchOptions& options, const std::string& library_folder)
        : options_(options),
          attached_(options.process ? std::make_unique<AttachedProcess>(*options.process) : nullptr),
          backend_(backend_for(options)),
          allowed_(reachable_cpus(options, *backend_)),
          listed_(attached_ && !options.measured_cpus ? attached_->cpus()
                                                      : chosen_cpus(options, backend_->node(), allowed_)),
          cpus_(measure::without_repeats(listed_)),
          environment_(options, library_folder, listed_, allowed_) {
        check_room(options, backend_->node(), listed_, allowed_, rank_ ? "rank" : "process");
        if (options.pinned_cpus && !options.command.empty() && cpus_.size() < listed_.size())
            warn_once(fmt::format("the list {} repeats a CPU, so threads will share it", comma_list(listed_)));
        const auto silence = silence_if_marked();
        std::string names;
        for (const std::string& name : options.groups) {
            groups_.push_back(groups::load_named_group(name, backend_->node()));
            names.append(names.empty() ? "" : "|").append(name_for_program(name, groups_.back()));
        }
        if (groups_.empty()) names = groups_.emplace_back(default_group(*backend_)).name;
        if (options.markers) {
            if (rank_ && rank_->count != 1)
                node_store_ = markers::NodeStore::join(
                    fmt::format("{}/{}/{}", results::node_name(), rank_->job, rank_->count), rank_->number);
            environment_.set("LIKWID_EVENTS", names);
            environment_.set("LIKWID_MODE", std::to_string(static_cast<int>(backend_->mode())));
        }
    }

    int run(const std::function<std::vector<Sink>()>& open_sinks) {
        auto measurement = prepare();
        sinks_ = open_sinks();
        warn_of_unmeasured_cpus();

        Supervisor supervisor;
        std::vector<results::Run> runs;
        try {
            for (int number = 1;; ++number) {
                if (options_.repeats > 1) warn(fmt::format("run {} of {}", number, options_.repeats));
                runs.push_back(run_once(*measurement, supervisor, number == 1));
                if (options_.repeats > 1 && (supervisor.interrupted() || runs.back().exit_status != 0))
                    return report_early_end(runs);
                if (number == options_.repeats) break;
                measurement = prepare();
            }
        } catch (const Error& error) {
            if (runs.empty()) throw;
            warn(error.what());
            failed_ = true;
        }
        return report(runs.size() == 1 ? std::move(runs.front()) : results::combine_repeats(runs));
    }

    results::Run measure(Supervisor& supervisor) {
        const auto measurement = prepare();
        warn_of_unmeasured_cpus();
        return run_once(*measurement, supervisor, true);
    }

private:
    /// Silences warnings under -m, because the marked program loads the groups again and prints the same ones.
    /// `MarkerChannel::collect` adds the problems that the program did not meet.
    std::optional<ScopedSilence> silence_if_marked() const {
        return options_.markers ? std::optional<ScopedSilence>(std::in_place) : std::nullopt;
    }

    /// Sets up the measurement. Every group is tried once, so that one that cannot be had fails before the program
    /// runs.
    std::unique_ptr<measure::Measurement> prepare() {
        const auto silence = silence_if_marked();
        auto measurement = std::make_unique<measure::Measurement>(backend_, cpus_);
        // Takes each group back from the measurement, which may have fitted it to the board's memory channels.
        for (groups::Group& group : groups_) group = measurement->group(measurement->add(group, options_.lease));
        for (int id = measurement->group_count(); id-- > 0;) {
            measurement->set_up(id);
            const measure::Plan& plan = measurement->plan(id);
            for (std::size_t event = 0; event < plan.events().size(); ++event)
                groups_[static_cast<std::size_t>(id)].columns[plan.column(event)].follows_threads =
                    measurement->lease()->follows_threads(event);
        }
        return measurement;
    }

    void warn_of_unmeasured_cpus() const {
        if (!options_.measured_cpus || options_.markers || options_.command.empty()) return;
        std::vector<int> others = allowed_;
        std::erase_if(others, [&](int cpu) { return std::ranges::count(cpus_, cpu) != 0; });
        if (!others.empty())
            warn(fmt::format("what the program does on CPU {} is not counted; -C would pin it",
                             format_cpu_list(others)));
    }

    results::Run describe(const measure::Measurement& measurement) const {
        results::Run run = results::describe_run(measurement);
        run.groups = groups_;
        run.command = attached_ ? attached_->command() : options_.command;
        run.job = rank_ ? rank_->job : batch_job();
        run.rank = rank_ ? rank_->number : -1;
        run.ranks = rank_ ? rank_->count : 0;
        run.nameless_launch = rank_ && rank_->nameless_launch;
        if (!run.simulated) run.roofs = results::RoofCache().for_run(cpus_, rank_.has_value());
        return run;
    }

    results::Run run_once(measure::Measurement& measurement, Supervisor& supervisor, bool is_first) {
        // Keeps orphans as descendants, because at each group's turn perf mode attaches anew to those that it finds.
        if (backend_->mode() == backends::Mode::perf && groups_.size() > 1 && !options_.markers)
            Supervisor::adopt_orphans();
        std::optional<MarkerChannel> channel;
        if (options_.markers)
            channel.emplace(measurement, node_store_.get(), options_.temporary_folder).announce(environment_);
        const auto sites =
            options_.auto_regions ? std::make_unique<SiteChannel>(measurement, options_.lease, environment_) : nullptr;
        const auto variables = environment_.entries();
        results::Run run = describe(measurement);
        if (is_first)
            for (Sink& sink : sinks_) sink.begin(run, options_.timeline.has_value());

        const OtherProgramsMeter others(run, counts_other_process(options_, *backend_), attached_.get());
        if (!options_.markers) measurement.start();
        std::optional<GroupTurns> turns;
        if (options_.turns_under_markers) {
            const ScopedSilence silence;
            const auto own = std::make_shared<measure::Measurement>(backend_, cpus_);
            for (const groups::Group& group : groups_) own->add(group, options_.lease);
            turns.emplace(own, channel->store_address());
        }
        const auto began = Supervisor::Clock::now();
        if (attached_) {
            supervisor.attach(*attached_);
            warn(fmt::format("measuring process {} until it ends; Ctrl-C stops sooner", attached_->id()));
        }
        if (!options_.command.empty())
            supervisor.spawn(options_.command, variables, options_.pinned_cpus ? cpus_ : std::vector<int>{});
        std::vector<std::string> failures;
        if (turns)
            failures = turns->run(supervisor, options_.rotation);
        else if (options_.markers)
            supervisor.wait(std::nullopt);
        else
            failures = measure_until_end(measurement, supervisor, options_, sinks_, began);
        run.seconds = std::chrono::duration<double>(Supervisor::Clock::now() - began).count();
        if (!channel) measurement.release();

        run.exit_status = supervisor.exit_status();
        run.problems = measurement.problems();
        for (const std::string& failure : failures) add_once(run.problems, failure);
        incomplete_ = incomplete_ || !failures.empty();
        if (const int signal = supervisor.fatal_signal())
            warn(fmt::format("{} was ended by signal {} ({})", options_.command.front(), signal, ::strsignal(signal)));

        if (channel) {
            const MarkerChannel::Outcome outcome = channel->collect(measurement, run, sites.get());
            incomplete_ |= outcome == MarkerChannel::Outcome::incomplete ||
                           (outcome == MarkerChannel::Outcome::no_region && !options_.as_likwid);
        }
        if (turns) GroupTurns::rename_own_region(run);
        for (int id = 0; !channel && id < measurement.group_count(); ++id)
            run.tables.push_back({.group = id, .counts = measurement.total(id)});
        run.other_programs = others.finish(run);
        return run;
    }

    /// Reports the repeats after one has failed or was interrupted. That run is left out unless it is the only one, as
    /// it did other work than the rest and would spoil their mean.
    int report_early_end(std::vector<results::Run>& runs) {
        const int status = runs.back().exit_status;
        if (runs.size() > 1) runs.pop_back();
        warn(fmt::format("stopped early; the results are of {} of {} runs", runs.size(), options_.repeats));
        results::Run combined = results::combine_repeats(runs);
        combined.exit_status = status;
        failed_ = true;
        return report(std::move(combined));
    }

    int report(results::Run run) {
        // Warns of groups that never ran, unless the output has our own tables, which say so themselves.
        const bool in_tables = std::ranges::count(sinks_, formats::Format::table, &Sink::format) != 0;
        for (int id = 0; !in_tables && !run.tables.empty() && id < std::ssize(run.groups); ++id)
            if (!ever_ran(run, id))
                warn(fmt::format("group {} ({}) never ran; {}", id + 1, run.groups[static_cast<std::size_t>(id)].name,
                                 options_.markers ? "LIKWID_MARKER_SWITCH selects it" : "shorten the turns with -T"));
        // A missing count makes the run incomplete only if -g was given, as the default group takes what it can get. A
        // NaN that no problem explains is not missing: it is a ratio of 0 to 0, on an idle CPU.
        if (!options_.groups.empty() && !run.problems.empty() && lacks_wanted_counts(run)) incomplete_ = true;
        if (run.other_programs && run.other_programs->dominate()) {
            run.problems.push_back(run.other_programs->problem());
            if (!in_tables && !rank_) warn(run.problems.back());
        }
        for (Sink& sink : sinks_) {
            try {
                sink.finish(run);
            } catch (const Error& error) {
                warn(error.what());
                failed_ = true;
            }
        }
        // Incomplete results do not fail a rank that has others beside it. mpirun would end them, and lose their work.
        const bool has_peers = rank_ && rank_->count != 1;
        return run.exit_status != 0 ? run.exit_status : failed_ || (incomplete_ && !has_peers) ? 1 : 0;
    }

    const LaunchOptions& options_;
    const std::optional<Rank> rank_ = rank_from_environment();
    std::unique_ptr<AttachedProcess> attached_;
    std::shared_ptr<backends::Backend> backend_;
    std::vector<int> allowed_, listed_, cpus_;  ///< the last is `listed_` without repeats
    ProgramEnvironment environment_;
    std::vector<groups::Group> groups_;
    std::vector<Sink> sinks_;
    std::unique_ptr<markers::NodeStore> node_store_;
    bool incomplete_ = false, failed_ = false;
};

}  // namespace

LaunchOptions prepared(const LaunchOptions& options) {
    check_launch_options(options);
    set_verbosity(options.verbosity);
    LaunchOptions complete = with_environment(options);
    if (!options.command.empty()) complete.command = runnable_command(options.command, complete.search_path);
    return complete;
}

std::vector<int> measured_cpus(const LaunchOptions& options, const backends::Backend& backend) {
    const ScopedSilence silence;
    return measure::without_repeats(chosen_cpus(options, backend.node(), reachable_cpus(options, backend)));
}

results::Run measure_run(const LaunchOptions& options, const std::string& library_folder, Supervisor& supervisor) {
    return Launcher(prepared(options), library_folder).measure(supervisor);
}

int launch(const LaunchOptions& options, const std::string& library_folder,
           const std::function<std::vector<Sink>()>& open_sinks) {
    try {
        return Launcher(prepared(options), library_folder).run(open_sinks);
    } catch (const CannotRun& error) {
        warn(error.what());
        return CannotRun::exit_status;
    }
}

}  // namespace pmugate::launch
