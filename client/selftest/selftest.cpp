#include "client/selftest/selftest.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <optional>

#include "client/base/suggestion.hpp"
#include "client/groups/builtin.hpp"
#include "client/markers/markers.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::selftest {
namespace {

/// Says which metric or event of a group shows a kernel's work. It names no group, so new ones are tested too.
struct Probe {
    Kernel kernel;
    std::string_view kernel_name, quantity;
    std::string_view sources;  ///< metrics or quantities, joined by `|`; the first that the group has is used
    double tolerance;
    double scale = 1;      ///< from the source's unit to the work's
    bool is_rate = false;  ///< the source is per second
};

// Relative tolerances. Retired work is exact but for our own calls; prefetchers and other programs blur traffic.
constexpr double exact = 0.02, blurred = 0.2;

constexpr Probe probes[] = {
    {Kernel::branches, "branches", "branches", "branches", exact},
    {Kernel::loads_stores, "load-store", "loads per store", "Load to store ratio", 0.05},
    {Kernel::dp, "double", "FLOPs", "DP [MFLOP/s]", exact, 1e6, true},
    {Kernel::sp, "single", "FLOPs", "SP [MFLOP/s]", exact, 1e6, true},
    {Kernel::avx_dp, "avx", "FLOPs", "Packed DP [MFLOP/s]", exact, 1e6, true},
    {Kernel::l2, "l2-stream", "bytes",
     "L2D load data volume [GBytes]|L2 to L1 load data volume [GBytes]|L2 data volume [GBytes]", blurred, 1e9},
    {Kernel::l3, "l3-stream", "bytes",
     "L3 load data volume [GBytes]|L3 to L2 load data volume [GBytes]|L3 data volume [GBytes]", blurred, 1e9},
    {Kernel::memory, "memory-stream", "bytes",
     "Memory read data volume [GBytes]|Memory data volume [GBytes]|Local data volume [GBytes]|"
     "Local data volume [GByte]",
     blurred, 1e9},
    {Kernel::page_faults, "first-touch", "page faults", "Page faults", exact},
};

std::optional<groups::Formula> find_source(std::string_view names, const groups::BuiltinGroup& builtin,
                                           const groups::Group& group, const Node& node) {
    for (const std::string_view name : split(names, '|')) {
        const auto metric = std::ranges::find(group.metrics, name, &groups::Metric::name);
        if (metric != group.metrics.end()) return metric->formula;
        if (builtin.quantities.contains(name)) return groups::Formula(builtin.quantities.at(name), group.columns, node);
    }
    return std::nullopt;
}

Check unavailable_group(const groups::Group& group, std::string reason) {
    return {group.name, "-", "-", NAN, NAN, NAN, Check::Verdict::unavailable, std::move(reason)};
}

/// Fills in the measured value and the verdict of `check`, from one row of `counts`.
Check judged(Check check, const groups::Group& group, const groups::Formula& formula, const measure::Counts& counts,
             std::size_t row, double scale) {
    const auto values = counts.of(row);
    check.measured = scale * formula.evaluate(values, counts.rows[row].time());
    // A NaN from counts that are all there, as in 0/0, is a wrong result and not a missing one.
    const auto inputs = formula.inputs();
    const auto lost = std::ranges::find_if(inputs, [&](std::size_t column) { return std::isnan(values[column]); });
    if (lost != inputs.end())
        check.reason = group.columns[*lost].event + " was not counted";
    else if (std::abs(check.measured - check.expected) <= check.tolerance * check.expected)
        check.verdict = Check::Verdict::ok;
    else
        check.verdict = Check::Verdict::wrong;
    return check;
}

std::vector<Check> run_probes(const groups::BuiltinGroup& builtin, measure::Measurement measurement,
                              Workload& workload) {
    const int id = measurement.add(*builtin.group);
    // This is the measurement's copy of the group, which may get fitted to the board's memory channels.
    const groups::Group& group = measurement.group(id);
    try {
        measurement.set_up(id);
    } catch (const Error& error) {
        return {unavailable_group(group, error.what())};
    }
    const auto instructions = find_source("instructions", builtin, group, measurement.node());
    std::vector<Check> checks;
    const auto run = [&](const Probe& probe, const std::optional<groups::Formula>& formula) {
        if (!workload.prepare(probe.kernel)) return;
        measurement.start();
        const Work work = workload.run(probe.kernel);
        measurement.stop();
        const measure::Counts& counts = measurement.last(id);
        const std::string kernel(probe.kernel_name), quantity(probe.quantity);
        if (instructions && checks.empty())
            checks.push_back(judged({group.name, kernel, "instructions", work.instructions, NAN, exact}, group,
                                    *instructions, counts, 0, 1));
        if (!formula) return;
        const double scale = probe.scale * (probe.is_rate ? counts.rows[0].time() : 1);
        checks.push_back(judged({group.name, kernel, quantity, work.amount, NAN, probe.tolerance}, group, *formula,
                                counts, 0, scale));
    };
    for (const Probe& probe : probes)
        if (const auto formula = find_source(probe.sources, builtin, group, measurement.node())) run(probe, formula);
    if (instructions && checks.empty()) run(probes[0], std::nullopt);
    return checks;
}

struct MarkedWork {
    measure::Counts counts;
    std::vector<double> instructions;  ///< by row, of the work that was inside the region
};

/// Runs a thread on each CPU, all at once. Thread n calls one region n + 1 times, so that counts in the wrong column
/// show, and works after each call too, so that counts from outside the region show.
MarkedWork run_in_regions(const groups::Group& group, const std::shared_ptr<backends::Backend>& backend,
                          std::span<const int> cpus, Workload& workload, Kernel kernel) {
    constexpr std::string_view tag = "selftest";
    const auto measurement = std::make_shared<measure::Measurement>(backend, std::vector(cpus.begin(), cpus.end()));
    markers::Markers markers(measurement, measurement->add(group, {.subject = Subject::markers}));

    const auto run_thread = [&](std::size_t row) {
        if (!pin_to(cpus[row])) throw_errno(fmt::format("cannot run on CPU {}", cpus[row]));
        double instructions = 0;
        for (std::size_t call = 0; call <= row; ++call) {
            markers.start(tag);
            instructions += workload.run(kernel).instructions;
            markers.stop(tag);
            workload.run(kernel);
        }
        return instructions;
    };
    std::vector<std::future<double>> threads(cpus.size());
    for (std::size_t row = 0; row < cpus.size(); ++row) threads[row] = std::async(std::launch::async, run_thread, row);
    MarkedWork marked;
    for (auto& thread : threads) marked.instructions.push_back(thread.get());
    marked.counts = markers.collect().regions.at(0).counts;
    return marked;
}

}  // namespace

std::vector<std::string> testable_groups(const Node& node) {
    auto names = groups::builtin_group_names(*node.family);
    std::erase_if(names, [&](const std::string& name) {
        const auto group = groups::builtin_group(name, node).group;
        // SOFTWARE can be counted only in perf mode, which is no fault of the node.
        return !group || (name == "SOFTWARE" && !groups::has_usable_event(*group));
    });
    return names;
}

std::vector<Check> check_group(const std::string& name, const std::shared_ptr<backends::Backend>& backend, int cpu,
                               Workload& workload) {
    const auto builtin = groups::builtin_group(upper(name), backend->node());
    if (!builtin.refusal.empty()) groups::refuse_group(upper(name), builtin, backend->node());
    if (!builtin.group)
        throw Error(EINVAL, "'{}' is not a built-in group of this CPU{}", name,
                    suggestion(name, testable_groups(backend->node())));
    if (!groups::has_usable_event(*builtin.group))
        return {unavailable_group(*builtin.group, groups::first_problem(*builtin.group))};
    return run_probes(builtin, {backend, {cpu}}, workload);
}

std::vector<Check> check_markers(const std::string& name, const std::shared_ptr<backends::Backend>& backend,
                                 std::span<const int> cpus, Workload& workload) {
    const auto builtin = groups::builtin_group(upper(name), backend->node());
    const auto instructions =
        builtin.group ? find_source("instructions", builtin, *builtin.group, backend->node()) : std::nullopt;
    if (!instructions) throw Error(EINVAL, "'{}' is not a built-in group that counts instructions", name);
    const Probe& probe = probes[0];
    workload.prepare(probe.kernel);

    std::vector<Check> checks;
    for (const auto way : {Check::Way::region, Check::Way::threads}) {
        const std::size_t threads = way == Check::Way::region ? 1 : 2;
        Check check{builtin.group->name, std::string(probe.kernel_name), "instructions", NAN, NAN, exact};
        check.way = way;
        try {
            if (cpus.size() < threads) throw Error(EINVAL, "it needs a second CPU");
            const auto marked = run_in_regions(*builtin.group, backend, cpus.first(threads), workload, probe.kernel);
            for (std::size_t row = 0; row < threads; ++row) {
                check.expected = marked.instructions[row];
                checks.push_back(judged(check, *builtin.group, *instructions, marked.counts, row, 1));
            }
        } catch (const Error& error) {
            check.reason = error.what();
            checks.push_back(std::move(check));
        }
    }
    return checks;
}

}  // namespace pmugate::selftest
