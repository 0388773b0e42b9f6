// The access and configuration modules.
#include <likwid.h>
#include <sys/stat.h>

#include "client/api/likwid/library.hpp"
#include "client/api/likwid/sensors.hpp"
#include "client/backends/daemon/remote.hpp"
#include "client/base/log.hpp"
#include "common/base/cpus.hpp"

using namespace pmugate;
using namespace pmugate::api;

void HPMmode(int mode) {
    status([&] {
        if (mode < ACCESSMODE_PERF || mode > ACCESSMODE_DAEMON) return;
        library().mode = static_cast<backends::Mode>(mode);
        // Updates the configuration too, because programs keep the pointer that get_configuration gave them.
        lasting<Likwid_Configuration>().daemonMode = static_cast<AccessMode>(mode);
    });
}

// Only checks that access works. It keeps no connection, which could go stale before a monitor's first interval.
int HPMinit() {
    return status([] { library().node = shared_backend()->node(); });
}

int HPMaddThread(int cpu) {
    return status([&] { current_node().cpu(cpu); });
}

void HPMfinalize() {
    status([] {
        release_sensors(Measure::joules);
        release_sensors(Measure::celsius);
    });
}

void perfmon_setVerbosity(int level) { set_verbosity(level); }

int init_configuration() { return 0; }

int destroy_configuration() { return 0; }

Configuration_t get_configuration() {
    return guarded<Configuration_t>(nullptr, [] {
        return &(lasting<Likwid_Configuration>() = {
                     .daemonPath = interned(backends::socket_path()),
                     .groupPath = interned(groups::group_path()),
                     .daemonMode = static_cast<AccessMode>(chosen_mode().value_or(backends::Mode::daemon)),
                     .maxNumThreads = likwid_getMaxSupportedThreads(),
                     .maxNumNodes = likwid_getMaxSupportedSockets(),
                 });
    });
}

int config_setGroupPath(const char* path) {
    return status([&] {
        struct stat found {};
        if (::stat(given(path, "the group path"), &found) != 0 || !S_ISDIR(found.st_mode))
            throw Error(ENOTDIR, "the group path {} is not a folder", path);
        groups::set_group_path(path);
        lasting<Likwid_Configuration>().groupPath = interned(path);
    });
}

int likwid_getMajorVersion() { return 5; }
int likwid_getBugfixVersion() { return 0; }
int likwid_getNvidiaSupport() { return 0; }
int likwid_getRocmSupport() { return 0; }
int likwid_getSysFeaturesSupport() { return 0; }
int likwid_getMaxSupportedThreads() { return max_cpus; }
// The most NUMA nodes that x86 Linux can have.
int likwid_getMaxSupportedSockets() { return 1024; }
