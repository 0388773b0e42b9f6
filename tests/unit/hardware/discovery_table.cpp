#include <catch2/catch.hpp>
#include <random>

#include "common/hardware/discovery/boxes.hpp"
#include "tests/unit/gate/gate_rig.hpp"
#include "tests/unit/hardware/board.hpp"

namespace pmugate::test {
namespace {

struct TableRecord {
    std::uint64_t layout, address, type, id;
};
// Access, count offset, width, control offset, counters.
constexpr std::uint64_t msr_layout = 0x08'30'02'04, mmio_layout = 1ULL << 62 | 0x08'30'40'04,
                        pci_layout = 2ULL << 62 | 0x08'30'38'04;
constexpr std::uint64_t table_at = 0x2F'FFF0'0000, block_at = 0xC880'0000;

/// One socket of Granite Rapids, with a table that a test may spoil before `found` lays it out.
struct GraniteRapids {
    GraniteRapids() {
        board.add_pci(0x7E, 0, 1, 0x3251).values[0xD0] = block_at >> 23;
        // The table's capability is the second of its kind, and names the 64-bit BAR 2.
        teller.values = {{0x100, 0x1601'0023},
                         {0x108, 2},
                         {0x160, 0x0001'0023},
                         {0x168, 1},
                         {0x16C, 2},
                         {0x18, (table_at & UINT32_MAX) | 4},
                         {0x1C, table_at >> 32}};
    }

    hardware::Discovery found() {
        auto& dwords = board.memory[table_at].values;
        std::uint32_t at = 0;
        const auto put = [&](std::uint64_t first, std::uint64_t second, std::uint64_t third) {
            for (const std::uint64_t word : {first, second, third, std::uint64_t{0}}) {
                dwords[at] = word & UINT32_MAX;
                dwords[at + 4] = word >> 32;
                at += 8;
            }
        };
        put(freeze_access << 62 | records.size() << 16 | stride << 8, freeze_at, 0);
        for (const TableRecord& record : records) put(record.layout, record.address, record.id << 16 | record.type);
        return hardware::discover(board);
    }

    Board board{intel, 0xA06D1, 1};
    Slots& teller = board.add_pci(0x6A, 3, 1, 0x09A7);
    Slots& link = board.add_pci(0x7E, 17, 1, 0x3241);
    std::uint64_t stride = 4, freeze_access = 0, freeze_at = 0x3FE8;
    std::vector<TableRecord> records = {
        {mmio_layout, block_at + 0x2AA800, 6, 7},
        {mmio_layout, block_at + 0x2A2800, 6, 2},
        {msr_layout, 0x2000, 0, 0},
        {msr_layout, 0x2010, 0, 1},
        {msr_layout, 0x3F40, 4, 0},
        {pci_layout, 0x7E << 20 | 17 << 15 | 1 << 12 | 0x318, 8, 1},
        {0, 0x2020, 0, 2},
        {msr_layout, UINT64_MAX, 0, 3},
        {msr_layout, 0x1A0, 99, 0},
    };
};

TEST_CASE_METHOD(GraniteRapids, "the discovery table locates boxes in all three spaces") {
    const hardware::Discovery all = found();
    const auto channels = sites_of(all, "imc", 0);
    REQUIRE(channels.size() == 2);
    CHECK(channels[0].device == &board.memory[block_at + 0x2A2800]);
    CHECK(channels[1].box == 1);
    CHECK(sites_of(all, "imc_clock", 0).at(1).device == channels[1].device);
    CHECK(sites_of(all, "cha", 0).size() == 2);
    CHECK(sites_of(all, "pcu", 0).at(0).base == 0x3F40);
    CHECK(sites_of(all, "upi", 0).at(0).device == &link);
    CHECK(sites_of(all, "upi", 0).at(0).base == 0x318);
    CHECK(board.writes() == 0);
}

TEST_CASE_METHOD(GraniteRapids, "blank and repeated records cost no box") {
    SECTION("no counters") { records.push_back({mmio_layout & ~0xFFULL, block_at + 0x2AE800, 6, 8}); }
    SECTION("no controls") { records.push_back({mmio_layout & ~0xFF00ULL, block_at + 0x2AE800, 6, 8}); }
    SECTION("no counts") { records.push_back({mmio_layout & ~0xFF000000ULL, block_at + 0x2AE800, 6, 8}); }
    SECTION("no address") { records.push_back({mmio_layout, 0, 6, 8}); }
    SECTION("the same again") { records.push_back(records[0]); }
    SECTION("an id again, with a wrong address") { records.insert(records.begin(), {mmio_layout, 0x1000, 6, 7}); }
    SECTION("an id again, with a wrong layout") {
        records.insert(records.begin(), {msr_layout, block_at + 0x2AA800, 6, 7});
    }
    SECTION("one id for two channels") { records[1].id = 7, std::swap(records[0], records[1]); }
    const auto channels = sites_of(found(), "imc", 0);
    REQUIRE(channels.size() == 2);
    CHECK(channels[0].device == &board.memory[block_at + 0x2A2800]);
    CHECK(channels[1].device == &board.memory[block_at + 0x2AA800]);
}

TEST_CASE_METHOD(GraniteRapids, "a box with a bad record is NaN, and its neighbour counts") {
    std::string unit = "cha";
    SECTION("an MSR outside the uncore") { records[3].address = 0x1A0; }
    SECTION("an MSR that is right in its low 32 bits") { records[3].address = 0x1'0000'2010; }
    SECTION("an MSR inside another box") { records[3].address = 0x2008; }
    SECTION("two boxes at one address") { records[3].address = 0x2000; }
    SECTION("memory below the socket's registers") { records[0].address = 0x100000, unit = "imc"; }
    SECTION("memory above them") { records[0].address = 0xFEE00000, unit = "imc"; }
    SECTION("another layout") {
        records[3].layout ^= GENERATE(as<std::uint64_t>{}, 6U, 0x100U, 0x10000U, 0x1000000U, 1ULL << 62);
    }
    const hardware::Discovery all = found();
    REQUIRE(presence(all, unit).boxes == std::vector<std::uint16_t>{0, 1});

    GateRig host("gnr");
    gate::GateEngine gate(all, host.log, host);
    const auto on_box = [&](std::uint16_t box) { return EventRequest{choice_on(all.node, unit, 0x0105, 0xF, box)}; };
    const auto lease = gate.acquire({{on_box(0), on_box(1)}, {0}});
    CHECK(copy_of(lease->prepare(first_slots(2))->read()) == Totals{0, missing});
    CHECK_THAT(backends::missing_text(lease->missing_reasons().at(0).cause, gate.node()), Catch::Contains("firmware"));
}

TEST_CASE_METHOD(GraniteRapids, "the table's header gives the address of the freeze control") {
    freeze_at = GENERATE(as<std::uint64_t>{}, 0x2FF0U, 0x3FE8U);
    const hardware::Discovery all = found();
    for (const char* unit : {"imc", "imc_clock", "cha", "upi", "pcu", "ubox", "ubox_clock"})
        CHECK(sites_of(all, unit, 0).at(0).freeze_address == freeze_at);
    CHECK(sites_of(all, "core", 0).at(0).freeze_address == no_register);
}

TEST_CASE_METHOD(GraniteRapids, "a freeze control outside the uncore is never used") {
    SECTION("another MSR") { freeze_at = GENERATE(as<std::uint64_t>{}, 0x1A0U, 0x2010U, 0x4000U, 0x1'0000'3FE8U); }
    SECTION("not an MSR") { freeze_access = 1; }
    const hardware::Discovery all = found();
    CHECK_THAT(presence(all, "imc").absence, Catch::Contains("freeze control at the unexpected address"));
    for (const hardware::BoxInstance& instance : all.instances) CHECK(instance.freeze_address == no_register);
}

TEST_CASE_METHOD(GraniteRapids, "a Xeon Max lists its HBM channels, and other models have none") {
    board.leaves[1] = {0x806F8};
    CHECK_THAT(presence(found(), "hbm").absence, Catch::Contains("Xeon Max"));
    for (std::uint64_t id = 0; id < 32; ++id)
        records.push_back({mmio_layout, block_at + 0x141C00 + id / 2 * 0x9000 + id % 2 * 0x4000, 14, id});
    const hardware::Discovery all = found();
    REQUIRE(sites_of(all, "hbm", 0).size() == 32);
    CHECK(sites_of(all, "hbm", 0)[31].device == &board.memory[block_at + 0x1CCC00]);
    CHECK(sites_of(all, "imc", 0).size() == 2);
}

TEST_CASE_METHOD(GraniteRapids, "the table locates the bridges to memory, by each generation's type") {
    const auto [signature, type, other_type] = GENERATE(table<std::uint32_t, std::uint64_t, std::uint64_t>(
        {{0x806F8, 7, 16}, {0xC06F2, 7, 16}, {0xA06D1, 16, 7}, {0xA06F3, 16, 7}, {0xD06D1, 16, 7}}));
    board.leaves[1] = {signature};
    constexpr std::uint64_t layout = 2ULL << 62 | 0x08'30'30'04;
    const Slots& bridge = board.add_pci(0x7E, 5, 2, 0x324A);
    board.add_pci(0x7E, 5, 3, 0x324A);
    records.push_back({layout, 0x7E << 20 | 5 << 15 | 2 << 12 | 0x438, type, 0});
    records.push_back({layout, 0x7E << 20 | 5 << 15 | 3 << 12 | 0x438, other_type, 1});
    const auto bridges = sites_of(found(), "m2m", 0);
    REQUIRE(bridges.size() == 1);
    CHECK(bridges[0].device == &bridge);
    CHECK(bridges[0].base == 0x438);

    records.rbegin()[1].address -= 0x400;
    CHECK_THAT(presence(found(), "m2m").absence, Catch::Contains("unexpected address"));
    CHECK(board.writes() == 0);
}

TEST_CASE_METHOD(GraniteRapids, "Sierra and Clearwater Forest have Granite Rapids' uncore") {
    board.leaves[1] = {GENERATE(0xA06F3U, 0xD06D1U)};
    const hardware::Discovery all = found();
    CHECK(sites_of(all, "imc", 0).at(1).device == &board.memory[block_at + 0x2AA800]);
    CHECK(sites_of(all, "cha", 0).at(1).base == 0x2010);
    CHECK(sites_of(all, "upi", 0).at(0).device == &link);
    CHECK(sites_of(all, "ubox", 0).at(0).base == 0x3FF0);
    CHECK(sites_of(all, "pcu", 0).at(0).freeze_address == freeze_at);
}

TEST_CASE_METHOD(GraniteRapids, "a unit with no good record is absent") {
    std::string unit = "cha", reason = "unexpected address";
    SECTION("a power controller among the caching agents") { records[4].address = 0x2020, unit = "pcu"; }
    SECTION("another offset in a link") { records[5].address -= 0x300, unit = "upi"; }
    SECTION("a function that does not exist") { records[5].address += 1 << 15, unit = "upi"; }
    SECTION("another layout") { records[4].layout ^= 0x100, unit = "pcu", reason = "unexpected layout"; }
    SECTION("more boxes than the CPU can have") {
        for (std::uint64_t id = 1; id < 6; ++id) records.push_back({msr_layout, 0x3F40 + 0x10 * id, 4, id});
        unit = "pcu", reason = "6 boxes";
    }
    SECTION("a header without a stride") { stride = 0, reason = "no valid header"; }
    SECTION("a BAR for I/O ports") { teller.values[0x18] = 0x1001, reason = "no memory address"; }
    SECTION("capabilities in a circle") { teller.values[0x100] = 0x1001'0023, reason = "no discovery table"; }
    const hardware::Discovery all = found();
    CHECK_THAT(presence(all, unit).absence, Catch::Contains(reason));
    CHECK(sites_of(all, unit, 0).empty());
    CHECK(presence(all, "ubox").counters == 3);
}

TEST_CASE_METHOD(GraniteRapids, "Sapphire Rapids counts its caching agents by a register, if that works") {
    board.leaves[1] = {0x806F8};
    CHECK(sites_of(found(), "cha", 0).size() == 2);
    board.set_msr(0x2FFE, 56);
    CHECK(sites_of(found(), "cha", 0).at(55).base == 0x2370);
}

TEST_CASE("no damage to a table leads outside the uncore") {
    std::mt19937_64 random(6);
    int refused = 0;
    for (int round = 0; round < 300; ++round) {
        GraniteRapids node;
        for (int flip = 0; flip < 3; ++flip) {
            TableRecord& record = node.records[random() % node.records.size()];
            std::uint64_t& word = *std::array{&record.layout, &record.address, &record.type}[random() % 3];
            word ^= std::uint64_t{1} << random() % (&word == &record.type ? 4 : 64);
        }
        const hardware::Discovery all = node.found();
        for (const char* unit : {"cha", "pcu"}) {
            refused += presence(all, unit).counters == 0;
            for (const hardware::BoxInstance& instance : sites_of(all, unit, 0))
                REQUIRE(
                    (instance.device == &hardware::lost_box() || (instance.base >= 0x2000 && instance.base < 0x3FF0)));
        }
        for (const hardware::BoxInstance& instance : sites_of(all, "upi", 0))
            REQUIRE((instance.device == &hardware::lost_box() ||
                     (instance.device == &node.link && instance.base == 0x318)));
        for (const auto& [address, slots] : node.board.memory)
            REQUIRE((address == table_at || address - block_at < 16 << 20));
    }
    CHECK(refused > 0);
}

}  // namespace
}  // namespace pmugate::test
