#include "common/gate/gate_engine.hpp"

#include "common/gate/gate_batch.hpp"
#include "common/gate/lease_builder.hpp"
#include "common/model/request_check.hpp"

namespace pmugate::gate {

class GateEngine::GateThreadReader final : public ThreadReader {
public:
    GateThreadReader(GateEngine& gate, std::shared_ptr<LeaseRecord> lease) : gate_(gate), lease_(std::move(lease)) {}

    std::unique_ptr<Batch> prepare(int /*cpu*/, std::span<const SlotIndex> slots) override {
        return std::make_unique<GateBatch>(gate_.pool_, gate_.checker_, gate_.timer_, lease_, slots, true);
    }
    std::vector<MissingReason> missing_reasons() override {
        const std::scoped_lock lock(gate_.pool_.mutex);
        return lease_->missing_reasons();
    }

private:
    GateEngine& gate_;
    std::shared_ptr<LeaseRecord> lease_;
};

class GateEngine::GateLease final : public Lease {
public:
    GateLease(GateEngine& gate, std::shared_ptr<LeaseRecord> lease) : gate_(gate), lease_(std::move(lease)) {}
    ~GateLease() override { end({MissingCode::released}); }

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override {
        return std::make_unique<GateBatch>(gate_.pool_, gate_.checker_, gate_.timer_, lease_, slots, false);
    }
    std::unique_ptr<ThreadReader> open_thread_reader() override {
        return std::make_unique<GateThreadReader>(gate_, lease_);
    }
    std::vector<MissingReason> missing_reasons() override { return open_thread_reader()->missing_reasons(); }
    bool is_complete() const override { return lease_->causes.size() == 1; }
    void end(const MissingCause& cause) override {
        if (!lease_->ended) gate_.end(*lease_, cause);
    }

private:
    GateEngine& gate_;
    std::shared_ptr<LeaseRecord> lease_;
};

GateEngine::~GateEngine() {
    const std::scoped_lock lock(pool_);
    pool_.overrides.restore_unused();
}

std::unique_ptr<Lease> GateEngine::acquire(const LeaseRequest& request) {
    check_request(request, node());
    const std::shared_ptr<LeaseRecord> record(
        new LeaseRecord{request.owner, request.yielding, request.cpus, request.events.size()});
    LeaseBuilder builder(pool_, checker_, host_, request, *record);
    // If granting throws, the lease's destructor stops whatever has been started.
    auto lease = std::make_unique<GateLease>(*this, record);
    const std::scoped_lock lock(pool_);
    if (checker_.is_overdue()) checker_.check_due();
    pool_.overrides.restore_unused();
    builder.grant();
    leases_.push_back(record);
    checker_.start();
    return lease;
}

void GateEngine::end(LeaseRecord& lease, const MissingCause& cause) noexcept {
    const std::scoped_lock lock(pool_);
    if (lease.ended.exchange(true)) return;
    for (const int cpu : lease.cpus) note_change_on(cpu);
    lease.ended_at = pool_.clock.now();
    lease.end_cause = cause;
    // Check a revoked lease's counters a last time. Its readers had no warning, and this confirms their reads so far.
    for (const LeaseRecord::Slot& slot : lease.slots)
        if (slot.counter && cause.code != MissingCode::released) checker_.check(*slot.counter);
    for (const LeaseRecord::Slot& slot : lease.slots)
        if (slot.counter && std::erase(slot.counter->leases, &lease) != 0 && slot.counter->leases.empty())
            pool_.retire(*slot.counter, fault_released);
    for (const LeaseRecord::Slot& slot : lease.slots)
        if (slot.counter) slot.counter->watchers.erase(&lease);
    std::erase_if(leases_, [&](const auto& each) { return each.get() == &lease; });
    if (leases_.empty()) checker_.stop();
}

std::vector<LeaseInfo> GateEngine::holdings() {
    const std::scoped_lock lock(pool_.mutex);
    std::vector<LeaseInfo> list;
    for (const auto& lease : leases_) lease->list_counters(list);
    return list;
}

void GateEngine::on_timer() {
    const std::scoped_lock lock(pool_);
    timer_.cancel();
    checker_.check_due();
    check_marker_reads();
}

/// Checks the counters of each marker's batch whose last reads were left unchecked. Otherwise interference at any later
/// time would cast doubt on those reads.
void GateEngine::check_marker_reads() {
    const std::uint64_t now = pool_.clock.now();
    for (const auto& lease : leases_) {
        for (const auto& reads : lease->marker_reads) {
            if (!reads->unchecked) continue;
            // A batch that is still being read checks itself.
            if (now < reads->next_check + marker_check_period || now < marker_checks_resume_) {
                timer_.fire_by(std::max(now + marker_check_delay, marker_checks_resume_));
                continue;
            }
            reads->unchecked = false;
            for (RunningCounter* counter : reads->counters) checker_.check(*counter);
        }
    }
    // These checks interrupt other CPUs and hold the gate's lock, so they get at most a tenth of the time.
    marker_checks_resume_ = std::max(marker_checks_resume_, now + 10 * (pool_.clock.now() - now));
}

}  // namespace pmugate::gate
