// What `pmugate stat` and likwid-perfctr both ask of a launch, and the flags that they share.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/launch/command_line.hpp"
#include "client/measure/cpu_expression.hpp"
#include "client/measure/measurement.hpp"

namespace pmugate::launch {

struct LaunchOptions {
    using Duration = std::chrono::nanoseconds;

    std::optional<std::string> measured_cpus, pinned_cpus;  ///< -c and -C
    std::vector<std::string> groups;                        ///< none: the default group
    std::vector<std::string> command;
    std::optional<pid_t> process;  ///< -p
    bool markers = false, force = false;
    bool regions_cover_all_cpus = false, rdpmc = false;
    bool auto_regions = false;         ///< `with_environment` then sets `markers`
    bool turns_under_markers = false;  ///< in daemon mode: the launcher switches the groups of a marked program
    std::optional<std::string> skip_mask;
    std::optional<Duration> timeline, duration;
    Duration rotation{};
    int verbosity = 0;
    int repeats = 1;

    std::optional<backends::Mode> mode;
    std::optional<std::string> perf_pid, perf_flags;
    bool perf_exec = false;

    // Set by `with_environment`.
    measure::LeaseOptions lease;
    measure::CpuOptions cpu_options;
    std::size_t openmp_threads = 0;  ///< 0 if OMP_NUM_THREADS does not tell
    std::string search_path, temporary_folder;

    /// Follows LIKWID: it cuts the CPU list to OMP_NUM_THREADS, drops a timeline's last, partial interval, ignores
    /// perf's flags in other modes, and succeeds if the markers are closed with no region.
    bool as_likwid = false;
};

/// Whether --perfpid, --execpid or --perfflags is given.
bool has_perf_flags(const LaunchOptions& options);

/// This node's groups, for shell completion.
std::vector<std::string> known_group_names();

/// Declares -M.
void declare_mode_option(CommandLine& line, std::optional<backends::Mode>& mode);

/// Declares -C and -c.
void declare_cpu_options(CommandLine& line, LaunchOptions& options);

/// Declares the shared flags. `options.rotation` must already hold its default.
void declare_launch_options(CommandLine& line, LaunchOptions& options);

/// Throws if options clash or something is missing.
void check_launch_options(const LaunchOptions& options);

/// Completes the options from the environment, where the command line takes precedence.
LaunchOptions with_environment(LaunchOptions options);

}  // namespace pmugate::launch
