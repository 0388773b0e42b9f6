// The markers of a program from Init to Close: what the environment asks for, and where the results go.
#pragma once

#include <atomic>
#include <string>

#include "client/api/likwid/topology.hpp"
#include "client/markers/markers.hpp"
#include "client/markers/short_path.hpp"

namespace pmugate::api {

struct MarkerRun {
    MarkerRun(const std::shared_ptr<measure::Measurement>& measurement, int first_group, std::string file);

    markers::Markers markers;
    markers::Coverage coverage = markers::Coverage::own_cpu;  ///< for regions that ask for no wider one
    std::string path;  ///< of the marker file; empty if the program measures itself and prints a report
    bool pins = false, reported = false;
    int initial_thread = 0;
    std::size_t registered_threads = 1;
    std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
};

/// The markers between Init and Close, or else null. Start and Stop read it without the lock.
extern constinit std::atomic<MarkerRun*> live_markers;

/// Do the work of the markers' Init, Close and WriteFile, and need the library's lock. `open_markers` returns false if
/// the environment asks for no markers. If the first region covers all CPUs, perf_event follows the whole process
/// rather than each thread.
bool open_markers(markers::Coverage first_coverage = markers::Coverage::own_cpu);
void close_markers();
void write_marker_file(const markers::CollectedRegions& collected, const std::string& path);

/// Opens the markers unless that has been tried. It is for the C++ API, which has no Init.
void open_markers_once(markers::Coverage first_coverage);

/// Warns, once, of a marker call before Init or after Close.
void say_why_markers_are_off() noexcept;

/// Start or stop a region for any language's API, when client/markers/short_path.cpp cannot. They return 0 or a
/// negative errno value.
int start_the_long_way(markers::RegionName name, markers::Coverage least) noexcept;
int stop_the_long_way(markers::RegionName name) noexcept;

inline int stop_region(markers::RegionName name) { return markers::stop_or(name, stop_the_long_way); }

}  // namespace pmugate::api
