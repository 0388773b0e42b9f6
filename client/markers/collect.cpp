#include "client/markers/collect.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "client/markers/region_counts.hpp"

namespace pmugate::markers {
namespace {

using Kind = RegionProblem::Kind;

bool mixes_scopes(const groups::Group& group) {
    return std::ranges::any_of(group.metrics, [&](const groups::Metric& metric) {
        const auto own = std::ranges::count_if(
            metric.formula.inputs(), [&](std::size_t column) { return group.columns[column].scope == Scope::thread; });
        return own != 0 && own != std::ssize(metric.formula.inputs());
    });
}

/// Whether measured CPUs that took no part in a region, but share a socket with one that did, may have done more than a
/// twentieth of its work. `whole` is the same group over the whole run, and its largest count stands for work.
bool others_worked(const groups::Group& group, const measure::Counts& region, const measure::Counts& whole) {
    std::vector<double> inside(region.columns), outside(region.columns);
    bool any_other = false;
    for (std::size_t row = 0; row < region.rows.size(); ++row) {
        const bool took_part = region.rows[row].took_part();
        if (!region.rows[region.rows[row].owner[socket_level]].took_part()) continue;
        if (!took_part && whole.rows[row].calls == 0) return true;
        any_other |= !took_part;
        for (std::size_t column = 0; column < region.columns; ++column) {
            const events::Column& about = group.columns[column];
            if (about.scope != Scope::thread || about.kind != events::Column::Kind::count ||
                std::isnan(region.of(row)[column]))
                continue;
            (took_part ? inside : outside)[column] += (took_part ? region : whole).of(row)[column];
        }
    }
    const auto largest = static_cast<std::size_t>(std::ranges::max_element(inside) - inside.begin());
    return any_other && !(outside[largest] <= inside[largest] / 20);
}

bool has_nan(const measure::Counts& counts) {
    return std::ranges::any_of(counts.values, [](double value) { return std::isnan(value); });
}

class Collector {
public:
    Collector(const MarkerContext& context, std::optional<std::uint32_t> session)
        : context_(context), store_(*context.store), measurement_(*context.measurement), session_(session) {
        for (int group = 0; group < measurement_.group_count(); ++group) {
            const auto known = store_.find_group(GroupLayout::signature_of(measurement_, group, context.first_group));
            layouts_.push_back(GroupLayout::of(measurement_, group, context.first_group, known.substitution));
            group_at_.emplace(known.offset, group);
        }
        for (const auto& [region, parent] : store_.parents()) parents_[region].insert(parent);
    }

    CollectedRegions run() {
        result_.problems = store_.problems();
        find_open_calls();
        const auto by_region = sorted_accumulators();
        std::set<Offset> completed;
        for (const auto& [where, accumulators] : by_region)
            for (const auto& listed : accumulators)
                if (listed.sums->calls.get(!session_) != 0) completed.insert(where.first);
        for (const auto& [where, accumulators] : by_region)
            if (completed.contains(where.first)) add_region(where.first, where.second, accumulators);
        for (const Offset region : open_)
            add_problem(region, Kind::dropped,
                        completed.contains(region) ? "is partial: a call of it was started but never stopped"
                                                   : "is left out: it was started but never stopped");
        keep_causes_that_explain();
        return std::move(result_);
    }

private:
    using ByRegion = std::map<std::pair<Offset, int>, std::vector<RegionStore::Listed>>;

    void add_problem(std::string text, Kind kind) {
        if (std::ranges::count(result_.problems, text, &RegionProblem::text) == 0)
            result_.problems.push_back({std::move(text), kind});
    }

    /// Adds a problem of one region. Only the first few regions with it are named, as a program can have thousands.
    void add_problem(Offset region, Kind kind, std::string_view problem) {
        constexpr int most = 16;
        if (++named_[problem] <= most)
            add_problem(fmt::format("region '{}' {}", store_.tag(region).value_or(""), problem), kind);
        else if (named_[problem] == most + 1)
            add_problem(fmt::format("each of some more regions {}", problem), kind);
    }

    void find_open_calls() {
        for (SharedThread* shared : store_.threads()) {
            const auto room = store_.calls_of(*shared);
            for (const auto& call : room.first(std::min<std::size_t>(shared->depth, room.size())))
                open_.insert(call.region);
            if (const Offset region = shared->adding_to) torn_.insert(region);
        }
        all_torn_ = store_.run().switching != 0;
        if (all_torn_) add_problem(std::string(abandoned_switch), Kind::dropped);
    }

    /// Sorts the accumulators by region, in the order of first use, and then by the measurement's group.
    ByRegion sorted_accumulators() {
        ByRegion sorted;
        for (const auto& listed : store_.accumulators()) {
            if (session_ && listed.sums->session < *session_) continue;
            const auto group = group_at_.find(listed.key.group);
            if (group != group_at_.end() && context_.domains.find(listed.key.level, listed.key.domain) != nullptr &&
                listed.slots == layouts_[static_cast<std::size_t>(group->second)].count(listed.key.level))
                sorted[{listed.key.region, group->second}].push_back(listed);
            else if (!session_ && listed.sums->runtime.get(true) != 0)
                add_problem(
                    "some regions are left out: the program measured them with events or CPUs of its own choice",
                    Kind::dropped);
        }
        return sorted;
    }

    void add_region(Offset offset, int group, std::span<const RegionStore::Listed> accumulators) {
        const auto tag = store_.tag(offset);
        const RegionFlags* flags = store_.flags(offset);
        if (!tag || flags == nullptr)
            return add_problem("the program has overwritten the regions' memory", Kind::dropped);
        const RegionCounts counts(context_, group, layouts_[static_cast<std::size_t>(group)], accumulators, !session_);
        measure::Region region{std::string(*tag), group, counts.inclusive()};
        if (std::ranges::none_of(region.counts.rows, &measure::Counts::Row::took_part)) return;

        const bool torn = all_torn_ || torn_.contains(offset);
        if (torn) std::ranges::fill(region.counts.values, std::nan(""));
        if (torn_.contains(offset))
            add_problem(offset, Kind::dropped, "has no counts: a process died while it added to them");
        region.exclusive = counts.exclusive(torn || open_.contains(offset) || flags->partial != 0);
        const bool node_is_whole =
            context_.node_store && context_.node_store->run().has_two_jobs == 0 && store_.run().lacks_node_store == 0;
        if (node_is_whole && !torn && !open_.contains(offset)) region.node_part = counts.node_part();
        for (const Offset parent : parents_[offset]) region.parents.emplace_back(store_.tag(parent));

        const groups::Group& about = measurement_.group(group);
        if (flags->threaded != 0 && mixes_scopes(about) &&
            others_worked(about, region.counts, measurement_.total(group))) {
            region.counts.unmarked_threads = true;
            if (region.exclusive) region.exclusive->unmarked_threads = true;
            add_problem(offset, Kind::note,
                        "has no metric that sets a CPU's counts against its socket's, since threads that did not enter "
                        "it may have worked on other CPUs; mark it in every thread, or cover all CPUs with --all-cpus");
        }
        result_.regions.push_back(std::move(region));
    }

    /// Drops each `Kind::cause` problem if no count is missing, or if a problem of another kind ends with its reason.
    void keep_causes_that_explain() {
        const bool any_missing = std::ranges::any_of(result_.regions, [](const measure::Region& region) {
            return has_nan(region.counts) || (region.exclusive && has_nan(*region.exclusive));
        });
        const auto all = result_.problems;
        std::erase_if(result_.problems, [&](const RegionProblem& cause) {
            if (cause.kind != Kind::cause) return false;
            const auto reason = std::string_view(cause.text).substr(std::min(cause.text.find(": "), cause.text.size()));
            return !any_missing || (!reason.empty() && std::ranges::any_of(all, [&](const RegionProblem& other) {
                return other.kind != Kind::cause && other.text.ends_with(reason);
            }));
        });
    }

    const MarkerContext& context_;
    RegionStore& store_;
    const measure::Measurement& measurement_;
    const std::optional<std::uint32_t> session_;
    std::vector<GroupLayout> layouts_;
    std::map<Offset, int> group_at_;
    std::map<Offset, std::set<Offset>> parents_;
    std::set<Offset> open_;  ///< regions that a thread is still inside, or died in
    std::set<Offset> torn_;  ///< regions to which only a part of an interval was added
    bool all_torn_ = false;
    std::map<std::string_view, int> named_;
    CollectedRegions result_;
};

}  // namespace

bool CollectedRegions::is_partial() const {
    return std::ranges::count(problems, Kind::dropped, &RegionProblem::kind) != 0;
}

CollectedRegions collect_regions(const MarkerContext& context, std::optional<std::uint32_t> session) {
    return Collector(context, session).run();
}

}  // namespace pmugate::markers
