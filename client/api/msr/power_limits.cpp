#include "client/api/msr/power_limits.hpp"

#include <map>

#include "client/api/msr/session.hpp"
#include "common/base/files.hpp"
#include "common/base/folder.hpp"
#include "common/base/text.hpp"

namespace pmugate::api {
namespace {

/// Returns the path of the zone in `folder` that has this name, or "". A zone's number tells nothing of what it is.
std::string zone_named(const std::string& folder, const std::string& name) {
    for (const std::string& entry : list_folder(folder))
        if (entry.starts_with("intel-rapl:") && read_attribute(fmt::format("{}/{}/name", folder, entry)) == name)
            return fmt::format("{}/{}", folder, entry);
    return "";
}

std::string find_zone(int cpu, bool of_dram) {
    const auto number = [&](std::string_view name) {
        return read_attribute(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name)).value_or("?");
    };
    const std::string all = "/sys/class/powercap", name = "package-" + number("physical_package_id");
    std::string zone = zone_named(all, name);
    if (zone.empty()) zone = zone_named(all, name + "-die-" + number("die_id"));
    return of_dram && !zone.empty() ? zone_named(zone, "dram") : zone;
}

/// Reads limits into those of the caller's structs that are not null.
int get_limits(unsigned socket, std::initializer_list<std::pair<rapl_limit*, PowerLimit>> wanted) {
    for (const auto& [place, limit] : wanted) give(place, {0, unknown, unknown});
    return in_session([&](MsrSession& session) {
        const std::vector<int>& cpus = session.energy.cpus();
        const int cpu = cpus[index_below(cpus.size(), static_cast<int>(socket), "socket")];
        for (const auto& [place, limit] : wanted)
            if (place != nullptr) *place = read_power_limit(cpu, limit);
    });
}

}  // namespace

rapl_limit read_power_limit(int cpu, PowerLimit limit) {
    const bool of_dram = limit == PowerLimit::dram;
    std::string& zone = lasting<std::map<std::pair<int, bool>, std::string>>()[{cpu, of_dram}];
    if (zone.empty()) zone = find_zone(cpu, of_dram);
    const auto millionths = [&](std::string_view name) {
        const std::string path =
            fmt::format("{}/constraint_{}_{}", zone, limit == PowerLimit::short_term ? 1 : 0, name);
        const auto number = parse_number<std::uint64_t>(zone.empty() ? "" : read_attribute(path).value_or(""));
        if (number) return static_cast<double>(*number) / 1e6;
        zone.clear();
        throw Error(ENODEV,
                    "the kernel shows no such {} power limit for CPU {} in /sys/class/powercap; on Intel, load "
                    "intel_rapl_msr",
                    of_dram ? "DRAM" : "package", cpu);
    };
    return {0, millionths("power_limit_uw"), millionths("time_window_us")};
}

}  // namespace pmugate::api

using namespace pmugate;
using namespace pmugate::api;

int get_pkg_rapl_limit(unsigned socket, rapl_limit* limit1, rapl_limit* limit2) {
    return get_limits(socket, {{limit1, PowerLimit::long_term}, {limit2, PowerLimit::short_term}});
}

int get_dram_rapl_limit(unsigned socket, rapl_limit* limit) { return get_limits(socket, {{limit, PowerLimit::dram}}); }

void dump_rapl_limit(rapl_limit* limit, FILE* writedest) {
    status([&] {
        const auto [bits, watts, seconds] = *given(limit, "the limit");
        print(writedest, fmt::format("bits    = {:x}\nseconds = {:f}\nwatts   = {:f}\n", bits, seconds, watts));
    });
}
