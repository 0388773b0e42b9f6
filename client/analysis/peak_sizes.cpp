#include "client/analysis/peak_sizes.hpp"

#include <algorithm>
#include <filesystem>

#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::analysis {
namespace {

/// The data for measuring memory is 16 times the size of the caches, or down to 4 times if memory or time is short. A
/// cache that does not evict its oldest line still serves some of the accesses, about one in 16 or in 4.
constexpr std::size_t wanted_multiple = 16, least_multiple = 4;
/// The least that all threads go through in memory, for a node that does not tell its caches.
constexpr std::size_t least_memory = std::size_t{512} << 20;
/// The bytes that one thread can fill in about a second.
constexpr std::size_t quick_to_fill = std::size_t{2} << 30;

/// Parses the number at the start of a text such as "48K".
std::optional<std::size_t> leading_number(std::string_view text) {
    text = trim(text);
    return parse_number<std::size_t>(text.substr(0, text.find_first_not_of("0123456789")));
}

/// Returns the part of each data cache that `cpu` has for itself while all of `cpus` run; 0 for a level that is absent.
std::array<std::size_t, 3> cache_shares(int cpu, std::span<const int> cpus, const std::string& root) {
    std::array<std::size_t, 3> shares{};
    for (int index = 0;; ++index) {
        const auto attribute = [&](std::string_view name) {
            return read_attribute(
                       fmt::format("{}/sys/devices/system/cpu/cpu{}/cache/index{}/{}", root, cpu, index, name))
                .value_or("");
        };
        const auto level = leading_number(attribute("level")), kibibytes = leading_number(attribute("size"));
        if (!level || !kibibytes) return shares;
        if (*level < 1 || *level > shares.size() || attribute("type") == "Instruction") continue;
        const auto sharers = std::ranges::count_if(parse_cpu_list(attribute("shared_cpu_list")),
                                                   [&](int other) { return std::ranges::count(cpus, other) != 0; });
        shares[*level - 1] = (*kibibytes << 10) / std::max<std::size_t>(static_cast<std::size_t>(sharers), 1);
    }
}

/// Returns the memory that the node has free, or the lowest limit of the process's control groups if that is less.
std::size_t available_memory(const std::string& root) {
    constexpr std::size_t largest_file = 1 << 20;
    std::size_t available = SIZE_MAX;
    const auto each_line = [&](const char* path, auto take) {
        if (!std::filesystem::exists(root + path)) return;
        const std::string text = read_file(root + path, largest_file);
        for (const std::string_view line : lines(text)) take(split(line, ':'));
    };
    each_line("/proc/meminfo", [&](const auto& fields) {
        if (fields.size() == 2 && fields[0] == "MemAvailable") available = leading_number(fields[1]).value_or(0) << 10;
    });
    // A line is "0::/path" for version 2 of control groups, and "4:memory:/path" for version 1.
    each_line("/proc/self/cgroup", [&](const auto& fields) {
        if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) return;
        for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
            const auto limit = read_attribute(fmt::format("{}/sys/fs/cgroup/{}{}/{}", root, fields[1], group.string(),
                                                          fields[1].empty() ? "memory.max" : "memory.limit_in_bytes"));
            available = std::min(available, leading_number(limit.value_or("")).value_or(SIZE_MAX));
            if (!group.has_relative_path()) return;
        }
    });
    return available;
}

}  // namespace

std::vector<Footprints> footprints_of(std::span<const int> cpus, const std::string& root) {
    const std::size_t affordable = available_memory(root) / 2 / cpus.size();
    std::vector<Footprints> all;
    for (const int cpu : cpus) {
        const auto [l1, l2, l3] = cache_shares(cpu, cpus, root);
        // An L3 that holds what the L2 has evicted may be the smaller of the two, so the L2 counts as room.
        const std::size_t in_l3 = l2 + std::min(3 * l2, l3 / 2);
        const std::size_t caches = l2 + l3, least = least_memory / cpus.size();
        const std::size_t wanted =
            std::max({std::min(wanted_multiple * caches, quick_to_fill), least_multiple * caches, least});
        const std::size_t in_memory = std::min(affordable, wanted);
        const bool enough = in_memory >= (caches == 0 ? least : least_multiple * caches);
        all.push_back({l1 / 2, l2 / 2 > l1 ? l2 / 2 : 0, 4 * in_l3 > 5 * l2 ? in_l3 : 0, enough ? in_memory : 0});
    }
    return all;
}

}  // namespace pmugate::analysis
