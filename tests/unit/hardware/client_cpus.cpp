// Discovery on desktop and laptop CPUs from Ice Lake on.
#include <catch2/catch.hpp>

#include "tests/unit/hardware/board.hpp"

namespace pmugate::test::clients {
namespace {

using Catch::Contains;
using Boxes = std::vector<std::uint16_t>;

constexpr std::uint32_t ice_lake = 0x706E5, tiger_lake = 0x806C1, tiger_lake_h = 0x806D1, rocket_lake = 0xA0671,
                        alder_lake_n = 0xB06E0, raptor_lake = 0xB0671, meteor_lake = 0xA06A4, arrow_lake_u = 0xB0650,
                        lunar_lake = 0xB06D1, arrow_lake_h = 0xC0652;

struct Laptop {
    static constexpr std::uint64_t window = 0x3FF'FEDC'0000;

    explicit Laptop(std::uint32_t signature) : board(intel, signature, 1) {
        board.set_msr(0x1A2, 100 << 16);
        host_bridge.values = {{0x48, 0xFEDC0001}, {0x4C, 0x3FF}};
    }
    Board board;
    Slots& host_bridge = board.add_pci(0, 0, 0, 0x4660);
};

const Unit& unit_of(const hardware::Discovery& found, std::string_view name) {
    return *std::ranges::find(found.node.family->units, name, &Unit::name);
}

TEST_CASE("a laptop's memory counters are where Linux has them, and no more of the window is mapped") {
    using Offsets = std::vector<std::uint64_t>;
    const Offsets one{0x5050, 0x5054}, low{0x5058, 0x50A0, 0x15058, 0x150A0}, high{0xD858, 0xD8A0, 0x1D858, 0x1D8A0};
    const auto [signature, reads_and_writes] = GENERATE_COPY(table<std::uint32_t, Offsets>({{ice_lake, one},
                                                                                            {rocket_lake, one},
                                                                                            {tiger_lake, low},
                                                                                            {tiger_lake_h, high},
                                                                                            {raptor_lake, high},
                                                                                            {meteor_lake, high},
                                                                                            {lunar_lake, high},
                                                                                            {arrow_lake_h, high}}));
    CAPTURE(signature);
    Laptop laptop(signature);
    const hardware::Discovery found = hardware::discover(laptop.board);
    const Unit& unit = unit_of(found, reads_and_writes == one ? "imc" : "imc_free");
    CHECK(unit.width == (reads_and_writes == one ? 32 : 64));
    Offsets offsets;
    for (const auto& mapped : laptop.board.memory)
        for (const Counter& counter : unit.counters.subspan(1))
            offsets.push_back(mapped.first - Laptop::window + counter.count);
    CHECK(offsets == reads_and_writes);
    CHECK(presence(found, unit.name).counters == 7);
    CHECK(laptop.board.writes() == 0);
}

TEST_CASE("a memory controller that reads as all ones is left out") {
    Laptop laptop(alder_lake_n);
    for (std::uint32_t offset = 0; offset < 0x100; offset += 4)
        laptop.board.memory[Laptop::window + 0x1D800].values[offset] = UINT32_MAX;
    CHECK(presence(hardware::discover(laptop.board), "imc_free").boxes == Boxes{0});
}

TEST_CASE("a window that is switched off is not mapped") {
    Laptop laptop(GENERATE(0x906EAU, ice_lake, tiger_lake_h, meteor_lake));
    laptop.host_bridge.values[0x48] = 0xFEDC0000;
    const hardware::Discovery found = hardware::discover(laptop.board);
    const auto& units = found.node.family->units;
    CHECK_THAT(presence(found, std::ranges::find(units, Space::mmio, &Unit::space)->name).absence, Contains("MCHBAR"));
    CHECK(laptop.board.memory.empty());
}

TEST_CASE("a laptop's uncore clock is where Linux has it") {
    using Registers = std::array<std::uint32_t, 3>;
    const auto [signature, registers] =
        GENERATE(table<std::uint32_t, Registers>({{ice_lake, {0x395, 0x394, no_register}},
                                                  {tiger_lake_h, {0x395, 0x394, 0xE01}},
                                                  {rocket_lake, {0x395, 0x394, 0xE01}},
                                                  {raptor_lake, {0x2FDF, 0x2FDE, 0x2FF0}},
                                                  {meteor_lake, {0x2408, 0x2402, 0x240E}},
                                                  {arrow_lake_h, {0x2408, 0x2402, 0x240E}}}));
    Laptop laptop(signature);
    const hardware::Discovery found = hardware::discover(laptop.board);
    const Unit& unit = unit_of(found, "ubox_clock");
    CHECK(Registers{unit.counters[0].count, unit.counters[0].control, unit.global_control} == registers);
    CHECK(presence(found, "ubox_clock").counters == 1);
}

TEST_CASE("Crestmont is a low-power core only beside Skymont") {
    constexpr std::uint32_t crestmont = 0x20000002, skymont = 0x20000003;
    const auto [signature, design, kind] =
        GENERATE_COPY(table<std::uint32_t, std::uint32_t, CoreKind>({{arrow_lake_h, skymont, CoreKind::efficiency},
                                                                     {arrow_lake_h, crestmont, CoreKind::low_power},
                                                                     {arrow_lake_h, 0x40000003, CoreKind::performance},
                                                                     {arrow_lake_u, crestmont, CoreKind::efficiency},
                                                                     {meteor_lake, crestmont, CoreKind::efficiency},
                                                                     {meteor_lake, 0x40000002, CoreKind::performance},
                                                                     {lunar_lake, skymont, CoreKind::efficiency}}));
    Laptop laptop(signature);
    laptop.board.leaves_of_cpu[{1, 0x1A}] = {design};
    CHECK(hardware::identify(laptop.board).cpu(1).kind == kind);
}

TEST_CASE("Lion Cove has ten counters although CPUID reports the eight that all cores have") {
    Laptop laptop(lunar_lake);
    laptop.board.leaves[0xA] = {0x0D300806, 0x280, 7, 0x8603};
    laptop.board.leaves_of_cpu[{1, 0x1A}] = {0x20000003};
    const Node node = hardware::discover(laptop.board).node;
    CHECK(node.units[0].counters == 0x3FF);
    CHECK(node.units[1].counters == 0xFF);

    // A hypervisor passes only those eight through.
    laptop.board.msr.at(0).faulting = {0x18E, 0x18F};
    CHECK(hardware::discover(laptop.board).node.units[0].counters == 0xFF);
}

}  // namespace
}  // namespace pmugate::test::clients
