// Reads the environment variables that steer a measurement. Only the C APIs and the tools' commands call this; they
// pass the results down, so that a measurement depends on its arguments alone.
#pragma once

#include "client/measure/cpu_expression.hpp"
#include "client/measure/measurement.hpp"

namespace pmugate::measure {

/// Reads LIKWID_MODE. A value that is no mode is ignored, with a warning.
std::optional<backends::Mode> mode_from_environment();

/// Reads LIKWID_FORCE, PMUGATE_YIELD, PMUGATE_SUBSTITUTES, LIKWID_PERF_PID, LIKWID_PERF_EXECPID and LIKWID_PERF_FLAGS.
LeaseOptions lease_options_from_environment();

/// Reads LIKWID_IGNORE_CPUSET and LIKWID_SILENT.
CpuOptions cpu_options_from_environment();

}  // namespace pmugate::measure
