#include "client/api/likwid/sensors.hpp"

#include <likwid.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "client/api/likwid/library.hpp"
#include "client/events/counters.hpp"
#include "client/measure/environment.hpp"

const char* power_names[NUM_POWER_DOMAINS] = {"PKG", "PP0", "PP1", "DRAM", "PLATFORM"};

namespace pmugate::api {
namespace {

struct Sensor {
    std::shared_ptr<backends::Backend> backend;
    std::unique_ptr<Lease> lease;
    std::unique_ptr<Batch> batch;
    Conversion conversion;
    bool failed = false;
};

struct EnergyReading {
    int cpu, domain;
    std::uint64_t total;
};

struct Sensors {
    static constexpr std::size_t readings_kept = 16384;

    std::map<std::tuple<Measure, int, std::string>, Sensor> open;
    std::deque<EnergyReading> readings;  ///< the latest first
    EnergyFacts facts;
};

std::string energy_counter(int domain) { return fmt::format("PWR{}", domain); }

Sensor open_sensor(int cpu, const std::string& name) {
    Sensor sensor{shared_backend()};
    const Node& node = sensor.backend->node();
    const auto counter = events::find_counter(name, node);
    if (!counter) throw Error(ENODEV, "{} has no counter {}", node.family->title, name);
    const UnitPresence& unit = node.units[counter->unit];
    if (!counter->present)
        throw Error(ENODEV, "cannot read {}: {}", name, unit.absence.empty() ? "this CPU lacks it" : unit.absence);
    const EventEncoding encoding{.unit = counter->unit, .box = counter->box, .counters = 1U << counter->counter};
    sensor.lease =
        sensor.backend->acquire({.events = {{encoding}},
                                 .cpus = {node.cpu(cpu).id},
                                 .perf = measure::lease_options_from_environment().perf.parse(sensor.backend->mode())});
    sensor.batch = sensor.lease->prepare(std::array<SlotIndex, 1>{0});
    sensor.conversion = unit.conversions[counter->counter];
    return sensor;
}

std::pair<std::uint64_t, Conversion> read_sensor(Measure measure, int cpu, const std::string& name) {
    auto& open = lasting<Sensors>().open;
    const std::tuple key(measure, cpu, name);
    auto found = open.find(key);
    if (found == open.end()) found = open.emplace(key, open_sensor(cpu, name)).first;
    try {
        Sensor& sensor = found->second;
        const std::uint64_t total = sensor.batch->read()[0];
        if (counted_between(0, total) != missing) return {total, sensor.conversion};
        throw Error(EIO, "cannot read {} on CPU {}: {}", name, cpu, sensor.lease->missing_reasons().at(0).reason);
    } catch (const Error&) {
        // A failed temperature sensor is leased anew at its next read, but an energy counter only after power_init. A
        // new lease restarts the total, which would spoil the readings that callers still hold.
        found->second.failed = true;
        if (measure != Measure::joules) open.erase(found);
        throw;
    }
}

bool find_energy_facts(int cpu) {
    if (std::ranges::any_of(lasting<Sensors>().open, [](const auto& entry) { return entry.second.failed; }))
        release_sensors(Measure::joules);
    const auto backend = shared_backend();
    const Node& node = backend->node();
    const int socket = node.cpu(cpu).socket;
    EnergyFacts& facts = lasting<Sensors>().facts = {
        .base_mhz = node.nominal_hz / 1e6,
        .least_mhz = static_cast<double>(cpu_khz(cpu, "cpuinfo_min_freq")) / 1e3,
        .least_uncore_mhz = static_cast<double>(uncore_khz(socket, "min_freq_khz")) / 1e3,
        .most_uncore_mhz = static_cast<double>(uncore_khz(socket, "max_freq_khz")) / 1e3,
    };
    std::string absence = "this CPU has no energy counters";
    for (int domain = 0; domain < energy_domains; ++domain) {
        const auto counter = events::find_counter(energy_counter(domain), node);
        if (!counter) continue;
        const UnitPresence& unit = node.units[counter->unit];
        if (counter->present) facts.units[static_cast<std::size_t>(domain)] = unit.conversions[counter->counter].scale;
        if (!unit.absence.empty()) absence = unit.absence;
    }
    const bool amd = node.family->vendor == Vendor::amd;
    power_names[0] = amd ? "CORE" : "PKG";
    power_names[1] = amd ? "PKG" : "PP0";
    if (std::ranges::max(facts.units) == 0) throw Error(ENODEV, "energy cannot be measured: {}", absence);
    return true;
}

}  // namespace

const EnergyFacts& energy_facts() { return lasting<Sensors>().facts; }

std::uint64_t read_energy(int cpu, int domain) {
    const std::size_t index = index_below(energy_domains, domain, "energy domain");
    const auto [total, conversion] = read_sensor(Measure::joules, cpu, energy_counter(domain));
    Sensors& sensors = lasting<Sensors>();
    sensors.facts.units[index] = conversion.scale;
    sensors.readings.push_front({cpu, domain, total});
    if (sensors.readings.size() > Sensors::readings_kept) sensors.readings.pop_back();
    return total;
}

int energy_domain_at(std::uint64_t address) {
    const Node& node = current_node();
    for (int domain = 0; domain < energy_domains; ++domain) {
        const auto found = events::find_counter(energy_counter(domain), node);
        if (found && node.family->units[found->unit].counters[found->counter].count == address) return domain;
    }
    throw Error(EINVAL, "MSR {:#x} is not an energy counter of {}", address, node.family->title);
}

std::uint64_t energy_between(int domain, std::uint32_t before, std::uint32_t after) {
    const auto& readings = lasting<Sensors>().readings;
    const auto ends_in = [&](const EnergyReading& reading, std::uint32_t half) {
        return reading.domain == domain && static_cast<std::uint32_t>(reading.total) == half;
    };
    const auto stop = std::ranges::find_if(readings, [&](const auto& each) { return ends_in(each, after); });
    if (stop == readings.end()) return after - before;
    const auto start = std::find_if(stop + 1, readings.end(), [&](const EnergyReading& each) {
        return each.cpu == stop->cpu && ends_in(each, before) && each.total <= stop->total;
    });
    return start == readings.end() ? after - before : stop->total - start->total;
}

void release_sensors(Measure measure) {
    std::erase_if(lasting<Sensors>().open,
                  [&](const auto& entry) { return std::get<Measure>(entry.first) == measure; });
}

}  // namespace pmugate::api

using namespace pmugate;
using namespace pmugate::api;

int power_init(int cpu) {
    return guarded(false, [&] { return find_energy_facts(cpu); }) ? 1 : 0;
}

double power_getEnergyUnit(int domain) {
    return guarded(0.0, [&] { return energy_facts().units[index_below(energy_domains, domain, "energy domain")]; });
}

void power_finalize() {
    status([] { release_sensors(Measure::joules); });
}

// Does nothing, because the first read leases the sensor.
void thermal_init(int /*cpu*/) {}

int thermal_read(int cpu, std::uint32_t* celsius) {
    return status([&] {
        const auto [level, conversion] = read_sensor(Measure::celsius, cpu, "TMP0");
        const double degrees = conversion.offset + conversion.scale * static_cast<double>(level);
        *given(celsius, "the temperature") = static_cast<std::uint32_t>(std::lround(std::max(degrees, 0.0)));
    });
}

int thermal_tread(int /*fd*/, int cpu, std::uint32_t* celsius) { return thermal_read(cpu, celsius); }
