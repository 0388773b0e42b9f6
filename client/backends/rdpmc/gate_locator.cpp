#include "client/backends/rdpmc/gate_locator.hpp"

#include <algorithm>
#include <optional>

#include "client/base/signals.hpp"

namespace pmugate::backends {
namespace {

/// The low bits in which a core's count register equals the gate's total of it.
constexpr std::uint64_t common_bits = (std::uint64_t{1} << 46) - 1;
constexpr bool is_stand_in = std::string_view(PMUGATE_READ_INSTRUCTION) != "rdpmc";

/// The selector (the operand of RDPMC or RDPRU) for a count register, as the vendors' manuals number them. Intel's
/// fourth fixed counter has none, because the gate resets it at each read.
std::optional<std::uint32_t> selector_of(std::uint32_t address, bool has_rdpru) {
    constexpr std::uint32_t intel_general = 0xC1, intel_fixed = 0x309, amd_general = 0xC0010201, amd_mperf = 0xC00000E7;
    if (address - intel_general < 10) return address - intel_general;
    if (address - intel_fixed < 7 && address != intel_fixed + 3) return 1U << 30 | (address - intel_fixed);
    if (address - amd_general < 12) return (address - amd_general) / 2;
    if (address - amd_mperf < 2 && has_rdpru) return LocalCounters::by_rdpru | (address - amd_mperf);
    return std::nullopt;
}

}  // namespace

std::span<const std::uint64_t> GateLocator::locate(LocalCounters& local) {
    const SignalsBlocked blocked;
    if (!page_) page_ = batch_.watch().page;
    if (!page_) throw NotLocal("pmugated counts through perf_event, or it or Linux is too old");
    // The first read may make the gate restart counters, such as those that the kernel zeroes once an event is mapped.
    for (int attempts = 3; attempts > 0; --attempts)
        if (const auto totals = try_once(local); !totals.empty()) return totals;
    return {};
}

/// Reads each counter just before and just after the gate does. That gives the offsets, and proves that both read the
/// same registers.
std::span<const std::uint64_t> GateLocator::try_once(LocalCounters& local) {
    // The guard is read first. `watch` waits for the gate's lock, and so for the end of any change that it shows.
    const auto& changes = page_->changes.at(static_cast<std::size_t>(local.cpu));
    local.guards[0] = {reinterpret_cast<const std::uint32_t*>(&changes), changes};
    const CounterWatch watch = batch_.watch();
    const std::size_t count = watch.registers.size();
    local.unknown = local.clocks = 0;
    LocalCounters::Totals before{};
    for (std::size_t slot = 0; slot < count; ++slot) {
        const auto selector = selector_of(watch.registers[slot], local.allows_rdpru);
        if (!selector && watch.registers[slot] != 0) throw NotLocal(slot);
        local.selectors.at(slot) = selector.value_or(0);
        local.unknown |= selector ? 0 : 1U << slot;
        if (selector && !local.read_raw(*selector, before[slot])) return {};
    }
    const auto totals = batch_.read();
    local.guard_count = 1;
    local.implausible_bits = ~(common_bits >> 4);
    local.has_rdpru = std::ranges::any_of(std::span(local.selectors).first(count),
                                          [](std::uint32_t each) { return (each & LocalCounters::by_rdpru) != 0; });

    const auto known = static_cast<std::size_t>(std::countr_one(local.unknown));
    if (known >= count || totals.size() != count) return {};
    for (std::size_t slot = 0; slot < count; ++slot) {
        const bool is_unknown = (local.unknown >> slot & 1) != 0;
        std::uint64_t after = 0;
        if (is_unknown) local.selectors[slot] = local.selectors[known];
        if (!local.read_raw(local.selectors[slot], after)) return {};
        const std::uint64_t ahead = (after - totals[slot]) & common_bits;
        // A slot without a counter gets the top byte of `missing`, so that no total is ever subtracted from its values.
        local.offsets[slot] = (is_unknown ? ~count_mask : totals[slot] + ahead) - after;
        if (is_unknown ? totals[slot] == missing
                       : totals[slot] != missing && (ahead <= after - before[slot] || is_stand_in))
            continue;
        if ((is_unknown || totals[slot] != missing) && local.guards_hold() && ++disagreements_ == 3)
            throw NotLocal(slot);
        return {};
    }
    disagreements_ = 0;
    return local.guards_hold() ? totals : std::span<const std::uint64_t>();
}

}  // namespace pmugate::backends
