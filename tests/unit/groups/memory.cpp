// The memory groups on boards whose channels are not all alike: Zen 2 and 3 with empty slots, and Xeon Max.
#include <sys/stat.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <random>

#include "client/backends/daemon/remote.hpp"
#include "client/groups/builtin.hpp"
#include "client/groups/channel_probe.hpp"
#include "client/groups/channels.hpp"
#include "client/measure/measurement.hpp"
#include "common/base/error.hpp"
#include "tests/simulator/daemon.hpp"
#include "tests/unit/groups/support.hpp"

namespace pmugate::test {
namespace {

using Catch::Contains;

constexpr std::string_view volume = "Memory data volume [GBytes]";

std::uint64_t channel_encoding(std::uint64_t channel) { return channel / 4 << 32 | 0x3807 | channel % 4 << 6; }

double metric(const measure::Measurement& measurement, std::string_view name, std::size_t row = 0) {
    const groups::Group& group = measurement.group(0);
    const groups::Metric* found = find_metric(group, name);
    REQUIRE(found != nullptr);
    return measure::metric_value(group, static_cast<std::size_t>(found - group.metrics.data()), measurement.last(0),
                                 row);
}

std::unique_ptr<measure::Measurement> running(std::string_view group, std::vector<int> cpus) {
    auto measurement = std::make_unique<measure::Measurement>(backends::connect_to_daemon(), std::move(cpus));
    measurement->switch_to(measurement->add(groups::load_group(group, measurement->node())));
    return measurement;
}

/// Two sockets with steady traffic, which is as nothing beside the work that `measure` adds.
struct ZenBoard {
    static constexpr std::uint64_t work = 10'000'000'000;

    explicit ZenBoard(int empty, std::string_view family = "zen3")
        : empty_channels(empty), daemon(family, {.sockets = 2, .free_run = true, .empty_channels = empty}) {}

    void measure(measure::Measurement& measurement) {
        for (const int cpu : measurement.cpus()) daemon.simulator().work(cpu, work);
        measurement.read();
    }

    /// The sum over all eight channels.
    Approx gigabytes(int socket) {
        std::uint64_t lines = 0;
        for (unsigned channel = 0; channel < 8; ++channel)
            if ((empty_channels >> 8 * socket >> channel & 1) == 0)
                lines += daemon.simulator().rate("df", channel_encoding(channel));
        return Approx(1e-9 * 64 * static_cast<double>(lines * work)).epsilon(0.002);
    }

    int empty_channels;
    sim::Daemon daemon;
};

TEST_CASE("the chosen channels add up to all of the traffic") {
    std::mt19937 random(22);
    for (unsigned filled = 1; filled < 256; ++filled) {
        CAPTURE(filled);
        groups::ChannelCounts counts{};
        for (std::size_t first = 0; first < 8; first += 2) {
            const std::uint64_t lines = 1000 + random() % 100'000;
            for (const std::size_t channel : {first, first + 1}) counts[channel] = lines * (filled >> channel & 1);
        }
        const auto choice = groups::choose_channels(groups::channel_use(counts));
        REQUIRE(choice);
        std::uint64_t sum = 0;
        for (const auto [number, doubled] : *choice) sum += counts[number] * (doubled ? 2 : 1);
        CHECK(sum == std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
        CHECK(std::ranges::count(*choice, true, &groups::CountedChannel::doubled) ==
              std::max(std::popcount(filled) - 4, 0));
    }
}

TEST_CASE("only a pair whose counts are alike is doubled") {
    CHECK(groups::choose_channels(groups::channel_use({8000, 8900, 8000, 7300, 20, 300, 8000, 8000})) ==
          groups::one_of_each_pair);
    CHECK_FALSE(groups::choose_channels(groups::channel_use({8000, 4000, 8000, 8000, 8000, 8000, 8000, 8000})));
    CHECK(groups::choose_channels(groups::channel_use({8000, 4000, 8000, 8000, 0, 0, 8000, 8000})) ==
          groups::ChannelChoice{{{0, false}, {1, false}, {2, true}, {6, true}}});
}

TEST_CASE("MEM counts the channels that have memory") {
    const char* family = GENERATE("zen2", "zen3");
    // Full; 2, 3, 6 and 7; the odd ones; one; six; seven; and other pairs on each socket.
    const int empty = GENERATE(0, 0x3333, 0x5555, 0xF7F7, 0x0C0C, 0x0101, 0xF00F);
    CAPTURE(family, empty);
    ZenBoard board(empty, family);
    const auto measurement = running(GENERATE("MEM", "SUMMARY"), {0, 2});
    board.measure(*measurement);
    CHECK(metric(*measurement, volume, 0) == board.gigabytes(0));
    CHECK(metric(*measurement, volume, 1) == board.gigabytes(1));
    CHECK(measurement->problems().empty());
    measurement->release();
    CHECK(board.daemon.simulator().changed().empty());
}

TEST_CASE("MEM is NaN where four counters cannot give the whole traffic") {
    // The sockets have one channel of each pair, but not the same one.
    const int empty = GENERATE(0, 0xAA55);
    ZenBoard board(empty);
    if (empty == 0) board.daemon.simulator().set_rate("df", channel_encoding(5), 400);
    const auto measurement = running("MEM", {0, 2});
    board.measure(*measurement);
    CHECK(std::isnan(metric(*measurement, volume)));
    CHECK(metric(*measurement, "CPI") > 0);
    CHECK_THAT(measurement->problems().at(0),
               Contains(empty == 0 ? "as 4-5 are not" : "as 0-7 are not") && Contains("MEM1 and MEM2"));
}

TEST_CASE("a second client shares the channels that the first has found") {
    ZenBoard board(0x33);
    const auto first = running("MEM", {0}), second = running("MEM_DP", {1});
    board.measure(*second);
    CHECK(metric(*second, volume) == board.gigabytes(0));
}

TEST_CASE("MEM is NaN if the channels are unknown and the fabric's counters are taken") {
    ZenBoard board(0x33);
    const auto first = running("MEM1", {0}), second = running("MEM", {1});
    board.measure(*second);
    CHECK(std::isnan(metric(*second, volume)));
    CHECK_THAT(second->problems().at(0), Contains("which memory channels socket 0 uses") && Contains("is held by"));
}

TEST_CASE("the channel cache believes only its user's own file") {
    const sim::Daemon daemon("zen3");
    const auto backend = backends::connect_to_daemon();
    const std::filesystem::path folder = std::filesystem::path(daemon.socket()).parent_path();
    const std::string file = folder / fmt::format("pmugate-channels-{}", ::geteuid());
    groups::ChannelCache(*backend, folder).store(1, {0b1101, 0b01});
    CHECK_FALSE(groups::ChannelCache(*backend, folder).find(0));
    CHECK(groups::ChannelCache(*backend, folder).find(1).value().busy == 0b1101);
    CHECK(groups::ChannelCache(*backend, folder).find(1).value().uneven == 0b01);

    SECTION("one that others can write") { REQUIRE(::chmod(file.c_str(), 0666) == 0); }
    SECTION("a link") {
        std::filesystem::rename(file, folder / "elsewhere");
        std::filesystem::create_symlink(folder / "elsewhere", file);
    }
    SECTION("one that is cut short") { std::filesystem::resize_file(file, std::filesystem::file_size(file) - 2); }
    SECTION("one of another daemon") {
        const sim::Daemon other("zen3");
        CHECK_FALSE(groups::ChannelCache(*backends::connect_to_daemon(), folder).find(1));
        return;
    }
    CHECK_FALSE(groups::ChannelCache(*backend, folder).find(1));
}

TEST_CASE("MEM adds a Xeon Max's HBM, at 32 bytes an access") {
    const bool hbm = GENERATE(false, true);
    sim::Daemon daemon("spr", {.hbm = hbm});
    for (const auto& [unit, reads, writes] : {std::tuple{"imc", 10U, 5U}, {"hbm", 100U, 30U}}) {
        daemon.simulator().set_rate(unit, 0xCF05, reads);
        daemon.simulator().set_rate(unit, 0xF005, writes);
    }
    const auto measurement = running("MEM", {0});
    daemon.simulator().work(0, 1'000'000'000);
    measurement->read();
    CHECK(metric(*measurement, "Memory read data volume [GBytes]") == Approx(12 * 10 * 64 + (hbm ? 32 * 100 * 32 : 0)));
    CHECK(metric(*measurement, volume) == Approx(12 * 15 * 64 + (hbm ? 32 * 130 * 32 : 0)));
    CHECK(measurement->problems().empty());
}

TEST_CASE("a Xeon Max whose HBM cannot be counted has no memory total") {
    Node node = node_of("spr");
    unit_with("HBM#C0", node) = {.absence = "the kernel is too old"};
    CHECK(groups::first_problem(groups::load_group("MEM", node)).empty());
    CHECK_THAT(groups::builtin_group("HBM", node).refusal, Contains("Xeon Max"));

    node.brand = "Intel(R) Xeon(R) CPU Max 9468";
    CHECK_THAT(groups::first_problem(groups::load_group("MEM", node)), Contains("hbm counters") && Contains("too old"));
    CHECK(find_metric(groups::load_group("SUMMARY", node), volume) == nullptr);
}

TEST_CASE("LIKWID's names for HBM events are those of the DDR channels") {
    const Node node = node_of("spr");
    const auto columns = events::encode_events("CAS_COUNT_WR:HBM31C1,CAS_COUNT_WR:MBOX1C1", node);
    for (const auto& [column, unit] : {std::pair{columns.at(0), "hbm"}, {columns.at(1), "imc"}}) {
        REQUIRE_THAT(column.problem, Catch::Equals(""));
        CHECK(node.family->units[column.request.at(0).unit].name == unit);
        CHECK(column.request.at(0).control == 0xF005);
    }
}

}  // namespace
}  // namespace pmugate::test
