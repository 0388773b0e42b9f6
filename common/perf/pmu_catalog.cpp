#include "common/perf/pmu_catalog.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "common/base/error.hpp"
#include "maps/probe_spec.hpp"

namespace pmugate::perf {
namespace {

/// Selects the clock counter of any Intel uncore box.
constexpr std::uint64_t uncore_clock = 0xFF;

/// Whether the event that the kernel knows by this name must advance.
PerfEvent::Clock clock_of(std::string_view name) {
    if (name == "dclk" || name == "energy-pkg") return PerfEvent::Clock::always;
    return name == "aperf" || name == "mperf" ? PerfEvent::Clock::when_executing : PerfEvent::Clock::no;
}

std::string missing_pmu(std::string_view name) {
    const std::string_view module = name.starts_with("amd_")      ? "amd_uncore"
                                    : name.starts_with("uncore_") ? "intel_uncore"
                                    : name.starts_with("power")   ? "rapl"
                                                                  : "";
    if (module.empty())
        return fmt::format(
            "the kernel's PMU '{}' is missing or lacks it, as in most virtual machines; the group SOFTWARE works "
            "anywhere",
            name);
    return fmt::format(
        "the kernel's PMU '{}' is missing or lacks it; outside a virtual machine it takes `modprobe {}`, and a kernel "
        "that knows this CPU",
        name, module);
}

/// Returns the kernel's number for a memory-mapped box. It orders them by controller and address.
std::size_t kernel_box_number(const Unit& unit, std::size_t box) {
    const auto boxes = unit.probe->window_boxes;
    const auto place = [](const WindowBox& each) { return std::tuple(each.controller, each.offset); };
    return static_cast<std::size_t>(
        std::ranges::count_if(boxes, [&](const WindowBox& other) { return place(other) < place(boxes[box]); }));
}

}  // namespace

PmuCatalog::PmuCatalog(Node identified, const std::string& devices) : PmuTable(std::move(identified)), pmus_(devices) {
    for (const CoreKindNames& each : std::span(core_kinds).subspan(1))
        if (const PerfPmu* pmu = pmus_.find(std::string(each.perf_pmu)))
            for (Cpu& cpu : node_.cpus)
                if (std::ranges::binary_search(pmu->cpus, cpu.id)) cpu.kind = each.kind;
    while (const PerfPmu* pmu = pmus_.find(fmt::format("amd_umc_{}", controllers.size()))) controllers.push_back(pmu);

    std::set kinds{CoreKind::any};
    for (const Cpu& cpu : node_.cpus) kinds.insert(cpu.kind);
    node_.units.clear();
    for (const Unit& unit : node_.family->units) {
        const auto index = static_cast<std::uint16_t>(node_.units.size());
        UnitPresence& found = node_.units.emplace_back();
        found.conversions.resize(unit.counters.size());
        for (const CoreKind kind : unit.core_kind == CoreKind::any ? kinds : std::set{unit.core_kind})
            add_offers(index, kind);
        if (found.counters == 0)
            found.absence =
                unit.perf_pmu.empty() ? "perf_event does not offer it; it needs pmugated" : missing_pmu(unit.perf_pmu);
    }
}

const PerfPmu* PmuCatalog::find_pmu(const Unit& unit, std::string_view name, std::size_t box, CoreKind kind) const {
    if (name.empty()) return nullptr;
    // A hybrid CPU may have no description, and a described one may have cores of one kind only.
    if (name.starts_with("cpu")) {
        const PerfPmu* own = pmus_.find(std::string(names_of(kind).perf_pmu));
        return own != nullptr ? own : pmus_.find("cpu");
    }
    if (name == "amd_umc") {
        for (int socket = 0; socket < node_.count(&Cpu::socket); ++socket)
            if (const auto here = controllers_of(socket); box < here.size()) return here[box];
        // Linux has a PMU for the controllers only from 6.7 on. AMD lists the fabric's events for EPYC only.
        const std::uint32_t models = node_.identity.model >> 4;
        const bool epyc = node_.identity.family == 0x19 ? models == 0x1 || models == 0xA : models <= 0x1;
        return epyc && controllers.empty() ? pmus_.find("amd_df") : nullptr;
    }
    // Before 6.11, Linux names Xeon Max's HBM controllers only by their type in the discovery table.
    if (name == "uncore_hbm" && !pmus_.has("uncore_hbm_0")) name = "uncore_type_14";
    // Older kernels leave out the spare boxes, and then number as we do.
    const bool windowed = unit.probe != nullptr && !unit.probe->window_boxes.empty();
    if (windowed && pmus_.has(fmt::format("{}_{}", name, unit.boxes - 1))) box = kernel_box_number(unit, box);
    const PerfPmu* numbered = pmus_.find(fmt::format("{}_{}", name, box));
    return numbered == nullptr && box == 0 ? pmus_.find(std::string(name)) : numbered;
}

std::pair<PmuTable::Offer, double> PmuCatalog::offer(const Unit& unit, std::size_t counter, std::size_t box,
                                                     CoreKind kind) const {
    if (unit.control.event != 0) return {{find_pmu(unit, unit.perf_pmu, box, kind)}, 1};
    const Counter& described = unit.counters[counter];
    if (unit.scope != Scope::thread && described.control != no_register)
        return {{find_pmu(unit, unit.perf_pmu, box, kind), uncore_clock, PerfEvent::Clock::always}, 1};

    const std::string_view name = described.perf_event;
    const auto* pmu = find_pmu(unit, described.perf_pmu.empty() ? unit.perf_pmu : described.perf_pmu, box, kind);
    const auto named = pmu != nullptr && !name.empty() ? pmu->named(name) : std::nullopt;
    if (!named) return {};
    // AMD's register for instructions counts only while a bit of HWCR is set, which some kernels and LIKWID leave
    // clear and which perf_event does not show. A general counter counts the same.
    if (const PerfPmu* core = pmus_.find("cpu"); name == "irperf")
        return {{core != nullptr ? core : pmu, core != nullptr ? instructions_event : named->config,
                 PerfEvent::Clock::when_executing},
                1};
    return {{pmu, named->config, clock_of(name)}, named->scale};
}

void PmuCatalog::add_offers(std::uint16_t index, CoreKind kind) {
    const Unit& unit = node_.family->units[index];
    UnitPresence& found = node_.units[index];
    for (std::uint16_t box = 0; box < unit.boxes; ++box) {
        for (std::size_t counter = 0; counter < unit.counters.size(); ++counter) {
            const auto [offered, scale] = offer(unit, counter, box, kind);
            if (offered.pmu == nullptr) continue;
            offers[{index, box, static_cast<int>(counter), kind}] = offered;
            found.counters |= 1U << counter;
            if (found.boxes.empty() || found.boxes.back() < box) found.boxes.push_back(box);
            if (unit.counters[counter].measure == Measure::joules)
                found.conversions[counter].scale = std::ldexp(scale, idle_energy_bits);
        }
    }
}

}  // namespace pmugate::perf
