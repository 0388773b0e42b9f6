// The gate beside Linux's PMU driver: each count is right or missing with its cause, and perf loses nothing.
#include "tests/simulator/kernel.hpp"

#include <random>
#include <thread>

#include "tests/unit/gate/gate_rig.hpp"

namespace pmugate {
namespace {

using Catch::Contains;
constexpr int fixed0 = sim::Kernel::first_fixed;

struct KernelRig : GateRig {
    explicit KernelRig(std::string_view family, const sim::Shape& shape = {})
        : GateRig(family, shape), kernel(machine, shape.watchdog) {}

    Totals in_work(const LeaseHandle& lease, std::uint64_t units) {
        return during(lease, [&] { kernel.work(0, units); });
    }
    /// A moment of `perf stat` on CPU 0.
    void perf_stat(int counter) {
        kernel.schedule_in(0, counter);
        kernel.work(0, 3);
        CHECK(kernel.schedule_out(0, counter) == 0);
    }

    sim::Kernel kernel;
};

void pass_time() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

TEST_CASE("a counter that Linux zeroes loses one interval") {
    KernelRig rig(GENERATE("clx", "zen4"));
    const bool perf_left_little = GENERATE(false, true);
    rig.perf_stat(1);
    // As after `perf record`, whose counter ends just below its wrap.
    const bool intel = rig.gate.node().family->vendor == Vendor::intel;
    if (perf_left_little) rig.machine.poke({.address = intel ? 0xC2 : 0xC0010203}, (std::uint64_t{1} << 48) - 5000);
    const EventEncoding zeroed = rig.on("core", 0x1110, 0b10), spared = rig.on("core", 0x1111, 0b100);
    const auto lease = rig.lease(1, {{{zeroed}, {spared}}, {0}});
    const Totals hit = rig.during(lease, [&] {
        rig.kernel.work(0, 1);
        rig.kernel.enter_mapping_process(0);
        rig.kernel.work(0, 999);
    });
    CHECK(hit == Totals{missing, 1000 * rig.machine.rate(spared)});
    CHECK_THAT(rig.reasons(lease), Contains("PAPI"));
    CHECK(rig.in_work(lease, 7) == Totals{7 * rig.machine.rate(zeroed), 7 * rig.machine.rate(spared)});
}

TEST_CASE("top-down counters are not trusted where Linux has zeroed their neighbours") {
    KernelRig rig("spr");
    rig.perf_stat(fixed0);
    const auto lease = rig.lease(1, {{{rig.on("fixed", 0, 1)}, {rig.on("topdown", 0, 1)}}, {0}});
    CHECK(rig.during(lease, [&] { rig.kernel.enter_mapping_process(0); }) == Totals(2, missing));
    CHECK(std::ranges::count(rig.in_work(lease, 5), missing) == 0);
}

TEST_CASE("a step that the hardware cannot count is not believed, not even by an unchecked read") {
    GateRig rig("zen4");
    const auto [unit, address] = GENERATE(std::pair("core", 0xC0010201U), std::pair("l3", 0xC0010231U),
                                          std::pair("umc", 0xC0010801U), std::pair("rapl", 0xC001029BU));
    const auto lease = rig.lease(1, {{{rig.on(unit, 0, 1)}}, {0}});
    const auto batch = rig.prepare(lease, 1);
    const int width = rig.gate.node().family->units[rig.on(unit).unit].width;
    rig.machine.poke({.address = address}, rig.machine.peek({.address = address}) + (std::uint64_t{7} << (width - 5)));
    CHECK(batch->read_cheaply()[0] == missing);
    CHECK_THAT(rig.reasons(lease), Contains("jumped"));
}

TEST_CASE("a running counter never wraps, and loses no count for that") {
    KernelRig rig(GENERATE("zen4", "clx"), {.near_wrap = true});
    const EventEncoding encoding = rig.on("core", 0x1110);
    const auto lease = rig.lease(1, {{{encoding}}, {0}});
    const std::uint64_t units = (std::uint64_t{1} << 45) / rig.machine.rate(encoding);
    for (int step = 0; step < 20; ++step) {
        rig.kernel.work(0, units);
        // A second lease checks the counter, as the gate's timer does.
        rig.release(rig.lease(2, {{{encoding}}, {0}}));
    }
    CHECK(rig.read(lease) == Totals{20 * units * rig.machine.rate(encoding)});
    CHECK(rig.kernel.unknown_overflows() == 0);
}

TEST_CASE("AMD's instruction counter is not granted while it is switched off") {
    KernelRig rig("zen3", {.free_run = true});
    const EventRequest free_running{rig.on("fixed", 0, 1)}, either{free_running[0], rig.on("core", 0xC0)};
    const auto early = rig.lease(1, {{free_running}, {0}});
    CHECK(rig.during(early, [&] { rig.kernel.switch_instruction_counter(false); }) == Totals{missing});
    CHECK_THAT(rig.reasons(early), Contains("HWCR"));

    const auto late = rig.lease(2, {{free_running, either}, {0}});
    CHECK(late->slots[1].counter->encoding == either[1]);
    const Totals counted = rig.during(late, pass_time);
    CHECK(counted[0] == missing);
    CHECK((counted[1] > 0 && counted[1] != missing));

    rig.kernel.switch_instruction_counter(true);
    const std::uint64_t again = rig.during(early, pass_time)[0];
    CHECK((again > 0 && again != missing));
}

TEST_CASE("instructions that stand still beside running cycles are missing, and an idle CPU's are 0") {
    KernelRig rig(GENERATE("clx", "zen3"));
    const auto lease = rig.lease(1, {{{rig.on("fixed", 0, 1)}, {rig.on("fixed", 0, 2)}}, {0}});
    CHECK(rig.during(lease, pass_time) == Totals{0, 0});
    rig.machine.set_rate("fixed", 0, 0);
    CHECK(rig.in_work(lease, 1'000'000) == Totals{missing, 1'000'000 * rig.machine.rate("fixed", 1)});
    CHECK_THAT(rig.reasons(lease), Contains("stood still"));
}

TEST_CASE("a moment of perf stat costs the fixed counters that moment, and is dated") {
    KernelRig rig("spr");
    const auto lease =
        rig.lease(1, {{{rig.on("fixed", 0, 0b100)}, {rig.on("topdown", 0, 1)}, {rig.on("topdown", 0, 2)}}, {0}});
    const auto marker = rig.prepare(lease, 3, true);
    const Totals start = copy_of(marker->read());
    const std::uint64_t started_at = marker->read_at();
    rig.perf_stat(fixed0);
    pass_time();
    const Totals stop = copy_of(marker->read());
    const std::uint64_t stopped_at = marker->read_at();
    for (std::size_t slot = 0; slot < 3; ++slot) CHECK(counted_between(start[slot], stop[slot]) == missing);
    const auto missing_reasons = lease->missing_reasons();
    CHECK(missing_reasons.size() == 3);
    for (const MissingReason& reason : missing_reasons) {
        CHECK(reason.cause.code == MissingCode::overwritten);
        CHECK(reason.from == started_at);
        CHECK((reason.until > started_at && reason.until <= stopped_at));
    }
    const Totals later = rig.in_work(lease, 1000);
    CHECK(later[0] == 1000 * rig.machine.rate("fixed", 2));
    CHECK(later[1] == 1000 * rig.machine.rate("topdown", 0));
    CHECK(rig.lease(2, {{{rig.on("fixed", 0, 0b100)}}, {0}})->missing_reasons().empty());
}

TEST_CASE("an event moves to a free counter if the kernel keeps its own") {
    KernelRig rig(GENERATE("clx", "zen4"));
    const EventEncoding encoding = rig.on("core", 0x1110, 0b1100);
    const auto lease = rig.lease(1, {{{encoding}}, {0}});
    CHECK(rig.during(lease, [&] { rig.kernel.schedule_in(0, 3); }) == Totals{missing});
    CHECK(rig.in_work(lease, 9) == Totals{9 * rig.machine.rate(encoding)});
    rig.release(lease);
    CHECK(rig.kernel.schedule_out(0, 3) == 0);
    CHECK(rig.log.open == 0);
}

TEST_CASE("an unchecked read does not reset the slots counter that perf has taken") {
    KernelRig rig("spr");
    const auto lease = rig.lease(1, {{{rig.on("topdown", 0, 1)}}, {0}});
    const auto marker = rig.prepare(lease, 1);
    rig.machine.poke({.address = 0x38D}, 0xB000);
    rig.machine.poke({.address = 0x30C}, 1234);
    CHECK(marker->read_cheaply()[0] == missing);
    CHECK(rig.machine.peek({.address = 0x30C}) == 1234);
}

TEST_CASE("a counter that has used up its epochs stays lost") {
    GateRig rig("clx");
    const auto lease = rig.lease(1, {rig.events(0, 1), {0}});
    gate::RunningCounter& counter = *lease->slots[0].counter;
    counter.past.resize(253);
    counter.invalidate(gate::fault_jumped);
    CHECK(rig.read(lease)[0] >> count_bits == 254);
    counter.invalidate(gate::fault_jumped);
    CHECK(rig.read(lease) == Totals{missing});
    CHECK(counter.retired);
    CHECK(rig.machine.changed().empty());
}

TEST_CASE("many interruptions are merged into few reasons that cover them all") {
    GateRig rig("clx", {.cores = 32});
    const auto lease = rig.lease(1, {rig.events(0, 2), cpu_ids(rig.gate.node().cpus)});
    for (int round = 0; round < 10; ++round) {
        for (const auto& slot : lease->slots) slot.counter->invalidate(gate::fault_jumped);
        rig.read(lease);
    }
    const auto missing_reasons = lease->missing_reasons();
    CHECK(missing_reasons.size() < 300);
    for (std::size_t slot = 0; slot < lease->slots.size(); ++slot) {
        REQUIRE(lease->slots[slot].counter->past.size() == 10);
        for (const gate::Interruption& each : lease->slots[slot].counter->past)
            REQUIRE(std::ranges::any_of(missing_reasons, [&](const MissingReason& reason) {
                return reason.event == slot % 2 && reason.from <= each.from && reason.until >= each.until &&
                       std::ranges::binary_search(reason.cpus, lease->cpus[slot / 2]);
            }));
    }
}

TEST_CASE("leases that share a counter give markers the same totals, valid until one is revoked") {
    GateRig rig("clx");
    const auto first = rig.lease(1, {rig.events(0, 1), {0}});
    rig.machine.work(0, 5);
    const auto second = rig.lease(2, {rig.events(0, 1), {0}});
    const auto marker = rig.prepare(second, 1, true);
    CHECK(rig.prepare(first, 1, true)->read()[0] == marker->read()[0]);
    const std::uint64_t read_at = marker->read_at();
    rig.release(second, {MissingCode::revoked});
    const MissingReason reason = second->missing_reasons().at(0);
    CHECK(reason.from > read_at);
    CHECK(reason.until == MissingReason::still_lost);
}

TEST_CASE("the end of a lease does not stop a perf event that came meanwhile") {
    KernelRig rig("zen4");
    const auto lease = rig.lease(1, {{{rig.on("core", 0x1110, 0b10)}}, {0}});
    rig.kernel.schedule_in(0, 1);
    rig.release(lease);
    rig.kernel.work(0, 10);
    CHECK(rig.kernel.schedule_out(0, 1) == 0);
}

TEST_CASE("force does not take a precise event's counter") {
    KernelRig rig("icx");
    const int counter = GENERATE(0, fixed0);
    rig.kernel.schedule_in(0, counter, true);
    const auto lease = rig.lease(1, {{{counter == 0 ? rig.on("core", 0x1110, 1) : rig.on("fixed", 0, 1)}}, {0}, true});
    CHECK(rig.in_work(lease, 10) == Totals{missing});
    CHECK_THAT(rig.reasons(lease), Contains("the kernel holds"));
    CHECK(rig.kernel.schedule_out(0, counter) == 0);
}

TEST_CASE("PMC3 is granted last where a transaction may overwrite it") {
    GateRig rig("skx");
    const bool all_abort = GENERATE(false, true);
    rig.machine.set_msr(0, 0x10F, all_abort ? 1 : 0);
    const auto three = rig.lease(1, {rig.events(0, 3), {0}});
    CHECK((rig.machine.peek({.address = 0x189}) != 0) == all_abort);
    CHECK(rig.reasons(rig.lease(2, {rig.events(3, 1), {0}})).empty());
}

TEST_CASE("Raptor Lake has its top-down unit without the bit that announces it") {
    sim::Simulator machine("adl");
    const auto present = [&](std::uint64_t capabilities) {
        machine.set_msr(0, 0x345, capabilities);
        return std::popcount(
            hardware::discover(machine).node.units[choice_on(machine.node(), "topdown").unit].counters);
    };
    CHECK(present(0x74C5) == 9);
    CHECK(present(0x2000) == 0);
}

TEST_CASE("a guest on AMD counts without the global control register") {
    sim::Simulator machine("zen4");
    machine.poke({.address = 0xC0000301}, 0x3F);
    machine.fail(0xC0000301, EIO);
    GateRig host("zen4");
    gate::GateEngine gate(hardware::discover(machine), host.log, host);
    const EventEncoding encoding = host.on("core", 0x1110);
    const auto lease = gate.acquire({{{encoding}}, {0}});
    machine.work(0, 3);
    CHECK(lease->prepare(first_slots(1))->read()[0] == 3 * machine.rate(encoding));
}

/// The registers that freeze a socket and its first memory channel.
struct Freezes {
    explicit Freezes(GateRig& rig) {
        const Node& node = rig.gate.node();
        const std::uint16_t imc = rig.on("imc").unit;
        const Unit& unit = node.family->units[imc];
        const bool discovered = unit.box_control == 0;
        if (GENERATE(true, false)) {
            name = {0, imc, 0, unit.box_control};
            bit = discovered ? 1 : 1 << 8;
        } else {
            name = {.address = discovered ? 0x2FF0U : 0x700U};
            bit = discovered ? 1 : std::uint64_t{1} << 63;
        }
    }
    RegisterName name;
    std::uint64_t bit;
};

TEST_CASE("a freeze that does not show is lifted all the same") {
    GateRig rig(GENERATE("clx", "gnr"), {.write_only_freeze = true});
    const Freezes freeze(rig);
    rig.machine.poke(freeze.name, freeze.bit);
    const EventEncoding reads = rig.on("imc", 0x0304);
    const auto lease = rig.lease(1, {{{reads}}, {0}});
    rig.machine.work(0, 2);
    CHECK(rig.read(lease) == Totals{2 * rig.machine.rate(reads)});
}

TEST_CASE("a box that is frozen during a lease is missing and then counts again, but a rare event is 0") {
    GateRig rig(GENERATE("clx", "gnr"), {.free_run = true, .write_only_freeze = true});
    rig.machine.set_rate("imc", 0x0C04, 0);
    const auto rare = rig.lease(1, {{{rig.on("imc", 0x0C04)}}, {0}});
    CHECK(rig.during(rare, pass_time) == Totals{0});
    rig.release(rare);
    CHECK(rig.log.open == 0);

    const auto lease = rig.lease(1, {{{rig.on("imc", 0x0304)}}, {0}});
    pass_time();
    const Freezes freeze(rig);
    rig.machine.poke(freeze.name, freeze.bit);
    CHECK(rig.during(lease, pass_time) == Totals{missing});
    CHECK_THAT(rig.reasons(lease), Contains("stood still"));
    const std::uint64_t again = rig.during(lease, pass_time)[0];
    CHECK((again > 0 && again != missing));
}

/// Two leases on one CPU, read at random moments, while perf events come and go.
class RandomKernel {
public:
    RandomKernel(std::string_view family, unsigned seed) : rig_(family, {.watchdog = seed % 2 == 0}), random_(seed) {
        const bool intel = rig_.gate.node().family->vendor == Vendor::intel;
        perf_counters_ = intel ? std::vector{0, 1, 2, 3, fixed0, fixed0 + 2} : std::vector{1, 2, 3, 4, 5};
        for (Reader& reader : readers_) renew(reader);
    }

    void step() {
        const int counter = perf_counters_[random_() % perf_counters_.size()];
        const auto dice = random_() % 40;
        if (dice < 6 && rig_.kernel.holds(0, counter)) {
            REQUIRE(rig_.kernel.schedule_out(0, counter) == 0);
            disturb();
        } else if (dice == 0 && std::ranges::none_of(perf_counters_, [&](int n) { return rig_.kernel.holds(0, n); })) {
            rig_.kernel.schedule_in(0, counter);
            disturb();
        } else if (dice == 6) {
            if (!rig_.kernel.enter_mapping_process(0).empty()) disturb();
        } else if (dice == 7) {
            renew(readers_[random_() % readers_.size()]);
        } else if (dice < 24) {
            const std::uint64_t units = 1 + random_() % 1000;
            rig_.kernel.work(0, units);
            work_ += units;
        } else {
            check(readers_[random_() % readers_.size()]);
        }
    }

    int right = 0, lost = 0;

private:
    struct Reader {
        LeaseHandle lease;
        std::vector<EventRequest> events;
        std::unique_ptr<Batch> batch;
        Totals totals;
        std::uint64_t work = 0, read_at = 0;
        bool disturbed = false;
    };

    void disturb() {
        for (Reader& reader : readers_) reader.disturbed = true;
    }

    void renew(Reader& reader) {
        if (reader.lease) rig_.release(reader.lease);
        reader.events = {{rig_.on("fixed", 0, 1)}, {rig_.on("core", 0x1110 + random_() % 2, 0x3F)}};
        reader.lease = rig_.lease(1, {reader.events, {0}, random_() % 2 == 0});
        reader.batch = rig_.prepare(reader.lease, 2, random_() % 2 == 0);
        reader.totals.assign(2, missing);
        reader.disturbed = true;
        reader.read_at = rig_.clock.now();
        check(reader);
    }

    void check(Reader& reader) {
        // A marker's batch too checks a read that comes this late.
        rig_.clock.skipped += gate::millisecond;
        const Totals totals = copy_of(reader.batch->read());
        const std::uint64_t read_at = reader.batch->read_at();
        const auto missing_reasons = reader.lease->missing_reasons();
        const bool perf_runs = std::ranges::any_of(perf_counters_, [&](int n) { return rig_.kernel.holds(0, n); });
        for (std::size_t slot = 0; slot < totals.size(); ++slot) {
            const std::uint64_t counted = counted_between(reader.totals[slot], totals[slot]);
            if (counted != missing) {
                REQUIRE(counted == (work_ - reader.work) * rig_.machine.rate(reader.events[slot][0]));
                ++right;
                continue;
            }
            if (!perf_runs && reader.lease->slots[slot].counter) REQUIRE(totals[slot] != missing);
            if (reader.totals[slot] == missing) continue;
            REQUIRE(reader.disturbed);
            REQUIRE(std::ranges::any_of(missing_reasons, [&](const MissingReason& reason) {
                return reason.event == slot && reason.from <= read_at && reason.until >= reader.read_at;
            }));
            ++lost;
        }
        reader.totals = totals;
        reader.work = work_;
        reader.read_at = read_at;
        reader.disturbed = false;
    }

    KernelRig rig_;
    std::mt19937_64 random_;
    std::vector<int> perf_counters_;
    std::array<Reader, 2> readers_;
    std::uint64_t work_ = 0;
};

TEST_CASE("beside any sequence of perf events, only the disturbed intervals are lost, and perf's counts are right") {
    const std::string_view family = GENERATE("clx", "spr", "zen3", "zen4");
    int right = 0, lost = 0;
    for (unsigned seed = 0; seed < 12; ++seed) {
        CAPTURE(family, seed);
        RandomKernel run(family, seed);
        for (int step = 0; step < 600; ++step) run.step();
        right += run.right;
        lost += run.lost;
    }
    CHECK(lost > 10);
    CHECK(right > 10 * lost);
}

}  // namespace
}  // namespace pmugate
