// What the user names to `report` or `diff`: one run, or the ranks of a job.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "client/results/job.hpp"

namespace pmugate::results {

class Results {
public:
    /// A folder stands for its *.json files. Runs of different groups are merged, and the ranks of a job too. Of
    /// several files, one that cannot be read becomes a warning, and one that is not of the job `only` is passed over.
    explicit Results(std::span<const std::string> paths, const std::optional<std::string>& only = {});
    Results(const Results&) = delete;
    Results& operator=(const Results&) = delete;

    const Summary& summary() const { return summary_; }
    /// Returns the run, or null for a job.
    const Run* run() const { return run_ ? &*run_ : nullptr; }

    /// Drops all regions but the named ones. Throws if a name is that of no region.
    void keep_regions(std::span<const std::string> names);
    /// Puts the limits that a user has stated, in FLOP/s and bytes/s, in place of the measured ones.
    void give_peaks(std::optional<double> flops, std::optional<double> bandwidth);

private:
    std::optional<Run> run_;
    Job job_;
    Summary summary_;
};

}  // namespace pmugate::results
