#include <algorithm>
#include <bit>
#include <catch2/catch.hpp>
#include <set>

#include "client/backends/allowlist.hpp"
#include "common/hardware/discovery/probe.hpp"
#include "maps/probe_spec.hpp"
#include "tests/simulator/simulator.hpp"

namespace pmugate::test {
namespace {

const Family& each_family() { return *GENERATE(from_range(families().begin(), families().end())); }

bool is_subset(std::uint64_t part, std::uint64_t whole) { return (part & ~whole) == 0; }

struct MsrRange {
    std::uint32_t first, last;
};

/// PEBS and its buffer; debug control, branch records and IBS; power limits; MISC_ENABLE and HWCR; frequency and
/// voltage controls.
constexpr auto never_touched = std::to_array<MsrRange>({
    {0x3F1, 0x3F2},           {0x3F6, 0x3F6},           {0x600, 0x600},           {0x1C8, 0x1C9},
    {0x1D9, 0x1DE},           {0x680, 0x6DF},           {0xDC0, 0xDDF},           {0x1200, 0x121F},
    {0x14CE, 0x14CF},         {0x1500, 0x161F},         {0xC000010E, 0xC000010F}, {0xC0010300, 0xC001031F},
    {0xC0011030, 0xC001103F}, {0x610, 0x610},           {0x618, 0x618},           {0x638, 0x638},
    {0x640, 0x640},           {0x65C, 0x65C},           {0x1A0, 0x1A0},           {0xC0010015, 0xC0010015},
    {0x150, 0x150},           {0x199, 0x19B},           {0x1AD, 0x1B0},           {0x620, 0x620},
    {0x770, 0x774},           {0xC0010061, 0xC001006B}, {0xC00102B0, 0xC00102B3},

});
/// The kernel depends on the TSC, APERF, MPERF and thermal status.
constexpr auto never_written = std::to_array<MsrRange>(
    {{0x10, 0x10}, {0xE7, 0xE8}, {0x198, 0x198}, {0x19C, 0x19C}, {0x1B1, 0x1B1}, {0xC00000E7, 0xC00000E9}});

bool touches(const backends::AllowedRegister& row, std::span<const MsrRange> ranges) {
    return std::ranges::any_of(ranges, [&](const MsrRange& range) {
        return row.address <= range.last && std::max(row.address, row.last_address) >= range.first;
    });
}

/// Only these cores have AnyThread.
bool has_any_thread(const Family& family) {
    constexpr std::array<std::string_view, 5> names{"hsx", "bdx", "skl", "skx", "clx"};
    return std::ranges::count(names, family.name) != 0;
}

/// The bits in which the unit mask goes on, for the cores that have them.
std::uint64_t second_umask(const Family& family, const Unit& unit) {
    const bool lion_cove = (family.name == "lnl" || family.name == "arl") && unit.core_kind == CoreKind::performance;
    return lion_cove || family.name == "cwf" ? std::uint64_t{0xFF} << 40 : 0;
}

TEST_CASE("no allowlist admits a dangerous register or bit") {
    const Family& family = each_family();
    constexpr std::uint64_t pin_or_thread_filter = 1 << 19, interrupt = 1 << 20, any_thread = 1 << 21;
    for (const backends::AllowedRegister& row : backends::allowlist(family)) {
        const Unit& unit = family.units[row.unit];
        CAPTURE(family.name, unit.name, row.role, row.address);
        const std::uint64_t by_clients = row.client_mask | row.kernel_mask;
        const bool written = (by_clients | row.gate_mask) != 0 || row.zeroable;
        if (row.space == Space::msr) {
            CHECK_FALSE(touches(row, never_touched));
            CHECK_FALSE((written && touches(row, never_written)));
        } else if (row.space == Space::pci) {
            const auto within = [&](std::uint32_t first, std::uint32_t last) {
                return row.address >= first && row.address <= last;
            };
            const bool in_counter_block = unit.name == "m2m" ? within(0x200, 0x258) || within(0x438, 0x480)
                                                             : within(0xA0, 0xF4) || within(0x318, 0x378);
            CHECK((in_counter_block || (unit.name == "ha" && row.address == 0x48)));
        }
        // A client's memory window also holds the memory's configuration and the power limits.
        if (row.space == Space::mmio && family.uncore_topology->window.base_register == 0x48) CHECK_FALSE(written);
        if (row.role.find(" count") != std::string::npos) {
            CHECK((by_clients | row.gate_mask) == 0);
        } else if (row.role.starts_with("box") || row.role.starts_with("global")) {
            CHECK(by_clients == 0);
            // The other bits of the uncore's global control steer interrupts.
            if (row.role == "global control" && unit.name == "ubox_clock") CHECK(row.gate_mask == 1 << 29);
            if (row.address == 0x700) CHECK(is_subset(row.gate_mask, 0xA000'0000'A000'0000));
        } else if (row.space == Space::msr && row.address == 0x38D) {
            CHECK(is_subset(row.client_mask, has_any_thread(family) ? 0x666 : 0x2222222));
            CHECK(is_subset(row.kernel_mask, 0x1111111));
        } else if (!row.role.starts_with("filter")) {
            CHECK((by_clients & (pin_or_thread_filter | interrupt)) == 0);
            CHECK((row.client_mask & 1 << 17) == 0);
            if (unit.name == "cha") CHECK((by_clients & 1 << 16) == 0);
            // Intel has adaptive PEBS at bit 34, where AMD's event code goes on.
            if (unit.name == "core")
                CHECK(is_subset(by_clients & ~any_thread & ~second_umask(family, unit),
                                family.vendor == Vendor::intel ? 0x3FFC7FFFF : 0xFFFC7FFFF));
            if (unit.name != "upi")
                CHECK(((by_clients & any_thread) != 0) == (unit.name == "core" && has_any_thread(family)));
        }
    }
}

TEST_CASE("the allowlist merges what units share") {
    const auto list = backends::allowlist(*find_family("icx"));
    const auto msr = [&](std::uint32_t address) {
        const auto at = [&](const backends::AllowedRegister& row) {
            return row.space == Space::msr && row.address == address;
        };
        REQUIRE(std::ranges::count_if(list, at) == 1);
        return *std::ranges::find_if(list, at);
    };
    CHECK(msr(0x38D).client_mask == 0x2222);
    CHECK(msr(0x38F).gate_mask == 0x1'000F'0000'00FF);
    CHECK(msr(0x329).zeroable);
    CHECK_FALSE(msr(0xC1).zeroable);
    CHECK(msr(0xB61).client_mask == 0x3FF'FFFF'FFC4'FFFF);
    CHECK(msr(0x1A6).client_mask == 0x3FFFFFBFFF);
}

void check_layout(const Family& family, const Unit& unit) {
    const ControlLayout& control = unit.control;
    CHECK(is_subset(control.preset | (control.event & 0xFF) | control.pair, control.allowed));
    CHECK((control.event & control.umask) == 0);
    CHECK((control.allowed & (control.kernel | control.interrupt)) == 0);
    CHECK(std::bit_width(control.allowed | control.kernel) <= control.bits);
    // perf_event has room for two filters of a box.
    CHECK(unit.filters.size() <= (unit.scope == Scope::thread ? max_filters : 2));
    for (const Filter& filter : unit.filters) CHECK(is_subset(filter.preset, filter.mask));
    for (const OptionField& field : unit.options) {
        CAPTURE(field.option);
        REQUIRE(field.filter < static_cast<int>(unit.filters.size()));
        const std::uint64_t mask = field.filter < 0 ? control.allowed | control.kernel
                                                    : unit.filters[static_cast<std::size_t>(field.filter)].mask;
        const bool refused = (field.option == Option::anythread && !has_any_thread(family)) ||
                             (field.option == Option::tid && field.filter >= 0);
        CHECK(((field.bits & mask) == 0) == refused);
        CHECK(std::ranges::count(unit.options, field.option, &OptionField::option) == 1);
    }
    for (const Counter& counter : unit.counters) {
        CHECK((counter.count == no_register) == (unit.space == Space::software));
        CHECK((counter.control != no_register) == (control.running != 0));
        CHECK((counter.global_enable != 0) == (unit.global_control != no_register));
        if (unit.boxes > 1) CHECK(counter.name.find('#') != std::string_view::npos);
    }
}

TEST_CASE("a description agrees with itself") {
    const Family& family = each_family();
    CAPTURE(family.name);
    CHECK(find_family(family.name) == &family);
    CHECK(family.units.back().space == Space::software);
    for (const ModelRange& range : family.models)
        for (std::uint32_t model = range.first_model; model <= range.last_model; ++model)
            CHECK(family_of({family.vendor, range.family, model, range.last_stepping}).name == family.name);

    std::set<std::pair<std::string, CoreKind>> names;
    for (const Unit& unit : family.units) {
        CAPTURE(unit.name);
        REQUIRE((!unit.counters.empty() && unit.counters.size() <= 32));
        check_layout(family, unit);
        for (std::size_t box = 0; box < unit.boxes; ++box)
            for (const Counter& counter : unit.counters)
                CHECK(names.emplace(counter_name(counter, box), unit.core_kind).second);
        if (unit.space == Space::software) continue;
        REQUIRE(unit.probe != nullptr);
        CHECK_FALSE(unit.probe->confirmed_by.empty());
        if (unit.space == Space::msr && unit.probe->discovery_type >= 0) CHECK(unit.probe->stride != 0);
        CHECK((unit.needs == class_core) == (unit.scope == Scope::thread && unit.reading != Reading::gauge));
        if (unit.space != Space::msr) CHECK((family.uncore_topology != nullptr && unit.scope == Scope::socket));
        for (const std::size_t listed :
             {unit.probe->bases.size(), unit.probe->slots.size(), unit.probe->window_boxes.size()})
            CHECK((listed == 0 || listed == unit.boxes));
    }
}

TEST_CASE("discovery finds every unit on both sockets of a simulated node, all within the allowlist") {
    const Family& family = each_family();
    const int threads = GENERATE(1, 2);
    sim::Simulator machine(family.name, {.sockets = 2, .cores = 4, .threads = threads, .hbm = true});
    const hardware::Discovery found = hardware::discover(machine);
    REQUIRE(found.node.family == &family);
    CHECK(machine.changed().empty());

    const auto list = backends::allowlist(family);
    for (std::size_t index = 0; index + 1 < family.units.size(); ++index) {
        const Unit& unit = family.units[index];
        const UnitPresence& presence = found.node.units[index];
        CAPTURE(family.name, unit.name, presence.absence);
        // With SMT, older cores have only half of their general counters.
        if (threads == 1 || unit.name != "core") CHECK(presence.counters == (1U << unit.counters.size()) - 1);
        CHECK(presence.boxes.size() == (unit.name == "cha" ? 4 : unit.name == "umc" ? 12 : unit.boxes));
        std::set<int> domains;
        for (const Cpu& cpu : found.node.cpus)
            if (unit.core_kind == CoreKind::any || unit.core_kind == cpu.kind) domains.insert(cpu.domain(unit.scope));
        CHECK(std::ranges::count(found.instances, index, &hardware::BoxInstance::unit) ==
              std::ssize(domains) * std::ssize(presence.boxes));
    }
    for (const hardware::BoxInstance& instance : found.instances) {
        const Unit& unit = family.units[instance.unit];
        const std::uint32_t address = instance.base + unit.counters.back().count;
        CHECK(std::ranges::any_of(list, [&](const backends::AllowedRegister& row) {
            return row.space == unit.space && address >= row.address &&
                   address <= std::max(row.address, row.last_address);
        }));
    }
}

TEST_CASE("every bus of a socket is that socket's, and each socket has the same boxes") {
    const Family& family = each_family();
    const int sockets = GENERATE(2, 4, 8);
    CAPTURE(family.name, sockets);
    sim::Simulator machine(family.name, {.sockets = sockets});
    const hardware::Discovery found = hardware::discover(machine);
    hardware::Probe probe(machine, found);
    for (const hardware::PciFunction& function : machine.pci_functions()) {
        CAPTURE(hardware::pci_address(function));
        CHECK(probe.socket_of(function) == function.numa);
    }
    for (std::size_t index = 0; index < family.units.size(); ++index) {
        const Unit& unit = family.units[index];
        if (unit.scope != Scope::socket || unit.name == "hbm") continue;
        CAPTURE(unit.name, found.node.units[index].absence);
        CHECK(found.node.units[index].counters != 0);
        CHECK(std::ranges::count(found.instances, index, &hardware::BoxInstance::unit) ==
              sockets * std::ssize(found.node.units[index].boxes));
    }
}

}  // namespace
}  // namespace pmugate::test
