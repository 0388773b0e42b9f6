#include "client/analysis/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "client/analysis/evidence.hpp"
#include "client/analysis/verdict.hpp"
#include "client/base/escape.hpp"
#include "client/results/region_tree.hpp"

namespace pmugate::analysis {
namespace {

/// A region gets no verdict if less of its time than this is outside its children. So little is mostly their markers.
constexpr double least_own_part = 0.05;
constexpr double notable_share = 0.1;

struct Gathered {
    std::vector<std::size_t> sections;
    RegionTimes times;
};
using Regions = std::map<std::optional<std::string>, Gathered>;

/// Returns the regions in the order of their tree, with only their names and places set.
std::vector<RegionAnalysis> tree_of(const results::Summary& summary, const Regions& regions) {
    results::Summary merged;
    for (const auto& [name, region] : regions) {
        auto& section = merged.sections.emplace_back(results::Summary::Section{name, 0, {region.times.seconds}});
        for (const std::size_t index : region.sections)
            results::merge_parents(section.parents, summary.sections[index].parents);
    }
    std::vector<RegionAnalysis> rows(regions.count(std::nullopt));
    const std::size_t top = rows.size();
    for (results::TreeRow& row : results::region_tree(merged))
        rows.push_back({merged.sections[row.section].region, top + row.depth, std::move(row.elsewhere)});
    return rows;
}

/// Gives the whole program the time that no region has as its own.
void set_time_outside(const results::Summary& summary, const Analysis& analysis, Regions& regions) {
    RegionTimes& whole = regions.at(std::nullopt).times;
    if (regions.at(std::nullopt).sections.empty())
        whole = {.seconds = summary.seconds, .calls = 1, .run_seconds = summary.seconds};
    // Sums the regions' time in two ways, and takes the smaller sum. `top` is too large where a region has several
    // parents, and both sums are too large where regions overlap.
    double top = 0, own = 0;
    for (const RegionAnalysis& row : analysis.regions) {
        if (!row.region) continue;
        const RegionTimes& times = regions.at(row.region).times;
        top += row.depth == 1 ? times.seconds : 0;
        own += times.own_seconds;
    }
    whole.own_seconds = std::max(whole.seconds - std::min(top, own), 0.0);
    if (regions.size() == 1) return;
    if (!summary.is_job) whole.threads = 1;
    std::ranges::fill(whole.members, whole.own_seconds);
}

void supply_times(const RegionTimes& times, const auto& supply) {
    const double thread_seconds = std::accumulate(times.members.begin(), times.members.end(), 0.0);
    supply("seconds", times.own_seconds);
    supply("thread_seconds", times.members.empty() ? times.own_seconds : thread_seconds);
    supply("calls", times.calls);
    supply("threads", times.threads);
    supply("marker_cost", times.marker_cost);
    if (times.members.size() < 2) return;
    const auto members = static_cast<double>(times.members.size());
    supply("members", members);
    supply("longest", std::ranges::max(times.members));
    supply("shortest", std::ranges::min(times.members));
    supply("average", thread_seconds / members);
}

/// Whether much of a region's own time is in OpenMP constructs that were too short to measure.
bool hides_parallel_work(const results::Summary& summary, const RegionAnalysis& region) {
    double seconds = 0;
    for (const results::FoldedSite& site : summary.folded) {
        const bool is_inside =
            site.parents.empty() ? !region.region : std::ranges::count(site.parents, region.region) != 0;
        if (is_inside && results::site_kind(site.name) == results::RegionKind::openmp) seconds += site.seconds;
    }
    return seconds > notable_share * region.own_seconds;
}

/// Names the longest of the sites that were too short to measure.
std::string folded_note(const results::Summary& summary) {
    constexpr std::size_t most_named = 3;
    std::vector<results::FoldedSite> sites = summary.folded;
    for (results::FoldedSite& site : sites)
        if (std::isnan(site.seconds) || results::site_kind(site.name) == results::RegionKind::openmp_barrier)
            site.seconds = 0;
    std::ranges::stable_sort(sites, std::greater{}, &results::FoldedSite::seconds);
    const double ranks = summary.is_job ? static_cast<double>(summary.members.names.size()) : 1;
    std::string note = "Calls too short to measure count in their parents:";
    for (std::size_t at = 0; at < std::min(sites.size(), most_named); ++at) {
        const double share = results::share_of_run(sites[at].seconds / ranks, summary.seconds);
        note += fmt::format("{} {}", at == 0 ? "" : ";", printable(sites[at].name));
        if (share >= 0.01) note += fmt::format(", {:.0f}% of the run", 100 * share);
    }
    return note + (sites.size() > most_named ? fmt::format("; and {} more.", sites.size() - most_named) : ".");
}

void supply_roofs(const results::Roofs& roofs, const auto& supply) {
    const auto known = [](double rate) { return rate > 0 ? rate : results::unavailable; };
    supply("memory_roof", known(roofs[results::Roof::memory]));
    supply("dp_roof", known(roofs.flops(results::Precision::dp)));
    supply("sp_roof", known(roofs.flops(results::Precision::sp)));
}

std::vector<std::string> notes_on(const results::Summary& summary, const Analysis& analysis, const Regions& regions,
                                  double coverage) {
    constexpr double notable_ratio = 1.5;
    std::vector<std::string> notes;
    if (analysis.scaled) {
        notes.emplace_back("Scaled: the groups took turns, so each count is from a part of the time.");
        if (coverage < 1 - notable_share)
            notes.back() += fmt::format(" Switching them took {:.0f}% of it; longer turns (-T) would take less.",
                                        100 * (1 - coverage));
    }
    if (!summary.never_ran.empty())
        notes.push_back(fmt::format("{} of the {} groups never had a turn, so their counts are missing.",
                                    summary.never_ran.size(), summary.groups.size()));
    const Family* family = find_family(summary.family);
    if (summary.mixes_kinds && family != nullptr && has_kind(*family, CoreKind::performance))
        notes.emplace_back(
            "The CPUs are of several kinds, which share only the first top-down level. For the others, choose CPUs of "
            "one kind with -C; `pmugate topology` lists them.");
    if (!summary.folded.empty()) notes.push_back(folded_note(summary));
    for (const RegionAnalysis& region : analysis.regions) {
        const RegionTimes& times = regions.at(region.region).times;
        if (!(region.own_share > notable_share) || times.slowest_run <= notable_ratio * times.fastest_run) continue;
        notes.push_back(fmt::format("The runs differ: {} took from {} to {} s, so their counts may not fit together.",
                                    printable(region.name()), results::readable(times.fastest_run),
                                    results::readable(times.slowest_run)));
        break;
    }
    return notes;
}

}  // namespace

Analysis analyse(const results::Summary& summary) {
    const Rules rules(summary.family, summary.core_kind);
    const Evidence evidence(summary, rules);
    Regions regions;
    for (std::size_t index = 0; index < summary.sections.size(); ++index)
        regions[summary.sections[index].region].sections.push_back(index);
    Analysis analysis{.runs = std::max(1, static_cast<int>(summary.runs.seconds.size()))};
    double most_threads = 1;
    for (auto& [name, region] : regions) {
        region.times = evidence.times(region.sections);
        analysis.scaled |= region.times.took_turns;
        most_threads = std::max(most_threads, region.times.threads);
    }

    if (summary.from_analyze && !summary.is_excerpt && !regions.empty()) regions.try_emplace(std::nullopt);
    analysis.regions = tree_of(summary, regions);
    if (regions.contains(std::nullopt)) set_time_outside(summary, analysis, regions);
    for (RegionAnalysis& row : analysis.regions) {
        const auto& [sections, times] = regions.at(row.region);
        row.seconds = times.seconds;
        row.own_seconds = times.own_seconds;
        row.share = results::share_of_run(times.seconds, times.run_seconds);
        row.own_share = results::share_of_run(times.own_seconds, times.run_seconds);
        row.calls = times.calls;
        if (row.own_seconds < least_own_part * row.seconds) continue;

        Values values = evidence.counts(sections);
        const auto supply = [&](std::string_view name, double value) {
            if (const std::size_t quantity = rules.find(name); quantity < values.size()) values[quantity] = value;
        };
        supply_times(times, supply);
        supply("share", 100 * row.own_share);
        supply("measured", sections.empty() ? 0 : 1);
        supply("other_programs", !row.region && summary.other_programs ? 100 * summary.other_programs->share() : 0);
        supply("most_threads", most_threads);
        supply("nominal_hz", summary.nominal_hz);
        const results::RegionKind kind = results::site_kind(row.region.value_or(""));
        supply("mpi_call", kind == results::RegionKind::mpi ? 1 : 0);
        supply_roofs(summary.roofs.value_or(results::Roofs{}), supply);
        supply("barrier", kind == results::RegionKind::openmp_barrier ? 1 : 0);
        if (hides_parallel_work(summary, row)) supply("threads", NAN);
        rules.derive(values);
        judge(row, rules, values);
        for (std::size_t at = 0; at < values.size(); ++at)
            if (std::isfinite(values[at])) row.quantities.emplace_back(rules.quantities[at].name, values[at]);
    }
    analysis.notes = notes_on(summary, analysis, regions, evidence.coverage());
    return analysis;
}

}  // namespace pmugate::analysis
