#include <sched.h>
#include <sys/mman.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <map>

#include "common/base/cpu_mask.hpp"
#include "tests/unit/modes/staged_perf.hpp"

using namespace pmugate;
using Catch::Contains;
using test::StagedEvent;
using test::StagedPerf;

namespace {

std::vector<std::size_t> group_sizes(StagedPerf& perf) {
    std::vector<std::size_t> sizes;
    for (const StagedEvent* event : perf.live()) {
        if (event->leader == event) sizes.push_back(0);
        CHECK(event->leader->started);
        ++sizes.back();
    }
    return sizes;
}

void advance(StagedEvent& event, std::uint64_t count, std::uint64_t enabled, std::uint64_t running) {
    event.count += count;
    event.enabled += enabled;
    event.running += running;
}

double next_interval(measure::Measurement& measurement) {
    measurement.read();
    return measurement.last(0).of(0)[0];
}

const std::string six_events = "r00c0,r00c1,r00c2,r00c3,r00c4,r00c5";
using Sizes = std::vector<std::size_t>;

}  // namespace

TEST_CASE("one read serves a PMU") {
    StagedPerf perf("zen3");
    const auto measurement = perf.measure(six_events + ",GENERIC_EVENT:FIXC1,GENERIC_EVENT:FIXC2", {0, 1});
    measurement->start();
    for (StagedEvent* event : perf.live())
        event->count = event->attributes.config * 10 + static_cast<unsigned>(event->place.cpu);
    perf.reads = 0;
    measurement->stop();
    CHECK(perf.reads == 4);
    CHECK_THAT(measurement->total(0).values, Catch::Equals<double>({1920, 1930, 1940, 1950, 1960, 1970, 10, 20, 1921,
                                                                    1931, 1941, 1951, 1961, 1971, 11, 21}));
    CHECK(measurement->problems().empty());
    measurement->release();
    CHECK(perf.live().empty());
}

TEST_CASE("a group that cannot be on the counters at once is split") {
    StagedPerf perf("zen3");
    SECTION("because the PMU is smaller") {
        perf.counters = 4;
        const auto measurement = perf.measure(six_events);
        CHECK(group_sizes(perf) == Sizes{4, 2});
    }
    SECTION("because the watchdog holds a counter") {
        perf.free_counters = 5;
        const auto measurement = perf.measure(six_events);
        CHECK(group_sizes(perf) == Sizes{5, 1});
    }
    SECTION("because the user asks for that") {
        perf.settings.flags = "0x1";
        const auto measurement = perf.measure(six_events);
        CHECK(group_sizes(perf) == Sizes(6, 1));
    }
}

TEST_CASE("multiplexed counts are scaled interval by interval, and flagged") {
    StagedPerf perf("zen3");
    const auto measurement = perf.measure("r00c0");
    StagedEvent& event = *perf.live().at(0);
    measurement->start();
    advance(event, 1000, 99, 99);
    CHECK(next_interval(*measurement) == 1000);
    CHECK(measurement->problems().empty());

    advance(event, 3000, 400, 100);
    CHECK(next_interval(*measurement) == 12000);
    CHECK_THAT(measurement->problems().at(0), Contains("scaled"));
    advance(event, 0, 10, 0);
    CHECK(next_interval(*measurement) == 200);
    advance(event, 7, 50, 50);
    CHECK(next_interval(*measurement) == 7);
}

TEST_CASE("a step that the hardware cannot have counted in the time costs its interval only") {
    StagedPerf perf("clx");
    const auto measurement = perf.measure(GENERATE("r00c4", "APERF", "CAS_COUNT_RD:MBOX0C0", "PWR_PKG_ENERGY"));
    StagedEvent& event = *perf.live().at(0);
    constexpr std::uint64_t second = 1'000'000'000, usual = 1ULL << 36;
    measurement->start();
    advance(event, usual, second, second);
    const double right = next_interval(*measurement);
    CHECK(right > 0);
    CHECK(measurement->problems().empty());
    advance(event, GENERATE(1ULL << 47, -5ULL), second, second);
    CHECK(std::isnan(next_interval(*measurement)));
    CHECK_THAT(measurement->problems().back(), Contains("further than the hardware can count"));
    advance(event, usual, second, second);
    CHECK(next_interval(*measurement) == right);
    CHECK(std::isnan(measurement->total(0).of(0)[0]));
}

TEST_CASE("the events of a CPU that has been offline have no count") {
    StagedPerf perf("clx");
    const auto measurement = perf.measure("r00c4");
    const auto interval = [&](std::uint64_t passed, std::uint64_t enabled) {
        perf.time += passed;
        advance(*perf.live().at(0), enabled, enabled, enabled);
        return next_interval(*measurement);
    };
    measurement->start();
    CHECK(interval(1'000'000'000, 999'000'000) == 999'000'000);
    CHECK(std::isnan(interval(1'000'000'000, 700'000'000)));
    for (int again = 0; again < 2; ++again) CHECK(std::isnan(interval(1000, 0)));
    CHECK_THAT(measurement->problems().back(), Contains("offline"));
}

TEST_CASE("a week's energy is one step") {
    StagedPerf perf("clx");
    const auto measurement = perf.measure("PWR_PKG_ENERGY");
    constexpr std::uint64_t seconds = 7 * 24 * 3600;
    measurement->start();
    advance(*perf.live().at(0), 400 * seconds << 32, seconds * 1'000'000'000, seconds * 1'000'000'000);
    CHECK(next_interval(*measurement) == 400.0 * seconds);
}

TEST_CASE("a unit whose clock stands still has no count until it moves again") {
    const auto [family, events] =
        GENERATE(table<std::string, std::string>({{"zen3", "GENERIC_EVENT:FIXC0"},
                                                  {"clx", "APERF"},
                                                  {"clx", "r00c4,INSTR_RETIRED_ANY:KERNEL"},
                                                  {"clx", "CAS_COUNT_RD:MBOX0C0,GENERIC_EVENT:MBOX0FIX"},
                                                  {"clx", "PWR_PKG_ENERGY"}}));
    StagedPerf perf(family);
    if (family == "zen3") perf.devices.remove("cpu");
    const auto measurement = perf.measure(events);
    const auto interval = [&](std::uint64_t count) {
        for (StagedEvent* event : perf.live()) advance(*event, count, 100'000'000, 100'000'000);
        return next_interval(*measurement);
    };
    for (StagedEvent* event : perf.live()) event->count = 1;
    measurement->start();
    const double right = interval(1 << 20);
    CHECK(right > 0);
    CHECK(std::isnan(interval(0)));
    CHECK_THAT(measurement->problems().back(), Contains("stood still"));
    CHECK(std::isnan(interval(1 << 20)));
    CHECK(interval(1 << 20) == right);
}

TEST_CASE("a CPU that runs nothing in user mode counts 0, unless its cycles there advance") {
    StagedPerf perf("clx");
    const auto measurement = perf.measure("INSTR_RETIRED_ANY,CPU_CLK_UNHALTED_CORE");
    measurement->start();
    advance(*perf.live().at(0), 0, 1'000'000'000, 1'000'000'000);
    CHECK(next_interval(*measurement) == 0);
    CHECK(measurement->problems().empty());

    perf.live().at(1)->count = 1 << 30;
    advance(*perf.live().at(0), 0, 1'000'000'000, 1'000'000'000);
    CHECK(std::isnan(next_interval(*measurement)));
}

TEST_CASE("a group that never ran has no count") {
    StagedPerf perf("zen3");
    const auto measurement = perf.measure("r00c0");
    StagedEvent& event = *perf.live().at(0);
    event.enabled = event.running = 0;
    measurement->start();
    advance(event, 0, 500, 0);
    CHECK(std::isnan(next_interval(*measurement)));
    CHECK_THAT(measurement->problems().at(0), Contains("not put"));
}

TEST_CASE("a thread's time on other CPUs is not taken for multiplexing") {
    StagedPerf perf("zen3");
    perf.paranoid = 2;
    const auto measurement = perf.measure("r00c0");
    StagedEvent &event = *perf.live().at(0),
                &clock = *(std::ranges::find(perf.events, event.descriptor, &StagedEvent::descriptor) + 1);
    CHECK(event.place.pid == ::getpid());
    CHECK(event.attributes.inherit == 1);
    measurement->start();
    advance(event, 1000, 5000, 999);
    advance(clock, 0, 5000, 1004);
    CHECK(next_interval(*measurement) == 1000);
    CHECK_THAT(measurement->problems().at(0), Contains("this program's threads"));
    advance(event, 1000, 5000, 1000);
    advance(clock, 0, 5000, 1995);
    CHECK(next_interval(*measurement) == 2000);
}

namespace {

/// A sanitizer would fault pages of its own for each that is touched.
__attribute__((no_sanitize("address", "thread"))) void fault_in(std::size_t pages) {
    void* memory = ::mmap(nullptr, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
    for (std::size_t page = 0; page < pages; ++page) static_cast<volatile char*>(memory)[page * 4096] = 1;
    ::munmap(memory, pages * 4096);
}

}  // namespace

// The kernel's own times, with its page faults standing in for a core event.
TEST_CASE("on the real kernel a thread that changes CPUs is counted on each, unscaled") {
    const std::vector<int> cpus = affinity();
    StagedPerf staged("zen3");
    staged.devices.write("cpu/type", std::to_string(PERF_TYPE_SOFTWARE));
    staged.node.cpus = {{.id = cpus.front()}};
    if (cpus.size() > 1) staged.node.cpus.push_back({.id = cpus.back(), .core = 1});
    backends::ProgramKernel kernel;
    std::shared_ptr<backends::Backend> backend;
    try {
        backend = backends::open_perf(staged.node, staged.devices.path, kernel);
    } catch (const std::exception& refusal) {
        WARN("skipped: " << refusal.what());
        return;
    }
    std::vector<int> measured;
    for (const Cpu& cpu : staged.node.cpus) measured.push_back(cpu.id);
    measure::Measurement measurement(backend, measured);
    groups::Group group;
    group.columns = events::encode_events("r0002", backend->node());
    measurement.switch_to(measurement.add(std::move(group), {.perf = {.program_only = true}}));

    constexpr std::size_t pages = 5000;
    const CpuMask before = CpuMask::of_this_thread();
    for (const int cpu : measured) {
        pin_to(cpu);
        fault_in(pages);
    }
    measurement.stop();
    before.apply_to_this_thread();
    for (const double faults : measurement.total(0).values) CHECK(faults == Approx(pages + 50).margin(50));
    for (const std::string& problem : measurement.problems()) CHECK_THAT(problem, !Contains("scaled"));
}

TEST_CASE("under markers the lease adds up its thread readers, also those that have ended") {
    StagedPerf perf("zen3");
    perf.paranoid = 2;
    perf.allows_rdpmc = false;
    const auto measurement = perf.measure("r00c0", {0, 1}, Subject::markers);
    measurement->start();
    auto ended = measurement->lease()->open_thread_reader(), running = measurement->lease()->open_thread_reader();
    for (ThreadReader* thread_reader : {ended.get(), running.get()})
        thread_reader->prepare(1, std::vector<SlotIndex>{1});
    perf.live().at(0)->count = 30;
    perf.live().at(1)->count = 12;
    ended.reset();
    CHECK(perf.live().size() == 1);
    measurement->stop();
    CHECK(measurement->total(0).values == std::vector<double>{0, 42});
}

TEST_CASE("a group is opened again if its thread forked before it was whole") {
    StagedPerf perf("zen3");
    perf.paranoid = 2;
    perf.torn_groups = 2;
    const auto measurement = perf.measure("r00c0,r00c1");
    measurement->start();
    CHECK(perf.torn_groups == 0);
    CHECK(next_interval(*measurement) == 0);
}
