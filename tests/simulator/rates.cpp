#include "tests/simulator/rates.hpp"

#include <algorithm>
#include <array>

#include "common/model/request_check.hpp"

namespace pmugate::sim {
namespace {

constexpr std::uint64_t instructions = 4500, cycles = 3000, reference_cycles = 2400;

struct KnownEvent {
    Vendor vendor;
    std::string_view unit;
    std::uint64_t encoding, rate;
};

constexpr auto known_events = std::to_array<KnownEvent>({
    {Vendor::intel, "core", 0x00C0, instructions},
    {Vendor::intel, "core", 0x003C, cycles},
    {Vendor::intel, "core", 0x00C4, 600},    // branches
    {Vendor::intel, "core", 0x00C5, 6},      // mispredicted
    {Vendor::intel, "core", 0xFF0000C4, 0},  // cycles in which 255 branches retire
    {Vendor::intel, "core", 0x01C7, 100},    // floating point: double and single, from scalar to 512 bits
    {Vendor::intel, "core", 0x02C7, 10},
    {Vendor::intel, "core", 0x04C7, 50},
    {Vendor::intel, "core", 0x08C7, 5},
    {Vendor::intel, "core", 0x10C7, 900},
    {Vendor::intel, "core", 0x20C7, 20},
    {Vendor::intel, "core", 0x40C7, 25},
    {Vendor::intel, "core", 0x80C7, 2},
    {Vendor::intel, "imc", 0x0304, 40},  // CAS reads and writes, by generation
    {Vendor::intel, "imc", 0x0C04, 15},
    {Vendor::intel, "imc", 0x0F04, 41},
    {Vendor::intel, "imc", 0x3004, 16},
    {Vendor::intel, "imc", 0xCF05, 42},
    {Vendor::intel, "imc", 0xF005, 17},
    {Vendor::intel, "imc", 0xCF06, 43},
    {Vendor::intel, "imc", 0xF006, 18},
    {Vendor::amd, "core", 0x00C0, instructions},
    {Vendor::amd, "core", 0x0076, cycles},
    {Vendor::amd, "core", 0x00C2, 600},   // branches
    {Vendor::amd, "core", 0x00C3, 6},     // mispredicted
    {Vendor::amd, "core", 0x0F03, 4000},  // FLOPs, by generation
    {Vendor::amd, "core", 0xFF03, 4100},
    {Vendor::amd, "core", 0x1F03, 4200},
    {Vendor::amd, "df", 0x3807, 50},  // DRAM channels of Zen 2 and 3, which are interleaved in pairs
    {Vendor::amd, "df", 0x3847, 50},
    {Vendor::amd, "df", 0x3887, 61},
    {Vendor::amd, "df", 0x38C7, 61},
    {Vendor::amd, "df", 0x1'0000'3807, 73},
    {Vendor::amd, "df", 0x1'0000'3847, 73},
    {Vendor::amd, "df", 0x1'0000'3887, 89},
    {Vendor::amd, "df", 0x1'0000'38C7, 89},
    {Vendor::amd, "umc", 0x010A, 40},  // CAS reads and writes
    {Vendor::amd, "umc", 0x020A, 15},
});

struct KnownRegister {
    std::uint32_t address;
    std::uint64_t rate;
};

constexpr auto known_registers = std::to_array<KnownRegister>({
    {0x309, instructions},
    {0x30A, cycles},
    {0x30B, reference_cycles},
    {0x30C, 5 * cycles},  // slots
    {0xE7, reference_cycles},
    {0xE8, cycles},
    {0xC00000E7, reference_cycles},
    {0xC00000E8, cycles},
    {0xC00000E9, instructions},
    {0x19C, 0x0800'0002},          // thermal status besides the temperature: steps of 1 degree; it has been too hot
    {0x1B1, 35 << 16 | 0x800},     // the package is 35 degrees below the limit, and has met its power limit
    {0x1A2, 100 << 16},            // the limit, as in Firmware
    {0x198, 30 << 8},              // the clock's ratio
    {0x606, 0xA0E03},              // RAPL's units, as in Firmware
    {0x614, 0x2F'0C80'0280'0668},  // package: 205 W, from 80 to 400 W, 40 s
    {0x61C, 0x0A'0140'0030'0100},  // DRAM: 32 W, from 6 to 40 W, 1 s
    {0x611, 3},                    // package: 183 W
    {0x639, 2},
    {0x641, 1},
    {0x619, 2},
    {0x64D, 4},  // platform: 244 W
    {0xC001029A, 1},
    {0xC001029B, 13},  // package: 198 W
});

/// Retiring, bad speculation, front end and back end, which make up 255; then a part of each.
constexpr std::array<std::uint64_t, 8> topdown_shares{102, 25, 51, 77, 20, 15, 30, 50};

std::uint64_t unselected_rate(const Unit& unit, std::size_t index) {
    const Counter& counter = unit.counters[index];
    if (counter.measure == Measure::celsius) return 40;  // below the limit of 100
    if (counter.measure == Measure::volts) return 7168;  // 0.875 V
    if (unit.reading == Reading::topdown && index > 0) return topdown_shares.at(index - 1);
    if (unit.name == "fixed_slots") return hashed_rate(slot_events.at(index));
    for (const auto& known : known_registers)
        if (unit.space == Space::msr && known.address == counter.count) return known.rate;
    return hashed_rate(counter.count);
}

}  // namespace

std::uint64_t user_bit(const ControlLayout& layout) {
    return layout.bits == 4 ? layout.kernel << 1 : layout.kernel >> 1;
}

std::uint64_t encoding_of(const Unit& unit, std::size_t counter, std::uint64_t control) {
    const ControlLayout& layout = unit.control;
    if (layout.event == 0) return counter;
    const auto modes = (layout.running & ~layout.event & ~layout.umask) | user_bit(layout) | layout.kernel;
    constexpr std::uint64_t any_thread = 1 << 21;
    if (counts_any_thread(unit, control)) control &= ~any_thread;
    return (control ^ layout.preset) & ~modes & ~layout.interrupt;
}

std::uint64_t work_per_step(const Counter& counter) {
    constexpr double usual_counts_per_joule = 1 << 14;
    if (counter.measure != Measure::joules) return 1;
    return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(counter.fixed_scale * usual_counts_per_joule));
}

std::uint64_t default_rate(const Family& family, const Unit& unit, std::uint64_t encoding) {
    if (unit.control.event == 0) return unselected_rate(unit, encoding);
    for (const auto& known : known_events)
        if (known.encoding == encoding && known.vendor == family.vendor && known.unit == unit.name) return known.rate;
    return hashed_rate(encoding);
}

}  // namespace pmugate::sim
