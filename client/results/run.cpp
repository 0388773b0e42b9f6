#include "client/results/run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <map>
#include <set>

#include "client/base/environment.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::results {

std::string node_name() {
    if (std::string name = chosen_node_name(); !name.empty()) return name;
    std::array<char, HOST_NAME_MAX + 1> host{};
    ::gethostname(host.data(), host.size() - 1);
    return host.data();
}

Run::Table table_of(measure::Region region) {
    return {.region = std::move(region.tag),
            .group = region.group,
            .counts = std::move(region.counts),
            .parents = std::move(region.parents),
            .exclusive = std::move(region.exclusive),
            .node_part = std::move(region.node_part)};
}

std::string OtherPrograms::problem() const {
    return fmt::format("other programs used {:.0f}% of the measured CPUs' busy time, and the counts include their work",
                       100 * share());
}

void merge_other_programs(std::optional<OtherPrograms>& all, const std::optional<OtherPrograms>& more) {
    const OtherPrograms sum = all.value_or(OtherPrograms{});
    if (more) all = {sum.seconds + more->seconds, sum.busy_seconds + more->busy_seconds};
}

void merge_parents(std::vector<std::optional<std::string>>& all, const std::vector<std::optional<std::string>>& more) {
    if (all == more) return;
    std::set<std::optional<std::string>> known(all.begin(), all.end());
    for (const auto& parent : more) {
        if (known.insert(parent).second) all.push_back(parent);
    }
}

void merge_folded(std::vector<FoldedSite>& all, std::span<const FoldedSite> more) {
    std::map<std::string, std::size_t> places;
    for (std::size_t at = 0; at < all.size(); ++at) places.emplace(all[at].name, at);
    for (const FoldedSite& site : more) {
        const auto [place, added] = places.try_emplace(site.name, all.size());
        FoldedSite& sum = added ? all.emplace_back(FoldedSite{site.name}) : all[place->second];
        merge_parents(sum.parents, site.parents);
        sum.calls += site.calls;
        sum.seconds += site.seconds;
    }
}

Node node_of(const Run& run) {
    const Family* family = find_family(run.family);
    Node node = family ? described_node(*family) : Node{};
    node.nominal_hz = run.nominal_hz;
    node.cpus = run.cpus;
    std::ranges::sort(node.cpus, {}, &Cpu::id);
    // Renumbers the measured CPUs' cores, caches and sockets, because a `Node` numbers them without holes.
    for (int Cpu::*domain : {&Cpu::core, &Cpu::l3, &Cpu::numa, &Cpu::socket}) {
        std::map<int, int> numbers;
        for (Cpu& cpu : node.cpus) cpu.*domain = numbers.try_emplace(cpu.*domain, numbers.size()).first->second;
    }
    // Stands for the CPUs that were not measured, so that `Node::count` covers their sockets.
    node.cpus.push_back({.id = max_cpus, .numa = run.numa_nodes - 1, .socket = run.sockets - 1});
    return node;
}

std::optional<CoreKind> common_kind(std::span<const Cpu> cpus) {
    const CoreKind first = cpus.empty() ? CoreKind::any : cpus.front().kind;
    return std::ranges::count(cpus, first, &Cpu::kind) == std::ssize(cpus) ? std::optional(first) : std::nullopt;
}

Run describe_run(const measure::Measurement& measurement) {
    const Node& node = measurement.node();
    const backends::Mode mode = measurement.backend().mode();
    Run run{
        .host = node_name(),
        .family = std::string(node.family->name),
        .family_title = std::string(node.family->title),
        .brand = node.brand,
        .mode = mode == backends::Mode::perf ? "perf" : (mode == backends::Mode::direct ? "direct" : "daemon"),
        .engine = std::string(engine_name(node)),
        .nominal_hz = node.nominal_hz,
        .sockets = node.count(&Cpu::socket),
        .numa_nodes = node.count(&Cpu::numa),
        .simulated = node.simulated,
        .started = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(),
        .problems = measurement.problems(),
    };
    for (const int cpu : measurement.cpus()) run.cpus.push_back(node.cpu(cpu));
    for (int id = 0; id < measurement.group_count(); ++id) run.groups.push_back(measurement.group(id));
    return run;
}

}  // namespace pmugate::results
