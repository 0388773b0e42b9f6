#include "client/monitor/exported_totals.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "client/base/escape.hpp"
#include "client/results/series.hpp"
#include "client/results/summary.hpp"
#include "client/results/well_known.hpp"
#include "config.hpp"

namespace pmugate::monitor {
namespace {

using enum results::CommonEvent;
using enum results::WellKnownMetric;

struct Total {
    std::string_view name, help;
    std::variant<results::CommonEvent, results::WellKnownMetric> source;
};

/// A set of totals that grow together or not at all, so that their ratio never mixes different stretches of time.
struct Quantity {
    std::string_view name;
    bool per_cpu;
    std::vector<Total> totals;
};

const std::vector<Quantity>& quantities() {
    static const std::vector<Quantity> all = {
        {"ipc",
         true,
         {{"pmugate_instructions_total", "Instructions retired in user mode.", instructions},
          {"pmugate_cycles_total", "Cycles that those instructions took.", cycles}}},
        {"clock",
         true,
         {{"pmugate_active_cycles_total", "Cycles while not halted.", clock_cycles},
          {"pmugate_active_seconds_total", "Time that those cycles took.", nominal_cycles}}},
        {"flops",
         true,
         {{"pmugate_flops_total", "Floating-point operations: double precision on Intel, any precision on AMD.",
           flops_dp}}},
        {"sp_flops",
         true,
         {{"pmugate_sp_flops_total", "Floating-point operations: single precision on Intel, any precision on AMD.",
           flops_sp}}},
        {"memory", false, {{"pmugate_memory_bytes_total", "Bytes read from and written to memory.", bandwidth}}},
        {"package_energy",
         false,
         {{"pmugate_package_energy_joules_total", "Energy used by the CPU package.", package_power}}},
        {"dram_energy",
         false,
         {{"pmugate_dram_energy_joules_total", "Energy used by the socket's memory.", memory_power}}},
    };
    return all;
}

/// How a total's amount follows from the figures of an interval.
struct Recipe {
    std::size_t figure;
    double scale;
    bool is_rate;

    double amount(const results::Figures& figures) const {
        return figures[figure] * scale * (is_rate ? figures[results::seconds_figure] : 1);
    }
};

/// Returns a recipe for each of the quantity's totals, or none if the group lacks any of them.
std::vector<Recipe> recipes_for(const Quantity& quantity, const results::Run& run) {
    const groups::Group& group = run.groups.front();
    std::vector<Recipe> recipes;
    for (const Total& total : quantity.totals) {
        if (const auto* event = std::get_if<results::CommonEvent>(&total.source)) {
            const auto column = results::find_common_event(group, *event);
            if (!column) return {};
            const double scale = *event == nominal_cycles ? 1 / run.nominal_hz : 1;
            recipes.push_back({results::first_event_figure(group) + *column, scale, false});
        } else {
            const auto found = results::find_well_known(group, std::get<results::WellKnownMetric>(total.source));
            if (!found) return {};
            recipes.push_back({results::first_metric_figure + found->metric, found->to_base_unit, true});
        }
    }
    return recipes;
}

ExportedMetric::Labels labels_of(const Cpu& cpu, Scope scope, const results::SlurmJob* job) {
    ExportedMetric::Labels labels = {{"socket", std::to_string(cpu.socket)}};
    if (scope != Scope::socket)
        labels.emplace_back(scope == Scope::core ? "core" : "cpu", std::to_string(cpu.domain(scope)));
    // The label is `slurm_job`, because Prometheus itself sets `job`.
    if (job) labels.emplace_back("slurm_job", printable(job->id));
    if (job && !job->user.empty()) labels.emplace_back("user", printable(job->user));
    return labels;
}

}  // namespace

void ExportedTotals::describe_interval(const results::Run& run, const results::JobsByCpu& jobs) {
    for (const Cpu& cpu : run.cpus)
        if (const auto job = jobs.find(cpu.id); job != jobs.end())
            jobs_.push_back({labels_of(cpu, Scope::thread, &job->second), 1});
    if (!shows_group_) return;
    results::for_each_point(run, run.tables.front(), jobs, [&](const results::SeriesPoint& point) {
        ExportedMetric::Labels labels = labels_of(point.first, point.scope, point.job);
        labels.emplace_back("metric", point.name);
        if (!point.unit.empty()) labels.emplace_back("unit", printable(point.unit));
        group_metrics_.push_back({std::move(labels), point.value});
    });
}

void ExportedTotals::add(const std::optional<results::Run>& interval, const results::JobsByCpu& jobs) {
    jobs_.clear();
    group_metrics_.clear();
    for (auto& [place, entry] : entries_) entry.live = false;
    up_ = false;
    if (!interval) return;
    const results::Run& run = *interval;
    node_ = {{"family", run.family},
             {"model", printable(run.brand)},
             {"group", printable(run.groups.front().name)},
             {"mode", run.mode},
             {"simulated", run.simulated ? "true" : "false"},
             {"version", PMUGATE_VERSION}};

    describe_interval(run, jobs);

    const results::Summary summary = results::summarise(run);
    const std::vector<results::Figures> by_cpu = summary.members_of(0);
    for (std::size_t index = 0; index < quantities().size(); ++index) {
        const std::vector<Recipe> recipes = recipes_for(quantities()[index], run);
        const auto enter = [&](int socket, int cpu, const results::Figures& figures) {
            Entry& entry = entries_[{index, socket, cpu}];
            entry.live = std::ranges::all_of(recipes, [&](const Recipe& recipe) {
                return std::isfinite(recipe.amount(figures)) && recipe.amount(figures) >= 0;
            });
            if (!entry.live) return;
            for (std::size_t at = 0; at < recipes.size(); ++at) entry.totals.at(at) += recipes[at].amount(figures);
            entry.seconds += figures[results::seconds_figure];
        };
        if (recipes.empty()) continue;
        if (quantities()[index].per_cpu) {
            for (std::size_t row = 0; row < by_cpu.size(); ++row) {
                enter(run.cpus[row].socket, run.cpus[row].id, by_cpu[row]);
            }
        } else {
            for (std::size_t part = 0; part < summary.parts.names.size(); ++part) {
                enter(std::stoi(summary.parts.names[part]), -1, summary.sections.front().parts[part]);
            }
        }
    }
    up_ = entries_.empty() || !group_metrics_.empty() ||
          std::ranges::any_of(entries_, [](const auto& each) { return each.second.live; });
}

std::vector<ExportedMetric> ExportedTotals::metrics() const {
    ExportedMetric measured{"pmugate_measured_seconds_total", "Time for which a quantity has been measured.", true};
    ExportedMetric measuring{"pmugate_measuring", "Whether a quantity was measured throughout since the last scrape.",
                             false};
    std::vector<std::vector<ExportedMetric>> totals;
    for (const Quantity& quantity : quantities()) {
        totals.emplace_back();
        for (const Total& total : quantity.totals) totals.back().push_back({total.name, total.help, true});
    }
    for (const auto& [place, entry] : entries_) {
        ExportedMetric::Labels labels = {{"socket", std::to_string(place.socket)}};
        if (place.cpu >= 0) labels.emplace_back("cpu", std::to_string(place.cpu));
        for (std::size_t at = 0; entry.live && at < totals[place.quantity].size(); ++at) {
            totals[place.quantity][at].series.push_back({labels, entry.totals.at(at)});
        }
        labels.emplace_back("quantity", quantities()[place.quantity].name);
        if (entry.live) measured.series.push_back({labels, entry.seconds});
        measuring.series.push_back({std::move(labels), entry.live ? 1.0 : 0.0});
    }

    std::vector<ExportedMetric> all = {
        {"pmugate_up", "Whether counters could be read since the last scrape.", false, {{{}, up_ ? 1.0 : 0.0}}}};
    if (!node_.empty()) all.push_back({"pmugate_node_info", "The measured node.", false, {{node_, 1}}});
    for (std::vector<ExportedMetric>& of_quantity : totals) std::ranges::move(of_quantity, std::back_inserter(all));
    all.push_back(
        {"pmugate_group_metric", "A metric of the chosen group since the last scrape.", false, group_metrics_});
    all.push_back({"pmugate_cpu_job_info", "The Slurm job that has held a CPU since the last scrape.", false, jobs_});
    all.push_back(std::move(measured));
    all.push_back(std::move(measuring));
    std::erase_if(all, [](const ExportedMetric& metric) { return metric.series.empty(); });
    return all;
}

}  // namespace pmugate::monitor
