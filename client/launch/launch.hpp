// Measures a program or a stretch of time, and writes the results. `pmugate stat` and likwid-perfctr both use it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "client/launch/child.hpp"
#include "client/launch/options.hpp"
#include "client/launch/sink.hpp"
#include "client/measure/measurement.hpp"

namespace pmugate::launch {

/// Returns the program's exit status or, where that is 0 and something could not be measured or written, 1. Throws only
/// before the program has started. `library_folder` holds our liblikwid and the pin library. `open_sinks` is called
/// once all else has been found in order.
int launch(const LaunchOptions& options, const std::string& library_folder,
           const std::function<std::vector<Sink>()>& open_sinks);

/// Checks the options and the program, and completes the options from the environment. Throws `CannotRun` or `Error`.
LaunchOptions prepared(const LaunchOptions& options);

/// Returns the CPUs that `prepared` options measure.
std::vector<int> measured_cpus(const LaunchOptions& options, const backends::Backend& backend);

/// Runs the program once and returns what was measured, for a caller that writes the results itself. Throws only before
/// the program has started.
results::Run measure_run(const LaunchOptions& options, const std::string& library_folder, Supervisor& supervisor);

/// Measures until the program has ended, the time is up or a signal has come, then stops the measurement. Whatever
/// fails, a program is left to run to its end; the causes are printed as warnings, and returned. A timeline that loses
/// its counters shows a gap, and asks for them again.
std::vector<std::string> measure_until_end(measure::Measurement& measurement, Supervisor& supervisor,
                                           const LaunchOptions& options, std::span<Sink> sinks,
                                           Supervisor::Clock::time_point began);

}  // namespace pmugate::launch
