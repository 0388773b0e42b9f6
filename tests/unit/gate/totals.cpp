// Totals are exact, or missing with a reason.
#include <cerrno>

#include "tests/unit/gate/gate_rig.hpp"

namespace pmugate {
namespace {

TEST_CASE("a PCI counter never tears") {
    GateRig rig("clx");
    const EventEncoding reads = rig.on("imc", 0x0304);
    rig.machine.set_rate("imc", 0x0304, 1);
    // Neighbours, which are read together.
    const auto lease = rig.lease(1, {{{reads}, {rig.on("imc", 0x0C04)}}, {0}});
    const auto batch = rig.prepare(lease, GENERATE(1U, 2U));
    constexpr std::uint64_t carry = std::uint64_t{1} << 32;
    rig.machine.work(0, carry - 50);
    rig.machine.set_tearing(7);
    std::uint64_t before = carry - 50;
    for (int i = 0; i < 20; ++i) {
        const auto totals = batch->read_cheaply();
        REQUIRE(totals[0] - before < 100);
        before = totals[0];
    }
    CHECK(before > carry);
}

TEST_CASE("what a reader cannot know is missing, with its own reason, and the other columns stay") {
    GateRig rig("clx");
    const auto lease = rig.lease(1, {{{rig.on("core", 0x1100, 0b01)}, {rig.on("core", 0x1101, 0b10)}}, {0, 1}});
    SECTION("perf overwrites a counter, and keeps it") {
        rig.machine.poke({.address = 0x186}, 0x53003C);
        CHECK(rig.read(lease) == Totals{missing, 0, 0, 0});
        CHECK_THAT(rig.reasons(lease), Catch::Contains("overwritten"));
        rig.release(lease);
        CHECK(rig.machine.peek({.address = 0x186}) == 0x53003C);
    }
    SECTION("a register fails") {
        rig.machine.fail(0xC2, EIO);
        CHECK(rig.read(lease) == Totals{0, missing, 0, missing});
        CHECK_THAT(rig.reasons(lease), Catch::Contains("I/O error"));
    }
    SECTION("a CPU goes offline, and counts again once it is back") {
        rig.machine.set_offline(1, true);
        CHECK(rig.read(lease) == Totals{0, 0, missing, missing});
        rig.machine.set_offline(1, false);
        CHECK(rig.during(lease, [&] { rig.machine.work(1, 2); })[2] == 2 * rig.machine.rate("core", 0x1100));
        rig.release(lease);
        CHECK(rig.machine.changed().empty());
    }
    SECTION("a CPU goes offline, and is restored once it is back") {
        rig.machine.set_offline(1, true);
        CHECK(rig.read(lease) == Totals{0, 0, missing, missing});
        CHECK_THAT(rig.reasons(lease), Catch::Contains("offline"));
        rig.release(lease);
        rig.machine.set_offline(1, false);
        rig.release(rig.lease(1, {rig.events(0, 1), {0}}));
        CHECK(rig.machine.changed().empty());
    }
}

TEST_CASE("under lockdown, what needs no write is still counted") {
    GateRig rig("clx");
    rig.machine.set_lockdown(true);
    const auto lease = rig.lease(1, {{{rig.on("core", 0x1100)}, {rig.on("rapl", 0, 1)}}, {0}});
    CHECK(rig.read(lease) == Totals{missing, 0});
    CHECK_THAT(rig.reasons(lease), Catch::Contains("lockdown"));
    CHECK(rig.log.open == 0);
}

TEST_CASE("a socket's counter outlives the CPU through which it was started") {
    GateRig rig("clx");
    const EventEncoding power = rig.on("pcu", 0x05);
    const auto lease = rig.lease(1, {{{power}}, {0, 1}});
    rig.machine.set_offline(0, true);
    rig.machine.work(1, 4);
    CHECK(rig.read(lease) == Totals(2, 4 * rig.machine.rate(power)));
    rig.release(lease);
    CHECK(rig.machine.changed().empty());
}

TEST_CASE("a memory channel that one socket lacks counts nothing there, but a socket with none is missing") {
    GateRig rig("clx", {.sockets = 3, .cores = 1});
    const EventEncoding reads = choice_on(rig.gate.node(), "imc", 0x0304, UINT32_MAX, 2);
    hardware::Discovery found = hardware::discover(rig.machine);
    std::erase_if(found.instances, [&](const hardware::BoxInstance& instance) {
        return instance.unit == reads.unit && (instance.domain == 2 || (instance.domain == 1 && instance.box == 2));
    });
    gate::GateEngine gate(found, rig.log, rig);
    const auto lease = gate.acquire({{{reads}}, {0, 1, 2}});
    for (const int cpu : {0, 1, 2}) rig.machine.work(cpu, 1);
    CHECK(copy_of(lease->prepare(first_slots(3))->read()) == Totals{rig.machine.rate(reads), 0, missing});
    CHECK(lease->missing_reasons().at(0).cpus == std::vector{2});
}

TEST_CASE("a record from disk cannot arm an interrupt") {
    GateRig rig("clx");
    rig.machine.poke({.address = 0x186}, 0x4100C0);
    const gate::Field field{0, rig.on("core").unit, 0, gate::Field::Role::control, 0};
    CHECK(rig.gate.recover({field, 0x4100C0, 0x5300C0}) == 0);
    CHECK(rig.machine.peek({.address = 0x186}) == 0);
    CHECK(rig.gate.recover({{0, 999, 0, gate::Field::Role::control, 0}, 0, 1}) != 0);
}

}  // namespace
}  // namespace pmugate
