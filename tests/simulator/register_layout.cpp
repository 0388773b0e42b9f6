// Which registers a node has, which counters hang on each, and what they hold at boot.
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/error.hpp"
#include "maps/probe_spec.hpp"
#include "tests/simulator/registers.hpp"

namespace pmugate::sim {

void* map_register_file(const Descriptor& file, std::size_t bytes) {
    const auto size = static_cast<off_t>(bytes);
    struct stat status {};
    if (::fstat(file.get(), &status) != 0 || (status.st_size < size && ::ftruncate(file.get(), size) != 0))
        throw_errno("cannot size the register file");
    void* mapping = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (mapping == MAP_FAILED) throw_errno("cannot map the register file");
    return mapping;
}

Registers::Registers(const hardware::Discovery& found, const Descriptor& file, Shared& shared)
    : family_(*found.node.family), shared_(shared) {
    for (const hardware::BoxInstance& instance : found.instances) wire(found.node, instance);
    mapped_bytes_ = sizeof(Shared) + registers_.size() * sizeof *values_ + counters_.size() * sizeof(Tally);
    mapping_ = map_register_file(file, mapped_bytes_);
    values_ = reinterpret_cast<std::uint64_t*>(static_cast<Shared*>(mapping_) + 1);
    tallies_ = reinterpret_cast<Tally*>(values_ + registers_.size());
    if (!shared_.booted) boot();
}

Registers::~Registers() { ::munmap(mapping_, mapped_bytes_); }

Register& Registers::declare(const hardware::Device* device, Scope scope, int domain, std::uint32_t address,
                             std::string_view role) {
    const auto index_of_msr = [&]() -> std::size_t& {
        Msr& msr = msrs_[address];
        msr.scope = scope;
        msr.by_domain.resize(std::max(msr.by_domain.size(), static_cast<std::size_t>(domain) + 1), none);
        return msr.by_domain[static_cast<std::size_t>(domain)];
    };
    std::size_t& index = device ? by_device_[device].try_emplace(address, none).first->second : index_of_msr();
    if (index == none) {
        index = registers_.size();
        static constexpr std::array<std::string_view, scope_count> scopes{"CPU", "core", "L3", "socket"};
        registers_.push_back(
            {.name = fmt::format("{} {} {} {:#x}", scopes.at(static_cast<std::size_t>(scope)), domain, role, address),
             .scope = scope,
             .domain = domain,
             .index = registers_.size()});
    }
    Register& declared = registers_[index];
    declared.dependents.push_back(counters_.size());
    return declared;
}

void Registers::wire(const Node& node, const hardware::BoxInstance& instance) {
    const Unit& unit = family_.units[instance.unit];
    if (unit.space == Space::software) return;
    const std::string role = fmt::format("{} box {}", unit.name, instance.box);
    const auto in_box = [&](std::uint32_t offset, bool wide) -> Register& {
        Register& declared = declare(instance.device, unit.scope, instance.domain, instance.base + offset, role);
        declared.wide = wide;
        return declared;
    };
    const bool intel = family_.vendor == Vendor::intel;

    for (std::size_t index = 0; index < unit.counters.size(); ++index) {
        if ((node.units[instance.unit].counters >> index & 1) == 0) continue;
        const Counter& counter = unit.counters[index];
        Circuit circuit{.unit = &unit, .index = index, .box = instance.box, .domain = instance.domain};
        const bool watchdog =
            shared_.shape.watchdog && unit.space == Space::msr && counter.count == (intel ? 0x30A : 0xC0010201);
        in_box(counter.count, count_size(unit) == 8).is_count = true;
        if (counter.control != no_register) {
            Register& control = in_box(counter.control, unit.control.bits == 64);
            if (watchdog) control.boot |= intel ? 0xB0 : 0x530076;
            // A counter's rate depends on whether its odd neighbour is merged with it.
            if (unit.control.pair != 0 && index % 2 == 1) control.dependents.push_back(counters_.size() - 1);
            circuit.control = control.index;
        }
        if (unit.global_control != no_register) {
            // As Linux leaves it.
            Register& global = declare(nullptr, unit.scope, instance.domain, unit.global_control, "global control");
            if (watchdog || (intel && unit.reading != Reading::topdown)) global.boot |= counter.global_enable;
            circuit.global = global.index;
        }
        if (unit.box_control != no_register) {
            Register& box = in_box(unit.box_control, false);
            if (shared_.shape.write_only_freeze) box.unreadable = unit.box_freeze;
            circuit.box_control = box.index;
        }
        if (instance.freeze_address != no_register) {
            const UncoreFreeze* bits = &family_.uncore_topology->uncore_freeze;
            Register& all = declare(nullptr, unit.scope, instance.domain, instance.freeze_address, "global freeze");
            all.freeze = bits->freeze;
            all.unfreeze = bits->unfreeze;
            if (shared_.shape.write_only_freeze) all.unreadable = bits->freeze;
            circuit.socket_freeze = all.index;
        }
        for (std::size_t number = 0; number < unit.filters.size(); ++number) {
            const Filter& filter = unit.filters[number];
            circuit.filters.at(number) = in_box(filter.address, filter.mask > UINT32_MAX).index;
        }
        counters_.push_back(circuit);
    }
}

void Registers::boot() {
    for (const Register& each : registers_) values_[each.index] = each.boot;
    for (std::size_t counter = 0; counter < counters_.size(); ++counter) {
        const Unit& unit = *counters_[counter].unit;
        const std::uint64_t last = UINT64_MAX >> (64 - unit.width);
        // An energy counter that reads 0 passes for absent.
        const std::uint64_t usual = counters_[counter].control == none ? 1 : 0;
        const bool near_wrap = shared_.shape.near_wrap && unit.reading != Reading::topdown;
        tallies_[counter] = {.value = near_wrap ? last - 999 : usual, .work = 0, .rate = rate_now(counter)};
    }
    shared_.booted = true;
}

const Register* Registers::find(const Cpu& cpu, std::uint32_t msr) const {
    const auto found = msrs_.find(msr);
    if (found == msrs_.end()) return nullptr;
    const auto& [scope, by_domain] = found->second;
    const auto domain = static_cast<std::size_t>(cpu.domain(scope));
    return domain < by_domain.size() && by_domain[domain] != none ? &registers_[by_domain[domain]] : nullptr;
}

const Register* Registers::find(const hardware::Device& device, std::uint32_t address) const {
    const auto known = by_device_.find(&device);
    if (known == by_device_.end()) return nullptr;
    const auto found = known->second.find(address);
    return found == known->second.end() ? nullptr : &registers_[found->second];
}

}  // namespace pmugate::sim
