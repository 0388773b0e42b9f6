#include "client/markers/counter_reader.hpp"

#include <cerrno>

#include "client/base/signals.hpp"

namespace pmugate::markers {

void CounterReader::bind(const MarkerContext& context, SharedLease& lease) {
    unbind();
    context_ = &context;
    lease_ = &lease;
    group_ = lease.group;
    source_ = lease.source;
    failure_.reset();
    const measure::Measurement& measurement = *context.measurement;
    try {
        mode_ = measurement.backend().mode();
        if (mode_ == backends::Mode::daemon) {
            // A ticket stays the same across switches, and so does the thread's connection.
            if (std::exchange(ticket_, lease.ticket) != lease.ticket || !thread_reader_)
                thread_reader_ = measurement.backend().join(ticket_, nullptr)->open_thread_reader();
        } else {
            if (!measurement.lease()) throw Error(EFAULT, "markers have no counters, as no group could be set up");
            thread_reader_ = measurement.lease()->open_thread_reader();
        }
        own_thread_ = thread_reader_->counts_own_thread();
        const GroupLayout& layout = context.store->layout(group_);
        own_slots_ = layout.count(0);
        reads_anywhere_ = own_thread_ && own_slots_ == layout.size();
        may_locate_ = own_slots_ != 0 && (context.wants_rdpmc || is_of_perf());
    } catch (const std::exception& failure) {
        fail(failure);
    }
    select(cpu_);
}

void CounterReader::unbind() noexcept {
    publish_checks();
    checked_by_ = nullptr;
    next_attempt_ = 0;
    local_.invalidate();
    selected_ = nullptr;
    by_cpu_.clear();
    of_all_ = {};
}

void CounterReader::close() noexcept {
    unbind();
    thread_reader_.reset();
}

void CounterReader::select(int cpu) {
    auto known = by_cpu_.find(cpu);
    if (known == by_cpu_.end()) {
        const SignalsBlocked blocked;
        known = by_cpu_.try_emplace(cpu).first;
    }
    selected_ = &known->second;
    cpu_ = cpu;
    local_.invalidate();
}

void CounterReader::prepare(ReadExtent extent) noexcept {
    if (failure_ || extent == ReadExtent::none || prepared(extent).batch) return;
    const SignalsBlocked blocked;
    try {
        const GroupLayout& layout = context_->store->layout(group_);
        const DomainMap& domains = context_->domains;
        if (extent == ReadExtent::all_cpus) {
            of_all_.batch = thread_reader_->prepare(all_cpus, domains.all_slots(layout));
        } else {
            const std::size_t last_level = extent == ReadExtent::own_cpu ? 0 : socket_level;
            prepared(extent).batch = thread_reader_->prepare(
                cpu_, DomainMap::slots_of_row(layout, domains.find(0, cpu_)->first_row, last_level));
        }
    } catch (const std::exception& failure) {
        fail(failure);
    }
}

/// Asks the engine why, and invalidates the disturbed sums, if the totals' top bytes have changed. It must run before
/// the new reading reaches any accumulator, so that `last_read_at` is still the time of the suspect reading.
void CounterReader::look_into_interruptions(Prepared& chosen, std::span<const std::uint64_t> totals) {
    std::uint64_t interruptions = 0;
    for (const std::uint64_t total : totals) interruptions += total >> count_bits;
    if (std::exchange(chosen.interruptions, interruptions) == interruptions) return;
    const SignalsBlocked blocked;
    context_->invalidate_disturbed(group_, thread_reader_->missing_reasons());
}

void CounterReader::fail(const std::exception& failure) noexcept {
    const SignalsBlocked blocked;
    const auto* error = dynamic_cast<const Error*>(&failure);
    failure_ = Error(error != nullptr ? error->code() : EIO, "{}", failure.what());
    context_->store->add_problem({failure.what(), RegionProblem::Kind::dropped});
    local_.invalidate();
    publish_checks();
    if (checked_by_ != nullptr) context_->invalidate_unchecked();
}

}  // namespace pmugate::markers
