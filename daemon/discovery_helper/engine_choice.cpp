#include "daemon/discovery_helper/engine_choice.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace pmugate::daemon {
namespace {

/// Describes a machine whose MSRs cannot be opened: every unit is absent, for the reason `why`.
hardware::Discovery without_registers(hardware::Machine& machine, const Error& why) {
    hardware::Discovery found{.node = hardware::identify(machine)};
    found.msr.assign(static_cast<std::size_t>(found.node.cpus.back().id) + 1, &hardware::lost_box());
    for (UnitPresence& presence : found.node.units) presence.absence = why.what();
    return found;
}

}  // namespace

Engines choose_engines(hardware::Machine& machine, EngineChoice choice, const PmuFinder& find_pmus) {
    const std::string ban = choice == EngineChoice::automatic ? machine.write_ban(Space::msr) : "";
    machine.read_only = choice == EngineChoice::perf || !ban.empty();
    Engines found;
    std::optional<Error> no_registers;
    try {
        found.registers = hardware::discover(machine);
    } catch (const Error& error) {
        if (choice == EngineChoice::registers) throw;
        found.registers = without_registers(machine, no_registers.emplace(error));
    }
    Node& node = found.registers.node;
    const bool perf = machine.read_only || no_registers;
    node.engine = perf ? EngineKind::perf : EngineKind::registers;

    std::string no_perf;
    try {
        found.pmus = find_pmus(node);
        if (perf) node.cpus = found.pmus->node().cpus;  // only the kernel knows the kinds of an undescribed CPU's cores
    } catch (const Error& error) {
        if (choice == EngineChoice::perf) throw;
        no_perf = error.what();
    }

    bool counts_cores = false;
    for (std::size_t index = 0; index < node.units.size(); ++index) {
        const Unit& unit = node.family->units[index];
        UnitPresence& presence = node.units[index];
        // The kernel rewrites the registers that a core's counters share, so those are all one engine's.
        if (unit.space == Space::software || (!perf && (presence.counters != 0 || unit.scope == Scope::thread)))
            continue;
        const UnitPresence offered = found.pmus ? found.pmus->node().units[index] : UnitPresence{.absence = no_perf};
        if (offered.counters != 0) {
            presence = offered;
            presence.by_perf = true;
            counts_cores |= unit.perf_pmu.starts_with("cpu");
        } else if (perf && presence.counters == 0 && !unit.perf_pmu.empty()) {
            presence.absence = ban.empty() ? offered.absence
                                           : fmt::format("{}, and {}", ban.substr(0, ban.find(';')), offered.absence);
        }
    }
    if (no_registers && choice == EngineChoice::automatic && !counts_cores) throw Error(*no_registers);

    std::erase_if(found.registers.instances, [&](const auto& box) { return node.units[box.unit].by_perf; });
    if (std::ranges::none_of(node.units, &UnitPresence::by_perf)) found.pmus.reset();
    if (found.pmus) found.pmus->restrict_to(node);
    return found;
}

}  // namespace pmugate::daemon
