// Energy, temperature and frequencies outside a measurement: one lease for each counter that the program asks about.
// These need the library's lock.
#pragma once

#include <array>
#include <cstdint>

#include "common/model/node.hpp"

namespace pmugate::api {

inline constexpr int energy_domains = 5;

struct EnergyFacts {
    std::array<double, energy_domains> units{};  ///< joules per count; 0 for a domain that cannot be measured
    double base_mhz = 0, least_mhz = 0, least_uncore_mhz = 0, most_uncore_mhz = 0;
};
/// The frequencies and energy units as power_init found them.
const EnergyFacts& energy_facts();

/// Reads an energy counter. It counts from the first read on that CPU, with every wrap.
std::uint64_t read_energy(int cpu, int domain);
/// The domain whose counter is that MSR.
int energy_domain_at(std::uint64_t address);

/// Returns the counts between two energy readings, of which the caller kept only the lower 32 bits. For that, recent
/// readings are remembered in full.
std::uint64_t energy_between(int domain, std::uint32_t before, std::uint32_t after);

void release_sensors(Measure measure);

// Frequencies as the kernel's drivers report them to everyone; 0 where there is no such driver.

/// `name` is a file of the CPU's cpufreq folder.
std::uint64_t cpu_khz(int cpu, std::string_view name);
/// `name` is a file of intel_uncore_frequency's folder for the socket's first die.
std::uint64_t uncore_khz(int socket, std::string_view name);

}  // namespace pmugate::api
