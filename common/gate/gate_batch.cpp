#include "common/gate/gate_batch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

namespace pmugate::gate {

GateBatch::GateBatch(CounterPool& pool, CounterChecker& checker, GateTimer& timer,
                     const std::shared_ptr<LeaseRecord>& lease, std::span<const SlotIndex> slots, bool for_markers)
    : pool_(pool), checker_(checker), timer_(timer), lease_(lease), totals_(slots.size()) {
    const std::scoped_lock lock(pool.mutex);
    std::set<const ResetTotals*> updated;
    std::vector<RunningCounter*> counters;
    steps_.reserve(slots.size());
    for (const SlotIndex slot : slots) {
        if (slot >= lease->slots.size()) throw Error(EINVAL, "the lease has no slot {}", slot);
        const auto& [counter, zero, cause] = lease->slots[slot];
        Step& step = steps_.emplace_back(Step{counter.get(), nullptr, cause != 0 ? missing : for_markers ? 0 : zero});
        counters.push_back(counter.get());
        // The top-down counters of a CPU are all read by the first of them.
        if (counter && (counter->unit.reading != Reading::topdown || counter->fault() != fault_none ||
                        updated.insert(counter->reset_totals()).second))
            step.device = &pool.registers.nearest_device(counter->instance, lease->cpus[slot / lease->events]);
    }
    find_runs();
    note_controls();
    stalls_ = StallDetector(counters, for_markers ? missing : 0, lease->granted_at);
    if (!for_markers) return;
    std::erase(counters, nullptr);
    marker_.reset(new MarkerReads{std::move(counters)});
    // Drop the `MarkerReads` of batches that are gone, unless the timer has yet to check their last reads.
    std::erase_if(lease->marker_reads, [](const auto& reads) { return reads.use_count() == 1 && !reads->unchecked; });
    lease->marker_reads.push_back(marker_);
}

/// Marks the steps whose counter `is_plain`. Groups the other wrapping ones, 8-byte PCI registers, into adjacent runs.
void GateBatch::find_runs() {
    Step* first = nullptr;
    for (Step& step : steps_) {
        const RunningCounter* counter = step.counter;
        step.plain = counter != nullptr && counter->is_plain();
        step.file = dynamic_cast<hardware::FileDevice*>(step.device);
        if (counter == nullptr || step.plain || counter->unit.reading != Reading::wrapping) {
            first = nullptr;
        } else if (first != nullptr && &first->counter->instance == &counter->instance && first->run < longest_run &&
                   (counter->address() + 8 == first->run_address ||
                    counter->address() == first->run_address + 8 * first->run)) {
            first->run_address = std::min(first->run_address, counter->address());
            ++first->run;
            step.in_run = true;
        } else {
            first = &step;
            step.run = 1;
            step.run_address = counter->address();
        }
    }
}

/// Notes what the counters' control registers should hold, so that a check needs no lock. Needs the gate's lock.
void GateBatch::note_controls() {
    std::vector<ExpectedBits> all;
    for (Step& step : steps_) {
        const RunningCounter* counter = step.counter;
        step.epoch = counter != nullptr && counter->armed ? counter->epoch() : missing;
        if (step.epoch == missing) continue;
        hardware::Device* near = counter->instance.device == nullptr ? step.device : nullptr;
        for (const RegisterOverride* each : counter->overrides) all.emplace_back(each->expected()).near = near;
        if (counter->switched_on) all.emplace_back(*counter->switched_on).near = near;
    }
    // Counters share some control registers; each is read once.
    const auto place = [](const ExpectedBits& bits) { return std::pair(bits.in.devices.data(), bits.in.address); };
    std::ranges::sort(all, {}, place);
    controls_.clear();
    for (const ExpectedBits& bits : all) {
        if (controls_.empty() || place(controls_.back()) != place(bits)) controls_.push_back(bits);
        controls_.back().mask |= bits.mask;
        controls_.back().value |= bits.value;
    }
}

std::span<const std::uint64_t> GateBatch::read_cheaply() {
    std::uint64_t now = pool_.clock.now();
    // After a pause, check first, as a counter may need a restart. Done later, that work would count in the region.
    if (marker_ && now > read_at_ + marker_check_period) now = (read(), pool_.clock.now());
    read_counters(now, marker_ != nullptr);
    return totals_;
}

std::span<const std::uint64_t> GateBatch::read() {
    read_counters(pool_.clock.now(), false);
    if (!marker_) return check_or_read_again(), totals_;
    if (read_at_ >= marker_->next_check) {
        marker_->next_check = read_at_ + marker_check_period;
        marker_->unchecked = false;
        if (check_or_read_again()) return totals_;
    }
    if (!marker_->unchecked) [[unlikely]] {
        marker_->unchecked = true;
        if (!lease_->ended) timer_.fire_by(read_at_ + marker_check_delay);
    }
    return totals_;
}

CounterWatch GateBatch::watch() {
    CounterWatch found{{std::shared_ptr<void>(), &watch_page}};
    const std::scoped_lock lock(pool_.mutex);
    for (const Step& step : steps_) {
        const bool is_watched = marker_ && !lease_->ended && step.counter && step.counter->unit.scope == Scope::thread;
        if (is_watched) step.counter->watchers.insert(lease_.get());
        if (is_watched) marker_->next_check = 0;
        found.registers.push_back(is_watched ? step.counter->watched_address() : 0);
    }
    if (!lease_->ended) timer_.fire_by(pool_.clock.now() + watch_period);
    return found;
}

[[gnu::always_inline]] inline void GateBatch::read_counters(std::uint64_t now, bool backwards) noexcept {
    read_at_ = now;
    std::uint64_t* total = totals_.data();
    const auto read_plain = [&](const Step& step) __attribute__((always_inline)) {
        return step.from_zero(step.file != nullptr ? step.counter->read_plain(*step.file, read_at_)
                                                   : step.counter->read_plain(*step.device, read_at_));
    };
    for (const Step& step : steps_) {
        if (!step.plain) [[unlikely]]
            read_other(step, total);
        else if (!backwards)
            *total = read_plain(step);
        ++total;
    }
    for (const Step* step = steps_.data() + steps_.size(); backwards && step != steps_.data();)
        if (--total, (--step)->plain) *total = read_plain(*step);
    // Test for the lease's end after the read, as other leases may go on using a counter that this one has lost.
    if (lease_->ended) [[unlikely]]
        std::ranges::fill(totals_, missing);
}

/// Reads a step that is not plain. A run's first step also fills in the totals after its own.
[[gnu::noinline]] void GateBatch::read_other(const Step& step, std::uint64_t* total) noexcept {
    if (step.run != 0) return read_run({&step, step.run}, total);
    if (step.in_run) return;
    if (step.counter == nullptr)
        *total = step.zero;
    else
        *total = step.from_zero(step.device ? step.counter->read(*step.device, read_at_) : step.counter->accumulated());
}

void GateBatch::read_run(std::span<const Step> steps, std::uint64_t* totals) noexcept {
    const std::uint32_t address = steps[0].run_address;
    std::array<std::uint64_t, longest_run> raw{};
    std::array<RunningCounter::Base, longest_run> bases{};
    for (std::size_t i = 0; i < steps.size(); ++i) bases[i] = steps[i].counter->base();
    const bool failed = steps[0].device->read_adjacent(address, std::span(raw).first(steps.size())) != 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        RunningCounter& counter = *steps[i].counter;
        totals[i] =
            steps[i].from_zero(failed ? counter.read(*steps[i].device, read_at_)
                                      : counter.extend(bases[i], raw[(counter.address() - address) / 8], read_at_));
    }
}

/// Makes sure that nothing has disturbed the totals just read. If something has, it has the gate deal with the
/// counters, and reads them again. It then returns false, as that second read is unchecked.
bool GateBatch::check_or_read_again() {
    if (lease_->ended) return true;
    const bool overdue = checker_.is_overdue();
    const bool intact = !overdue && std::ranges::none_of(controls_, &ExpectedBits::fault);
    const auto quiet_boxes = stalls_.examine(totals_, read_at_);
    if (intact && confirm_totals() && quiet_boxes.empty()) return true;

    const std::scoped_lock lock(pool_);
    if (overdue) checker_.check_due();
    for (const auto& box : quiet_boxes) checker_.check_frozen(box);
    for (const Step& step : steps_)
        if (step.counter != nullptr && (!intact || step.counter->fault() != fault_none)) checker_.check(*step.counter);
    note_controls();
    read_counters(pool_.clock.now(), false);
    stalls_.examine(totals_, read_at_);
    return false;
}

/// Tells each counter that its total was good. Returns false if the gate has work to do: a counter has a new fault, is
/// due to be restarted, or has been restarted since its controls were noted.
bool GateBatch::confirm_totals() noexcept {
    bool settled = true;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
        const Step& step = steps_[i];
        const std::uint64_t total = step.absolute(totals_[i]);
        if (step.counter == nullptr || (total == missing && step.counter->retired)) continue;
        if (step.epoch == missing)
            settled &= total == missing && read_at_ < step.counter->retry_at();
        else
            settled &= step.epoch == step.counter->epoch() && step.counter->confirm(total, read_at_);
    }
    return settled;
}

}  // namespace pmugate::gate
