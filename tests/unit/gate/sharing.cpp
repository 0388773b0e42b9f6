// Who gets which counter.
#include <cerrno>

#include "common/model/refusals.hpp"
#include "common/model/rights.hpp"
#include "tests/unit/gate/gate_rig.hpp"

namespace pmugate {
namespace {

using Catch::Contains;

constexpr std::uint64_t intel_select0 = 0x186, intel_fixed_control = 0x38D;

TEST_CASE("two users measure one CPU while the counters suffice") {
    GateRig rig("clx");
    const auto first = rig.lease(1, {rig.events(0, 2), {0}});
    rig.machine.work(0, 10);
    const auto second = rig.lease(2, {rig.events(2, 2), {0}});
    rig.machine.work(0, 5);
    const auto rate = [&](std::uint64_t n) { return rig.machine.rate("core", 0x1100 + n); };
    CHECK(rig.read(first) == Totals{15 * rate(0), 15 * rate(1)});
    CHECK(rig.read(second) == Totals{5 * rate(2), 5 * rate(3)});

    SECTION("a third shares their events, from its own zero, and outlasts them") {
        const auto third = rig.lease(3, {rig.events(1, 2), {0}});
        rig.release(first);
        rig.release(second);
        rig.machine.work(0, 1);
        CHECK(rig.read(third) == Totals{rate(1), rate(2)});
        rig.release(third);
        CHECK(rig.machine.changed().empty());
        CHECK(rig.log.open == 0);
        CHECK(rig.due == gate::never);
    }
    SECTION("another event is refused whole, even by force, and told who holds what") {
        const auto before = rig.machine.writes();
        CHECK_REFUSED(rig.lease(3, {rig.events(7, 1), {1, 0}, true}), EBUSY, "is held by uid ");
        CHECK(rig.machine.writes() == before);
        CHECK(rig.read(first)[0] == 15 * rate(0));
    }
}

TEST_CASE("Haswell to Cascade Lake have four general counters with SMT, and eight without") {
    const int threads = GENERATE(1, 2);
    const auto counters = [&](std::string_view family) {
        const GateRig rig(family, {.threads = threads});
        return std::popcount(rig.gate.node().units[rig.on("core").unit].counters);
    };
    for (const auto* family : {"hsx", "bdx", "skx", "clx"}) CHECK(counters(family) == 8 / threads);
    CHECK(counters("icx") == 8);
}

TEST_CASE("the watchdog keeps its counter") {
    SECTION("on Intel, cycles move to a general counter if one is left") {
        GateRig rig("clx", {.watchdog = true});
        const std::size_t others = GENERATE(3U, 4U);
        auto events = rig.events(0, others);
        events.insert(events.begin(), {rig.on("fixed", 0, 0b10), rig.on("core", 0x3C, 0xF)});
        const auto lease = rig.lease(1, {events, {0}, true});
        rig.machine.work(0, 1);
        const Totals totals = rig.read(lease);
        CHECK(totals[0] == (others == 3 ? rig.machine.rate("core", 0x3C) : missing));
        CHECK(std::count(totals.begin() + 1, totals.end(), missing) == 0);
        CHECK((rig.machine.peek({.address = intel_fixed_control}) & 0xF0) == 0xB0);
        if (others == 4) CHECK_THAT(rig.reasons(lease), Contains("NMI watchdog"));
    }
    SECTION("on AMD, a pair goes around it") {
        GateRig rig("zen3", {.watchdog = true});
        EventEncoding flops = rig.on("core", 0x0F03);
        flops.paired = true;
        auto events = rig.events(0x40, 3);
        events.push_back({flops});
        const auto lease = rig.lease(1, {events, {0}});
        rig.machine.work(0, 1);
        CHECK(rig.read(lease)[3] == rig.machine.rate("core", 0x0F03));
        CHECK(rig.reasons(lease).empty());
    }
}

TEST_CASE("a later encoding is taken only where the events do not all fit otherwise, whatever their order") {
    GateRig rig("clx", {.watchdog = true});
    const std::size_t others = GENERATE(2U, 3U);
    // The substitute runs already, which is no reason to prefer it.
    const auto neighbour = rig.lease(2, {{{rig.on("clock", 0, 1)}}, {0}});
    const EventRequest cycles{rig.on("fixed", 0, 0b10), rig.on("core", 0x3C, 0xF), rig.on("clock", 0, 1)};
    const EventRequest narrow{rig.on("core", 0x1180, 0b1), rig.on("core", 0x1181, 0b10)};
    auto events = rig.events(0, others);
    events.insert(events.end(), {cycles, narrow});
    std::ranges::sort(events);
    do {
        const auto lease = rig.lease(1, {events, {0}});
        CHECK(rig.reasons(lease).empty());
        for (std::size_t i = 0; i < events.size(); ++i)
            CHECK(lease->slots[i].counter->encoding == events[i][events[i] != cycles ? 0 : others == 2 ? 1 : 2]);
        rig.release(lease);
    } while (std::ranges::next_permutation(events).found);
}

TEST_CASE("two events that come down to one encoding share its counter") {
    GateRig rig("clx", {.watchdog = true});
    const EventEncoding aperf = rig.on("clock", 0, 1);
    const auto lease = rig.lease(1, {{{rig.on("fixed", 0, 0b10), aperf}, {aperf}}, {0}});
    rig.machine.work(0, 2);
    CHECK(rig.read(lease) == Totals(2, 2 * rig.machine.rate(aperf)));
}

TEST_CASE("only force reclaims a counter that was left running") {
    GateRig rig("clx");
    rig.machine.poke({.address = intel_select0}, 0x4100C4);
    const bool force = GENERATE(false, true);
    const auto lease = rig.lease(1, {rig.events(0, 4), {0}, force});
    CHECK(std::ranges::count(rig.read(lease), missing) == (force ? 0 : 1));
    if (!force) CHECK_THAT(rig.reasons(lease), Contains("PMC0 was left running") && Contains("-f"));
    rig.release(lease);
    CHECK(rig.machine.peek({.address = intel_select0}) == 0x4100C4);
}

TEST_CASE("a job takes from a yielding lease only what it needs") {
    GateRig rig("clx");
    const auto monitor = rig.lease(1, {rig.events(0, 4), {0, 1}, false, true});
    const auto job = rig.lease(2, {rig.events(3, 2), {0}});
    rig.machine.work(0, 1);
    CHECK(rig.read(job) == Totals{rig.machine.rate("core", 0x1103), rig.machine.rate("core", 0x1104)});
    const Totals kept = rig.read(monitor);
    CHECK(std::ranges::count(kept, missing) == 1);
    CHECK(kept[3] == rig.machine.rate("core", 0x1103));
    CHECK_THAT(rig.reasons(monitor), Contains("pre-empted"));
    CHECK(rig.told == std::vector<uid_t>{1});

    const auto late = rig.lease(3, {rig.events(8, 1), {0}, false, true});
    CHECK(rig.read(late) == Totals{missing});
    CHECK(std::ranges::count(rig.read(monitor), missing) == 1);
}

TEST_CASE("a filter has one value at a time") {
    GateRig rig("clx");
    const auto offcore = [&](std::uint64_t response) {
        EventRequest event{rig.on("core", 0x01B7), rig.on("core", 0x01BB)};
        event[0].filters[0] = event[1].filters[1] = response;
        return event;
    };
    const auto first = rig.lease(1, {{offcore(0x10001)}, {0}});
    const auto second = rig.lease(2, {{offcore(0x10002)}, {0}});
    CHECK(rig.machine.peek({.address = 0x1A6}) == 0x10001);
    CHECK(rig.machine.peek({.address = 0x1A7}) == 0x10002);
    CHECK_REFUSED(rig.lease(3, {{offcore(0x10004)}, {0}}), EBUSY, "uid ");
}

TEST_CASE("the front end's filter is set for one lease, and restored") {
    GateRig rig("clx");
    const auto front_end = [&](std::uint64_t filter) {
        EventRequest event{rig.on("core", 0x01C6)};
        event[0].filters[2] = filter;
        return event;
    };
    const auto lease = rig.lease(1, {{front_end(0x11)}, {0}});
    CHECK(rig.machine.peek({.address = 0x3F7}) == 0x11);
    CHECK_REFUSED(rig.lease(2, {{front_end(0x12)}, {0}}), EBUSY, "uid ");
    rig.release(lease);
    CHECK(rig.machine.peek({.address = 0x3F7}) == 0);
    CHECK_THROWS(rig.lease(2, {{front_end(0x18)}, {0}}));
}

TEST_CASE("a request beyond the allowlist or the user's rights is refused, and says why") {
    GateRig rig("clx");
    const auto ask = [&](const EventEncoding& encoding, int cpu = 0) {
        return check_permitted({{{encoding}}, {cpu}}, rig.gate.node(), {class_core, {1}});
    };
    CHECK_REFUSED(rig.lease(1, {{{rig.on("core", 0xC0 | 1 << 20)}}, {0}}), EPERM, "bit 20");
    CHECK_REFUSED(ask(rig.on("core", 0xC0 | 1 << 19)), EPERM, "bit 19");
    CHECK_REFUSED(ask(rig.on("core", 0xC0 | 1 << 17)), EACCES, "bit 17");
    CHECK_REFUSED(ask(rig.on("imc", 0x0304)), EACCES, "'uncore'");
    CHECK_REFUSED(ask(rig.on("rapl")), EACCES, "'energy'");
    CHECK_REFUSED(ask(rig.on("core", 0xC0), 1), EACCES, "cpuset");
    CHECK_REFUSED(ask(rig.on("core", 0xC0), 9), ENODEV, "CPU 9");
    CHECK(rig.machine.writes() == 0);
}

TEST_CASE("a revoked lease reads nothing, though others still use its counter") {
    GateRig rig("clx");
    const auto doomed = rig.lease(1, {rig.events(0, 1), {0}});
    const auto other = rig.lease(2, {rig.events(0, 1), {0}});
    const auto batch = rig.prepare(doomed, 1);
    rig.release(doomed, MissingCause::revoked_by(Error(refusal::lacks_class, class_core)));
    CHECK(batch->read_cheaply()[0] == missing);
    CHECK_THAT(rig.reasons(doomed), Contains("policy"));
    CHECK(rig.read(other) == Totals{0});
}

TEST_CASE("single registers pass the same checks") {
    GateRig rig("clx");
    RegisterAccess& access = rig.gate.register_access();
    rig.machine.work(0, 3);
    CHECK(access.read_register({.address = 0xE8}, 1) == rig.machine.peek({.address = 0xE8}));
    for (const std::uint64_t address : {0x1A0ULL, 0x3F1ULL, 0x1'0000'00E8ULL})
        CHECK_REFUSED(access.read_register({.address = address}, 1), EPERM, "allowlist");
    for (const std::uint64_t address : {0xC1U, 0x38FU, 0xE8U})
        CHECK(std::ranges::none_of(access.uses_of({.address = address}), &RegisterUse::is_control));

    const RegisterUse use = access.uses_of({.address = intel_select0}).at(0);
    CHECK(use.is_control);
    const auto lease = rig.lease(2, LeaseRequest{{{{use.unit, use.box, 1U << use.counter, 0x4100C0}}}, {0}});
    CHECK(rig.machine.peek({.address = intel_select0}) == 0x4100C0);
    CHECK_REFUSED(access.read_register({.address = 0xC1}, 1), EBUSY, "somebody else");
}

TEST_CASE("AnyThread counts the sibling, and is only for a user who has the whole core") {
    // CPUs 0 and 2 are one core, and 1 and 3 the other.
    GateRig rig("clx", {.sockets = 1, .cores = 2, .threads = 2});
    const Node& node = rig.gate.node();
    const EventEncoding own = GENERATE(true, false) ? rig.on("core", 0xC4) : rig.on("fixed", 0, 1);
    EventEncoding any = own;
    any.control |= node.family->units[own.unit].name == "core" ? 1 << 21 : 4;

    const LeaseRequest request{{{any}}, {0}};
    CHECK_NOTHROW(check_permitted({{{own}}, {0}}, node, {class_core, {1, 2, 3}}));
    CHECK_REFUSED(check_permitted(request, node, {class_core, {2}}), EACCES, "also count CPU 2");
    CHECK_REFUSED(check_permitted(request, node, {class_core, {4}}), EACCES, "also count CPU 4");
    const Needs needs = check_permitted(request, node, {class_core, {1, 3}});
    // A review finds that the cpuset has shrunk.
    CHECK_REFUSED(check_rights({class_core, {1, 2, 3}}, needs, request.cpus, node), EACCES, "also count CPU 2");

    const Totals counted = rig.during(rig.lease(1, request), [&] {
        for (const int cpu : {0, 1, 2}) rig.machine.work(cpu, 1U << cpu);
    });
    CHECK(counted == Totals{5 * rig.machine.rate(own)});
}

}  // namespace
}  // namespace pmugate
