// The launcher's side of `--auto`: it gives the programs a file for their sites, and reads it when they have ended.
#pragma once

#include <chrono>
#include <memory>

#include "client/launch/environment.hpp"
#include "client/launch/site_names.hpp"
#include "client/results/run.hpp"
#include "common/base/files.hpp"

namespace pmugate::launch {

class SiteChannel {
public:
    /// Announces the file in `environment`. `measurement` is the one that the run's `MarkerChannel` has.
    SiteChannel(const measure::Measurement& measurement, measure::LeaseOptions lease, ProgramEnvironment& environment);

    /// Names the sites' regions in `collected`. It adds the folded sites to `run`, and a table of the whole run where
    /// that takes no counters from the regions.
    void collect(markers::CollectedRegions& collected, results::Run& run);

private:
    SitesByTag read_sites() const;
    template <typename Record, typename Visit>
    void each_record(std::uint32_t latest, const Visit& visit) const;
    const SiteFileHeader& header() const { return *reinterpret_cast<const SiteFileHeader*>(memory_.get()); }

    const measure::Measurement& measurement_;
    std::unique_ptr<measure::Measurement> whole_run_;  ///< in perf mode, counts the whole run's software events
    bool has_other_kokkos_tool_;
    std::size_t size_;
    Descriptor file_;
    std::shared_ptr<char> memory_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    std::uint64_t began_tsc_ = tsc_now();
};

}  // namespace pmugate::launch
