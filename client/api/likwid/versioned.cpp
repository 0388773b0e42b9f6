// The calls whose structures differ between LIKWID's versions. This file alone is compiled once for each soname.
#include <likwid.h>

#include <algorithm>
#include <cstring>

#include "client/api/likwid/library.hpp"
#include "client/api/likwid/sensors.hpp"
#include "client/api/likwid/topology.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

static_assert(NUM_POWER_DOMAINS == energy_domains);

struct AffinityViews {
    AffinityDomains all;
    std::vector<::AffinityDomain> domains;
#if PMUGATE_LIKWID_MINOR < 4
    std::vector<tagbstring> tags;
#endif
};

/// Fills in the affinity domains. It reuses their storage, so that what an earlier call returned stays valid.
AffinityDomains* describe_affinity() {
    auto& source = process_domains();
    auto& views = lasting<AffinityViews>();
    views.domains.resize(source.size());
    for (std::size_t i = 0; i < source.size(); ++i) {
        char* text = interned(source[i].tag);
#if PMUGATE_LIKWID_MINOR < 4
        views.tags.resize(source.size());
        const auto length = static_cast<int>(source[i].tag.size());
        // A capacity of -1 tells the bstring library not to write to it or free it.
        auto* tag = &(views.tags[i] = {-1, length, reinterpret_cast<unsigned char*>(text)});
#else
        char* tag = text;
#endif
        views.domains[i] = {tag, static_cast<std::uint32_t>(source[i].cpus.size()),
                            static_cast<std::uint32_t>(source[i].cores), source[i].cpus.data()};
    }
    const Node& node = current_node();
    return &(views.all = {
                 .numberOfSocketDomains = static_cast<std::uint32_t>(node.count(&Cpu::socket)),
                 .numberOfNumaDomains = static_cast<std::uint32_t>(node.count(&Cpu::numa)),
                 .numberOfProcessorsPerSocket = size_of_first(node, &Cpu::socket),
                 .numberOfCacheDomains = static_cast<std::uint32_t>(node.count(&Cpu::l3)),
                 .numberOfCoresPerCache = size_of_first(node, &Cpu::l3, true),
                 .numberOfProcessorsPerCache = size_of_first(node, &Cpu::l3),
                 .numberOfAffinityDomains = static_cast<std::uint32_t>(views.domains.size()),
                 .domains = views.domains.data(),
             });
}

int read_into(PowerData* data, pmugate_energy_count PowerData::*end, int cpu, const PowerType& type) {
    // Copies the domain as an int, because C can pass a value that C++ must not read as the enum.
    int domain = 0;
    std::memcpy(&domain, &type, sizeof domain);
    return status([&] {
        // After a failure there is no domain, so power_printEnergy gives NaN.
        given(data, "the energy readings")->domain = -1;
        data->*end = static_cast<pmugate_energy_count>(read_energy(cpu, domain));
        data->domain = domain;
    });
}

}  // namespace

int likwid_getMinorVersion() { return PMUGATE_LIKWID_MINOR; }

#if PMUGATE_LIKWID_MINOR >= 3
int perfmon_init_maps() { return init_maps(); }
#else
void perfmon_init_maps() { init_maps(); }
#endif

#if PMUGATE_LIKWID_MINOR >= 4
int affinity_init() { return topology_init(); }
#else
void affinity_init() { topology_init(); }
#endif

AffinityDomains_t get_affinityDomains() { return guarded<AffinityDomains_t>(nullptr, describe_affinity); }

PowerInfo_t get_powerInfo() {
    const LibraryLock lock;
    static PowerInfo info;
    const EnergyFacts& facts = energy_facts();
    info = {
        .baseFrequency = facts.base_mhz,
        .minFrequency = facts.least_mhz,
        .hasRAPL = std::ranges::max(facts.units) > 0 ? 1 : 0,
        .uncoreMinFreq = facts.least_uncore_mhz,
        .uncoreMaxFreq = facts.most_uncore_mhz,
#if PMUGATE_LIKWID_MINOR >= 3
        .statusRegWidth = 8 * sizeof(pmugate_energy_count),
        .numDomains = NUM_POWER_DOMAINS,
#endif
    };
    for (std::size_t n = 0; n < NUM_POWER_DOMAINS; ++n) {
        const auto flags = facts.units[n] > 0 ? POWER_DOMAIN_SUPPORT_STATUS : 0;
        info.domains[n] = {static_cast<PowerType>(n), static_cast<std::uint32_t>(flags), facts.units[n]};
    }
    return &info;
}

int power_start(PowerData_t data, int cpu, PowerType domain) {
    return read_into(data, &PowerData::before, cpu, domain);
}

int power_stop(PowerData_t data, int cpu, PowerType domain) { return read_into(data, &PowerData::after, cpu, domain); }

double power_printEnergy(const PowerData* data) {
    return guarded(not_a_number, [&] {
        if (given(data, "the energy readings")->domain == -1) return not_a_number;
        const auto domain = index_below(NUM_POWER_DOMAINS, data->domain, "energy domain");
        const double unit = energy_facts().units[domain];
        if (unit == 0) return not_a_number;
#if PMUGATE_LIKWID_MINOR >= 5
        return unit * static_cast<double>(data->after - data->before);
#else
        return unit * static_cast<double>(energy_between(data->domain, data->before, data->after));
#endif
    });
}

int power_read(int cpu, std::uint64_t address, pmugate_energy_count* count) {
    return status([&] {
        *given(count, "the count") = static_cast<pmugate_energy_count>(read_energy(cpu, energy_domain_at(address)));
    });
}

int power_tread(int /*fd*/, int cpu, std::uint64_t address, pmugate_energy_count* count) {
    return power_read(cpu, address, count);
}
