// The frequency getters, and the refusal of every call that would tune the machine.
#include <likwid.h>

#include "client/api/likwid/library.hpp"
#include "client/api/likwid/sensors.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::api {
namespace {

std::optional<std::string> cpu_attribute(std::string_view path) {
    return read_attribute(fmt::format("/sys/devices/system/cpu/{}", path));
}

std::optional<std::string> cpufreq_attribute(int cpu, std::string_view name) {
    return cpu_attribute(fmt::format("cpu{}/cpufreq/{}", cpu, name));
}

std::uint64_t as_khz(const std::optional<std::string>& text) {
    return parse_number<std::uint64_t>(trim(text.value_or(""))).value_or(0);
}

[[noreturn]] void throw_unreported(int cpu, std::string_view name) {
    throw Error(ENODEV, "the kernel reports no {} for CPU {}; its cpufreq driver, if any, does not offer it", name,
                cpu);
}

std::uint64_t cpu_frequency(int cpu, std::string_view name) {
    return guarded<std::uint64_t>(0, [&] {
        if (const auto khz = cpu_khz(cpu, name)) return khz;
        throw_unreported(cpu, name);
    });
}

std::uint64_t uncore_frequency(int socket, std::string_view name) {
    return guarded<std::uint64_t>(0, [&] {
        if (const auto khz = uncore_khz(socket, name)) return khz / 1000;
        throw Error(ENODEV, "the kernel reports no uncore {} for socket {}; on Intel, load intel_uncore_frequency",
                    name, socket);
    });
}

std::string cpufreq_text(int cpu, std::string_view name) {
    if (const auto text = cpufreq_attribute(cpu, name)) return std::string(trim(*text));
    throw_unreported(cpu, name);
}

char* cpufreq_copy(int cpu, std::string_view name) {
    return guarded<char*>(nullptr, [&] { return malloced(cpufreq_text(cpu, name)); });
}

}  // namespace

std::uint64_t cpu_khz(int cpu, std::string_view name) { return as_khz(cpufreq_attribute(cpu, name)); }

std::uint64_t uncore_khz(int socket, std::string_view name) {
    return as_khz(cpu_attribute(fmt::format("intel_uncore_frequency/package_{:02}_die_00/{}", socket, name)));
}

}  // namespace pmugate::api

using namespace pmugate;
using namespace pmugate::api;

int freq_init() { return 0; }
void freq_finalize() {}

std::uint64_t freq_getCpuClockCurrent(int cpu) { return cpu_frequency(cpu, "scaling_cur_freq"); }
std::uint64_t freq_getCpuClockMin(int cpu) { return cpu_frequency(cpu, "scaling_min_freq"); }
std::uint64_t freq_getCpuClockMax(int cpu) { return cpu_frequency(cpu, "scaling_max_freq"); }
std::uint64_t freq_getConfCpuClockMin(int cpu) { return cpu_frequency(cpu, "cpuinfo_min_freq"); }
std::uint64_t freq_getConfCpuClockMax(int cpu) { return cpu_frequency(cpu, "cpuinfo_max_freq"); }
std::uint64_t freq_getUncoreFreqMin(int socket) { return uncore_frequency(socket, "min_freq_khz"); }
std::uint64_t freq_getUncoreFreqMax(int socket) { return uncore_frequency(socket, "max_freq_khz"); }
std::uint64_t freq_getUncoreFreqCur(int socket) { return uncore_frequency(socket, "current_freq_khz"); }

std::uint64_t freq_getCpuClockBase(int cpu) {
    return guarded<std::uint64_t>(0, [&] {
        const auto khz = cpu_khz(current_node().cpu(cpu).id, "base_frequency");
        return khz != 0 ? khz : static_cast<std::uint64_t>(current_node().nominal_hz / 1000);
    });
}

int freq_getTurbo(int cpu) {
    return status([&] {
        if (const auto off = cpu_attribute("intel_pstate/no_turbo")) return *off == "0";
        if (const auto on = cpu_attribute("cpufreq/boost")) return *on == "1";
        return cpufreq_text(cpu, "boost") == "1";
    });
}

char* freq_getGovernor(int cpu) { return cpufreq_copy(cpu, "scaling_governor"); }
char* freq_getAvailGovs(int cpu) { return cpufreq_copy(cpu, "scaling_available_governors"); }
char* freq_getAvailFreq(int cpu) { return cpufreq_copy(cpu, "scaling_available_frequencies"); }

std::uint64_t freq_setCpuClockMin(int, std::uint64_t) { return std::uint64_t(refuse_tuning("frequencies")); }
std::uint64_t freq_setCpuClockMax(int, std::uint64_t) { return std::uint64_t(refuse_tuning("frequencies")); }
int freq_setTurbo(int, int) { return refuse_tuning("frequencies"); }
int freq_setGovernor(int, const char*) { return refuse_tuning("frequencies"); }
int freq_setUncoreFreqMin(int, std::uint64_t) { return refuse_tuning("frequencies"); }
int freq_setUncoreFreqMax(int, std::uint64_t) { return refuse_tuning("frequencies"); }
int power_limitSet(int, PowerType, double, double, int) { return refuse_tuning("power limits"); }
int power_limitGet(int, PowerType, double*, double*) { return refuse_tuning("power limits"); }
int power_limitState(int, PowerType) { return refuse_tuning("power limits"); }
