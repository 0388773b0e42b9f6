// How the regions of one run of a marked program get back to the launcher.
#pragma once

#include <string>

#include "client/launch/environment.hpp"
#include "client/launch/site_channel.hpp"
#include "client/markers/region_host.hpp"
#include "client/results/run.hpp"

namespace pmugate::launch {

class MarkerChannel {
public:
    /// Makes the run's store (see `RegionHost`), and a private folder in `parent` for the marker file.
    MarkerChannel(measure::Measurement& measurement, const markers::NodeStore* node, const std::string& parent);
    ~MarkerChannel();
    MarkerChannel(const MarkerChannel&) = delete;
    MarkerChannel& operator=(const MarkerChannel&) = delete;

    void announce(ProgramEnvironment& environment) const;
    std::string store_address() const { return host_.address(); }
    enum class Outcome {
        complete,
        no_region,   ///< the program closed its markers without having run a region
        incomplete,  ///< calls were left out, or there is no table for another reason
    };
    /// Adds a table per region, and the problems.
    Outcome collect(const measure::Measurement& measurement, results::Run& run, SiteChannel* sites);

private:
    std::string file() const { return folder_ + "/regions.txt"; }
    std::vector<measure::Region> regions_from_file(const measure::Measurement& measurement) const;

    markers::RegionHost host_;
    std::string folder_;  ///< private, so that nobody can plant or read the marker file
};

}  // namespace pmugate::launch
