// The part of a CPU description that says how to tell whether a machine has a unit, and where its boxes are.
// Clients have no need of it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "maps/description.hpp"

namespace pmugate::inline maps {

inline constexpr std::uint16_t intel_pci_vendor = 0x8086;

/// A number that the hardware reports.
struct HardwareField {
    /// The first four are the results of CPUID.
    enum Source : std::uint8_t { eax, ebx, ecx, edx, msr, pci, none };

    Source source = none;
    std::uint32_t address = 0;  ///< CPUID leaf, MSR, or offset in the PCI function
    std::uint64_t bits = 0;     ///< the adjacent bits that hold it
    bool counts_bits = false;   ///< the number is how many of those bits are set
    std::uint16_t pci_id = 0;
    std::uint32_t subleaf = 0;  ///< of CPUID

    constexpr explicit operator bool() const { return source != none; }
};

struct Condition {
    HardwareField field = {};
    std::uint64_t at_least = 1;
    std::string_view otherwise = {};  ///< why the unit is absent
    std::uint64_t at_most = UINT64_MAX;
};

/// One of Intel's PCI functions, on any bus of a socket.
struct PciSlot {
    std::uint16_t id = 0;            ///< 0: any, as for the host bridge
    int device = -1, function = -1;  ///< -1: the id is enough
};

/// Where firmware has put a socket's memory-mapped registers, as one PCI function tells it.
struct Window {
    PciSlot slot = {};
    std::uint32_t base_register = no_register;
    std::uint64_t base_bits = 0;
    std::uint8_t base_shift = 0;
    std::uint64_t size = 0;                           ///< no box lies further from the base than this
    std::uint32_t controller_register = no_register;  ///< the first of one dword per memory controller
    std::uint32_t controller_bits = 0;                ///< that controller's distance from the base, in pages
};

/// A memory-mapped box, by its distance from its controller's registers.
struct WindowBox {
    std::uint8_t controller = 0;
    std::uint32_t offset = 0;
};

/// One box per domain, at base 0, unless it says otherwise. In any case a counter that cannot be read is absent.
struct ProbeSpec {
    std::string_view confirmed_by;  ///< whose source code or manual agrees with the unit's addresses
    std::array<Condition, 2> conditions = {};
    /// Why the unit is absent if no box is found.
    std::string_view if_no_box = "the machine shows no such box; firmware or a hypervisor may hide it";
    HardwareField counter_count = {};  ///< how many of `Unit::counters` exist
    std::uint32_t absent_if_zero = 0;  ///< bit n: counter n reads 0 only where it is not implemented
    HardwareField calibration =
        {};  ///< for joules, x of 2^-x J a count; for degrees, the limit that they are counted down from

    /// MSR boxes are at `bases`, or else `stride` apart from `first_base`. Discovered ones must be too.
    std::uint32_t first_base = 0, stride = 0;
    std::span<const std::uint32_t> bases = {};
    HardwareField box_count = {};  ///< if it reads 0, the discovery table decides
    bool packed = false;           ///< `counter_count` is of all boxes together, which follow each other without gaps

    std::span<const PciSlot> slots = {};           ///< PCI boxes, by box number; their base is `first_base`
    std::span<const WindowBox> window_boxes = {};  ///< memory-mapped boxes, by box number
    /// A control to try, where a box that is switched off shows it only by ignoring writes.
    std::uint32_t write_probe = no_register;

    int discovery_type = -1;  ///< the unit's type in Intel's discovery table, if the table locates its boxes
    /// For MSR boxes whose addresses only the table knows: they may be any number of strides up, as far as this.
    std::uint32_t last_base = 0;

    constexpr std::uint32_t base(std::size_t box) const {
        return bases.empty() ? first_base + stride * static_cast<std::uint32_t>(box) : bases[box];
    }
};

/// The MSR by which another tool may have stopped every box of a socket. The gate clears `freeze` and sets `unfreeze`.
struct UncoreFreeze {
    std::uint32_t address = no_register;
    std::uint64_t freeze = 0, unfreeze = 0;
    /// Where only the header of the discovery table gives the address: the range that it must lie in.
    std::uint32_t first_discovered = 0, last_discovered = 0;
};

/// What a family's uncore units share.
struct UncoreTopology {
    /// A PCI function per socket, which holds its node id and a map of three bits per package. Without one, a bus
    /// belongs to the socket of its NUMA node.
    std::uint16_t node_device = 0;
    std::uint32_t node_id = 0, node_map = 0;
    bool node_device_first = false;  ///< it is on the socket's lowest bus
    std::uint8_t buses_after = 0;    ///< else, how many buses of the socket follow the node device's
    bool die_is_socket = false;      ///< in a package of several dies, each has an uncore and RAPL of its own
    Window window = {};
    UncoreFreeze uncore_freeze = {};
};

/// Whether the family's `UncoreFreeze` stops the unit.
constexpr bool obeys_uncore_freeze(const Family& family, const Unit& unit) {
    const bool described = family.uncore_topology != nullptr && family.uncore_topology->uncore_freeze.freeze != 0;
    return described && unit.scope == Scope::socket && unit.control.running != 0;
}

}  // namespace pmugate::inline maps
