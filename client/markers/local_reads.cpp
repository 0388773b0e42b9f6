// When a thread reads its CPU's counters by itself, and how such reads come to be trusted.
//
// The gate does not see them, so it checks the counters ten times a second. It dates an interference from its last good
// check, and raises the thread's guard, so the thread asks it before another reading reaches the sums. If the gate is
// gone, whatever was read after its last check is given up.
#include <sched.h>

#include "client/backends/perf/thread_batch.hpp"
#include "client/backends/rdpmc/gate_locator.hpp"
#include "client/backends/rdpmc/permission.hpp"
#include "client/base/log.hpp"
#include "client/base/signals.hpp"
#include "client/markers/counter_reader.hpp"

namespace pmugate::markers {
namespace {

/// In nanoseconds: the wait after counters could not be located, and the age at which the gate's last check is too old.
constexpr std::uint64_t retry_delay = 10'000'000, oldest_check = 5'000'000'000;

}  // namespace

std::size_t CounterReader::locate() noexcept {
    if (!may_locate_ || failure_) return 0;
    const int cpu = reads_anywhere_ ? ::sched_getcpu() : cpu_;
    if (local_.cpu == cpu && is_located()) return own_slots_;
    local_.invalidate();
    if (now() < next_attempt_) return 0;
    prepare(ReadExtent::own_cpu);
    try {
        try {
            if (!failure_ && try_to_locate(prepared(ReadExtent::own_cpu), cpu)) return own_slots_;
            next_attempt_ = now() + retry_delay;
        } catch (const backends::NotLocal& cause) {
            give_up_locating(cause);
        }
    } catch (const std::exception& failure) {
        fail(failure);
    }
    local_.invalidate();
    return 0;
}

bool CounterReader::try_to_locate(Prepared& own, int cpu) {
    if (own_slots_ > backends::LocalCounters::most) throw backends::NotLocal("the group has too many events");
    auto* of_perf = dynamic_cast<backends::ThreadBatch*>(own.batch.get());
    if (of_perf != nullptr) of_perf->map_pages();
    backends::permit_rdpmc(local_);
    if (of_perf == nullptr && !own.gate_locator) {
        const SignalsBlocked blocked;
        own.gate_locator = std::make_unique<backends::GateLocator>(*own.batch);
    }
    local_.cpu = cpu;
    const std::uint64_t began_at = now();
    const auto totals = (of_perf != nullptr ? *of_perf : *own.gate_locator).locate(local_);
    if (totals.empty()) return false;
    look_into_interruptions(own, totals);
    if (of_perf != nullptr) return true;
    checked_by_ = own.gate_locator.get();
    located_at_ = began_at;
    std::uint64_t none = 0;
    lease_->checked_until.compare_exchange_strong(none, began_at);
    return true;
}

/// Stops trying RDPMC until the next `bind`. It says why only if the user asked for it, as perf mode tries unasked.
void CounterReader::give_up_locating(const backends::NotLocal& cause) {
    const SignalsBlocked blocked;
    may_locate_ = false;
    if (!context_->wants_rdpmc) return;
    std::string reason = cause.what();
    const GroupLayout& layout = context_->store->layout(group_);
    const measure::Measurement& measurement = *context_->measurement;
    if (const int group = context_->group_with(layout.signature); cause.slot < own_slots_ && group >= 0) {
        const std::size_t event = layout.events[cause.slot];
        const measure::Plan& plan = measurement.plan(group);
        if (event < plan.events().size())
            reason = fmt::format("it cannot read the counter of {}",
                                 measurement.group(group).columns[plan.column(event)].event);
        if (layout.substitution != 0) reason += "; `sysctl kernel.nmi_watchdog=0` may free one that it can";
    }
    const std::string text = fmt::format("markers do without rdpmc: {}", reason);
    warn_once(text);
    context_->store->add_problem({text, RegionProblem::Kind::note, true});
}

std::uint64_t CounterReader::renew_clock() noexcept {
    const std::uint64_t time = clock_.renew();
    if (checked_by_ == nullptr) return time;
    publish_checks();
    // If the gate's last check is too old, the next read goes to the gate, and fails if that is gone.
    if (time > std::max(checked_by_->checked_at(), located_at_) + oldest_check) local_.invalidate();
    return time;
}

void CounterReader::publish_checks() const noexcept {
    if (checked_by_ != nullptr && lease_->group == group_) lease_->note_check(checked_by_->checked_at());
}

void CounterReader::check_local_reads() noexcept {
    if (checked_by_ != nullptr && context_->domains.find(0, cpu_) != nullptr) read(ReadExtent::own_cpu);
}

}  // namespace pmugate::markers
