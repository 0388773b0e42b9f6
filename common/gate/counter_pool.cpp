#include "common/gate/counter_pool.hpp"

#include <algorithm>

namespace pmugate::gate {

void CounterPool::lock() {
    mutex.lock();
    change_log.lock();
}

void CounterPool::unlock() noexcept {
    change_log.unlock();
    mutex.unlock();
}

std::vector<RunningCounter*> CounterPool::all() const {
    std::vector<RunningCounter*> counters;
    for (const auto& box : by_instance_)
        for (const auto& counter : box) counters.push_back(counter.get());
    return counters;
}

std::shared_ptr<RunningCounter> CounterPool::start(const hardware::BoxInstance& instance, int index,
                                                   const EventEncoding& encoding, int cpu) {
    auto& box = by_instance_[registers.index_of(instance)];
    // Two events of one lease may have come down to the same encoding.
    for (const auto& started : box)
        if (started->index == index && started->serves(encoding)) return started;
    const RunningCounter* sibling = box.empty() ? nullptr : box.front().get();
    auto counter = std::make_shared<RunningCounter>(registers, clock, instance, index, encoding, cpu, sibling);
    box.push_back(counter);
    try {
        arm(*counter);
    } catch (...) {
        retire(*counter, fault_released);
        throw;
    }
    return counter;
}

void CounterPool::arm(RunningCounter& counter) {
    const EventEncoding& encoding = counter.encoding;
    throw_if_failed(counter.begin(std::ranges::none_of(in_box(counter.instance), &RunningCounter::armed)));
    const MsrBits& wanted = counter.described().switched_on_by;
    if (const auto found = registers.read_bits(counter.instance, wanted))
        counter.switched_on = {registers.msr(counter.instance, wanted.address), wanted.bits, *found};
    // Reserve first, so that `push_back` cannot throw after a register has been written.
    counter.overrides.reserve(5 + max_filters);
    const auto set = [&](Field::Role role, int index, std::uint64_t value) {
        const Field field{counter.cpu, encoding.unit, encoding.box, role, static_cast<std::uint8_t>(index)};
        if (const auto bits = registers.locate(field))
            counter.overrides.push_back(&overrides.take(field, *bits, value << bits->shift & bits->mask, counter));
    };
    // The counter's own control is written last and restored first. AMD demands that order for a pair.
    set(Field::Role::box_freeze, 0, 0);
    for (std::size_t n = 0; n < max_filters; ++n)
        if (const auto& filter = encoding.filters[n]) set(Field::Role::filter, static_cast<int>(n), *filter);
    if (encoding.paired) {
        set(Field::Role::global_enable, counter.index + 1, UINT64_MAX);
        set(Field::Role::control, counter.index + 1, counter.unit.control.pair);
    }
    set(Field::Role::global_enable, counter.index, UINT64_MAX);
    set(Field::Role::control, counter.index, encoding.control);
    counter.armed = true;
}

void CounterPool::disarm(RunningCounter& counter) noexcept {
    counter.invalidate_and_wait(counter.fault());
    counter.armed = false;
    counter.switched_on.reset();
    // Whoever overwrote the counter may now rely on its global enable bit, so that stays set.
    const bool overwritten = counter.fault() == fault_overwritten;
    for (; !counter.overrides.empty(); counter.overrides.pop_back()) {
        RegisterOverride& last = *counter.overrides.back();
        overrides.drop(last, counter, overwritten && last.change.field.role == Field::Role::global_enable);
    }
}

void CounterPool::retire(RunningCounter& counter, int fault) noexcept {
    counter.invalidate(fault);
    disarm(counter);
    counter.retired = true;
    auto& box = by_instance_[registers.index_of(counter.instance)];
    std::erase_if(box, [&](const auto& each) { return each.get() == &counter; });
}

}  // namespace pmugate::gate
