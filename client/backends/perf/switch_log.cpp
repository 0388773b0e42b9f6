// Counts the context switches of many threads, from one ring per CPU. A migration shows as a thread's next record in
// another ring, so every CPU is logged, measured or not.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <chrono>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "client/backends/perf/switches.hpp"
#include "client/base/helper_thread.hpp"
#include "client/base/private_descriptor.hpp"

namespace pmugate::backends {
namespace {

class SwitchLog {
public:
    SwitchLog(perf::PerfKernel& kernel, std::span<const perf::PerfPlace> threads, const Node& node)
        : totals_(static_cast<std::size_t>(node.cpus.back().id + 1) * switch_totals) {
        if (!wakeups_ || !stop_) throw_errno("cannot watch the log of context switches");
        wake_on(stop_.get());
        // The thread starts before the events are opened, or it would inherit them.
        drainer_.emplace([this] { drain_until_stopped(); });
        try {
            const std::scoped_lock lock(mutex_);
            for (const Cpu& cpu : node.cpus) open_ring(kernel, threads, cpu.id);
            for (const int event : to_enable_) kernel.enable(event, true);
        } catch (...) {
            stop();
            throw;
        }
    }
    ~SwitchLog() {
        if (!process_.is_inherited()) stop();
    }

    std::size_t size() const { return totals_.size(); }

    perf::ReadProblem read(std::vector<std::uint64_t>& totals) noexcept {
        if (process_.is_inherited() || !wakeups_.is_intact()) return perf::ReadProblem::unreadable;
        const std::scoped_lock lock(mutex_);
        drain();
        std::ranges::copy(totals_, totals.begin());
        return overrun_ ? perf::ReadProblem::overrun : perf::ReadProblem::none;
    }

private:
    /// The bounds of a ring's size. The upper one is half of what the kernel lets a user lock per CPU by default.
    static constexpr std::size_t most_pages = 64, fewest_pages = 4;

    struct Ring {
        int cpu;
        perf::PerfPages pages;
    };
    struct Record {
        std::uint64_t time;
        std::uint32_t thread;
        int cpu;
        perf_event_header header;
    };

    void stop() noexcept {
        stopping_ = true;
        if (stop_.is_intact()) ::eventfd_write(stop_.get(), 1);
    }

    void wake_on(int file) {
        // It is edge-triggered, because the event of a thread that has ended stays ready for ever.
        epoll_event interest{EPOLLIN | EPOLLET, {.fd = file}};
        if (::epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, file, &interest) != 0)
            throw_errno("cannot watch the log of context switches");
    }

    void open_ring(perf::PerfKernel& kernel, std::span<const perf::PerfPlace> threads, int cpu) {
        int owner = -1;
        for (perf::PerfPlace place : threads) {
            place.cpu = cpu;
            perf_event_attr attributes = switch_attributes(place);
            attributes.task = true;
            attributes.sample_id_all = true;
            attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
            attributes.use_clockid = true;
            attributes.clockid = CLOCK_MONOTONIC;
            attributes.watermark = true;
            attributes.wakeup_watermark = fewest_pages * perf::perf_page_size / 2;
            auto event = kernel.open(attributes, place, -1);
            if (!event && errno == ESRCH) continue;
            if (!event) throw_errno("the kernel does not log context switches");
            if (owner < 0) {
                owner = event->get();
                rings_.push_back({cpu, map_ring(kernel, owner)});
            } else if (::ioctl(event->get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) {
                throw_errno("cannot join the logs of context switches");
            }
            wake_on(event->get());
            if (!place.on_exec) to_enable_.push_back(event->get());
            events_.push_back(std::move(event));
        }
    }

    perf::PerfPages map_ring(perf::PerfKernel& kernel, int event) {
        for (; ring_pages_ >= fewest_pages; ring_pages_ /= 2)
            if (perf::PerfPages pages = kernel.map(event, ring_pages_, true)) return pages;
        refuse_ring();
    }

    void drain_until_stopped() noexcept {
        // Nothing can wake this thread once the program has closed the descriptors, so it looks every second.
        for (std::array<epoll_event, 64> ready{}; !stopping_ && wakeups_.is_intact();) {
            if (::epoll_wait(wakeups_.get(), ready.data(), ready.size(), 1000) <= 0) continue;
            const std::scoped_lock lock(mutex_);
            drain();
        }
    }

    void drain() noexcept {
        // Counts only the records up to now. A later one may follow a record that reached its ring after that was read.
        const auto now = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch());
        try {
            records_.clear();
            for (const Ring& ring : rings_) collect(ring, static_cast<std::uint64_t>(now.count()));
            std::ranges::stable_sort(records_, {}, &Record::time);
            for (const Record& record : records_) count(record);
        } catch (const std::bad_alloc&) {
            overrun_ = true;
        }
    }

    void collect(const Ring& ring, std::uint64_t until) {
        perf_event_mmap_page& page = *ring.pages;
        const auto* words = reinterpret_cast<const std::uint64_t*>(reinterpret_cast<char*>(&page) + page.data_offset);
        const auto word_at = [&](std::uint64_t offset) { return words[offset % page.data_size / sizeof *words]; };
        const std::uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
        const std::uint64_t first = page.data_tail;
        std::uint64_t tail = first;
        while (tail < head) {
            const auto header = std::bit_cast<perf_event_header>(word_at(tail));
            const std::uint64_t end = tail + header.size;  // each record ends in process, thread and time
            if (word_at(end - 8) > until) break;
            records_.push_back(
                {word_at(end - 8), static_cast<std::uint32_t>(word_at(end - 16) >> 32), ring.cpu, header});
            tail = end;
        }
        // A nearly full ring counts as overrun: the kernel reports a loss only with a next record, if one comes.
        constexpr std::uint64_t longest_record = 64;
        overrun_ |= head - first + longest_record > page.data_size;
        __atomic_store_n(&page.data_tail, tail, __ATOMIC_RELEASE);
    }

    void count(const Record& record) {
        overrun_ |= record.header.type == PERF_RECORD_LOST;
        if (record.header.type == PERF_RECORD_EXIT) last_cpu_.erase(record.thread);
        if (record.header.type != PERF_RECORD_SWITCH) return;
        std::uint64_t* totals = &totals_[static_cast<std::size_t>(record.cpu) * switch_totals];
        if ((record.header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0) ++totals[total_switches];
        int& last = last_cpu_.try_emplace(record.thread, record.cpu).first->second;
        if (std::exchange(last, record.cpu) != record.cpu) ++totals[total_migrations];
    }

    const ProcessMark process_;
    const PrivateDescriptor wakeups_{Descriptor(::epoll_create1(EPOLL_CLOEXEC))},
        stop_{Descriptor(::eventfd(0, EFD_CLOEXEC))};
    std::atomic<bool> stopping_ = false;
    std::vector<std::unique_ptr<perf::EventFile>> events_;
    std::vector<int> to_enable_;
    std::size_t ring_pages_ = most_pages;

    std::mutex mutex_;
    std::vector<Ring> rings_;
    std::vector<Record> records_;
    std::unordered_map<std::uint32_t, int> last_cpu_;
    std::vector<std::uint64_t> totals_;
    bool overrun_ = false;
    std::optional<HelperThread> drainer_;
};

class SwitchLogReader final : public perf::Source {
public:
    SwitchLogReader(std::shared_ptr<SwitchLog> log, std::shared_ptr<perf::ReadProblems> problems)
        : Source(log->size(), std::move(problems)), log_(std::move(log)) {}

    void refresh() noexcept override {
        if (const perf::ReadProblem failure = log_->read(totals_); failure != perf::ReadProblem::none) fail(failure);
    }
    std::shared_ptr<perf::Source> view() const override { return std::make_shared<SwitchLogReader>(log_, problems_); }

private:
    std::shared_ptr<SwitchLog> log_;
};

}  // namespace

std::shared_ptr<perf::Source> count_switches_by_cpu(perf::PerfKernel& kernel, std::span<const perf::PerfPlace> threads,
                                                    const Node& node, std::shared_ptr<perf::ReadProblems> problems) {
    return std::make_shared<SwitchLogReader>(std::make_shared<SwitchLog>(kernel, threads, node), std::move(problems));
}

}  // namespace pmugate::backends
