#include <catch2/catch.hpp>

#include "common/gate/register_map.hpp"
#include "tests/unit/hardware/board.hpp"

namespace pmugate::test {
namespace {

using Catch::Contains;
using Boxes = std::vector<std::uint16_t>;

constexpr std::uint32_t haswell = 0x306F2, cascade_lake = 0x50657, ice_lake = 0x606A6, raptor_lake = 0xB0671,
                        genoa = 0xA10F11;

/// Firmware has given package 0 the node id 5, and package 1 the id 2.
void add_node_device(Board& board, int bus, std::uint16_t id, std::uint32_t at, int package) {
    board.add_pci(bus, 8, 0, id).values = {{at, package == 0 ? 5 : 2}, {at + 0x14, 2 << 3 | 5}};
}

/// The lower buses belong to the second socket.
struct CascadeLake {
    CascadeLake() {
        add_node_device(board, 0x00, 0x2014, 0xC0, 1);
        add_node_device(board, 0x80, 0x2014, 0xC0, 0);
        board.add_pci(0x17, 30, 3, 0x2083).values[0x9C] = 0b1011;
        board.add_pci(0x85, 30, 3, 0x2083).values[0x9C] = 0xF0000011;
    }
    Board board{intel, cascade_lake};
    Slots& channel_of_socket_1 = board.add_pci(0x3A, 12, 6, 0x2046);
    Slots& channel_of_socket_0 = board.add_pci(0xAE, 10, 2, 0x2042);
    Slots& link_of_socket_0 = board.add_pci(0xD7, 15, 0, 0x2058);
};

TEST_CASE("CPUID picks the family") {
    const auto [vendor, signature, name] = GENERATE(table<std::string_view, std::uint32_t, std::string_view>({
        {intel, haswell, "hsx"},    {intel, 0x406F1, "bdx"},      {intel, 0x906EA, "skl"},
        {intel, 0x50654, "skx"},    {intel, cascade_lake, "clx"}, {intel, ice_lake, "icx"},
        {intel, 0x806F8, "spr"},    {intel, 0xC06F2, "emr"},      {intel, 0xA06D1, "gnr"},
        {intel, 0xA06F3, "srf"},    {intel, 0xD06D1, "cwf"},      {intel, 0xA06E1, "gnr"},
        {intel, 0x90672, "adl"},    {intel, raptor_lake, "adl"},  {intel, 0x306E4, "intel"},
        {intel, 0x706E5, "icl"},    {intel, 0x806C1, "tgl"},      {intel, 0x806D1, "tgl"},
        {intel, 0xA0671, "rkl"},    {intel, 0xA06A4, "mtl"},      {intel, 0xB0650, "mtl"},
        {intel, 0xB06D1, "lnl"},    {intel, 0xC0652, "arl"},      {intel, 0xC0662, "arl"},
        {intel, 0xA00F11, "intel"}, {amd, 0x830F10, "zen2"},      {amd, 0xA00F11, "zen3"},
        {amd, genoa, "zen4"},       {amd, 0xAA0F02, "zen4"},      {amd, 0xB00F21, "zen5"},
        {amd, 0x800F12, "amd"},     {amd, 0xB50F00, "amd"},       {"CentaurHauls", cascade_lake, "generic"},
    }));
    Board board(vendor, signature);
    const Node node = hardware::identify(board);
    CAPTURE(signature);
    CHECK(node.family->name == name);
    REQUIRE(node.units.size() == node.family->units.size());
    for (const UnitPresence& unit : node.units) CHECK(unit.counters == 0);
}

TEST_CASE_METHOD(CascadeLake, "Skylake's buses belong to the node device before them") {
    const hardware::Discovery found = hardware::discover(board);
    REQUIRE(sites_of(found, "imc", 0).size() == 1);
    REQUIRE(sites_of(found, "imc", 1).size() == 1);
    CHECK(sites_of(found, "imc", 0)[0].device == &channel_of_socket_0);
    CHECK(sites_of(found, "imc", 1)[0].device == &channel_of_socket_1);
    CHECK(presence(found, "imc").boxes == Boxes{0, 4});
    CHECK(sites_of(found, "upi", 0).at(0).device == &link_of_socket_0);
    CHECK(presence(found, "upi").boxes == Boxes{1});
    CHECK(sites_of(found, "cha", 0).size() == 2);
    REQUIRE(sites_of(found, "cha", 1).size() == 3);
    CHECK(sites_of(found, "cha", 1)[2].base == 0xE20);
    CHECK(board.writes() == 0);
}

TEST_CASE("Haswell's buses belong to the node device after them") {
    Board board(intel, haswell);
    add_node_device(board, 0x7F, 0x2F1E, 0x40, 1);
    add_node_device(board, 0xFF, 0x2F1E, 0x40, 0);
    const Slots& of_socket_1 = board.add_pci(0x7F, 20, 0, 0x2FB4);
    const Slots& of_socket_0 = board.add_pci(0xFE, 18, 1, 0x2F30);
    board.add_pci(0x7F, 23, 0, 0x2FD0).ignores_writes = true;
    board.set_msr(0x35, 12 << 16 | 24);
    const hardware::Discovery found = hardware::discover(board);
    CHECK(sites_of(found, "imc", 1).at(0).device == &of_socket_1);
    CHECK(presence(found, "imc").boxes == Boxes{0});
    CHECK(of_socket_1.values.at(0xE4) == 0);
    CHECK(sites_of(found, "imc", 0).empty());
    CHECK(sites_of(found, "ha", 0).at(0).device == &of_socket_0);
    CHECK(presence(found, "cha").boxes.size() == 12);
}

TEST_CASE_METHOD(CascadeLake, "the boxes of an offline socket go to no other") {
    board.online.resize(2);
    board.packages = {1, 1};
    const hardware::Discovery found = hardware::discover(board);
    REQUIRE(sites_of(found, "imc", 0).size() == 1);
    CHECK(sites_of(found, "imc", 0)[0].device == &channel_of_socket_1);
}

TEST_CASE_METHOD(CascadeLake, "each die of a Cascade Lake AP is a socket") {
    for (Cpu& cpu : board.online) cpu.socket = 0;
    board.packages = {0, 0, 0, 0};
    const hardware::Discovery found = hardware::discover(board);
    CHECK(found.node.count(&Cpu::socket) == 2);
    CHECK(sites_of(found, "imc", 1).at(0).device == &channel_of_socket_1);
}

TEST_CASE("without a node device a bus goes by NUMA, or by nothing") {
    Board board(intel, cascade_lake);
    const Slots& channel = board.add_pci(0x3A, 10, 2, 0x2042, 1);
    CHECK(sites_of(hardware::discover(board), "imc", 1).at(0).device == &channel);

    for (Cpu& cpu : board.online) cpu.numa = 0;
    board.pci.front().first.numa = 0;
    CHECK_THAT(presence(hardware::discover(board), "imc").absence, Contains("which socket PCI function 0000:3a:0a.2"));
}

TEST_CASE_METHOD(CascadeLake, "a unit that cannot be placed is absent, and the rest stay") {
    std::string unit = "imc", reason;
    SECTION("no extended configuration space") {
        link_of_socket_0.size_in_bytes = 256;
        unit = "upi", reason = "offset 0x350 of PCI function 0000:d7:0f.0";
    }
    SECTION("one socket's channels cannot be read") {
        channel_of_socket_1.size_in_bytes = 64;
        reason = "CAP_SYS_ADMIN";
    }
    SECTION("two functions for one box") {
        board.add_pci(0xAF, 10, 2, 0x2042);
        reason = "both seem to be box 0";
    }
    SECTION("a link that reads as all ones") {
        link_of_socket_0.values[0x350] = UINT32_MAX;
        unit = "upi", reason = "no such box";
    }
    SECTION("a node device that reads as all ones") {
        board.add_pci(0xA0, 8, 0, 0x2014).values = {{0xC0, UINT32_MAX}, {0xD4, UINT32_MAX}};
        reason = "names no package";
    }
    SECTION("registers that fault") {
        for (auto& [cpu, slots] : board.msr) slots.faulting = {0x705, 0x706};
        unit = "ubox", reason = "do not answer";
    }
    SECTION("Cooper Lake's links") {
        board.leaves[1] = {0x5065B};
        unit = "upi", reason = "Cooper Lake";
    }
    SECTION("software events") { unit = "software", reason = "LIKWID_MODE=-1"; }
    const hardware::Discovery found = hardware::discover(board);
    CHECK_THAT(presence(found, unit).absence, Contains(reason));
    CHECK(presence(found, unit).counters == 0);
    CHECK(sites_of(found, unit, 0).empty());
    CHECK(presence(found, "pcu").counters == 0xF);
}

TEST_CASE("thawing an uncore leaves its interrupts and the other socket alone") {
    const auto [signature, address, frozen, thawed] =
        GENERATE(table<std::uint32_t, std::uint32_t, std::uint64_t, std::uint64_t>({
            {haswell, 0x700, 0x8000'0002, 0x2000'0002},
            {cascade_lake, 0x700, 2, 0x2000'0000'0000'0002},
            {0x806F8, 0x2FF0, 3, 2},
        }));
    Board board(intel, signature);
    board.set_msr(address, frozen);
    const hardware::Discovery found = hardware::discover(board);
    const gate::RegisterMap hardware(found);
    hardware.unfreeze(sites_of(found, "core", 0).at(0));
    hardware.unfreeze(sites_of(found, "ubox", 1).at(0));
    CHECK(board.msr[0].values[address] == frozen);
    CHECK(board.msr[2].values[address] == thawed);
}

TEST_CASE("a guest without a PMU keeps only its clock counters") {
    const bool is_intel = GENERATE(true, false);
    Board board(is_intel ? intel : amd, is_intel ? cascade_lake : 0xA00F11);
    board.leaves[0xA] = board.leaves[0x80000001] = {};
    board.set_msr(0x1A2, 0);
    const hardware::Discovery found = hardware::discover(board);
    CHECK_THAT(presence(found, "core").absence, Contains("virtual machine"));
    CHECK(found.instances.size() == board.online.size());
    CHECK(presence(found, is_intel ? "clock" : "fixed").counters == 7);
}

TEST_CASE("CPUID says how many counters there are") {
    Board board(intel, ice_lake);
    CHECK(presence(hardware::discover(board), "core").counters == 0xFF);
    CHECK_THAT(presence(hardware::discover(board), "topdown").absence, Contains("top-down"));
    board.leaves[0xA] = {0x07300304, 0, 0, 0x602};
    board.set_msr(0x345, 1 << 15);
    const hardware::Discovery found = hardware::discover(board);
    CHECK(presence(found, "core").counters == 7);
    CHECK(presence(found, "fixed").counters == 3);
    CHECK(presence(found, "topdown").counters == 0x1F);
}

TEST_CASE("energy and temperature have each model's units") {
    const auto [signature, dram, platform] = GENERATE(table<std::uint32_t, double, double>(
        {{ice_lake, 0x1p-16, 0x1p-14}, {0x806F8, 0x1p-14, 1}, {raptor_lake, 0x1p-14, 0x1p-14}}));
    Board board(intel, signature);
    board.set_msr(0x606, 0xA0E03);
    for (const std::uint32_t counting : {0x611U, 0x619U, 0x64DU}) board.set_msr(counting, 77);
    board.set_msr(0x1A2, 3 << 24 | 98 << 16);
    const hardware::Discovery found = hardware::discover(board);
    const UnitPresence& rapl = presence(found, "rapl");
    CHECK(rapl.counters == 0b11001);
    CHECK(rapl.conversions[0].scale == 0x1p-14);
    CHECK(rapl.conversions[3].scale == dram);
    CHECK(rapl.conversions[4].scale == platform);
    const Conversion celsius = presence(found, "thermal").conversions[0];
    CHECK(celsius.offset + celsius.scale * 40 == 58);
    CHECK(presence(found, "voltage").conversions[0].scale * 8192 == 1);
}

TEST_CASE("Ice Lake's channels are in memory, and those that are off ignore writes") {
    Board board(intel, ice_lake, 1);
    board.add_pci(0x7E, 0, 1, 0x3451).values = {{0xD0, 0x1F3}, {0xD8, 0x80}, {0xDC, 0x100}, {0xE0, 0}, {0xE4, 0}};
    board.set_msr(0x702, 36);
    constexpr std::uint64_t first = 0xF9880000 + 0x22800, second = 0xF9900000 + 0x22800;
    board.memory[first + 0x8000].ignores_writes = board.memory[second + 0x4000].ignores_writes = true;
    board.memory[first].values[0x4C] = 0x400F04;

    const hardware::Discovery found = hardware::discover(board);
    CHECK(presence(found, "imc").boxes == Boxes{0, 1, 2, 9});
    CHECK(presence(found, "imc_clock").boxes == Boxes{0, 1, 2, 9});
    CHECK(sites_of(found, "imc", 0).at(3).device == &board.memory[second + 0x8000]);
    CHECK(sites_of(found, "imc_free", 0).at(1).device == &board.memory[0xF9902000]);
    CHECK(board.memory[first].writes == 0);
    CHECK(board.memory[second].values[0x4C] == 0);

    const auto agents = sites_of(found, "cha", 0);
    REQUIRE(agents.size() == 36);
    CHECK(std::array{agents[17].base, agents[18].base, agents[35].base} == std::array{0xEEEU, 0xF0AU, 0xB6EU});
}

TEST_CASE("each socket of an Ice Lake has its caching agents, though its PCU is on the bus after its node device") {
    Board board(intel, ice_lake);
    add_node_device(board, 0x7E, 0x3450, 0xC0, 0);
    add_node_device(board, 0xFE, 0x3450, 0xC0, 1);
    for (const int bus : {0x7F, 0xFF}) board.add_pci(bus, 30, 3, 0x345B);
    const Slots& link_of_socket_1 = board.add_pci(0xFE, 2, 1, 0x3441);
    board.msr[0].values[0x702] = 0x100 | 40;
    board.msr[2].values[0x702] = 32;
    const hardware::Discovery found = hardware::discover(board);
    CHECK(sites_of(found, "cha", 0).size() == 40);
    CHECK(sites_of(found, "cha", 1).size() == 32);
    CHECK(sites_of(found, "upi", 1).at(0).device == &link_of_socket_1);
}

TEST_CASE("an energy domain is absent if its low 32 bits are 0") {
    Board board(intel, 0x806F8);
    board.set_msr(0x606, 0xA0E03);
    board.set_msr(0x611, 0x1234'0000'0001);
    board.set_msr(0x64D, 0x1234'0000'0000);
    CHECK(presence(hardware::discover(board), "rapl").counters == 1);
}

TEST_CASE("each kind of core gets its own units") {
    Board board(intel, raptor_lake, 1);
    board.leaves[0xA] = {0x07300605, 0, 7, 0x8603};
    board.leaves_of_cpu[{1, 0x1A}] = {0x20000001};
    const hardware::Discovery found = hardware::discover(board);
    CHECK(found.node.units[0].counters == 0xFF);
    CHECK(found.node.units[1].counters == 0x3F);
    for (const hardware::BoxInstance& instance : found.instances)
        if (instance.unit < 2) CHECK(instance.domain == instance.unit);

    board.leaves_of_cpu.clear();
    CHECK_THAT(hardware::discover(board).node.units[1].absence, Contains("no core of that kind"));
}

TEST_CASE("Zen 4 has the memory controllers that each socket reports") {
    Board board(amd, genoa);
    board.leaves[0x80000022] = {1, 48 << 16 | 16 << 10 | 6, 0xFFF};
    board.leaves_of_cpu[{2, 0x80000022}] = {1, 12 << 16 | 16 << 10 | 6, 0b101010};
    const hardware::Discovery found = hardware::discover(board);
    CHECK(presence(found, "df").counters == 0xFFFF);
    CHECK(sites_of(found, "umc", 0).size() == 12);
    REQUIRE(sites_of(found, "umc", 1).size() == 3);
    CHECK(sites_of(found, "umc", 1)[2].base == 0xC0010810);

    board.leaves_of_cpu.clear();
    board.leaves[0x80000022] = {1, 4 << 16 | 4 << 10 | 6, 3};
    CHECK(presence(hardware::discover(board), "umc").counters == 3);
    CHECK(sites_of(hardware::discover(board), "umc", 0).at(1).base == 0xC0010804);
    board.leaves[0x80000022] = {1, 34 << 16 | 6, 0x1FFFF};
    CHECK_THAT(presence(hardware::discover(board), "umc").absence, Contains("17 boxes"));
}

TEST_CASE("a Zen 5 can have 64 counters on 16 memory controllers") {
    Board board(amd, 0xB70F00, 1);
    board.leaves[0x80000022] = {1, 64 << 16 | 16 << 10 | 6, 0xFFFF};
    const hardware::Discovery found = hardware::discover(board);
    CHECK(presence(found, "umc").counters == 0xF);
    REQUIRE(sites_of(found, "umc", 0).size() == 16);
    CHECK(sites_of(found, "umc", 0)[15].base == 0xC0010878);
}

TEST_CASE("an unknown AMD CPU needs a global control only if it is new") {
    Board first_zen(amd, 0x800F12), future(amd, 0xC00F00);
    future.leaves[0x80000022] = {1, 6};
    const hardware::Discovery old = hardware::discover(first_zen), recent = hardware::discover(future);
    CHECK(old.node.units[0].counters == 0x3F);
    CHECK(old.node.family->units[0].global_control == no_register);
    CHECK(presence(old, "fixed").counters == 6);
    CHECK(recent.node.units[0].counters == 0x3F);
    CHECK(recent.node.family->units[0].global_control == 0xC0000301);
}

}  // namespace
}  // namespace pmugate::test
