#include "client/groups/channel_probe.hpp"

#include <emmintrin.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <thread>

#include "client/backends/daemon/remote.hpp"
#include "client/base/log.hpp"
#include "client/base/mapping.hpp"
#include "client/groups/builtin.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::groups {
namespace {

constexpr std::size_t buffer_size = 2 << 20, line_size = 64;

/// A list of CPUs or nodes from the NUMA folder of sysfs; empty if the kernel has none.
std::vector<int> numa_list(const std::string& file) {
    return parse_cpu_list(read_attribute("/sys/devices/system/node/" + file).value_or(""));
}

bool is_on_socket(int numa_node, const Node& node, int socket) {
    return std::ranges::any_of(numa_list(fmt::format("node{}/cpulist", numa_node)), [&](int id) {
        const Cpu* cpu = node.find_cpu(id);
        return cpu != nullptr && cpu->socket == socket;
    });
}

/// Binds the buffer to a NUMA node. False if the cpuset forbids it, or under seccomp, where mbind may be fatal.
bool bind_to_node(char* buffer, int numa_node) {
    constexpr std::size_t word_bits = 64;
    const auto bit = static_cast<std::size_t>(numa_node);
    std::vector<std::uint64_t> mask(bit / word_bits + 1);
    mask.back() = std::uint64_t{1} << bit % word_bits;
    return ::prctl(PR_GET_SECCOMP) <= 0 &&
           ::syscall(SYS_mbind, buffer, buffer_size, MPOL_BIND, mask.data(), mask.size() * word_bits + 1, 0) == 0;
}

/// Makes traffic on the memory of a socket, so that a probe can see which channels have any.
struct MemoryTraffic {
    /// Takes a buffer on each NUMA node of the socket, as far as this process may.
    MemoryTraffic(const Node& node, int socket) {
        const auto add_buffer = [&] { return buffers.emplace_back(map_memory(buffer_size, "a buffer")).get(); };
        const std::vector<int> numa_nodes = numa_list("has_memory");
        if (numa_nodes.size() <= 1)
            add_buffer();
        else
            for (const int numa_node : numa_nodes)
                if (is_on_socket(numa_node, node, socket)) reaches_all_nodes &= bind_to_node(add_buffer(), numa_node);
    }

    /// Reads and writes every line of the buffers once, past the caches, and then waits.
    void run(std::chrono::milliseconds wait) const {
        for (const auto& buffer : buffers) {
            for (std::size_t at = 0; at < buffer_size; at += line_size) buffer.get()[at] = 1;
            for (std::size_t at = 0; at < buffer_size; at += line_size) _mm_clflush(buffer.get() + at);
        }
        _mm_mfence();
        std::this_thread::sleep_for(wait);
    }

    std::vector<std::shared_ptr<char>> buffers;
    bool reaches_all_nodes = true;  ///< each of the socket's NUMA nodes that has memory has a buffer
};

bool is_channel(const events::Column& column) { return column.event.starts_with(channel_event); }

/// Counts four channels from `first` on, while `work` runs. `request` has no events yet.
void count_channels(ChannelCounts& counts, std::size_t first, backends::Backend& backend, LeaseRequest request,
                    const std::function<void()>& work) {
    constexpr std::array<SlotIndex, channel_counters> slots{0, 1, 2, 3};
    for (const SlotIndex n : slots) {
        const std::string event = fmt::format("{}{}:{}{}", channel_event, first + n, channel_counter, n);
        request.events.push_back(events::encode_events(event, backend.node()).front().request);
    }
    const auto lease = backend.acquire(request);
    const auto batch = lease->prepare(slots);
    std::array<std::uint64_t, channel_counters> before{};
    std::ranges::copy(batch->read(), before.begin());
    work();
    const auto after = batch->read();
    for (const SlotIndex n : slots) counts.at(first + n) = counted_between(before.at(n), after[n]);
    if (std::ranges::count(counts, missing) == 0) return;
    const auto missing_reasons = lease->missing_reasons();
    throw Error(EIO, "{}", missing_reasons.empty() ? "a counter was lost" : missing_reasons.front().reason);
}

/// Finds the DRAM channels that the socket of `cpu` uses, by making memory traffic. Throws if the counts do not show.
ChannelUse probe_channels(backends::Backend& backend, const Cpu& cpu, LeaseRequest terms) {
    using namespace std::chrono_literals;
    const MemoryTraffic traffic(backend.node(), cpu.socket);
    terms.cpus = {cpu.id};
    ChannelCounts total{};
    ChannelUse use;
    // A board that does not look full at once gets more time: chance evens out, and the rest of the node's traffic
    // shows memory that the buffers miss.
    for (const auto wait : {0ms, 2ms, 8ms}) {
        ChannelCounts round{};
        for (std::size_t first = 0; first < dram_channels; first += channel_counters)
            count_channels(round, first, backend, terms, [&] { traffic.run(wait); });
        std::ranges::transform(total, round, total.begin(), std::plus{});
        use = channel_use(total);
        // A pair is even if the latest round shows it so. An earlier burst on one channel must not spoil that.
        if (const ChannelUse latest = channel_use(round); latest.busy == use.busy) use.uneven &= latest.uneven;
        if (use.busy.all() && use.uneven.none()) return use;
    }
    // Within one NUMA node, anybody's traffic spreads over all channels.
    constexpr std::uint64_t telling = 1000;
    const bool spread = traffic.buffers.size() == 1 && std::ranges::max(total) >= telling;
    if (use.busy.all() || traffic.reaches_all_nodes || spread) return use;
    throw Error(EACCES, "some are quiet, and this process cannot place memory on all NUMA nodes of the socket");
}

/// Chooses the channels to count. One choice must serve all sockets, as a group has the same columns on each CPU.
ChannelChoice choice_for(backends::Backend& backend, const LeaseRequest& terms) {
    std::map<int, const Cpu*> sockets;
    for (const int id : terms.cpus) sockets.try_emplace(backend.node().cpu(id).socket, &backend.node().cpu(id));

    ChannelCache cache(backend);
    ChannelUse all;
    for (const auto& [socket, cpu] : sockets) {
        auto use = cache.find(socket);
        const auto probe = [&, first = cpu] { return probe_channels(backend, *first, terms); };
        if (!use) {
            use = in_context(probe, "cannot find out which memory channels socket {} uses", socket);
            if (choose_channels(*use)) cache.store(socket, *use);
        }
        all |= *use;
    }
    if (const auto choice = choose_channels(all)) return *choice;
    throw Error(ENOTSUP, "{}", channel_refusal(all));
}

constexpr std::size_t largest_file = 4096;

/// Returns what a cached result is valid for: this boot, and the daemon's socket file, as it may serve another node.
std::string key_of(const backends::Backend& backend) {
    struct stat socket {};
    if (backend.mode() == backends::Mode::daemon) ::stat(backends::socket_path().c_str(), &socket);
    const std::string identity = fmt::format(
        "{} {} {} {} {}.{}", read_attribute("/proc/sys/kernel/random/boot_id").value_or(""), backend.node().brand,
        backend.node().count(&Cpu::socket), socket.st_ino, socket.st_mtim.tv_sec, socket.st_mtim.tv_nsec);
    return fmt::format("{:x}", std::hash<std::string>{}(identity));
}

/// Whether no other user can have written the file. Anybody can create files in its folder.
bool is_private(const Descriptor& file) {
    struct stat status {};
    return ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == ::geteuid() &&
           status.st_nlink == 1 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Locks the file. It gives up after two seconds, as the holder may have been stopped.
bool lock(const Descriptor& file) {
    for (int tries = 0; tries < 2000; ++tries) {
        if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
        if (errno != EWOULDBLOCK) break;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
}

}  // namespace

void fit_to_channels(Group& group, backends::Backend& backend, const LeaseRequest& terms) {
    const auto is_lost = [](const events::Column& column) { return is_channel(column) && !column.problem.empty(); };
    if (group.channels != Group::Channels::assumed || std::ranges::none_of(group.columns, is_channel) ||
        std::ranges::any_of(group.columns, is_lost))
        return;
    try {
        Group fitted = builtin_group(group.name, backend.node(), choice_for(backend, terms)).group.value();
        for (std::size_t n = 0; n < group.columns.size(); ++n)
            if (is_channel(group.columns[n])) group.columns[n] = fitted.columns.at(n);
        group.metrics = std::move(fitted.metrics);
        group.channels = Group::Channels::found;
    } catch (const Error& error) {
        for (events::Column& column : group.columns) {
            if (!is_channel(column)) continue;
            column.request.clear();
            column.problem = error.what();
        }
        group.channels = Group::Channels::unknown;
    }
}

ChannelCache::ChannelCache(const backends::Backend& backend, const std::string& folder) : key_(key_of(backend)) {
    // A node that is simulated in this process is not cached, as no key tells it from the next one.
    if (backend.node().simulated && backend.mode() != backends::Mode::daemon) return;
    const std::string path = fmt::format("{}/pmugate-channels-{}", folder, ::geteuid());
    Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (!is_private(file) || !lock(file)) return;
    file_ = std::move(file);
    text_.resize(largest_file);
    text_.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(file_.get(), text_.data(), text_.size(), 0), 0)));
    text_.erase(text_.rfind('\n') + 1);
}

// Unlocks explicitly. A child that was forked meanwhile shares the lock, so closing would not release it.
ChannelCache::~ChannelCache() {
    if (file_) ::flock(file_.get(), LOCK_UN);
}

std::optional<ChannelUse> ChannelCache::find(int socket) const {
    for (const std::string_view line : split(text_, '\n')) {
        const auto words = split(line, ' ');
        if (words.size() != 4 || words[0] != key_ || parse_number<int>(words[1]) != socket) continue;
        const auto busy = parse_number<std::uint8_t>(words[2], 2), uneven = parse_number<std::uint8_t>(words[3], 2);
        if (busy && uneven) return ChannelUse{*busy, *uneven};
    }
    return std::nullopt;
}

void ChannelCache::store(int socket, const ChannelUse& use) {
    text_ += fmt::format("{} {} {} {}\n", key_, socket, use.busy.to_string(), use.uneven.to_string());
    while (text_.size() > largest_file) text_.erase(0, text_.find('\n') + 1);
    if (file_ && ::ftruncate(file_.get(), 0) == 0) std::ignore = ::pwrite(file_.get(), text_.data(), text_.size(), 0);
}

}  // namespace pmugate::groups
