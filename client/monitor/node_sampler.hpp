// Samples a whole node for `pmugate top` and the exporter. It never keeps a job from its counters.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "client/measure/cpu_expression.hpp"
#include "client/results/run.hpp"

namespace pmugate::monitor {

/// Samples with a yielding lease. At each sample it asks again for counters that it has lost to a job or with the
/// daemon. When the policy grants it other classes than before, it starts anew with what it may have.
class NodeSampler {
public:
    struct Target {
        std::string group = "SUMMARY";
        std::optional<std::string> cpus;  ///< a CPU expression; without one, all that may be measured
        std::optional<backends::Mode> mode;
        backends::PerfSettings perf;
        measure::CpuOptions cpu_options;
    };

    explicit NodeSampler(Target target) : target_(std::move(target)) {}

    /// Begins to measure, or throws. `sample` also begins if it must, but does not throw for that.
    void start() { current_ = begin_measuring(); }

    /// Returns the counts since the last call as a run with one table, with NaN where a counter was lost meanwhile.
    /// Returns nothing if all were lost, and then `problem` says why.
    std::optional<results::Run> sample();
    bool connected() const { return backend_ != nullptr; }
    const std::string& problem() const { return problem_; }

private:
    std::unique_ptr<measure::Measurement> begin_measuring();
    /// As `begin_measuring`, but a failure gives null and sets `problem_`.
    std::unique_ptr<measure::Measurement> try_measuring();

    Target target_;
    std::shared_ptr<backends::Backend> backend_;
    std::unique_ptr<measure::Measurement> current_;
    std::string problem_;
};

}  // namespace pmugate::monitor
