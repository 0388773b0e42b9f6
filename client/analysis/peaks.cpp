// All threads follow one schedule of short samples by the clock, so none waits for another and the whole takes a fixed
// time. A sample's rate is the sum of the threads' rates within it. Whatever disturbs a thread can only lower that, so
// a roof is the highest rate of its samples.
#include "client/analysis/peaks.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <future>
#include <memory>

#include "client/analysis/peak_kernels.hpp"
#include "client/analysis/peak_sizes.hpp"
#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/base/mapping.hpp"
#include "client/results/roof_cache.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::analysis {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using results::Roof;

/// The schedule goes through all kernels this often, so that a passing disturbance does not cover all samples of one.
constexpr int rounds = 4;
/// The work between two looks at the clock, which takes some tens of microseconds: loops, or bytes by level.
constexpr std::uint64_t flop_loops = 5000;
constexpr Footprints step_bytes = {8 << 20, 2 << 20, 512 << 10, 128 << 10};
constexpr std::size_t page_size = 4096, huge_page_size = 2 << 20;

double seconds_of(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

/// One kernel's turn, which is the same on all threads.
struct Sample {
    Roof roof;
    const FlopKernel* flops;
    const TransferKernel* transfer;
    Clock::duration length;
    bool warms_up;  ///< it does not count, as the caches still hold what the kernel before it left
};

/// One thread's data, in the memory next to its CPU.
class Buffer {
public:
    Buffer(int cpu, const Footprints& footprints) : cpu_(cpu), footprints_(footprints) {
        pin();
        // One huge page is for aligning the data, and one for the gaps between its arrays.
        std::size_t size = std::ranges::max(footprints) + 2 * huge_page_size;
        mapping_ = map_memory(size, fmt::format("{} MiB for CPU {}", size >> 20, cpu));
        void* start = mapping_.get();
        // Ignores a failure, since Linux may be built without huge pages.
        ::madvise(start, size, MADV_HUGEPAGE);
        data_ = static_cast<char*>(std::align(huge_page_size, size - huge_page_size, start, size));
        // Fills the data with bytes other than 0, because some CPUs skip the writing back of zeros.
        std::memset(data_, 0x3f, size);
    }

    void pin() const {
        if (!pin_to(cpu_)) throw_errno(fmt::format("cannot run on CPU {}", cpu_));
    }

    /// Runs a kernel for a moment, and returns the bytes that it loaded and stored.
    double transfer(const TransferKernel& kernel, Roof roof) {
        const std::size_t level = static_cast<std::size_t>(roof) - static_cast<std::size_t>(Roof::l1);
        const std::size_t footprint = footprints_[level];
        const std::size_t length =
            std::max<std::size_t>(footprint / kernel.arrays() / transfer_step, 1) * transfer_step;
        // Arrays start at the same place in their pages, so that no load seems to depend on a recent store.
        const std::size_t stride = (length + page_size - 1) / page_size * page_size;
        const std::size_t passes = std::max<std::size_t>(step_bytes[level] / footprint, 1);
        // Resumes a long array where the last call stopped, as a nearer cache still holds the part before that.
        const std::size_t offset = passes == 1 && next_ < length ? next_ : 0;
        const std::size_t bytes = std::min(length - offset, step_bytes[level]);
        next_ = offset + bytes;
        TransferArrays arrays{};
        for (std::size_t at = 0; at < kernel.arrays(); ++at) arrays[at] = data_ + at * stride + offset;
        kernel.run(arrays, bytes, passes);
        return static_cast<double>(bytes * passes * kernel.traffic());
    }

private:
    int cpu_;
    Footprints footprints_;
    std::size_t next_ = 0;
    std::shared_ptr<char> mapping_;
    char* data_;
};

std::vector<Sample> schedule_of(const std::vector<FlopKernel>& flops, const std::vector<TransferKernel>& transfers,
                                const std::vector<Footprints>& footprints) {
    std::vector<Sample> schedule;
    const auto add = [&](Sample sample, int count) {
        for (int at = 0; at <= count; ++at) {
            sample.warms_up = at == 0;
            schedule.push_back(sample);
        }
    };
    for (int round = 0; round < rounds; ++round) {
        for (const FlopKernel& kernel : flops) add({kernel.roof, &kernel, nullptr, 2ms}, 10);
        for (std::size_t level = 0; level < results::level_names.size(); ++level) {
            if (std::ranges::any_of(footprints, [&](const Footprints& own) { return own[level] == 0; })) continue;
            const Roof roof = results::level_roof(level);
            for (const TransferKernel& kernel : transfers) {
                // Memory's samples are long, so that what the caches gain or lose meanwhile does not matter.
                if (roof == Roof::memory) add({roof, nullptr, &kernel, 15ms}, 2);
                if (roof != Roof::memory && !kernel.streaming) add({roof, nullptr, &kernel, 2ms}, 5);
            }
        }
    }
    return schedule;
}

/// Runs the schedule from the time `end`, and returns this thread's rate in each sample.
std::vector<double> follow(const std::vector<Sample>& schedule, Clock::time_point end, Buffer& buffer) {
    buffer.pin();
    std::vector<double> rates;
    rates.reserve(schedule.size());
    for (const Sample& sample : schedule) {
        end += sample.length;
        const Clock::time_point start = Clock::now();
        Clock::time_point now = start;
        double work = 0;
        for (; now < end; now = Clock::now()) {
            if (sample.transfer) {
                work += buffer.transfer(*sample.transfer, sample.roof);
            } else {
                sample.flops->run(flop_loops);
                work += flop_loops * sample.flops->flops;
            }
        }
        // A thread that came late is charged the whole sample, as the others had its share of memory meanwhile.
        rates.push_back(work / seconds_of(std::max(now - start, sample.length)));
    }
    return rates;
}

/// Calls `task(index)` on `count` threads, and returns the results.
template <typename Task>
auto on_threads(std::size_t count, Task task) {
    std::vector<std::future<decltype(task(0))>> running;
    running.reserve(count);
    for (std::size_t at = 0; at < count; ++at) running.push_back(std::async(std::launch::async, task, at));
    std::vector<decltype(task(0))> values;
    values.reserve(count);
    for (auto& each : running) values.push_back(each.get());
    return values;
}

/// Tells whether other programs ran anywhere on the node, or the threads did not get their CPUs.
class LoadMeter {
public:
    bool was_busy(std::size_t threads) const {
        const LoadMeter now;
        const double wall = seconds_of(now.start_ - start_), own = (now.own_ - own_) / wall;
        const auto online = static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN));
        // An idle node's services take a little, and more on a large node.
        const double others = online - (now.idle_ - idle_) / wall - own, tolerated = std::max(0.2, 0.02 * online);
        return others > tolerated || own < 0.9 * static_cast<double>(threads);
    }

private:
    /// Returns the idle time of all CPUs, or NaN.
    static double idle_seconds() {
        const std::string uptime = read_attribute("/proc/uptime").value_or("");
        return parse_number<double>(split(uptime, ' ').back()).value_or(std::numeric_limits<double>::quiet_NaN());
    }

    Clock::time_point start_ = Clock::now();
    double own_ = static_cast<double>(std::clock()) / CLOCKS_PER_SEC, idle_ = idle_seconds();
};

}  // namespace

results::Roofs measure_roofs(std::vector<int> cpus) {
    std::ranges::sort(cpus);
    cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
    const std::vector<Footprints> footprints = footprints_of(cpus);
    const std::vector<FlopKernel> flops = flop_kernels();
    const std::vector<TransferKernel> transfers = transfer_kernels();
    const std::vector<Sample> schedule = schedule_of(flops, transfers, footprints);
    auto buffers = on_threads(cpus.size(), [&](std::size_t at) { return Buffer(cpus[at], footprints[at]); });

    const LoadMeter load;
    const Clock::time_point start = Clock::now();
    const auto rates = on_threads(cpus.size(), [&](std::size_t at) { return follow(schedule, start, buffers[at]); });
    results::Roofs roofs{.cpus = cpus, .busy = load.was_busy(cpus.size())};
    for (std::size_t at = 0; at < schedule.size(); ++at) {
        if (schedule[at].warms_up) continue;
        double rate = 0;
        for (const std::vector<double>& thread : rates) rate += thread[at];
        roofs[schedule[at].roof] = std::max(roofs[schedule[at].roof], std::round(rate));
    }
    return roofs;
}

results::Roofs remember_roofs(const results::Roofs& measured, bool replace) {
    try {
        return results::RoofCache().remember(measured, replace);
    } catch (const Error& error) {
        warn("the roofs are not remembered: " + printable(error.what()));
        return measured;
    }
}

results::Roofs ensure_roofs(const std::vector<int>& cpus) {
    const auto known = results::roofs_of(results::RoofCache().all(), cpus);
    if (known && !known->busy) return *known;
    warn(fmt::format("measuring the roofs of CPU {}, which takes five seconds{}", format_cpu_list(cpus),
                     known ? "; the node was busy last time" : "; they are remembered"));
    return remember_roofs(measure_roofs(cpus));
}

}  // namespace pmugate::analysis
