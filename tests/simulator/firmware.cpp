#include "tests/simulator/firmware.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "common/base/error.hpp"

namespace pmugate::sim {
namespace {

using Leaf = std::array<std::uint32_t, 4>;
constexpr int amd_cores_per_l3 = 8;

/// The first half of a hybrid socket's cores are performance cores, and its last is a low-power core if it has room.
CoreKind kind_of(const Family& family, int core, int cores) {
    if (!has_kind(family, CoreKind::performance)) return CoreKind::any;
    if (2 * core < cores) return CoreKind::performance;
    const bool last = core == cores - 1 && cores > 3;
    return last && has_kind(family, CoreKind::low_power) ? CoreKind::low_power : CoreKind::efficiency;
}

/// A hybrid core's type and native model id, as Intel's map of event lists gives them.
std::uint32_t core_design(const Family& family, CoreKind kind) {
    if (kind == CoreKind::any) return 0;
    const std::uint32_t id = family.name == "adl" ? 1 : family.name == "mtl" || kind == CoreKind::low_power ? 2 : 3;
    return (kind == CoreKind::performance ? 0x40U : 0x20U) << 24 | id;
}

/// How many counters the description lists at `first` and the `span` addresses from there, for a kind of core.
std::uint32_t counters_from(const Family& family, std::uint32_t first, std::uint32_t span,
                            CoreKind kind = CoreKind::any) {
    std::uint32_t count = 0;
    for (const Unit& unit : family.units)
        if (unit.space == Space::msr && (unit.core_kind == CoreKind::any || unit.core_kind == kind))
            for (const Counter& counter : unit.counters) count += counter.count - first < span;
    return count;
}

bool has_any_thread(const Family& family) { return (family.units.front().control.allowed >> 21 & 1) != 0; }

std::uint32_t signature(const Family& family) {
    // A generic description gets a model that no other has.
    const ModelRange range = family.models.empty() ? ModelRange{0x30, 0xFF} : family.models.front();
    const std::uint32_t base = std::min(range.family, 0xFU);
    return (range.family - base) << 20 | (range.first_model >> 4) << 16 | base << 8 | (range.first_model & 0xF) << 4 |
           range.first_stepping;
}

Leaf spelled(std::string text, std::size_t from) {
    Leaf words{};
    text.resize(from + sizeof words);
    std::memcpy(words.data(), text.data() + from, sizeof words);
    return words;
}

/// On a hybrid CPU, this leaf counts only the counters that every kind of core has.
Leaf intel_pmu_leaf(const Family& family, bool smt) {
    const CoreKind kind = has_kind(family, CoreKind::efficiency) ? CoreKind::efficiency : CoreKind::any;
    const std::uint32_t fixed = counters_from(family, 0x309, 4, kind);
    // Before Ice Lake, which withdrew AnyThread, the two threads of a core split its eight counters.
    const bool split = smt && has_any_thread(family);
    const std::uint32_t general = split ? 4 : counters_from(family, 0xC1, 16, kind);
    return {7U << 24 | 48U << 16 | general << 8 | (fixed > 3 ? 5U : 4U), 0, 0, 48U << 5 | fixed};
}

/// PerfMonV2: the counts of core, fabric and memory controller counters, and which controllers are active.
Leaf amd_pmu_leaf(const Family& family) {
    const auto has_global = [](const Unit& unit) { return unit.global_control != no_register; };
    if (std::ranges::none_of(family.units, has_global)) return {};
    Leaf leaf{1, counters_from(family, 0xC0010200, 12) | counters_from(family, 0xC0010240, 32) << 10, 0, 0};
    if (const auto umc = std::ranges::find(family.units, Reading::saturating, &Unit::reading);
        umc != family.units.end()) {
        const std::uint32_t active = std::min<std::uint32_t>(umc->boxes, 12);
        leaf[1] |= active * static_cast<std::uint32_t>(umc->counters.size()) << 16;
        leaf[2] = (1U << active) - 1;
    }
    return leaf;
}

}  // namespace

Firmware::Firmware(const Family& described, const Shape& wanted) : family(described), shape(wanted) {
    const auto fits = [](int count) { return count >= 1 && count <= max_simulated_cpus; };
    if (!fits(shape.sockets) || !fits(shape.cores) || !fits(shape.threads) || !fits(shape.cpus()))
        throw Error(EINVAL, "sockets, cores and threads must make from 1 to {} CPUs", max_simulated_cpus);

    const int cores_per_l3 = family.vendor == Vendor::amd ? amd_cores_per_l3 : shape.cores;
    const int l3s_per_socket = (shape.cores + cores_per_l3 - 1) / cores_per_l3;
    for (int id = 0; id < shape.cpus(); ++id) {
        const int core = id % (shape.sockets * shape.cores), socket = core / shape.cores, local = core % shape.cores;
        cpus.push_back({.id = id,
                        .core = core,
                        .l3 = socket * l3s_per_socket + local / cores_per_l3,
                        .die = socket,
                        .numa = socket,
                        .socket = socket,
                        .kind = kind_of(family, local, shape.cores)});
    }
    if (shape.hypervisor) return;

    if (family.vendor == Vendor::amd) {
        msrs[0xC0010299] = 0xA1003;  // RAPL counts 2^-16 J
        msrs[0xC0010015] = 1 << 30;  // HWCR: Linux lets the instruction counter run
    } else {
        msrs[0x606] = 0xA0E03;    // RAPL counts 2^-14 J
        msrs[0xCE] = 24 << 8;     // the base ratio
        msrs[0x1A2] = 100 << 16;  // the temperature limit
        msrs[0x345] = 1 << 15;    // PERF_METRICS exists where it is described
    }
    lay_uncore(*this);
}

Leaf Firmware::cpuid(int cpu, std::uint32_t leaf, std::uint32_t subleaf) const {
    const bool intel = family.vendor == Vendor::intel, amd = family.vendor == Vendor::amd, bare = !shape.hypervisor;
    const CoreKind kind = cpus.at(static_cast<std::size_t>(cpu)).kind;
    const Leaf vendor = spelled(intel ? "GenuineIntel" : amd ? "AuthenticAMD" : "SimulatedCPU", 0);
    switch (leaf) {
        case 0:
            return {0x23, vendor[0], vendor[2], vendor[1]};
        case 1:  // ECX: PERF_CAPABILITIES exists, or a hypervisor does. EDX: MSRs and the thermal registers.
            return {signature(family), 0, bare ? 1U << 15 : 1U << 31, 1U << 5 | 1U << 22};
        case 6:  // temperatures of core and package; APERF and MPERF
            return {intel && bare ? 0x41U : 0, 0, 1, 0};
        case 7:
            return {0, 0, 0, kind == CoreKind::any ? 0 : 1U << 15};
        case 0xA:
            return intel && bare ? intel_pmu_leaf(family, shape.threads > 1) : Leaf{};
        case 0x1A:
            return {core_design(family, kind)};
        case 0x23:  // EBX of subleaf 1 has a bit for each fixed counter; discovery asks only for those after the gap
            return {0, bare && subleaf == 1 && counters_from(family, 0x30D, 3, kind) == 3 ? 0x77U : 0};
        case 0x80000000:
            return {amd ? 0x80000022 : 0x80000008};
        case 0x80000001:  // core, fabric and L3 counters
            return {0, 0, amd && bare ? 1U << 23 | 1U << 24 | 1U << 28 : 0, 0};
        case 0x80000002:
        case 0x80000003:
        case 0x80000004:
            return spelled(fmt::format("Simulated {:.37}", family.title), (leaf - 0x80000002) * sizeof(Leaf));
        case 0x80000007:  // read-only APERF and MPERF; RAPL
            return {0, 0, 0, amd && bare ? 1U << 10 | 1U << 14 : 0};
        case 0x80000008:  // the instruction counter
            return {0, amd && bare ? 2U : 0};
        case 0x80000022:
            return amd && bare ? amd_pmu_leaf(family) : Leaf{};
        default:
            return {};
    }
}

}  // namespace pmugate::sim
