// The parts of --auto that need no program: the budget on a made-up clock, names, and what folding does to a result.
#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "client/launch/debug_info.hpp"
#include "client/launch/site_names.hpp"
#include "client/tools/preload/auto/budget.hpp"

using namespace pmugate;

namespace {

/// A thread that calls sites as `ThreadCalls` does. Times are nanoseconds.
struct BudgetedThread {
    struct Site {
        tools::CallHistory history;
        bool folded = false;
        int measured_calls = 0, folded_calls = 0;
    };

    /// `inside` makes the nested calls.
    template <typename Inside = void (*)()>
    void call(
        Site& site, std::uint64_t duration, Inside inside = [] {}) {
        const std::uint64_t began = now;
        const bool folded = site.folded;
        inside();
        now += duration;
        const std::uint64_t whole = now - began;
        if (folded) {
            ++site.folded_calls;
            site.folded = !budget.unfolds(site.history, whole, now);
            return;
        }
        ++site.measured_calls;
        now += pair;
        overhead += pair;
        budget.observe_pair(pair);
        budget.spend(1, now);
        site.history.add(whole, now);
        site.folded = budget.folds(site.history);
    }
    double cost() const { return static_cast<double>(overhead) / static_cast<double>(now - overhead); }

    std::uint64_t pair = 16'000, now = 1, overhead = 0;
    tools::MarkerBudget budget;
};

measure::Region measured(std::string tag, double seconds, std::vector<std::optional<std::string>> parents) {
    measure::Region region{std::move(tag), 0, {}, std::move(parents)};
    region.counts.anywhere.runtime = seconds;
    region.exclusive = region.counts;
    return region;
}

}  // namespace

TEST_CASE("markers take under 5% of a thread's time, whatever its sites") {
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 40; ++trial) {
        BudgetedThread thread{.pair = 500ULL << random() % 6};
        std::vector<BudgetedThread::Site> sites(1 + random() % 100);
        std::vector<std::uint64_t> durations(sites.size());
        for (auto& duration : durations) duration = thread.pair / 8 << random() % static_cast<unsigned>(1 + trial % 12);
        while (thread.now < 200'000 * thread.pair && sites[0].folded_calls < 2000)
            for (std::size_t at = 0; at < sites.size(); ++at) thread.call(sites[at], durations[at]);
        // All that is left is folded, and costs nothing more.
        thread.now = std::max(thread.now, 200'000 * thread.pair);
        CAPTURE(trial);
        CHECK(thread.cost() < 0.05);
    }
}

TEST_CASE("of nested sites that are each long enough, the inner ones are folded") {
    BudgetedThread thread;
    std::array<BudgetedThread::Site, 4> sites;
    const auto nest = [&](const auto& self, std::size_t depth) -> void {
        if (depth < sites.size()) thread.call(sites[depth], 250'000, [&] { self(self, depth + 1); });
    };
    for (int round = 0; round < 20'000; ++round) nest(nest, 0);
    CHECK(thread.cost() < 0.05);
    CHECK(sites[0].folded_calls == 0);
    CHECK(sites[3].folded);
}

TEST_CASE("a busy short site does not cost the long and the rare ones their calls") {
    BudgetedThread thread;
    BudgetedThread::Site busy, slow, rare;
    for (int round = 0; round < 200; ++round) {
        for (int call = 0; call < 5; ++call) thread.call(slow, 1'000'000);
        thread.call(rare, 200);
        for (int call = 0; call < (round < 100 ? 0 : 1000); ++call) thread.call(busy, 5000);
    }
    CHECK(slow.folded_calls == 0);
    CHECK(rare.folded_calls == 0);
    CHECK(busy.measured_calls < 600);
}

TEST_CASE("thousands of tiny sites are folded after a call each") {
    BudgetedThread thread;
    std::vector<BudgetedThread::Site> sites(5000);
    BudgetedThread::Site slow;
    for (int round = 0; round < 20; ++round) {
        for (auto& site : sites) thread.call(site, 100);
        thread.call(slow, 1'000'000);
    }
    CHECK(thread.overhead < 6000 * thread.pair);
    CHECK(slow.folded_calls == 0);
}

TEST_CASE("a folded site is measured again once its calls are long, but not for one preemption") {
    BudgetedThread thread;
    BudgetedThread::Site site;
    for (int call = 1; call <= 100'000; ++call) thread.call(site, call % 1000 == 0 ? 50'000'000 : 5000);
    const int before = site.measured_calls;
    CHECK(before < 600);
    thread.call(site, 5000);
    for (int call = 0; call < 100; ++call) thread.call(site, 10'000'000);
    CHECK(site.measured_calls == before + 97);
}

TEST_CASE("a symbol becomes the function's name in the source") {
    const auto [symbol, name] = GENERATE(table<std::string, std::string>({
        {"main._omp_fn.3", "main"},
        {"f", "f"},
        {".omp_outlined..2", ".omp_outlined"},
        {"__grid_MOD_sweep._omp_fn.0", "grid::sweep"},
        {"_ZNK4mesh4Cell6volumeEi.constprop.0", "mesh::Cell::volume"},
        {"_Z4axpyIdEvPT_PFvS0_E", "axpy<double>"},
        {"_ZN12_GLOBAL__N_14stepILi2EEESt4pairIiiEv", "(anonymous namespace)::step<2>"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_ZStltIcEbRKT_S2_", "std::operator< <char>"},
        {"_ZNK1AcviEv", "A::operator int"},
        {"_ZZNK1A3runEvENKUlvE_clEv", "A::run() const::{lambda()#1}::operator()"},
        {"_ZNSt3mapIiiSt4lessIiESaISt4pairIKiiEEEixERS3_", "std::map<...>::operator[]"},
        {"_Z14apply_operatorISt3mapIiiSt4lessIiESaISt4pairIKiiEEEEvv", "apply_operator<...>"},
        {"_Znot mangled", "_Znot mangled"},
    }));
    CHECK(launch::function_name(symbol) == name);
}

TEST_CASE("folding drops a site's first calls only where they are not missed") {
    using launch::SiteKind;
    using Parents = std::vector<std::optional<std::string>>;
    launch::SitesByTag sites;
    sites["a@1"] = {.kind = SiteKind::mpi, .label = "MPI_Test", .folded = {9000, 2}, .measured = {500, 0.1}};
    sites["b@2"] = {.kind = SiteKind::mpi, .label = "MPI_Wait", .folded = {9000, 1}, .measured = {500, 6}};
    sites["c@3"] = {.kind = SiteKind::openmp, .label = ";/a;b/c.c;solve;12;3;;", .measured = {1, 0.05}};
    sites["d@4"] = {.kind = SiteKind::kokkos_region, .label = "first"};
    markers::CollectedRegions collected;
    collected.regions = {measured("first", 10, {std::nullopt}),
                         measured("second", 10, {std::nullopt}),
                         measured("a@1", 0.1, {"first"}),
                         measured("b@2", 6, {"second"}),
                         measured("c@3", 0.05, {std::nullopt, "a@1"}),
                         measured("d@4", 1, {std::nullopt})};
    collected.problems = {{"region 'b@2' is partial"}};

    launch::name_sites(sites, collected);
    const auto folded = launch::apply_sites(sites, collected);
    std::map<std::string, Parents> parents;
    for (const measure::Region& region : collected.regions) parents[region.tag] = region.parents;
    CHECK(parents == std::map<std::string, Parents>{{"first", {std::nullopt}},
                                                    {"second", {std::nullopt}},
                                                    {"MPI_Wait", {"second"}},
                                                    {"omp solve (c.c:12)", {"first"}},
                                                    {"first #2", {std::nullopt}}});
    CHECK(collected.problems.at(0).text == "region 'MPI_Wait' is partial");
    CHECK(collected.problems.at(1).text == "region 'MPI_Wait' leaves out calls that were folded as too short");
    REQUIRE(folded.size() == 2);
    CHECK(std::tuple(folded[0].name, folded[0].calls, folded[0].seconds) == std::tuple("MPI_Test", 9500, 2.1));
    CHECK(std::tuple(folded[1].name, folded[1].calls, folded[1].seconds) == std::tuple("MPI_Wait", 9000, 1));
    CHECK(folded[0].parents == Parents{"first"});
}
