// The back end and the leases of perf mode. Each event counts whole CPUs or follows threads. For markers the events
// that follow threads are opened by each thread reader, for its own thread alone, and the lease's totals of them are
// the sums of its thread readers'.
#include "client/backends/perf/perf.hpp"
#include "client/backends/refusal_text.hpp"

#include <algorithm>
#include <cerrno>
#include <list>
#include <mutex>

#include "client/backends/perf/catalog.hpp"
#include "client/backends/perf/program_kernel.hpp"
#include "client/backends/perf/thread_batch.hpp"
#include "client/backends/perf/thread_event_opener.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/base/fork.hpp"
#include "client/base/log.hpp"
#include "common/base/cpu_mask.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/hardware/discovery/discovery.hpp"
#include "common/model/plausible.hpp"
#include "common/model/request_check.hpp"
#include "common/perf/pmus.hpp"
#include "common/perf/problem_text.hpp"

namespace pmugate::backends {
namespace {

/// What thread readers have counted, for the lease to add up. Thread readers may outlive it.
struct ThreadTotals {
    /// One thread reader's own events, which add to the lease's slots from `first_slot` on.
    struct Share {
        std::size_t first_slot;
        perf::SlotReader events;

        void add_to(std::vector<std::uint64_t>& totals) {
            std::size_t slot = first_slot;
            for (const std::uint64_t total : events.read()) {
                totals[slot] = perf::sum_of_totals(totals[slot], total);
                ++slot;
            }
        }
    };

    /// Guards this struct and the lease's own sources. A forked child never takes it, as its copy may be locked.
    std::mutex mutex;
    const ProcessMark process;
    std::list<Share> shares;
    std::vector<std::uint64_t> of_ended;
    std::map<std::size_t, std::string> missing_reasons;  ///< by slot
};

class PerfLease final : public Lease {
public:
    PerfLease(perf::PerfKernel& kernel, const PerfCatalog& catalog, const LeaseRequest& request);

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override;
    std::unique_ptr<ThreadReader> open_thread_reader() override;
    std::vector<MissingReason> missing_reasons() override;
    std::vector<std::string> caveats() override;
    bool follows_threads(std::size_t requested) const override { return follows_.at(requested) && !target_.cgroup; }

private:
    class CheckedBatch;
    class PerfThreadReader;

    ThreadEventOpener make_opener() const {
        return {kernel_, catalog_.node(), catalog_.rights(), target_.ungrouped, problems_};
    }
    bool thread_readers_count(std::size_t requested) const { return follows_[requested] && !target_.pid; }
    const perf::PerfSlot& slot(SlotIndex number) const {
        if (number >= slots_.size()) throw Error(EINVAL, "the lease has no slot {}", number);
        return slots_[number];
    }
    /// Returns the perf event for a requested one. If there is none, it puts the reason into the slot.
    std::optional<perf::PerfEvent> event_for(std::size_t requested, CoreKind kind, perf::PerfSlot& slot) const {
        const PerfCatalog::Translation& translation = translations_.at(kind)[requested];
        slot.missing_reason = translation.problem;
        return slot.missing_reason.empty() ? std::optional(translation.event) : std::nullopt;
    }
    void open_for_threads(ThreadEventOpener& opener);

    perf::PerfKernel& kernel_;
    const PerfCatalog& catalog_;
    const PerfTarget target_;
    const LeaseRequest request_;
    std::vector<bool> follows_;  ///< by event: it follows threads, instead of counting whole CPUs
    std::map<CoreKind, std::vector<PerfCatalog::Translation>> translations_;
    std::vector<perf::PerfSlot> slots_;
    perf::SlotReader run_times_;  ///< the program's time on any CPU, then on the measured ones; empty if not needed
    const std::shared_ptr<perf::ReadProblems> problems_ = std::make_shared<perf::ReadProblems>();
    const std::shared_ptr<ThreadTotals> thread_readers_ = std::make_shared<ThreadTotals>();
};

PerfLease::PerfLease(perf::PerfKernel& kernel, const PerfCatalog& catalog, const LeaseRequest& request)
    : kernel_(kernel), catalog_(catalog), target_(request, catalog.rights()), request_(request) {
    const Node& node = catalog.node();
    const auto unit_of = [&](const EventRequest& requested) -> const Unit& {
        return node.family->units[requested.front().unit];
    };
    // Software events are about tasks, so they follow a program where there is one. Markers keep all of a CPU's
    // counters in one accumulator, which cannot be partly a thread's.
    const bool all_software = std::ranges::none_of(request.events, [&](const EventRequest& requested) {
        return unit_of(requested).scope == Scope::thread && unit_of(requested).space != Space::software;
    });
    const bool software_follows =
        target_.subject == Subject::children || (target_.subject == Subject::markers && all_software);
    for (const EventRequest& requested : request.events)
        follows_.push_back(unit_of(requested).scope == Scope::thread &&
                           (target_.threads_only || (software_follows && unit_of(requested).space == Space::software)));

    const std::size_t events = request.events.size();
    slots_.resize(events * request.cpus.size());
    thread_readers_->of_ended.resize(slots_.size());
    ThreadEventOpener opener = make_opener();
    for (std::size_t number = 0; number < slots_.size(); ++number) {
        const std::size_t requested = number % events;
        const Cpu& cpu = node.cpu(request.cpus[number / events]);
        if (auto& known = translations_[cpu.kind]; known.size() == requested)
            known.push_back(catalog.translate(request.events[requested], cpu.kind));
        perf::PerfSlot& target_slot = slots_[number];
        const auto event = event_for(requested, cpu.kind, target_slot);
        if (!event) continue;
        if (!follows_[requested]) {
            catalog.count_in_domain(translations_[cpu.kind][requested], cpu, unit_of(request.events[requested]).scope,
                                    opener, target_slot);
        } else if (target_.subject != Subject::markers || target_.pid) {
            opener.count_for_threads(*event, cpu.id, target_slot);
        }
    }
    if (std::ranges::count(follows_, true) != 0)
        open_for_threads(opener);
    else
        opener.open({});
}

// Opens the events, and two task clocks whose difference shows whether the program ran outside the measured CPUs.
// Clocks on the other CPUs would tell directly, but each new thread would inherit hundreds on a large node.
void PerfLease::open_for_threads(ThreadEventOpener& opener) {
    const auto threads = target_.places();
    const auto clock = catalog_.task_clock();
    const bool is_program = target_.pid ? !target_.cgroup : target_.subject == Subject::children;
    if (!clock || !is_program || request_.cpus.size() == catalog_.node().cpus.size()) return opener.open(threads);

    perf::PerfSlot anywhere, measured;
    for (const int cpu : request_.cpus) opener.count_for_threads(*clock, cpu, measured);
    opener.open(threads);
    // The clock for any CPU starts last and is read first, so it leads the other only by time spent elsewhere.
    ThreadEventOpener last = make_opener();
    last.count_for_threads(*clock, -1, anywhere);
    last.open(threads);
    run_times_.add(anywhere, true);
    run_times_.add(measured, true);
}

class PerfLease::CheckedBatch final : public Batch {
public:
    CheckedBatch(const PerfLease& lease, std::span<const SlotIndex> slots)
        : thread_readers_(*lease.thread_readers_), slots_(slots.begin(), slots.end()) {
        for (const SlotIndex number : slots) reader_.add(lease.slot(number), false);
    }

    std::span<const std::uint64_t> read() override {
        if (thread_readers_.process.is_inherited()) return reader_.read();
        const std::scoped_lock lock(thread_readers_.mutex);
        const auto totals = reader_.read();
        of_thread_readers_ = thread_readers_.of_ended;
        for (auto& share : thread_readers_.shares) share.add_to(of_thread_readers_);
        for (std::size_t n = 0; n < totals.size(); ++n)
            totals[n] = perf::sum_of_totals(totals[n], of_thread_readers_[slots_[n]]);
        return totals;
    }

private:
    ThreadTotals& thread_readers_;
    std::vector<SlotIndex> slots_;
    perf::SlotReader reader_;
    std::vector<std::uint64_t> of_thread_readers_;
};

class PerfLease::PerfThreadReader final : public ThreadReader {
public:
    explicit PerfThreadReader(PerfLease& lease) : lease_(lease), thread_readers_(lease.thread_readers_) {
        for (std::size_t requested = 0; requested < lease.follows_.size(); ++requested)
            own_thread_ |= lease.thread_readers_count(requested);
    }

    ~PerfThreadReader() override {
        if (thread_readers_->process.is_inherited()) return;
        const std::scoped_lock lock(thread_readers_->mutex);
        for (const auto share : shares_) {
            share->add_to(thread_readers_->of_ended);
            thread_readers_->shares.erase(share);
        }
    }

    bool counts_own_thread() const override { return own_thread_; }
    std::vector<MissingReason> missing_reasons() override { return lease_.missing_reasons(); }

    std::unique_ptr<Batch> prepare(int cpu, std::span<const SlotIndex> slots) override {
        auto batch = std::make_unique<ThreadBatch>(lease_.kernel_);
        const CoreKind kind = lease_.catalog_.node().cpu(cpu >= 0 ? cpu : ::sched_getcpu()).kind;
        const bool stays = kind == CoreKind::any || CpuMask::of_this_thread().count() == 1;
        for (const SlotIndex number : slots) {
            const perf::PerfSlot& shared = lease_.slot(number);
            const std::size_t requested = number % lease_.follows_.size();
            batch->add(lease_.thread_readers_count(requested) ? own_slots(kind, number - requested)[requested] : shared,
                       cpu >= 0 && stays);
        }
        batch->read();  // faults pages in, which the first region would count
        return batch;
    }

private:
    /// Returns the calling thread's own slots, by event, and opens them at the first call.
    const std::vector<perf::PerfSlot>& own_slots(CoreKind kind, std::size_t first_slot) {
        if (const auto known = own_.find(kind); known != own_.end()) return known->second;
        std::vector<perf::PerfSlot> slots(lease_.follows_.size());
        ThreadEventOpener opener = lease_.make_opener();
        for (std::size_t requested = 0; requested < slots.size(); ++requested)
            if (lease_.thread_readers_count(requested))
                if (const auto event = lease_.event_for(requested, kind, slots[requested]))
                    opener.count_for_threads(*event, -1, slots[requested]);
        const perf::PerfPlace this_thread{.pid = 0};
        try {
            opener.open({&this_thread, 1});
        } catch (const Error& error) {
            // The other threads count on, and their sum must not pass for the whole.
            for (std::size_t requested = 0; requested < slots.size(); ++requested)
                if (lease_.thread_readers_count(requested)) slots[requested] = {.missing_reason = error.what()};
        }
        for (const perf::PerfSlot& slot : slots)
            if (!slot.missing_reason.empty())
                keep_missing_reason(slot.missing_reason, first_slot + static_cast<std::size_t>(&slot - slots.data()));

        if (lease_.target_.subject == Subject::markers && !thread_readers_->process.is_inherited()) {
            ThreadTotals::Share share{first_slot};
            for (const perf::PerfSlot& slot : slots) share.events.add(slot, true);
            share.events.read();
            const std::scoped_lock lock(thread_readers_->mutex);
            shares_.push_back(thread_readers_->shares.insert(thread_readers_->shares.end(), std::move(share)));
        }
        return own_.emplace(kind, std::move(slots)).first->second;
    }

    void keep_missing_reason(const std::string& reason, std::size_t slot) {
        if (thread_readers_->process.is_inherited()) return;
        const std::scoped_lock lock(thread_readers_->mutex);
        thread_readers_->missing_reasons[slot] = reason;
    }

    PerfLease& lease_;
    const std::shared_ptr<ThreadTotals> thread_readers_;
    bool own_thread_ = false;
    std::map<CoreKind, std::vector<perf::PerfSlot>> own_;
    std::vector<std::list<ThreadTotals::Share>::iterator> shares_;
};

std::unique_ptr<Batch> PerfLease::prepare(std::span<const SlotIndex> slots) {
    return std::make_unique<CheckedBatch>(*this, slots);
}

std::unique_ptr<ThreadReader> PerfLease::open_thread_reader() { return std::make_unique<PerfThreadReader>(*this); }

std::vector<MissingReason> PerfLease::missing_reasons() {
    std::unique_lock lock(thread_readers_->mutex, std::defer_lock);
    if (!thread_readers_->process.is_inherited()) lock.lock();
    std::map<std::pair<std::size_t, std::string>, std::vector<int>> cpus_by_cause;
    for (std::size_t number = 0; number < slots_.size(); ++number) {
        std::string reason = slots_[number].missing_reason;
        if (lock && reason.empty() && thread_readers_->missing_reasons.contains(number))
            reason = thread_readers_->missing_reasons[number];
        for (const auto& [source, index] : slots_[number].terms)
            if (reason.empty() && source->total(index) == missing) reason = problem_text(source->failure());
        if (!reason.empty())
            cpus_by_cause[{number % follows_.size(), reason}].push_back(request_.cpus[number / follows_.size()]);
    }
    std::vector<MissingReason> found;
    found.reserve(cpus_by_cause.size());
    for (auto& [cause, cpus] : cpus_by_cause)
        found.push_back(
            {static_cast<std::uint16_t>(cause.first), std::move(cpus), {}, 0, MissingReason::still_lost, cause.second});
    return found;
}

std::vector<std::string> PerfLease::caveats() {
    std::vector<std::string> all;
    if (!catalog_.rights().whole_cpus && !target_.pid)
        all.push_back(fmt::format("perf_event does not let you count whole CPUs, so the counts are those of {}",
                                  target_.description()));
    if (const auto times = run_times_.read();
        !times.empty() && std::ranges::count(times, missing) == 0 && times[0] > times[1] + times[1] / 100)
        all.push_back(fmt::format("the counts of {} are incomplete: some of it ran outside CPU {}; measure more CPUs",
                                  target_.description(), format_cpu_list(request_.cpus)));
    for (const auto& [kind, translations] : translations_)
        for (const PerfCatalog::Translation& translation : translations)
            if (!translation.substitute.empty()) add_once(all, translation.substitute);
    for (const perf::ReadProblem problem : perf::all_read_problems)
        if (problems_->has(problem)) all.push_back(problem_text(problem));
    return all;
}

class PerfBackend final : public Backend {
public:
    PerfBackend(Node identified, const std::string& devices, perf::PerfKernel& kernel, const PerfRights& rights)
        : kernel_(kernel), catalog_(std::move(identified), devices, rights) {}

    Mode mode() const override { return Mode::perf; }
    const Node& node() const override { return catalog_.node(); }

    std::unique_ptr<Lease> acquire(const LeaseRequest& request) override {
        with_refusals_in_words([&] { return check_request(request, node()); });
        return std::make_unique<PerfLease>(kernel_, catalog_, request);
    }

private:
    perf::PerfKernel& kernel_;
    const PerfCatalog catalog_;
};

}  // namespace

std::shared_ptr<Backend> open_perf() {
    // It is never destroyed, because leases may end after static objects have.
    static auto* const kernel = new ProgramKernel;
    return open_perf(hardware::identify(*hardware::linux_machine()), perf::pmu_folder, *kernel);
}

std::shared_ptr<Backend> open_perf(Node identified, const std::string& devices, perf::PerfKernel& kernel) {
    const PerfRights rights = PerfRights::probe(kernel, identified.cpus.front().id);
    return std::make_shared<PerfBackend>(std::move(identified), devices, kernel, rights);
}

}  // namespace pmugate::backends
