// The vocabulary of a CPU description. The allowlist, the counter names, the event encoder, the simulator and the
// manual's tables all derive from one `Family`, so a new CPU is a new description and nothing else.
//
// A family has units (kinds of counter). A unit exists once per domain of its scope, or several times there as
// numbered boxes. Every address is an offset from the box's base, which is 0 for MSRs that exist only once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "maps/options.hpp"

namespace pmugate::inline maps {

/// Which CPUs see the same register, narrowest first.
enum class Scope : std::uint8_t { thread, core, l3, socket };
inline constexpr std::size_t scope_count = 4;

/// `software` units have no registers: only perf_event counts them.
enum class Space : std::uint8_t { msr, pci, mmio, software };

/// What a site grants to a user, as bits.
enum Class : std::uint8_t { class_core = 1, class_kernel = 2, class_uncore = 4, class_energy = 8 };
using Classes = std::uint8_t;
inline constexpr Classes all_classes = class_core | class_kernel | class_uncore | class_energy;

enum class Reading : std::uint8_t {
    wrapping,    ///< counts up and wraps at the unit's width
    saturating,  ///< sticks at the top, so the gate zeroes it halfway there
    gauge,       ///< a level, such as a temperature: the latest value of `Counter::field` is the result
    topdown,     ///< counter 0 counts slots; each other `field` holds 255ths of them since the last reset
};

/// Hybrid CPUs have a unit per kind of core.
enum class CoreKind : std::uint8_t { any, performance, efficiency, low_power };

struct CoreKindNames {
    CoreKind kind;
    std::string_view name;      ///< in options and messages
    std::string_view label;     ///< in tables
    std::string_view suffix;    ///< after a family's name in the event tables
    std::string_view perf_pmu;  ///< the kernel's name for the counters of such cores
};
inline constexpr auto core_kinds = std::to_array<CoreKindNames>({
    {CoreKind::any, "any", "", "", "cpu"},
    {CoreKind::performance, "performance", "P-core", ".p", "cpu_core"},
    {CoreKind::efficiency, "efficiency", "E-core", ".e", "cpu_atom"},
    {CoreKind::low_power, "low-power", "LP E-core", ".l", "cpu_lowpower"},
});
/// A kind that only a later release knows gets the names of `any`.
constexpr const CoreKindNames& names_of(CoreKind kind) {
    return core_kinds[kind <= core_kinds.back().kind ? static_cast<std::size_t>(kind) : 0];
}

inline constexpr std::uint32_t no_register = UINT32_MAX;
inline constexpr std::size_t max_filters = 3;

/// How a raw count becomes a result; discovery resolves it to a `Conversion`.
enum class Measure : std::uint8_t { events, joules, celsius, volts };

/// Bits of an MSR that the gate reads and never writes.
struct MsrBits {
    std::uint32_t address = no_register;
    std::uint64_t bits = 0;
};

struct Counter {
    std::string_view name;                ///< LIKWID's name; `#` stands for the box number, as in MBOX#C0
    std::uint32_t count = no_register;    ///< the register that is read
    std::uint32_t control = no_register;  ///< none for a counter that always runs
    std::uint8_t control_shift = 0;       ///< where its bits start in a control register that counters share
    std::uint64_t global_enable = 0;      ///< its bits in `Unit::global_control`
    std::uint64_t field = 0;              ///< gauge and topdown: the adjacent bits that hold the value
    Measure measure = Measure::events;
    double fixed_scale = 0;       ///< where not 0, the worth of one count whatever the CPU's unit register says
    MsrBits switched_on_by = {};  ///< it counts only while one of these is set
    bool follows_clock = false;  ///< instructions or cycles: it advances whenever another such counter of its unit does
    std::string_view perf_event = {};  ///< the kernel's name for it, if it counts one thing only
    std::string_view perf_pmu = {};    ///< the kernel's PMU that has that name, where it is not `Unit::perf_pmu`
};

/// A register that qualifies events and is shared by the counters of a box.
struct Filter {
    std::uint32_t address = no_register;
    std::uint64_t mask = 0;    ///< what a client may set
    std::uint64_t preset = 0;  ///< the value that lets everything through, for an event that names no other
};

/// Where an event option goes. The value is spread over `bits`, lowest first.
struct OptionField {
    Option option = Option::none;
    std::uint64_t bits = 0;
    int filter = -1;            ///< index into `Unit::filters`, or -1 for the control register
    std::uint64_t clears = 0;   ///< bits of that register's preset that the option overrides, such as "all opcodes"
    std::uint64_t enables = 0;  ///< bits of the control register that switch the option on
    std::uint32_t counters = UINT32_MAX;  ///< bit n: it works on `Unit::counters[n]`
};

/// The layout of a counter's control value, before `Counter::control_shift`.
struct ControlLayout {
    std::uint64_t allowed = 0;    ///< what a client may set: the write mask
    std::uint64_t kernel = 0;     ///< allowed in addition with `class_kernel`
    std::uint64_t preset = 0;     ///< set for every event: enable, user mode, "all slices" and the like
    std::uint64_t running = 0;    ///< if any of these is set, somebody uses the counter
    std::uint64_t interrupt = 0;  ///< if a running counter has one of these, it is the kernel's
    std::uint64_t event = 0;      ///< the event code is spread over these bits, lowest first
    std::uint64_t umask = 0;      ///< likewise
    std::uint8_t bits = 64;       ///< how much of the register is this counter's: 4, 32 or 64
    std::uint64_t pair = 0;       ///< what the odd neighbour gets when a counter is paired (AMD's MERGE); 0: no pairs
};

/// What the gate must know of a core's counters beyond their controls.
struct CoreQuirks {
    /// The MSR in which a counter's `global_enable` bit is set while the kernel takes precise samples with it.
    std::uint32_t precise_enable = no_register;
    /// Where count registers take only 32 bits: an alias `wide_offset` above each takes all, if `wide_writes` is set.
    std::uint32_t wide_offset = 0;
    MsrBits wide_writes = {};
    /// Bit n: microcode may overwrite counter n, where the MSR of `spared_by` exists and has none of its bits set.
    std::uint32_t fragile = 0;
    MsrBits spared_by = {};
};

struct ProbeSpec;
struct UncoreTopology;

struct Unit {
    std::string_view name;  ///< "core", "fixed", "imc"; event tables refer to it. Hybrid CPUs repeat a name.
    Scope scope = Scope::thread;
    Space space = Space::msr;
    Class needs = class_core;
    CoreKind core_kind = CoreKind::any;
    Reading reading = Reading::wrapping;
    std::uint8_t width = 48;
    double fastest = 1e12;  ///< counts per second that it never exceeds; with `width` it sets the wrap timer
    std::span<const Counter> counters = {};
    ControlLayout control = {};
    std::uint32_t global_control = no_register;  ///< an MSR, by its absolute address
    std::uint32_t box_control = no_register;
    std::uint64_t box_freeze = 0;  ///< bits of `box_control` that the gate keeps clear while it counts in the box
    std::span<const Filter> filters = {};
    std::span<const OptionField> options = {};
    std::uint16_t boxes = 1;           ///< the most that a domain can have
    std::string_view perf_pmu = {};    ///< the kernel's name for it under /sys/bus/event_source/devices, less any _N
    const ProbeSpec* probe = nullptr;  ///< see maps/probe_spec.hpp; null only for software units
    CoreQuirks quirks = {};
};

/// How many bytes an access to a unit's control or count register has.
constexpr std::size_t control_size(const Unit& unit) {
    return unit.space == Space::msr || unit.control.bits > 32 ? 8 : 4;
}
constexpr std::size_t count_size(const Unit& unit) { return unit.space == Space::msr || unit.width > 32 ? 8 : 4; }

/// Whether the gate sets the unit's counts back so that they never wrap. These are the counters that can interrupt.
constexpr bool is_kept_from_wrapping(const Unit& unit) {
    return unit.reading == Reading::wrapping && unit.control.interrupt != 0;
}

enum class Vendor : std::uint8_t { other, intel, amd };

struct CpuIdentity {
    Vendor vendor = Vendor::other;
    std::uint32_t family = 0, model = 0, stepping = 0;
};

struct ModelRange {
    std::uint32_t family = 0, first_model = 0, last_model = 0, first_stepping = 0, last_stepping = 15;
};

struct Family {
    std::string_view name;         ///< "clx"
    std::string_view likwid_name;  ///< "CLX": the folder of LIKWID's group files
    std::string_view title;        ///< "Intel Cascade Lake SP"
    Vendor vendor = Vendor::other;
    std::span<const ModelRange> models = {};  ///< empty for a vendor's generic family
    std::span<const Unit> units = {};
    const UncoreTopology* uncore_topology = nullptr;  ///< see maps/probe_spec.hpp; null if no unit is found through PCI
    /// What the heading of Intel's event lists says of this CPU and no other; alternatives are joined by `|`.
    std::string_view list_heading = {};
};

/// Whether the family has a unit of its own for this kind of core. A hybrid one has some for `performance`.
constexpr bool has_kind(const Family& family, CoreKind kind) {
    for (const Unit& unit : family.units)
        if (unit.core_kind == kind) return true;
    return false;
}

/// Every description, the generic ones ("intel", "amd", "generic") last.
std::span<const Family* const> families();
/// By `Family::name`; null if there is none.
inline const Family* find_family(std::string_view name) {
    for (const Family* family : families())
        if (family->name == name) return family;
    return nullptr;
}
/// The description of this CPU, or its vendor's generic one.
const Family& family_of(const CpuIdentity& cpu);

}  // namespace pmugate::inline maps
