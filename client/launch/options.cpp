#include "client/launch/options.hpp"

#include <algorithm>

#include "client/base/environment.hpp"
#include "client/events/options.hpp"
#include "client/groups/group.hpp"
#include "client/measure/environment.hpp"

namespace pmugate::launch {

bool has_perf_flags(const LaunchOptions& options) {
    return options.perf_pid || options.perf_exec || options.perf_flags;
}

std::vector<std::string> known_group_names() { return groups::group_names(backends::node_for_listing()); }

void declare_mode_option(CommandLine& line, std::optional<backends::Mode>& mode) {
    const auto take_mode = [&mode](const std::string& text) {
        mode = backends::parse_mode(text);
        if (!mode) throw Error(EINVAL, "'{}' is not one of {}", text, backends::mode_choices);
    };
    line.parsed_option("-M,--mode", "MODE", take_mode, "daemon (1), direct (0) or perf (-1)").candidates = [] {
        return std::vector<std::string>{"daemon", "direct", "perf"};
    };
}

void declare_cpu_options(CommandLine& line, LaunchOptions& options) {
    line.option("-C,--pin", "CPUS", options.pinned_cpus, "Measure these CPUs, and pin the program's threads to them");
    line.option("-c,--cpus", "CPUS", options.measured_cpus, "Measure these CPUs (default: all that are allowed)");
}

void declare_launch_options(CommandLine& line, LaunchOptions& options) {
    line.program(options.command, "The program to run and measure");
    line.option("-g,--group", "GROUP", options.groups, "A group, or a list of events; several take turns").candidates =
        known_group_names;
    declare_cpu_options(line, options);
    line.flag("-m,--marker", options.markers, "Measure the regions that the program marks");
    line.flag("--rdpmc", options.rdpmc, "With -m: threads read their own core counters, with no system call");
    line.option("-t,--timeline", "TIME", options.timeline, "Write the values of every interval, such as 100ms");
    line.option("-S,--duration", "TIME", options.duration, "Measure for this long, with no program");
    line.option("-T,--rotate", "TIME", options.rotation,
                fmt::format("How long each of several groups runs in its turn (default: {}s)",
                            std::chrono::duration<double>(options.rotation).count()));
    line.option("-s,--skip", "HEX", options.skip_mask, "With -C: bit n leaves the nth new thread unpinned");
    line.flag("-f,--force", options.force, "Take counters that another tool has left running");
    declare_mode_option(line, options.mode);
    line.option("--perfpid", "PID", options.perf_pid, "perf mode: count only this process");
    line.flag("--execpid", options.perf_exec, "perf mode: count only the program");
    line.option("--perfflags", "HEX", options.perf_flags, "perf mode: flags for perf_event_open");
    line.option("-V,--verbose", "LEVEL", options.verbosity, "Say more on standard error, from 0 to 3");
}

void check_launch_options(const LaunchOptions& options) {
    const auto refuse = [](bool clash, std::string_view text) {
        if (clash) throw Error(EINVAL, "{}", text);
    };
    const bool has_program = !options.command.empty();
    refuse(options.measured_cpus && options.pinned_cpus, "give either -c, which measures, or -C, which also pins");
    const bool has_regions = options.markers || options.auto_regions;
    refuse(options.markers && (options.timeline || options.duration), "-m cannot be combined with -t or -S");
    refuse(options.auto_regions && (options.timeline || options.duration), "--auto cannot be combined with -t or -S");
    refuse(options.regions_cover_all_cpus && !has_regions, "--all-cpus is about regions, so it needs -m");
    refuse(options.rdpmc && !has_regions, "--rdpmc is about regions, so it needs -m");
    refuse(options.duration && has_program, "-S measures with no program; leave out one of the two");
    refuse(options.process && has_program, "-p measures a running process; leave out that or the program");
    refuse(options.process && (has_regions || options.pinned_cpus || options.repeats > 1 || options.perf_pid),
           "-p cannot be combined with -m, --auto, -C, --repeat or --perfpid");
    refuse(!has_program && !options.process && !options.duration && !options.timeline,
           "there is no program to run; name one after the options, or measure for a time with -S");
    refuse(options.repeats < 1, "--repeat needs a number from 1");
    refuse(options.repeats > 1 && options.timeline, "--repeat cannot be combined with -t");
    refuse(options.verbosity < 0 || options.verbosity > 3, "-V takes a level from 0 to 3");
    refuse(options.skip_mask && !events::parse_hex(*options.skip_mask),
           "-s takes a hex mask of up to 64 bits, such as 0x1");
    refuse(options.skip_mask && !options.pinned_cpus && !options.as_likwid,
           "-s leaves threads unpinned, so it needs -C, which pins them");
    // likwid-perfctr may yet ignore these flags. If it does not, perf mode checks them.
    if (!options.as_likwid) {
        refuse(has_perf_flags(options) && options.mode.value_or(backends::Mode::perf) != backends::Mode::perf,
               "--perfpid, --execpid and --perfflags work only in perf mode; leave out -M");
        refuse(options.perf_pid && options.perf_exec, "give either --perfpid or --execpid");
        refuse(options.perf_exec && !has_program, "--execpid needs a program");
    }
    refuse(has_regions &&
               std::ranges::any_of(options.groups,
                                   [](const std::string& group) { return group.find('|') != std::string::npos; }),
           "with -m, a group's name cannot hold '|'; give -g once for each group");
}

LaunchOptions with_environment(LaunchOptions options) {
    options.markers |= options.auto_regions;
    if (has_perf_flags(options) && !options.as_likwid) options.mode = backends::Mode::perf;
    if (!options.mode) options.mode = measure::mode_from_environment();
    options.cpu_options = measure::cpu_options_from_environment();
    options.openmp_threads = parse_number<std::size_t>(trim(environment_variable("OMP_NUM_THREADS"))).value_or(0);
    const char* search_path = std::getenv("PATH");
    options.search_path = search_path != nullptr ? search_path : "/bin:/usr/bin";
    const std::string folder = environment_variable("TMPDIR");
    options.temporary_folder = folder.starts_with('/') ? folder : "/tmp";
    measure::LeaseOptions& lease = options.lease = measure::lease_options_from_environment();
    lease.force |= options.force;
    lease.subject = options.command.empty() ? Subject::node : options.markers ? Subject::markers : Subject::children;
    lease.perf = {options.perf_pid.value_or(lease.perf.pid), options.perf_flags.value_or(lease.perf.flags),
                  options.perf_exec || lease.perf.program_only};
    // With flags, --perfpid may name a cgroup.
    if (options.perf_pid && options.command.empty() && lease.perf.flags.empty() && !options.as_likwid)
        options.process = parse_number<pid_t>(*options.perf_pid);
    if (options.process) lease.perf.pid = std::to_string(*options.process);
    return options;
}

}  // namespace pmugate::launch
