// The file has a line for each set of CPUs: their list, "busy" or "quiet", and the rates in the order of `Roof`.
#include "client/results/roof_cache.hpp"

#include <cpuid.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "client/base/environment.hpp"
#include "client/base/write_file.hpp"
#include "client/results/run.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::results {
namespace {

constexpr std::size_t most_sets = 256, most_sets_in_result = 8, largest_file = 16 << 20, longest_host = 128;

/// Hashes the CPU's model, the online CPUs and the size of the memory. Host names repeat in containers and clouds.
std::uint32_t hardware_hash() {
    struct sysinfo system {};
    ::sysinfo(&system);
    const std::uint64_t gibibytes = (std::uint64_t{system.totalram} * system.mem_unit + (1U << 29)) >> 30;
    std::string text = fmt::format("{} {}", read_attribute("/sys/devices/system/cpu/online").value_or(""), gibibytes);
    for (const unsigned leaf : {1U, 0x80000002U, 0x80000003U, 0x80000004U}) {
        unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
        __get_cpuid(leaf, &eax, &ebx, &ecx, &edx);
        // Leaf 1 has the signature in EAX, and in EBX the number of the CPU that asks. The others spell the brand.
        text += leaf == 1 ? fmt::format(" {}", eax) : fmt::format(" {} {} {} {}", eax, ebx, ecx, edx);
    }
    return static_cast<std::uint32_t>(std::hash<std::string>{}(text));
}

std::optional<Roofs> parse_line(std::string_view line) {
    const auto words = split(line, ' ');
    if (words.size() != 2 + roof_names.size()) return std::nullopt;
    Roofs roofs{.busy = words[1] != "quiet"};
    for (std::size_t roof = 0; roof < roof_names.size(); ++roof) {
        const auto rate = parse_number<std::uint64_t>(words[2 + roof]);
        if (!rate) return std::nullopt;
        roofs.rates[roof] = static_cast<double>(*rate);
    }
    try {
        roofs.cpus = parse_cpu_list(words[0]);
    } catch (const Error&) {
        return std::nullopt;
    }
    return roofs.cpus.empty() || !std::ranges::is_sorted(roofs.cpus) ? std::nullopt : std::optional(roofs);
}

std::string format_line(const Roofs& roofs) {
    std::string line = format_cpu_list(roofs.cpus) + (roofs.busy ? " busy" : " quiet");
    for (const double rate : roofs.rates) line += fmt::format(" {:.0f}", rate);
    return line + '\n';
}

}  // namespace

RoofCache::RoofCache() {
    const std::string folder = user_cache_folder();
    if (folder.empty()) return;
    std::string host = node_name().substr(0, longest_host);
    std::ranges::replace_if(
        host, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '.'; }, '_');
    path_ = fmt::format("{}/pmugate/roofs-{}-{:08x}", folder, host, hardware_hash());
}

std::vector<Roofs> RoofCache::all() const {
    std::vector<Roofs> known;
    try {
        const std::string text = read_file(path_, largest_file);
        // Skips a last line that has no newline, as it may lack digits too.
        for (const std::string_view line : lines(std::string_view(text).substr(0, text.rfind('\n') + 1))) {
            if (auto roofs = parse_line(line)) known.push_back(std::move(*roofs));
        }
    } catch (const Error&) {
        return {};
    }
    return known;
}

std::vector<Roofs> RoofCache::for_run(std::vector<int> cpus, bool is_rank) const {
    std::ranges::sort(cpus);
    std::vector<Roofs> known = all();
    std::erase_if(known, [&](const Roofs& roofs) {
        return is_rank ? !std::ranges::includes(roofs.cpus, cpus) : roofs.cpus != cpus;
    });
    known.resize(std::min(known.size(), most_sets_in_result));
    return known;
}

Roofs RoofCache::remember(Roofs measured, bool replace) const {
    if (path_.empty()) throw Error(ENOENT, "there is no cache folder; set HOME or XDG_CACHE_HOME");
    const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure) throw Error(failure.value(), "cannot create {}: {}", folder.string(), failure.message());
    // The lock keeps this node's writers apart. Where a file system has no locks, one of two updates may get lost.
    const Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    ::flock(lock.get(), LOCK_EX);

    std::vector<Roofs> known = all();
    if (const auto earlier = roofs_of(known, measured.cpus); earlier && !replace) {
        for (std::size_t roof = 0; roof < roof_names.size(); ++roof) {
            measured.rates[roof] = std::max(measured.rates[roof], earlier->rates[roof]);
        }
        measured.busy &= earlier->busy;
    }
    std::erase_if(known, [&](const Roofs& roofs) { return roofs.cpus == measured.cpus; });
    known.resize(std::min(known.size(), most_sets - 1));
    std::string text = format_line(measured);
    for (const Roofs& roofs : known) text += format_line(roofs);
    replace_file(path_, text);
    return measured;
}

}  // namespace pmugate::results
