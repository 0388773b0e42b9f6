// The units that Intel's cores share, and RAPL.
#pragma once

#include "maps/cpus/parts.hpp"

namespace pmugate::cpus::intel {

inline constexpr std::uint32_t fixed_control = 0x38D, global_control = 0x38F, pebs_enable = 0x3F1;

/// Version 2 brought the global control register and the fixed counters.
inline constexpr Condition has_pmu{{HardwareField::eax, 0xA, bits(7, 0)}, 2, no_pmu};

// General counters

/// From version 6 on, Linux reaches these registers through aliases from 0x1900 up. Its use of them shows here too.
inline constexpr auto ten_core_counters = counter_row(
    {"PMC0", "PMC1", "PMC2", "PMC3", "PMC4", "PMC5", "PMC6", "PMC7", "PMC8", "PMC9"}, {0xC1}, {0x186}, true);
inline constexpr auto core_counters = std::span(ten_core_counters).first(8);
inline constexpr ProbeSpec core_probe{
    .confirmed_by = "Linux", .conditions = {has_pmu}, .counter_count = {HardwareField::eax, 0xA, bits(15, 8)}};

/// The options of every core, then those for offcore responses, then those for transactional memory.
inline constexpr auto core_options = std::to_array<OptionField>({
    {Option::edge, bit(18)},
    {Option::threshold, bits(31, 24)},
    {Option::invert, bit(23)},
    {Option::kernel, bit(17)},
    {Option::anythread, bit(21)},
    {Option::match0, bits(15, 0), 0},
    {Option::match1, bits(37, 16), 0},
    {Option::in_transaction, bit(32)},
    {.option = Option::in_transaction_aborted, .bits = bit(33), .counters = bit(2)},
});

inline constexpr Unit architectural_core{
    .name = "core",
    .counters = core_counters,
    .control = {.allowed = 0xFFC5FFFF,
                .kernel = bit(17),
                .preset = bit(22) | bit(16),
                .running = bit(22),
                .interrupt = bit(20),
                .event = bits(7, 0),
                .umask = bits(15, 8)},
    .global_control = global_control,
    .options = std::span(core_options).first(5),
    .perf_pmu = "cpu",
    .probe = &core_probe,
    .quirks = {.precise_enable = pebs_enable, .wide_offset = 0x4C1 - 0xC1, .wide_writes = {0x345, bit(13)}},
};

/// The two offcore response registers, whose reserved bits fault.
template <std::uint64_t Valid>
inline constexpr auto offcore = std::to_array<Filter>({{0x1A6, Valid}, {0x1A7, Valid}});

/// Those two, and the register that selects what the front end's events count. Intel calls it MSR_PEBS_FRONTEND, but it
/// starts no sampling, and Linux lets any user set these bits. Golden Cove adds one.
template <std::uint64_t Valid, std::uint64_t FrontEnd = 0x7FFF17>
inline constexpr auto offcore_and_front_end = std::to_array<Filter>({offcore<Valid>[0], offcore<Valid>[1], {
                                                                         0x3F7, FrontEnd
                                                                     }});
inline constexpr auto golden_cove_filters = offcore_and_front_end<0x3FFFFFFFFF, 0x7FFF1F>;

constexpr Unit core(std::span<const Filter> filters) {
    return filtered(architectural_core, filters, std::span(core_options).first(7));
}

/// The options of a core whose offcore responses go on above bit 37.
inline constexpr auto long_response_options = std::to_array<OptionField>({
    core_options[0],
    core_options[1],
    core_options[2],
    core_options[3],
    core_options[4],
    core_options[5],
    {Option::match1, bits(51, 16), 0},
});

/// Also Skymont's and Darkmont's.
inline constexpr Unit crestmont_core = filtered(architectural_core, offcore<0xF'F3FF'FFFF'FFFF>, long_response_options);

/// Continues the unit mask in bits 47 to 40.
constexpr Unit with_second_umask(Unit unit) {
    unit.control.allowed |= bits(47, 40);
    unit.control.umask |= bits(47, 40);
    return unit;
}

/// Linux lets any user set the two TSX filters. Where TSX is fused off, the write faults and the event is refused.
constexpr Unit core_with_tsx(std::span<const Filter> filters) {
    Unit unit = filtered(architectural_core, filters, core_options);
    unit.control.allowed |= bits(33, 32);
    // Where MSR_TSX_FORCE_ABORT exists, a transaction may overwrite PMC3 unless all abort or TSX is hidden.
    unit.quirks.fragile = bit(3);
    unit.quirks.spared_by = {0x10F, bits(1, 0)};
    return unit;
}

/// Lets a unit count both threads of its core, which Intel has withdrawn from Ice Lake on. The daemon grants that only
/// to a user who has all of the core's threads.
constexpr Unit with_any_thread(Unit unit) {
    for (const OptionField& field : unit.options)
        if (field.option == Option::anythread) unit.control.allowed |= field.bits;
    return unit;
}

// Fixed counters and top-down metrics

constexpr Counter fixed_counter(std::string_view name, std::uint8_t n, std::string_view perf_event) {
    return {.name = name,
            .count = 0x309U + n,
            .control = fixed_control,
            .control_shift = static_cast<std::uint8_t>(4 * n),
            .global_enable = bit(32U + n),
            .follows_clock = true,
            .perf_event = perf_event};
}
inline constexpr auto fixed_counters = std::to_array<Counter>({
    fixed_counter("FIXC0", 0, "instructions"),
    fixed_counter("FIXC1", 1, "cpu-cycles"),
    fixed_counter("FIXC2", 2, "ref-cycles"),
});
inline constexpr auto fixed_options = std::to_array<OptionField>({{Option::kernel, 1}, {Option::anythread, 4}});
inline constexpr ProbeSpec fixed_probe{
    .confirmed_by = "Linux", .conditions = {has_pmu}, .counter_count = {HardwareField::edx, 0xA, bits(4, 0)}};
inline constexpr Unit fixed{
    .name = "fixed",
    .counters = fixed_counters,
    .control = {.allowed = 2, .kernel = 1, .preset = 2, .running = 3, .interrupt = 8, .bits = 4},
    .global_control = global_control,
    .options = fixed_options,
    .perf_pmu = "cpu",
    .probe = &fixed_probe,
    .quirks = {.precise_enable = pebs_enable},
};

constexpr Counter topdown_counter(std::string_view name, std::uint64_t field, std::string_view perf_event) {
    Counter counter{name, field == 0 ? 0x30CU : 0x329U, fixed_control, 12, bit(35) | bit(48), field};
    counter.perf_event = perf_event;
    return counter;
}
inline constexpr std::array topdown_counters{
    topdown_counter("FIXC3", 0, "slots"),
    topdown_counter("TMA0", bits(7, 0), "topdown-retiring"),
    topdown_counter("TMA1", bits(15, 8), "topdown-bad-spec"),
    topdown_counter("TMA2", bits(23, 16), "topdown-fe-bound"),
    topdown_counter("TMA3", bits(31, 24), "topdown-be-bound"),
    topdown_counter("TMA4", bits(39, 32), "topdown-heavy-ops"),
    topdown_counter("TMA5", bits(47, 40), "topdown-br-mispredict"),
    topdown_counter("TMA6", bits(55, 48), "topdown-fetch-lat"),
    topdown_counter("TMA7", bits(63, 56), "topdown-mem-bound"),
};
/// Bit 15 of PERF_CAPABILITIES announces the metrics register, but Raptor Lake and Meteor Lake lack it. So bit 14
/// will do too, which all these cores have and most guests lack; the register must then answer a read.
inline constexpr ProbeSpec topdown_probe{
    .confirmed_by = "Linux",
    .conditions = {has_pmu,
                   {{HardwareField::msr, 0x345, bits(15, 14)}, 1, "the CPU reports no top-down metrics register"}}};

constexpr Unit topdown(std::size_t metrics) {
    Unit unit = fixed;
    unit.name = "topdown";
    unit.reading = Reading::topdown;
    unit.counters = std::span(topdown_counters).first(1 + metrics);
    unit.probe = &topdown_probe;
    return unit;
}

// Registers that need no programming

inline constexpr auto clock_counters = std::to_array<Counter>({
    {.name = "APERF", .count = 0xE8, .follows_clock = true, .perf_event = "aperf"},
    {.name = "MPERF", .count = 0xE7, .follows_clock = true, .perf_event = "mperf"},
    {.name = "PPERF", .count = 0x64E, .perf_event = "pperf"},
});
inline constexpr ProbeSpec clock_probe{.confirmed_by = "Linux"};
inline constexpr Unit skylake_clock{
    .name = "clock", .width = 64, .counters = clock_counters, .perf_pmu = "msr", .probe = &clock_probe};
inline constexpr Unit clock = with(skylake_clock, &Unit::counters, std::span(clock_counters).first(2));

inline constexpr HardwareField temperature_limit{HardwareField::msr, 0x1A2, bits(23, 16)};
/// Hypervisors answer these registers with constants, and give no limit.
inline constexpr Condition has_sensors{temperature_limit, 1, "the CPU reports no sensors, as in a virtual machine"};

/// Temperature and voltage follow power, so they tell an onlooker what energy tells.
constexpr Unit sensor(std::string_view name, std::span<const Counter> counter, const ProbeSpec& spec) {
    return {.name = name,
            .needs = class_energy,
            .reading = Reading::gauge,
            .width = 64,
            .counters = counter,
            .probe = &spec};
}

/// After the temperature come whole registers, for libmsr's callers: the status of core and package, and the constants
/// that the cooling is designed for.
inline constexpr auto thermal_counters = std::to_array<Counter>({
    {.name = "TMP0", .count = 0x19C, .field = bits(22, 16), .measure = Measure::celsius},
    {.name = "THERM_STATUS", .count = 0x19C, .field = bits(31, 0)},
    {.name = "PKG_THERM_STATUS", .count = 0x1B1, .field = bits(31, 0)},
    {.name = "TEMP_TARGET", .count = 0x1A2, .field = bits(31, 0)},
    {.name = "POWER_UNIT", .count = 0x606, .field = bits(31, 0)},
    {.name = "PKG_POWER_INFO", .count = 0x614, .field = bits(54, 0)},
    {.name = "DRAM_POWER_INFO", .count = 0x61C, .field = bits(54, 0)},
});
inline constexpr ProbeSpec thermal_probe{
    .confirmed_by = "Linux", .conditions = {has_sensors}, .calibration = temperature_limit};
inline constexpr Unit thermal = sensor("thermal", thermal_counters, thermal_probe);

inline constexpr auto voltage_counters = std::to_array<Counter>({
    {.name = "VTG0", .count = 0x198, .field = bits(47, 32), .measure = Measure::volts, .fixed_scale = 0x1p-13},
    {.name = "PERF_STATUS", .count = 0x198, .field = bits(47, 0)},
});
inline constexpr ProbeSpec voltage_probe{.confirmed_by = "EDK II, LIKWID", .conditions = {has_sensors}};
inline constexpr Unit voltage = sensor("voltage", voltage_counters, voltage_probe);

/// Package, cores, graphics, DRAM and platform. A scale of 0 leaves it to the unit register.
constexpr std::array<Counter, 5> energy_domains(double dram_scale, double platform_scale) {
    return {energy("PWR0", 0x611, "energy-pkg"), energy("PWR1", 0x639, "energy-cores"),
            energy("PWR2", 0x641, "energy-gpu"), energy("PWR3", 0x619, "energy-ram", dram_scale),
            energy("PWR4", 0x64D, "energy-psys", platform_scale)};
}
inline constexpr auto client_energy = energy_domains(0, 0);
inline constexpr auto haswell_ep_energy = energy_domains(0x1p-16, 0);
inline constexpr auto sapphire_rapids_energy = energy_domains(0, 1);
inline constexpr ProbeSpec rapl_probe = energy_probe(0x606);

constexpr Unit rapl(std::span<const Counter> domains) {
    return energy_unit("rapl", Scope::socket, domains, "power", rapl_probe);
}

}  // namespace pmugate::cpus::intel
