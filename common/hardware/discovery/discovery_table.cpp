#include "common/hardware/discovery/discovery_table.hpp"

#include <array>

#include "common/base/error.hpp"

namespace pmugate::hardware {
namespace {

constexpr std::uint16_t discovery_device = 0x09A7;
constexpr std::uint32_t first_extended_capability = 0x100, config_size = 0x1000;
constexpr std::uint32_t vendor_specific_capability = 0x23, pmon_entry = 1, first_bar = 0x10, bars = 6;

using Record = std::array<std::uint64_t, 3>;

std::uint64_t bar_address(Probe& probe, const PciFunction& function, std::uint64_t index) {
    const auto bar = static_cast<std::uint32_t>(first_bar + 4 * index);
    const std::uint64_t low = index < bars ? probe.config(function, bar) : 0;
    const std::uint64_t address = (low & ~0xFULL) | ((low & 6) == 4 ? probe.config(function, bar + 4) << 32 : 0);
    if ((low & 1) != 0 || address == 0)
        throw Error(EPROTO, "PCI function {} gives no memory address for its discovery table", pci_address(function));
    return address;
}

std::vector<std::uint64_t> table_addresses(Probe& probe, int socket) {
    std::vector<std::uint64_t> addresses;
    for (const PciFunction& function : probe.functions({discovery_device}, socket)) {
        std::uint32_t at = first_extended_capability;
        // The walk is bounded, in case the list of capabilities goes round in a circle.
        for (std::uint32_t left = config_size / 8; at >= first_extended_capability && left > 0; --left) {
            const std::uint64_t header = probe.config(function, at);
            if ((header & 0xFFFF) == vendor_specific_capability &&
                (probe.config(function, at + 8) & 0xFFFF) == pmon_entry)
                addresses.push_back(bar_address(probe, function, probe.config(function, at + 12)));
            at = header == UINT32_MAX ? 0 : header >> 20 & 0xFFC;
        }
    }
    if (addresses.empty())
        throw Error(ENODEV, "socket {} has no discovery table; firmware or a hypervisor may hide it", socket);
    return addresses;
}

/// Reads a record of the table. Returns nothing for one that is not in use.
std::optional<Record> read_record(Device& table, std::uint64_t at) {
    Record record{};
    for (std::uint32_t half = 0; half < 2 * record.size(); ++half) {
        std::uint64_t value = 0;
        if (const int failure = table.read(static_cast<std::uint32_t>(at) + 4 * half, 4, value))
            throw Error(failure, "cannot read the discovery table: {}", errno_text(failure));
        record[half / 2] |= value << half % 2 * 32;
    }
    const auto blank = [](std::uint64_t word) { return word == 0 || word == UINT64_MAX; };
    if (blank(record[0]) || blank(record[1]) || record[2] == UINT64_MAX) return std::nullopt;
    return record;
}

struct Table {
    std::uint32_t freeze_address;
    std::vector<Record> records;
};

/// Returns the address of the socket's freeze control, from the header. It is checked, as the gate will write to it.
std::uint32_t checked_freeze_address(const UncoreFreeze& expected, const Record& head) {
    if (expected.last_discovered == 0) return expected.address;
    if (head[0] >> 62 != 0 || head[1] < expected.first_discovered || head[1] > expected.last_discovered)
        throw Error(EPROTO, "the discovery table puts the uncore's freeze control at the unexpected address {:#x}",
                    head[1]);
    return static_cast<std::uint32_t>(head[1]);
}

Table read_table(Probe& probe, std::uint64_t address) {
    const auto head = read_record(probe.machine().map_memory(address, sizeof(Record)), 0);
    const std::uint64_t stride = head ? 8 * bit_field((*head)[0], 0xFF00) : 0;
    if (!head || stride < sizeof(Record))
        throw Error(EPROTO, "the discovery table at {:#x} has no valid header", address);
    const std::uint64_t size = (bit_field((*head)[0], 0x3FF0000) + 1) * stride;
    Device& device = probe.machine().map_memory(address, size);
    Table table{checked_freeze_address(probe.topology().uncore_freeze, *head), {}};
    for (std::uint64_t at = stride; at < size; at += stride)
        if (const auto record = read_record(device, at)) table.records.push_back(*record);
    return table;
}

/// Whether a record has no counters, or no place for them. Firmware lists boxes that do not exist in this way.
bool is_placeholder(std::uint64_t layout) {
    return (layout & 0xFF) == 0 || (layout & 0xFF00) == 0 || (layout & 0xFF000000) == 0;
}

/// Whether a record puts the registers where the unit has them. A box's clock is in no record, so it always passes.
bool has_layout(const Unit& unit, std::uint64_t word) {
    const std::uint64_t access = unit.space == Space::msr ? 0 : unit.space == Space::mmio ? 1 : 2;
    if (word >> 62 != access) return false;
    return unit.control.event == 0 ||
           ((word & 0xFF) >= unit.counters.size() && bit_field(word, 0xFF00) == unit.counters[0].control &&
            bit_field(word, 0xFF0000) == unit.width && bit_field(word, 0xFF000000) == unit.counters[0].count);
}

}  // namespace

std::vector<ListedBox> discover(Probe& probe, const Unit& unit, int socket) {
    std::vector<ListedBox> boxes;
    for (const std::uint64_t at : table_addresses(probe, socket)) {
        const Table table = read_table(probe, at);
        for (const auto& [layout, address, name] : table.records)
            if (static_cast<int>(name & 0xFFFF) == unit.probe->discovery_type && !is_placeholder(layout))
                boxes.push_back({bit_field(name, 0xFFFF0000), address, has_layout(unit, layout), table.freeze_address});
    }
    return boxes;
}

std::uint32_t freeze_address(Probe& probe, int socket) {
    const UncoreFreeze& described = probe.topology().uncore_freeze;
    try {
        if (described.last_discovered != 0)
            return read_table(probe, table_addresses(probe, socket).front()).freeze_address;
    } catch (const Error&) {
        // Discovery reports this error for the units that the table locates. The others can do without the address.
        return no_register;
    }
    return described.address;
}

}  // namespace pmugate::hardware
