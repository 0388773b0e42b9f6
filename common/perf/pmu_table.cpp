#include "common/perf/pmu_table.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>

#include "common/base/bit_fields.hpp"
#include "common/base/error.hpp"
#include "common/model/request_check.hpp"

namespace pmugate::perf {

PmuTable::Translation PmuTable::translate(const EventRequest& requested, CoreKind kind) const {
    std::string problem;
    for (const EventEncoding& encoding : requested) {
        const CoreKind needed = node_.family->units[encoding.unit].core_kind;
        try {
            if (needed == CoreKind::any || needed == kind) return encode(encoding, kind);
        } catch (const Error& error) {
            if (problem.empty()) problem = error.what();
        }
    }
    return {{}, problem.empty() ? "this kind of core does not have it" : problem};
}

PmuTable::Translation PmuTable::encode(const EventEncoding& encoding, CoreKind kind) const {
    const Unit& unit = node_.family->units[encoding.unit];
    const UnitPresence& present = node_.units[encoding.unit];
    if (present.counters == 0) throw Error(ENODEV, "unit {} is absent: {}", unit.name, present.absence);
    const int index = std::countr_zero(encoding.counters & present.counters);
    const auto offered = offers.find({encoding.unit, encoding.box, index, kind});
    if (offered == offers.end()) throw Error(ENODEV, "the kernel has no such {} counter", unit.name);
    const auto& [pmu, named, clock] = offered->second;
    if (pmu->kind == PerfPmu::Kind::software) return {{pmu, encoding.control}};
    if (unit.perf_pmu == "amd_umc" && pmu->name == "amd_df") return encode_on_fabric(encoding, *pmu);

    // The kernel sets the enable and mode bits itself.
    const ControlLayout& layout = unit.control;
    const std::uint64_t own_bits = (layout.preset & ~fields_of(*pmu)[0]) | layout.kernel;
    PerfEvent event{.pmu = pmu, .config = named.value_or(encoding.control & ~own_bits), .clock = clock};
    if (layout.kernel != 0) {
        event.user = (encoding.control & (named ? layout.preset : layout.preset & ~layout.running)) != 0;
        event.kernel = (encoding.control & layout.kernel) != 0;
        if (event.config == instructions_event || event.config == cycles_event(node_.identity.vendor))
            event.clock = PerfEvent::Clock::when_executing;
    }
    const auto counter = static_cast<std::size_t>(index);
    event.idle_bits = unit.counters[counter].measure == Measure::joules ? idle_energy_bits : 0;
    // The kernel derives top-down counts from shares of 8 bits, so they may step back a little.
    if (unit.reading == Reading::topdown)
        event.role = counter == 0 ? PerfEvent::Role::slots : PerfEvent::Role::metric;
    else
        event.limit = StepLimit::of(fastest_rate(unit, unit.counters[counter], present.conversions[counter]));
    // A core's event has one extra register, whichever the kernel picks; a box's filters stand side by side.
    for (std::size_t n = 0; n < unit.filters.size() && !named; ++n)
        event.config1 |= encoding.filters[n].value_or(0) << (pmu->kind == PerfPmu::Kind::core ? 0 : 32 * n);
    // The kernel knows a fixed counter's AnyThread by the bit that it has in a general counter's control.
    if (counts_any_thread(unit, encoding.control)) event.config |= 1 << 21;
    if (event.config != named) require_fields(event);
    return {.event = event, .box = encoding.box};
}

// Counts a memory controller's read or write commands as the fabric's data beats to it. A command moves 64 bytes, as
// does a data beat. Beats come from this socket or from the other.
PmuTable::Translation PmuTable::encode_on_fabric(const EventEncoding& encoding, const PerfPmu& pmu) const {
    constexpr std::uint64_t commands = 0x0A, reads = 1, writes = 2;
    constexpr std::uint64_t first_channel = 0x1F, channel_step = 0x40, local_reads = 0x7FE, remote_reads = 0xBFE;
    const Unit& unit = node_.family->units[encoding.unit];
    const std::uint64_t direction = from_field(encoding.control, unit.control.umask);
    if (from_field(encoding.control, unit.control.event) != commands || (direction != reads && direction != writes))
        throw Error(ENODEV, "the kernel's PMU 'amd_umc' is missing; it came with Linux 6.7");

    const Unit& fabric = *std::ranges::find(node_.family->units, "amd_df", &Unit::perf_pmu);
    const auto beats = [&](std::uint64_t read_mask) {
        return to_field(first_channel + channel_step * encoding.box, fabric.control.event) |
               to_field(read_mask | (direction == writes ? 1 : 0), fabric.control.umask);
    };
    require_fields({&pmu, beats(local_reads | remote_reads)});
    return {.event = {.pmu = &pmu, .config = beats(local_reads), .limit = StepLimit::of(fabric.fastest)},
            .substitute =
                "the kernel has no PMU 'amd_umc', so the fabric's data beats to each memory channel stand in for the "
                "controllers' read and write commands",
            .added_config = beats(remote_reads)};
}

void PmuTable::require_fields(const PerfEvent& event) const {
    const std::uint64_t control = event.config & ~fields_of(*event.pmu)[0];
    if (const std::uint64_t unknown = control != 0 ? control : event.config1 & ~fields_of(*event.pmu)[1])
        throw Error(EINVAL, "the kernel's PMU '{}' has no field for bit {} of its {}", event.pmu->name,
                    std::countr_zero(unknown), control != 0 ? "control value" : "filters");
}

// Lists a socket's memory controllers. The kernel numbers them across sockets, so only `cpumask` tells the socket.
std::vector<const PerfPmu*> PmuTable::controllers_of(int socket) const {
    std::vector<const PerfPmu*> found = controllers;
    std::erase_if(found, [&](const PerfPmu* pmu) {
        const Cpu* cpu = pmu->cpus.empty() ? nullptr : node_.find_cpu(pmu->cpus.front());
        return cpu == nullptr || cpu->socket != socket;
    });
    return found;
}

void PmuTable::count_in_domain(const Translation& translation, const Cpu& cpu, Scope scope, EventOpener& opener,
                               PerfSlot& slot) const {
    slot.missing_reason = translation.problem;
    if (!slot.missing_reason.empty()) return;
    PerfEvent event = translation.event, added = event;
    added.config = translation.added_config.value_or(0);
    if (event.pmu->kind != PerfPmu::Kind::uncore) return opener.count_on_cpu(event, cpu.id, slot);
    if (event.pmu->name == "cstate_pkg") scope = Scope::socket;
    if (const auto here = controllers_of(cpu.socket); !here.empty() && event.pmu->name.starts_with("amd_umc")) {
        if (translation.box >= here.size()) return;
        event.pmu = here[translation.box];
    }
    // Intel's PMUs are per die, and add up. AMD's are per domain, however many dies that has.
    std::set<int> dies;
    for (const int id : event.pmu->cpus) {
        const Cpu* other = node_.find_cpu(id);
        if (other == nullptr || other->domain(scope) != cpu.domain(scope)) continue;
        if (!dies.insert(node_.identity.vendor == Vendor::intel ? other->die : 0).second) continue;
        opener.count_on_cpu(event, id, slot);
        if (translation.added_config) opener.count_on_cpu(added, id, slot);
    }
    if (dies.empty()) slot.missing_reason = fmt::format("the kernel's PMU '{}' does not cover it", event.pmu->name);
}

}  // namespace pmugate::perf
