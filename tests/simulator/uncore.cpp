// The devices and registers by which discovery finds uncore boxes, laid out as the family's `ProbeSpec`s expect them.
#include <algorithm>
#include <bit>

#include "maps/probe_spec.hpp"
#include "tests/simulator/firmware.hpp"

namespace pmugate::sim {
namespace {

constexpr std::uint16_t host_bridge_id = 0x1904;
/// Functions that are found by their id alone go here, where no description expects another.
constexpr int first_spare_device = 28;
constexpr std::uint16_t discovery_id = 0x09A7, link_id = 0x3241, m2m_id = 0x324A;
/// No source gives Granite Rapids' address, so this is merely one that no box has.
constexpr std::uint64_t freeze_control = 0x2FF0;
constexpr int first_link_device = 16, first_m2m_device = 12;
/// Distances from a socket's window.
constexpr std::uint64_t discovery_table = 1 << 27, first_channel = 0x24E800, channel_distance = 0x4000;
constexpr std::uint64_t first_window = 0x20'0000'0000, window_distance = 1 << 28, pages_per_controller = 0x100;

constexpr std::uint64_t first_hbm_channel = 0x141C00;
/// A bridge that no description looks for.
constexpr std::uint16_t bystander_id = 0x0998;
constexpr int buses_per_socket = 0x80;

/// Which of its socket's buses a function is on, as on a two-socket board. It goes by the id and not by the
/// description, so that a wrong rule for a bus's socket shows.
int bus_of(std::uint16_t id) {
    switch (id >> 8) {
        case 0x20:  // Skylake: the UBOX, the PCU, the links, the memory channels
            return id == 0x2014 ? 0 : id == 0x2083 ? 0x17 : id == 0x2058 ? 0x5D : 0x3A;
        case 0x2F:  // Haswell and Broadwell
        case 0x6F:
            return 0x7F;
        case 0x32:  // from Ice Lake on, the PCU follows the UBOX's bus
        case 0x34:
            return (id & 0xFF) == 0x5B ? 0x7F : 0x7E;
        default:
            return id == discovery_id ? 0x6A : 0;
    }
}

/// The PCI functions of one socket. Two sockets share a PCI domain, and each has half of its buses.
class SocketBuses {
public:
    SocketBuses(Firmware& firmware, int socket) : firmware_(firmware), socket_(socket) {}

    void lay_topology(const UncoreTopology& topology) {
        for (const int bus : {0, buses_per_socket - 1}) function({bystander_id, 31, 7}, bus);
        if (topology.node_device != 0) {
            auto& dwords = function({topology.node_device}).dwords;
            dwords[topology.node_id] = static_cast<std::uint32_t>(socket_);
            dwords[topology.node_map] = 076543210;  // package n has node id n
        }
        const Window& window = topology.window;
        if (window.base_register == no_register) return;
        FirmwareFunction& teller = function(window.slot);

        // The lowest bit of a host bridge's register switches the window on.
        store(teller, window.base_register, window_base() >> window.base_shift | (window.base_shift == 0 ? 1 : 0));
        for (std::uint32_t controller = 0; window.controller_register != no_register && controller < 4; ++controller)
            store(teller, window.controller_register + 4 * controller, (controller + 1) * pages_per_controller);
    }

    void lay_unit(const Unit& unit) {
        if (unit.name == "hbm" && !firmware_.shape.hbm) return;
        for (const PciSlot& slot : unit.probe->slots) function(slot);
        for (const Condition& condition : unit.probe->conditions)
            if (condition.field.source == HardwareField::pci || condition.field.counts_bits)
                report(condition.field, condition.at_least);
        // There is a caching agent for each core.
        const auto boxes = static_cast<std::uint32_t>(
            std::min<int>(unit.boxes, unit.name == "cha" ? firmware_.shape.cores : unit.boxes));
        report(unit.probe->box_count, boxes);
        // A clock counter has no record of its own.
        if (unit.probe->discovery_type < 0 || unit.control.event == 0) return;
        for (std::uint32_t box = 0; box < boxes; ++box) list_box(unit, box);
    }

    /// A PCI function whose vendor-specific capability names the 64-bit BAR of the table.
    void lay_discovery_table() {
        if (records_.empty()) return;
        FirmwareFunction& teller = function({discovery_id});
        std::uint64_t address = window_base() + discovery_table;
        store(teller, 0x10, address | 4);
        teller.dwords[0x100] = 0x23;
        teller.dwords[0x108] = 1;
        records_.insert(records_.begin(), {records_.size() << 16 | std::tuple_size_v<Record> << 8, freeze_control});
        for (const Record& record : records_) {
            for (const std::uint64_t word : record) {
                firmware_.memory[address] = static_cast<std::uint32_t>(word);
                firmware_.memory[address + 4] = static_cast<std::uint32_t>(word >> 32);
                address += sizeof word;
            }
        }
    }

private:
    using Record = std::array<std::uint64_t, 4>;

    std::uint64_t window_base() const { return first_window + window_distance * static_cast<std::uint64_t>(socket_); }

    void list_box(const Unit& unit, std::uint32_t box) {
        const ProbeSpec& spec = *unit.probe;
        std::uint64_t access = 0, address = spec.base(box);
        if (unit.space == Space::mmio) {
            access = 1;
            address = window_base() + (unit.name == "hbm" ? first_hbm_channel : first_channel) + box * channel_distance;
        } else if (unit.space == Space::pci) {
            const int n = static_cast<int>(box);
            const hardware::PciFunction link =
                function(unit.name == "m2m" ? PciSlot{m2m_id, first_m2m_device + n % 4, n / 4}
                                            : PciSlot{link_id, first_link_device + n, 1})
                    .function;
            access = 2;
            address = std::uint64_t{link.domain} << 28 |
                      static_cast<std::uint64_t>(link.bus << 20 | link.device << 15 | link.function << 12) |
                      spec.first_base;
        }
        const Counter& first = unit.counters.front();
        records_.push_back({access << 62 | first.count << 24 | std::uint64_t{unit.width} << 16 | first.control << 8 |
                                unit.counters.size(),
                            address, box << 16 | static_cast<std::uint32_t>(spec.discovery_type)});
    }

    FirmwareFunction& function(const PciSlot& slot) { return function(slot, bus_of(slot.id)); }

    FirmwareFunction& function(const PciSlot& slot, int bus_in_socket) {
        const auto domain = static_cast<std::uint32_t>(socket_ / 2);
        const auto bus = static_cast<std::uint8_t>(socket_ % 2 * buses_per_socket + bus_in_socket);
        const std::uint16_t id = slot.id == 0 ? host_bridge_id : slot.id;
        const auto found = std::ranges::find_if(firmware_.pci, [&](const FirmwareFunction& each) {
            const hardware::PciFunction& at = each.function;
            return at.domain == domain && at.bus == bus && at.device_id == id &&
                   (slot.device < 0 || at.device * 8 + at.function == slot.device * 8 + slot.function);
        });
        if (found != firmware_.pci.end()) return *found;
        const int place = slot.device < 0 ? next_spare_++ : slot.device * 8 + slot.function;
        return firmware_.pci.emplace_back(FirmwareFunction{{.domain = domain,
                                                            .bus = bus,
                                                            .device = static_cast<std::uint8_t>(place / 8),
                                                            .function = static_cast<std::uint8_t>(place % 8),
                                                            .vendor_id = intel_pci_vendor,
                                                            .device_id = id,
                                                            .numa = socket_}});
    }

    static void store(FirmwareFunction& function, std::uint32_t offset, std::uint64_t bits) {
        function.dwords[offset] |= static_cast<std::uint32_t>(bits);
        function.dwords[offset + 4] |= static_cast<std::uint32_t>(bits >> 32);
    }

    /// Makes a `HardwareField` read as `number`. Those of CPUID are in firmware.cpp.
    void report(const HardwareField& field, std::uint64_t number) {
        if (field.source != HardwareField::msr && field.source != HardwareField::pci) return;
        const std::uint64_t bits = (field.counts_bits ? UINT64_MAX >> (64 - number) : number)
                                   << std::countr_zero(field.bits);
        if (field.source == HardwareField::msr)
            firmware_.msrs[field.address] |= bits;
        else
            store(function({field.pci_id}), field.address, bits);
    }

    Firmware& firmware_;
    int socket_;
    int next_spare_ = first_spare_device * 8;
    std::vector<Record> records_;
};

}  // namespace

void lay_uncore(Firmware& firmware) {
    for (int socket = 0; socket < firmware.shape.sockets; ++socket) {
        SocketBuses bus(firmware, socket);
        if (firmware.family.uncore_topology) bus.lay_topology(*firmware.family.uncore_topology);
        for (const Unit& unit : firmware.family.units)
            if (unit.probe) bus.lay_unit(unit);
        bus.lay_discovery_table();
    }
}

}  // namespace pmugate::sim
