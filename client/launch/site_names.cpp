#include "client/launch/site_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "client/launch/debug_info.hpp"
#include "client/results/run.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {
namespace {

using Parents = std::vector<std::optional<std::string>>;
using Problem = markers::RegionProblem;

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string place_text(const SourcePlace& place) {
    return place.file.empty() ? place.function : fmt::format("{} ({}:{})", place.function, place.file, place.line);
}

/// Parses the ";file;function;line;column;;" of LLVM's and Intel's compilers. A file's name may hold semicolons.
std::string construct_text(const std::string& label) {
    const auto parts = split(label, ';');
    if (parts.size() < 7) return label;
    const std::string_view function = parts[parts.size() - 5];
    const auto file = std::string_view(label).substr(1, static_cast<std::size_t>(function.data() - label.data()) - 2);
    return place_text({std::string(function), base_name(file), parse_number<int>(parts[parts.size() - 4]).value_or(0)});
}

/// Returns a Kokkos kernel's name. If the program gave it no label, its label is the mangled type of its functor.
std::string kernel_text(const std::string& label) {
    const bool may_be_type = label.find_first_of("NZ123456789") == 0;
    return may_be_type ? demangled(label) : label;
}

class SiteNamer {
public:
    std::string name_of(const ListedSite& site, const SitesByTag& sites) {
        switch (site.kind) {
            case SiteKind::openmp:
                return std::string(results::openmp_prefix) +
                       (site.label.empty() ? code_text(site) : construct_text(site.label));
            case SiteKind::openmp_barrier: {
                const auto team = sites.find(site.label);
                const bool is_named = team != sites.end() && team->second.name.starts_with(results::openmp_prefix);
                return std::string(results::barrier_prefix) +
                       (is_named ? team->second.name.substr(results::openmp_prefix.size()) : site.label);
            }
            case SiteKind::kokkos_kernel:
                return std::string(results::kokkos_prefix) + kernel_text(site.label);
            case SiteKind::function:
                return code_text(site);
            default:
                return site.label;
        }
    }

    std::set<std::string> problems;

private:
    std::string code_text(const ListedSite& site) {
        SourcePlace place;
        if (!DebugInfo::is_available())
            problems.insert("regions are named by address, as libdw.so.1 of elfutils is not installed");
        else if (site.file_is_unchanged)
            place = files_.try_emplace(site.path, site.path).first->second.place_of(site.address);
        else if (!site.path.empty())
            problems.insert(
                fmt::format("the regions of {} are named by address, as it has changed or gone", site.path));
        if (place.function.empty()) place.function = fmt::format("{}+{:#x}", base_name(site.path), site.address);
        return place_text(place);
    }

    std::map<std::string, DebugInfo> files_;
};

/// What was measured under one tag, in all groups.
struct MeasuredCalls {
    double seconds = 0;
    Parents parents;
};

std::map<std::string, MeasuredCalls> measured_by_tag(const std::vector<measure::Region>& regions) {
    std::map<std::string, MeasuredCalls> all;
    for (const measure::Region& region : regions) {
        all[region.tag].seconds += region.counts.anywhere.runtime;
        results::merge_parents(all[region.tag].parents, region.parents);
    }
    return all;
}

/// Replaces each parent that has no region by its own parents.
Parents lasting_parents(Parents parents, const std::set<std::string>& dropped,
                        const std::map<std::string, MeasuredCalls>& measured) {
    const auto is_dropped = [&](const std::optional<std::string>& tag) { return tag && dropped.contains(*tag); };
    for (std::size_t at = 0; at < parents.size(); ++at)
        if (const auto tag = parents[at]; tag && is_dropped(tag))
            results::merge_parents(parents, measured.at(*tag).parents);
    std::erase_if(parents, is_dropped);
    return parents;
}

/// Returns the tags of the sites that get no region. Most of such a site was folded, and its measured calls are too
/// short to be missed in the exclusive values of the regions around them.
std::set<std::string> negligible_tags(const SitesByTag& sites, const std::map<std::string, MeasuredCalls>& measured) {
    const auto is_timed = [](const ListedSite& site) { return site.kind != SiteKind::function; };
    std::set<std::string> mostly_folded, negligible;
    for (const auto& [tag, site] : sites)
        if (measured.contains(tag) && site.folded.count > site.measured.count &&
            (!is_timed(site) || site.folded.seconds > site.measured.seconds))
            mostly_folded.insert(tag);
    for (const std::string& tag : mostly_folded) {
        double around = 0;
        for (const auto& parent : lasting_parents(measured.at(tag).parents, mostly_folded, measured))
            if (parent && measured.contains(*parent)) around += measured.at(*parent).seconds;
        constexpr double least_seconds = 0.01, least_share = 0.05;
        if (measured.at(tag).seconds < std::max(least_seconds, least_share * around) ||
            (around == 0 && is_timed(sites.at(tag))))
            negligible.insert(tag);
    }
    return negligible;
}

void rename_in_problems(const SitesByTag& sites, std::vector<Problem>& problems) {
    for (Problem& problem : problems) {
        bool is_of_site = !sites.empty() && problem.text.starts_with("each of some more regions");
        for (auto site = sites.begin(); site != sites.end() && !is_of_site; ++site) {
            const std::size_t at = problem.text.find(site->first);
            is_of_site = at != std::string::npos;
            if (is_of_site) problem.text.replace(at, site->first.size(), site->second.name);
        }
        // A site that never stopped is only a note: a correct program may exec, or exit with threads inside a function.
        if (is_of_site && problem.text.ends_with("never stopped")) problem.kind = Problem::Kind::note;
    }
}

}  // namespace

void name_sites(SitesByTag& sites, markers::CollectedRegions& collected) {
    std::map<std::string, int> uses;
    for (const measure::Region& region : collected.regions)
        if (!sites.contains(region.tag)) uses[region.tag] = 1;
    // Sorts the sites, so that every run names them in one order, and an OpenMP construct before its barrier.
    std::vector<ListedSite*> ordered;
    for (auto& [tag, site] : sites) ordered.push_back(&site);
    std::ranges::sort(ordered, {}, [](const ListedSite* site) {
        return std::tie(site->kind, site->path, site->address, site->label);
    });
    SiteNamer namer;
    for (ListedSite* site : ordered) {
        const std::string name = site->name = namer.name_of(*site, sites);
        for (int& count = uses[name];
             ++count > 1 && !uses.emplace(site->name = fmt::format("{} #{}", name, count), 1).second;)
            continue;
    }
    for (const std::string& problem : namer.problems) collected.problems.push_back({problem});
}

std::vector<results::FoldedSite> apply_sites(const SitesByTag& sites, markers::CollectedRegions& collected) {
    // Removes the top level from the parents of a site that was never called there. It is listed only because an OpenMP
    // team's other threads enter the region from no parent.
    for (measure::Region& region : collected.regions)
        if (const auto site = sites.find(region.tag);
            site != sites.end() && !site->second.at_top_level && region.parents.size() > 1)
            std::erase(region.parents, std::nullopt);

    const auto measured = measured_by_tag(collected.regions);
    const std::set<std::string> dropped = negligible_tags(sites, measured);
    const auto name_of = [&](const std::string& tag) { return sites.contains(tag) ? sites.at(tag).name : tag; };
    const auto named_parents = [&](const Parents& tags) {
        Parents parents = lasting_parents(tags, dropped, measured);
        for (auto& parent : parents)
            if (parent) parent = name_of(*parent);
        return parents;
    };

    std::set<std::string> with_children;
    std::erase_if(collected.regions, [&](const measure::Region& region) { return dropped.contains(region.tag); });
    for (measure::Region& region : collected.regions) {
        region.tag = name_of(region.tag);
        region.parents = named_parents(region.parents);
        for (const auto& parent : region.parents)
            if (parent) with_children.insert(*parent);
    }
    for (measure::Region& region : collected.regions)
        if (!with_children.contains(region.tag)) region.exclusive.reset();
    rename_in_problems(sites, collected.problems);

    std::vector<results::FoldedSite> folded;
    std::vector<std::string> partial;
    for (const auto& [tag, site] : sites) {
        if (site.folded.count == 0) continue;
        results::FoldedSite& entry = folded.emplace_back(results::FoldedSite{
            site.name, {}, site.folded.count, site.kind == SiteKind::function ? std::nan("") : site.folded.seconds});
        const auto calls = measured.find(tag);
        if (calls == measured.end()) continue;
        entry.parents = named_parents(calls->second.parents);
        if (!dropped.contains(tag)) {
            partial.push_back(site.name);
            continue;
        }
        entry.calls += site.measured.count;
        entry.seconds += site.measured.seconds;
    }
    // Adds a problem for regions that lack their folded calls. Formats with no list of folded sites would hide that.
    if (!partial.empty())
        collected.problems.push_back({fmt::format(
            "region '{}'{} calls that were folded as too short", partial.front(),
            partial.size() > 1 ? fmt::format(" and {} more leave out", partial.size() - 1) : " leaves out")});
    std::ranges::stable_sort(folded, std::greater{}, &results::FoldedSite::calls);
    return folded;
}

}  // namespace pmugate::launch
