#include "common/gate/register_map.hpp"

#include <cerrno>

#include "common/gate/fault.hpp"
#include "maps/probe_spec.hpp"

namespace pmugate::gate {
namespace {

template <typename Access>
int through_first_online(std::span<hardware::Device* const> devices, Access access) {
    for (hardware::Device* device : devices)
        if (const int failure = access(*device); failure != ENXIO) return failure;
    return ENXIO;
}

template <typename Item>
Item& grown_to(std::vector<Item>& items, std::size_t index) {
    if (index >= items.size()) items.resize(index + 1);
    return items[index];
}

std::size_t instance_slot(const Unit& unit, int domain, std::size_t box) {
    return static_cast<std::size_t>(domain) * unit.boxes + box;
}

}  // namespace

int Register::read(std::uint64_t& value, hardware::Device* near) const noexcept {
    value = 0;
    if (const int failure = near != nullptr ? near->read(address, size, value) : ENXIO; failure != ENXIO)
        return failure;
    return through_first_online(devices, [&](hardware::Device& device) { return device.read(address, size, value); });
}

int Register::write(std::uint64_t value) const noexcept {
    return through_first_online(devices, [&](hardware::Device& device) { return device.write(address, size, value); });
}

int ExpectedBits::fault() const noexcept {
    std::uint64_t now = 0;
    const int failure = in.read(now, near);
    return failure != 0 || (now & mask) == value ? failure : fault_overwritten;
}

RegisterMap::RegisterMap(hardware::Discovery discovery)
    : discovery_(std::move(discovery)), instances_by_unit_(node().family->units.size()) {
    for (const Cpu& cpu : node().cpus)
        for (std::size_t scope = 0; scope < scope_count; ++scope)
            grown_to(msr_by_domain_[scope], static_cast<std::size_t>(cpu.domain(static_cast<Scope>(scope))))
                .push_back(discovery_.msr[static_cast<std::size_t>(cpu.id)]);
    for (const hardware::BoxInstance& instance : instances())
        grown_to(instances_by_unit_[instance.unit], instance_slot(unit(instance.unit), instance.domain, instance.box)) =
            &instance;
    for (const Unit& each : node().family->units) {
        // A guest on AMD may have the counters without PerfMonV2, and then needs no global enable bits.
        std::uint64_t value = 0;
        const Register global{msr_by_domain_.front()[static_cast<std::size_t>(node().cpus.front().id)],
                              each.global_control};
        lacks_global_control_.push_back(each.global_control == no_register ||
                                        (node().family->vendor == Vendor::amd && global.read(value) == EIO));
        for (const Counter& counter : each.counters)
            if (counter.follows_clock && counter.control == no_register) clock_address_ = counter.count;
    }
}

const hardware::BoxInstance* RegisterMap::find_instance(std::size_t unit_index, std::size_t box, const Cpu& cpu) const {
    if (unit_index >= instances_by_unit_.size()) return nullptr;
    const Unit& described = unit(unit_index);
    const std::size_t slot = instance_slot(described, cpu.domain(described.scope), box);
    const auto& instances = instances_by_unit_[unit_index];
    return box < described.boxes && slot < instances.size() ? instances[slot] : nullptr;
}

std::span<hardware::Device* const> RegisterMap::devices_of(const hardware::BoxInstance& instance) const {
    return instance.device != nullptr ? std::span(&instance.device, 1) : msr_files(instance);
}

std::span<hardware::Device* const> RegisterMap::msr_files(const hardware::BoxInstance& instance) const {
    return msr_by_domain_[static_cast<std::size_t>(unit(instance.unit).scope)]
                         [static_cast<std::size_t>(instance.domain)];
}

hardware::Device& RegisterMap::nearest_device(const hardware::BoxInstance& instance, int cpu) const {
    return instance.device != nullptr ? *instance.device : *discovery_.msr[static_cast<std::size_t>(cpu)];
}

Register RegisterMap::count_register(const hardware::BoxInstance& instance, std::size_t counter) const {
    const Unit& described = unit(instance.unit);
    return {devices_of(instance), instance.base + described.counters[counter].count,
            static_cast<std::uint8_t>(count_size(described))};
}

Register RegisterMap::in_box(const hardware::BoxInstance& instance, std::uint32_t offset, bool wide) const {
    return {devices_of(instance), instance.base + offset,
            static_cast<std::uint8_t>(wide || instance.device == nullptr ? 8 : 4)};
}

std::optional<Bits> RegisterMap::box_freeze(const hardware::BoxInstance& instance) const {
    const Unit& described = unit(instance.unit);
    if (described.box_control == no_register || described.box_freeze == 0) return std::nullopt;
    return Bits{in_box(instance, described.box_control, false), described.box_freeze};
}

void RegisterMap::unfreeze(const hardware::BoxInstance& instance) const {
    std::uint64_t value = 0;
    if (const auto box = box_freeze(instance); box && box->in.read(value) == 0) box->in.write(value & ~box->mask);
    if (const Register socket = msr(instance, instance.freeze_address);
        socket.address != no_register && socket.read(value) == 0) {
        const UncoreFreeze& bits = node().family->uncore_topology->uncore_freeze;
        socket.write((value & ~bits.freeze) | bits.unfreeze);
    }
}

int RegisterMap::set_count(const hardware::BoxInstance& instance, int counter, std::uint64_t value) const noexcept {
    const CoreQuirks& quirks = unit(instance.unit).quirks;
    if (quirks.wide_offset != 0 && read_bits(instance, quirks.wide_writes).value_or(0) == 0) return ENOTSUP;
    Register count = count_register(instance, static_cast<std::size_t>(counter));
    count.address += quirks.wide_offset;
    return count.write(value);
}

std::optional<std::uint64_t> RegisterMap::read_bits(const hardware::BoxInstance& instance,
                                                    const MsrBits& wanted) const noexcept {
    std::uint64_t value = 0;
    if (wanted.address == no_register || msr(instance, wanted.address).read(value) != 0) return std::nullopt;
    return value & wanted.bits;
}

bool RegisterMap::is_kernels(const hardware::BoxInstance& instance, std::size_t counter,
                             std::uint64_t control) const noexcept {
    const Unit& described = unit(instance.unit);
    // An event that takes precise samples has no interrupt bit.
    return (control & described.control.interrupt) != 0 ||
           read_bits(instance, {described.quirks.precise_enable, described.counters[counter].global_enable})
                   .value_or(0) != 0;
}

bool RegisterMap::kernel_uses(Field field) const noexcept {
    field.role = Field::Role::control;
    const auto bits = locate(field);
    std::uint64_t control = 0;
    if (!bits || bits->in.read(control) != 0) return false;
    control = (control & bits->mask) >> bits->shift;
    const ControlLayout& layout = unit(field.unit).control;
    const hardware::BoxInstance& instance = *find_instance(field.unit, field.box, *node().find_cpu(field.cpu));
    return (control & layout.running) != 0 && (control == layout.pair || is_kernels(instance, field.index, control));
}

bool RegisterMap::clock_runs(int cpu) const noexcept {
    constexpr int most_reads = 32, values_wanted = 3;
    hardware::Device& device = *discovery_.msr[static_cast<std::size_t>(cpu)];
    int values = 0;
    std::uint64_t latest = 0, value = 0;
    for (int reads = 0; reads < most_reads && values < values_wanted; ++reads) {
        if (clock_address_ == no_register || device.read(clock_address_, 8, value) != 0) return false;
        values += std::exchange(latest, value) != value ? 1 : 0;
    }
    return values == values_wanted;
}

bool RegisterMap::stands_still(const Register& count, int cpu) const noexcept {
    std::uint64_t before = 0, after = 0;
    return count.read(before) == 0 && clock_runs(cpu) && count.read(after) == 0 && before == after;
}

std::optional<Bits> RegisterMap::locate(const Field& field) const {
    const Cpu* cpu = node().find_cpu(field.cpu);
    const hardware::BoxInstance* instance = cpu != nullptr ? find_instance(field.unit, field.box, *cpu) : nullptr;
    if (instance == nullptr) return std::nullopt;
    const Unit& described = unit(field.unit);
    const bool present = field.index < 32 && (node().units[field.unit].counters >> field.index & 1) != 0;
    const Counter* counter = present ? &described.counters[field.index] : nullptr;

    switch (field.role) {
        case Field::Role::control: {
            if (counter == nullptr || counter->control == no_register) break;
            const unsigned bits = described.control.bits;
            const std::uint64_t mask = UINT64_MAX >> (64 - bits) << counter->control_shift;
            return Bits{in_box(*instance, counter->control, bits > 32), mask, counter->control_shift};
        }
        case Field::Role::global_enable:
            if (counter == nullptr || counter->global_enable == 0 || lacks_global_control_[field.unit]) break;
            return Bits{{msr_files(*instance), described.global_control}, counter->global_enable};
        case Field::Role::filter: {
            if (field.index >= described.filters.size()) break;
            const Filter& filter = described.filters[field.index];
            return Bits{in_box(*instance, filter.address, filter.mask > UINT32_MAX), filter.mask};
        }
        case Field::Role::box_freeze:
            return box_freeze(*instance);
    }
    return std::nullopt;
}

}  // namespace pmugate::gate
