// Registers of the Xeons, written out here apart from their descriptions.
#include <catch2/catch.hpp>

#include "common/gate/register_map.hpp"
#include "tests/unit/hardware/board.hpp"

namespace pmugate::test {
namespace {

constexpr std::uint32_t granite_rapids = 0xA06D1, sierra_forest = 0xA06F3, clearwater_forest = 0xD06D1;

TEST_CASE("Skylake's and Ice Lake's bridges to memory are found by their ids") {
    struct Row {
        std::uint32_t signature;
        std::uint16_t id;
        int second_device;
        std::uint32_t box_control, last_control, last_count;
    };
    const Row row =
        GENERATE(Row{0x50657, 0x2066, 9, 0x258, 0x240, 0x218}, Row{0x606A6, 0x344A, 13, 0x438, 0x480, 0x458});
    Board board(intel, row.signature, 1);
    const Slots& bridge = board.add_pci(0x7E, row.second_device, 0, row.id);
    const hardware::Discovery found = hardware::discover(board);
    REQUIRE(presence(found, "m2m").boxes == std::vector<std::uint16_t>{1});
    const hardware::BoxInstance box = sites_of(found, "m2m", 0).at(0);
    const Unit& unit = found.node.family->units[box.unit];
    CHECK(box.device == &bridge);
    CHECK(box.base + unit.box_control == row.box_control);
    CHECK(box.base + unit.counters[3].control == row.last_control);
    CHECK(box.base + unit.counters[3].count == row.last_count);
}

TEST_CASE("the newest Xeons count the platform's energy in joules, in the low 32 bits, and only if the board has it") {
    Board board(intel, GENERATE_COPY(granite_rapids, sierra_forest));
    board.set_msr(0x606, 0xA0E03);
    for (const std::uint32_t counting : {0x611U, 0x619U}) board.set_msr(counting, 77);
    board.set_msr(0x64D, 0x1234'0000'0000);
    CHECK(presence(hardware::discover(board), "rapl").counters == 0b1001);

    board.msr[2].values[0x64D] |= 5;
    const UnitPresence rapl = presence(hardware::discover(board), "rapl");
    CHECK(rapl.counters == 0b11001);
    CHECK(rapl.conversions[3].scale == 0x1p-14);
    CHECK(rapl.conversions[4].scale == 1);
}

TEST_CASE("Clearwater Forest has fixed counters 4 to 6 where CPUID's leaf 0x23 says so and the kernel knows them") {
    Board board(intel, clearwater_forest, 1);
    board.leaves[0xA] = {0x0D300806, 0, 7, 0x8603};
    CHECK_THAT(presence(hardware::discover(board), "fixed_slots").absence, Catch::Contains("no such counters"));

    board.leaves[0x23] = {0xFF, 0x77};
    board.set_msr(0x38F, 0x7'0000'00FF);
    CHECK_THAT(presence(hardware::discover(board), "fixed_slots").absence, Catch::Contains("would stop them"));

    board.set_msr(0x38F, 0x77'0000'00FF);
    const hardware::Discovery found = hardware::discover(board);
    CHECK(presence(found, "fixed").counters == 7);
    REQUIRE(presence(found, "fixed_slots").counters == 7);
    const hardware::BoxInstance box = sites_of(found, "fixed_slots", 0).at(0);
    const gate::RegisterMap registers(found);
    for (std::uint8_t n = 0; n < 3; ++n) {
        gate::Field field{.unit = box.unit, .index = n};
        CHECK(registers.count_register(box, n).address == 0x30DU + n);
        CHECK(registers.locate(field).value().in.address == 0x38D);
        CHECK(registers.locate(field).value().mask == 0xF'0000ULL << 4 * n);
        field.role = gate::Field::Role::global_enable;
        CHECK(registers.locate(field).value().mask == 0x10'0000'0000ULL << n);
    }
}

}  // namespace
}  // namespace pmugate::test
