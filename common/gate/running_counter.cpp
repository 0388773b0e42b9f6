#include "common/gate/running_counter.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "common/model/counter_watch.hpp"

namespace pmugate::gate {
namespace {

std::uint64_t field_of(std::uint64_t raw, const Counter& counter) {
    return (raw & counter.field) >> std::countr_zero(counter.field);
}

}  // namespace

RunningCounter::RunningCounter(const RegisterMap& registers, const Clock& clock, const hardware::BoxInstance& box,
                               int counter, const EventEncoding& event, int seen_by, const RunningCounter* sibling)
    : instance(box),
      unit(registers.unit(box.unit)),
      cpu(seen_by),
      encoding(event),
      index(counter),
      registers_(registers),
      clock_(clock),
      count_(registers.count_register(box, static_cast<std::size_t>(counter))),
      wraps_(unit.reading == Reading::wrapping),
      width_mask_(UINT64_MAX >> (64 - unit.width)),
      step_mask_((is_kept_from_wrapping(unit) ? width_mask_ / 4 : width_mask_) & count_mask),
      carry_mask_(unit.space == Space::pci ? width_mask_ & ~std::uint64_t{UINT32_MAX} : 0) {
    const double fastest = fastest_rate(
        unit, described(), registers.node().units[box.unit].conversions[static_cast<std::size_t>(counter)]);
    limit_ = StepLimit::of(fastest);
    small_step_ = limit_.per_tick * StepLimit::margin_ticks;
    // It is refreshed four times in the shortest time that a wrap can take.
    period_ = static_cast<std::uint64_t>(std::min(0.25e9 * static_cast<double>(step_mask_) / fastest, 1e18));
    // A real wrap takes far longer than that bound, so a busy machine's short delays are no cause for alarm.
    timeout_ = std::max(4 * period_, 2 * second);
    if (unit.reading == Reading::topdown && sibling != nullptr)
        reset_totals_ = sibling->reset_totals_;
    else if (unit.reading == Reading::topdown || unit.reading == Reading::saturating)
        reset_totals_ = std::make_shared<ResetTotals>();
}

bool RunningCounter::serves(const EventEncoding& wanted) const {
    return wanted.unit == instance.unit && wanted.box == instance.box && fault() == fault_none &&
           (wanted.counters >> index & 1) != 0 && wanted.control == encoding.control &&
           wanted.filters == encoding.filters && wanted.paired == encoding.paired;
}

void RunningCounter::move_to(int counter) noexcept {
    index = counter;
    address_ = registers_.count_register(instance, static_cast<std::size_t>(counter)).address;
}

int RunningCounter::begin(bool alone) noexcept {
    based_at_ = refreshed_at_ = clock_.now();
    if (fault() == fault_none) good_at_ = based_at_.load();
    if (reset_totals_ && (alone || unit.reading != Reading::topdown)) {
        const std::scoped_lock lock(reset_totals_->mutex);
        reset_totals_->fault = fault_none;
        reset_totals_->read_at = 0;
    }
    std::uint64_t raw = 0;
    if (const int failure = wraps_ ? read_untorn(raw) : 0) return failure;
    if (is_kept_from_wrapping(unit)) {
        const std::uint64_t quarter = step_mask_ + 1;
        if ((raw & width_mask_) / quarter != 1 && registers_.set_count(instance, index, quarter) == 0)
            if (const int failure = count().read(raw)) return failure;
        floor_ = (raw & width_mask_) / quarter == 1 ? quarter : 0;
    }
    base_ = in_epoch(raw & step_mask_, (past.size() + (fault() != fault_none ? 1 : 0)) << count_bits);
    return 0;
}

bool RunningCounter::can_restart() const {
    // The only device error that may go away is ENXIO, of an offline CPU.
    const bool passes = fault() == ENXIO || (fault() < 0 && fault() != fault_released && fault() != fault_preempted);
    return passes && past.size() + 1 < missing >> count_bits;
}

void RunningCounter::resume() {
    past.push_back(interruption());
    good_at_ = past.back().until = clock_.now();
    doubt_from_ = never;
    constexpr std::size_t prompt_restarts = 32;
    const std::uint64_t late = std::max(past.size(), prompt_restarts) - prompt_restarts;
    retry_at_ = past.back().until + late * late * millisecond;
    note_change_on(cpu);
    fault_ = fault_none;
}

void RunningCounter::rewind() noexcept {
    const std::uint64_t quarter = floor_.load();
    std::uint64_t raw = 0;
    if (quarter == 0 || fault() != fault_none || count().read(raw) != 0 || (raw & width_mask_) < 2 * quarter) return;
    note_change_on(cpu);
    if (const int failure = registers_.set_count(instance, index, quarter | (raw & step_mask_))) invalidate(failure);
}

void RunningCounter::invalidate(int fault, std::uint64_t doubt_from) noexcept {
    if (doubt_from < doubt_from_.load()) doubt_from_ = doubt_from;
    int none = fault_none;
    fault_.compare_exchange_strong(none, fault);
}

void RunningCounter::invalidate_and_explain(int fault) noexcept {
    int jumped = fault_jumped;
    if (!fault_.compare_exchange_strong(jumped, fault)) invalidate(fault);
}

void RunningCounter::invalidate_and_wait(int fault) noexcept {
    note_change_on(cpu);
    if (!reset_totals_) return invalidate(fault);
    const std::scoped_lock lock(reset_totals_->mutex);
    invalidate(fault);
}

bool RunningCounter::confirm(std::uint64_t total, std::uint64_t read_at) noexcept {
    if (total == missing || !is_current(is_gauge() ? epoch() : total)) return false;
    if (wraps_) advance(total, read_at);
    good_at_ = std::max(good_at_.load(), read_at);
    return true;
}

/// Makes `total` the base, unless another reader has got further.
void RunningCounter::advance(std::uint64_t total, std::uint64_t read_at) noexcept {
    std::uint64_t base = base_.load();
    if (counted_between(base, total) != missing && base_.compare_exchange_strong(base, total)) based_at_ = read_at;
}

std::uint64_t RunningCounter::refresh() noexcept {
    refreshed_at_ = clock_.now();
    return read_slowly();
}

std::uint64_t RunningCounter::extend(Base earlier, std::uint64_t raw, std::uint64_t now) noexcept {
    const std::uint64_t step = (raw - earlier.total) & step_mask_;
    if (((raw ^ earlier.total) & carry_mask_) != 0 || (raw & width_mask_) < floor_.load() ||
        !limit_.allows(step, now > earlier.time ? now - earlier.time : 0))
        return read_slowly();
    // Test for a fault after the read, because the gate sets one before it gives the counter to anyone else.
    return is_current(earlier.total) ? in_epoch(earlier.total + step, earlier.total) : missing;
}

std::uint64_t RunningCounter::accumulated() noexcept {
    const std::uint64_t like = epoch();
    if (const int shared_fault = reset_totals_->fault.load()) invalidate(shared_fault);
    const std::uint64_t count = reset_totals_->totals[static_cast<std::size_t>(index)].load();
    return is_current(like) ? in_epoch(count, like) : missing;
}

std::uint64_t RunningCounter::read_slowly(hardware::Device* near) noexcept {
    if (fault() != fault_none) return missing;
    if (reset_totals_) {
        const std::scoped_lock lock(reset_totals_->mutex);
        if (fault() == fault_none && reset_totals_->fault == fault_none)
            reset_totals_->fault = unit.reading == Reading::topdown ? read_topdown() : read_saturating(near);
        return accumulated();
    }
    std::uint64_t total = 0;
    if (const int failure = wraps_ ? read_wrapping(total) : count().read(total, near)) invalidate(failure);
    if (wraps_) return is_current(total) ? total : missing;
    return fault() == fault_none ? field_of(total, described()) : missing;
}

bool RunningCounter::is_plausible(std::uint64_t step, std::uint64_t since) const noexcept {
    return limit_.allows(step, clock_.now() - since + count_.devices.front()->nanoseconds_ahead());
}

/// Reads until the upper half is the same twice in a row. PCI reads the halves apart, so a carry can fall between them.
int RunningCounter::read_untorn(std::uint64_t& raw) const noexcept {
    constexpr int most_attempts = 8;
    std::uint64_t earlier = base_.load();
    for (int attempt = 0; attempt < most_attempts; ++attempt, earlier = raw) {
        if (const int failure = count().read(raw)) return failure;
        // A bus error is not reported: it reads as all ones.
        if (carry_mask_ != 0 && raw == UINT64_MAX) break;
        if (((raw ^ earlier) & carry_mask_) == 0) return 0;
    }
    return EIO;
}

int RunningCounter::read_wrapping(std::uint64_t& total) noexcept {
    const Base earlier = base();
    const std::uint64_t now = clock_.now();
    std::uint64_t raw = 0;
    if (const int failure = read_untorn(raw)) return failure;
    const std::uint64_t step = (raw - earlier.total) & step_mask_;
    total = in_epoch(earlier.total + step, earlier.total);
    // If the counter was restarted while this thread was off the CPU, its step is no sign of a new fault.
    if (!is_current(total)) return 0;
    if ((raw & width_mask_) < floor_.load() || !is_plausible(step, earlier.time)) return fault_jumped;
    advance(total, now);
    return 0;
}

/// Checks the counter's own control before a reset, which would spoil the count of anybody who has taken it over.
int RunningCounter::check_control(hardware::Device* near) const noexcept {
    const auto bits =
        registers_.locate({cpu, instance.unit, instance.box, Field::Role::control, static_cast<std::uint8_t>(index)});
    return bits ? ExpectedBits{bits->in, bits->mask, encoding.control << bits->shift, near}.fault() : 0;
}

int RunningCounter::read_saturating(hardware::Device* near) noexcept {
    ResetTotals& sums = *reset_totals_;
    const std::uint64_t since = std::exchange(sums.read_at, clock_.now());
    std::uint64_t raw = 0;
    if (const int failure = count().read(raw, near)) return failure;
    const std::uint64_t step = raw - std::exchange(sums.raw, raw);
    if (since != 0 && !is_plausible(step, since)) return fault_jumped;
    if (since != 0) sums.totals[static_cast<std::size_t>(index)] += step;
    if (raw <= width_mask_ / 2) return 0;
    sums.raw = 0;
    const int failure = check_control(near);
    return failure != 0 ? failure : count().write(0);
}

/// Adds each category's share of the slots to its total, and resets both registers. Shares are only 8 bits wide, so
/// they are precise only over a short time.
int RunningCounter::read_topdown() noexcept {
    ResetTotals& sums = *reset_totals_;
    const std::uint64_t since = std::exchange(sums.read_at, clock_.now());
    const bool has_shares = registers_.node().units[instance.unit].counters > 1;
    const Register slots_register = registers_.count_register(instance, 0);
    const Register shares_register = registers_.count_register(instance, has_shares ? 1 : 0);
    std::uint64_t slots = 0;
    std::uint64_t shares = 0;
    int failure = check_control(nullptr);
    if (failure == 0) failure = slots_register.read(slots);
    if (failure == 0 && has_shares) failure = shares_register.read(shares);
    if (failure == 0) failure = slots_register.write(0);
    if (failure == 0 && has_shares) failure = shares_register.write(0);
    if (failure != 0 || since == 0) return failure;

    slots &= width_mask_;
    if (!is_plausible(slots, since)) return fault_jumped;
    if (has_shares && stood_still(shares, slots)) return fault_stalled;
    sums.totals[0] += slots;
    for (std::size_t n = 1; n < unit.counters.size(); ++n)
        sums.totals[n] += (slots * field_of(shares, unit.counters[n]) + 127) / 255;
    return 0;
}

}  // namespace pmugate::gate
