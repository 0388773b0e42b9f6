// The daemon's perf engine on the simulator's PMUs, and the checks of its helper on the staged folders of real CPUs.
#include "common/perf/perf_engine.hpp"

#include <catch2/catch.hpp>
#include <numeric>
#include <random>
#include <set>

#include "common/perf/pmu_catalog.hpp"
#include "daemon/discovery_helper/engine_choice.hpp"
#include "daemon/perf_channel.hpp"
#include "daemon/perf_helper/open_service.hpp"
#include "tests/simulator/pmus.hpp"
#include "tests/unit/modes/staged_perf.hpp"

namespace pmugate::test {
namespace {

/// Stands for a gate that has no unit.
struct NoGate final : Engine {
    const Node& node() const override { throw std::logic_error("the gate was asked for its node"); }
    std::unique_ptr<Lease> acquire(const LeaseRequest& /*request*/) override {
        throw std::logic_error("the gate was asked");
    }
};

struct PerfRig {
    explicit PerfRig(std::string_view family, const sim::Shape& shape = {}) : machine(family, shape) {}

    LeaseRequest request(const std::vector<std::uint64_t>& codes, bool yielding = false,
                         std::string_view unit = "core") const {
        const auto units = engine.node().family->units;
        const auto found = std::ranges::find(units, unit, &Unit::name);
        LeaseRequest made{.cpus = {0}, .yielding = yielding};
        for (const std::uint64_t code : codes)
            made.events.push_back(
                {{static_cast<std::uint16_t>(found - units.begin()), 0, UINT32_MAX, found->control.preset | code}});
        return made;
    }
    static std::vector<std::uint64_t> totals(Lease& lease, std::size_t slots) {
        std::vector<SlotIndex> all(slots);
        std::iota(all.begin(), all.end(), 0);
        const auto batch = lease.prepare(all);
        const auto read = batch->read();
        return {read.begin(), read.end()};
    }

    sim::Simulator machine;
    sim::SimulatedPmus kernel{machine};
    daemon::Engines engines =
        choose_engines(machine, daemon::EngineChoice::perf, [&](const Node&) { return kernel.table(); });
    NoGate gate;
    perf::PerfEngine engine{*engines.pmus, kernel, gate, [](const LeaseOwner&) {}};
};

TEST_CASE("among random leases on perf, no count is scaled, and a yielding lease never costs another its counters") {
    const auto [family, unit, counters] = GENERATE(table<std::string, std::string, std::size_t>(
        {{"clx", "core", 4}, {"zen3", "core", 5}, {"zen3", "df", 4}, {"clx", "imc", 4}}));
    PerfRig rig(family, {.threads = 2, .watchdog = true});
    struct Held {
        std::unique_ptr<Lease> lease;
        std::vector<std::uint64_t> codes;
        bool yielding;
        std::uint64_t work = 0;
    };
    std::vector<Held> held;
    std::mt19937 random(7);
    int refused = 0, lost = 0;
    for (int step = 0; step < 300; ++step) {
        if (held.size() > random() % 5) held.erase(held.begin() + static_cast<long>(random() % held.size()));
        std::vector<std::uint64_t> codes;
        for (auto count = 1 + random() % 3; count > 0; --count) codes.push_back(0x11 + random() % 7);
        const bool yielding = random() % 2 == 0, alone = std::ranges::all_of(held, &Held::yielding);
        try {
            held.push_back({rig.engine.acquire(rig.request(codes, yielding, unit)), codes, yielding});
        } catch (const Error& error) {
            REQUIRE((error.code() == EBUSY && !yielding && !alone));
            ++refused;
        }
        rig.machine.work(0, 10);
        std::set<std::uint64_t> counted;
        for (Held& each : held) {
            each.work += 10;
            const auto totals = PerfRig::totals(*each.lease, each.codes.size());
            for (std::size_t n = 0; n < totals.size(); ++n) {
                // A total of a later epoch is that of an event which the lease has lost and got back.
                if (totals[n] > count_mask) {
                    REQUIRE((each.yielding && !each.lease->missing_reasons().empty()));
                    ++lost;
                    continue;
                }
                REQUIRE(totals[n] == each.work * rig.machine.rate(unit, each.codes[n]));
                counted.insert(each.codes[n]);
            }
            REQUIRE(each.lease->caveats().empty());
        }
        REQUIRE(counted.size() <= counters);
    }
    CHECK((refused > 0 && lost > 0));
    held.clear();
    CHECK(rig.engine.holdings().empty());
}

TEST_CASE("a yielding lease shares what the job that displaced it counts, and gets the rest back afterwards") {
    PerfRig rig("clx", {.threads = 2});
    const auto monitor = rig.engine.acquire(rig.request({0x11, 0x21}, true));
    const auto interval = [&] {
        const auto before = PerfRig::totals(*monitor, 2);
        rig.machine.work(0, 10);
        const auto after = PerfRig::totals(*monitor, 2);
        return std::pair(counted_between(before[0], after[0]), counted_between(before[1], after[1]));
    };
    const auto whole = std::pair(10 * rig.machine.rate("core", 0x11), 10 * rig.machine.rate("core", 0x21));
    CHECK(interval() == whole);
    const auto earlier = PerfRig::totals(*monitor, 2);
    auto job = rig.engine.acquire(rig.request({0x11, 0x12, 0x13, 0x14}));
    CHECK(interval() == std::pair(whole.first, missing));
    CHECK(counted_between(earlier[0], PerfRig::totals(*monitor, 2)[0]) == missing);
    CHECK(monitor->missing_reasons().at(0).cause.code == MissingCode::preempted);
    job.reset();
    CHECK(interval() == whole);
}

TEST_CASE("a job does not take turns because a yielding lease has too many events") {
    PerfRig rig("clx", {.threads = 2});
    const auto monitor = rig.engine.acquire(rig.request({0x11, 0x12, 0x13, 0x14, 0x15}, true));
    const auto job = rig.engine.acquire(rig.request({0x15}));
    PerfRig::totals(*monitor, 5);
    rig.machine.work(0, 10);
    CHECK(PerfRig::totals(*job, 1).at(0) == 10 * rig.machine.rate("core", 0x15));
    CHECK((monitor->takes_turns() == false && job->caveats().empty()));
}

TEST_CASE("a lease of more events than counters takes turns, and its estimates are the same for every thread") {
    PerfRig rig("zen3");
    const std::vector<std::uint64_t> codes{0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17};
    const auto lease = rig.engine.acquire(rig.request(codes));
    CHECK(lease->takes_turns());
    const SlotIndex last = 6;
    const auto reader = lease->open_thread_reader();
    const std::uint64_t before = reader->prepare(0, {&last, 1})->read()[0];
    rig.machine.work(0, 1000);
    CHECK(counted_between(before, reader->prepare(0, {&last, 1})->read()[0]) == 1000 * rig.machine.rate("core", 0x17));
    CHECK_THAT(lease->caveats().at(0), Catch::Contains("scaled"));
}

TEST_CASE("a lease's descriptors on one PMU and CPU are limited") {
    PerfRig rig("zen3");
    std::vector<std::uint64_t> codes(40);
    std::iota(codes.begin(), codes.end(), 0x11);
    const auto lease = rig.engine.acquire(rig.request(codes));
    CHECK(rig.engine.holdings().size() == 32);
    CHECK(lease->missing_reasons().size() == 8);
    CHECK(lease->missing_reasons().at(0).cause.code == MissingCode::no_room);
}

TEST_CASE("an ended lease reads nothing of a group that another still holds") {
    PerfRig rig("clx");
    const auto one = rig.engine.acquire(rig.request({0xC4})), other = rig.engine.acquire(rig.request({0xC4}));
    one->end({MissingCode::revoked});
    rig.machine.work(0, 10);
    CHECK(PerfRig::totals(*one, 1) == std::vector{missing});
    CHECK(one->missing_reasons().at(0).cause.code == MissingCode::revoked);
    CHECK(PerfRig::totals(*other, 1).at(0) == 10 * rig.machine.rate("core", 0xC4));
}

TEST_CASE("the events that a CPU lost by going offline are not shared, and are opened anew") {
    PerfRig rig("clx");
    const auto old = rig.engine.acquire(rig.request({0xC4}));
    rig.machine.set_offline(0, true);
    CHECK(PerfRig::totals(*old, 1) == std::vector{missing});
    CHECK_THAT(old->missing_reasons().at(0).reason, Catch::Contains("offline"));
    rig.machine.set_offline(0, false);
    const auto fresh = rig.engine.acquire(rig.request({0xC4}));
    rig.machine.work(0, 10);
    CHECK(PerfRig::totals(*fresh, 1).at(0) == 10 * rig.machine.rate("core", 0xC4));

    // Once any lease has ended, the old lease tries again.
    rig.engine.acquire(rig.request({0xC5}));
    const std::uint64_t back = PerfRig::totals(*old, 1).at(0);
    rig.machine.work(0, 10);
    CHECK(counted_between(0, back) == missing);
    CHECK(counted_between(back, PerfRig::totals(*old, 1).at(0)) == 10 * rig.machine.rate("core", 0xC4));
}

/// Returns the errno value of the helper's answer.
int ask_helper(const daemon::OpenService& service, const daemon::OpenRequest& request) {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
    const Descriptor ours(ends[0]), theirs(ends[1]);
    int refusal = -1;
    Descriptor event;
    REQUIRE((daemon::send_with_file(ours.get(), request, -1) && service.answer(theirs.get())));
    REQUIRE(daemon::receive_with_file(ours.get(), refusal, event) == 0);
    return refusal;
}

int open_nothing(const perf_event_attr& /*attributes*/, int /*cpu*/, int /*leader*/) { return ::dup(STDERR_FILENO); }

TEST_CASE("the helper opens every counter that the kernel's PMUs offer") {
    const StagedPerf staged(
        GENERATE("hsx", "clx", "icx", "spr", "gnr", "srf", "cwf", "skl", "adl", "icl", "arl", "zen2", "zen4"));
    const daemon::OpenService service(staged.devices.path, open_nothing);
    const perf::PmuCatalog catalog(staged.node, staged.devices.path);
    std::set<std::pair<const perf::PerfPmu*, std::uint64_t>> events;
    for (const auto& [key, offer] : catalog.offers) events.emplace(offer.pmu, offer.config.value_or(1));
    REQUIRE(events.size() > 5);
    for (const auto& [pmu, config] : events) {
        INFO(pmu->name << " " << config);
        CHECK(ask_helper(service, {pmu->type, 0, config}) == (pmu->name == "software" ? EINVAL : 0));
    }
}

TEST_CASE("the helper opens nothing but counts on a whole CPU") {
    const ScratchFolder devices;
    std::uint32_t type = 0;
    for (const std::string name :
         {"cpu", "tracepoint", "kprobe", "uprobe", "breakpoint", "intel_pt", "intel_bts", "ibs_op", "i915"}) {
        devices.write(name + "/type", std::to_string(type++));
        devices.write(name + "/format/event", "config:0-7");
    }
    const daemon::OpenService service(devices.path, open_nothing);
    CHECK(ask_helper(service, {0, 1, 0xC0}) == 0);
    for (; type > 0; --type) CHECK(ask_helper(service, {type, 1, 0xC0}) == EINVAL);
    for (const daemon::OpenRequest& bad :
         std::vector<daemon::OpenRequest>{{0, -1, 0xC0}, {0, 1, 0x1C0}, {0, 1, 0xC0, 1}, {0, 1, 0xC0, 0, 8}})
        CHECK(ask_helper(service, bad) == EINVAL);
}

}  // namespace
}  // namespace pmugate::test
