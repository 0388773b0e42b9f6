// Measures how much of the measured CPUs' busy time is not the program's. Counters that count a whole CPU cannot tell.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "client/launch/attached_process.hpp"
#include "client/results/run.hpp"

namespace pmugate::launch {

/// Measures the share of other programs. Create it just before the program starts.
class OtherProgramsMeter {
public:
    /// Begins to measure, unless `run` has no program, all its counts follow the program's threads, or it counts
    /// another process than the one that is started (`measures_another`). An `attached` process stands for the program.
    OtherProgramsMeter(const results::Run& run, bool measures_another, const AttachedProcess* attached);

    /// Returns the share, once the program has ended and `run` has its tables. What the program did on CPUs that were
    /// not measured is subtracted too, so the share is then a lower limit.
    std::optional<results::OtherPrograms> finish(const results::Run& run) const;

private:
    double own_seconds() const;

    const AttachedProcess* attached_;
    std::map<int, std::int64_t> ticks_before_;
    double own_before_ = 0;
};

}  // namespace pmugate::launch
