#include "client/launch/marker_channel.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "client/base/log.hpp"
#include "client/formats/marker_file.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {

MarkerChannel::MarkerChannel(measure::Measurement& measurement, const markers::NodeStore* node,
                             const std::string& parent)
    : host_(measurement, node) {
    folder_ = parent + "/pmugate-XXXXXX";
    if (::mkdtemp(folder_.data()) == nullptr) throw_errno("cannot make a folder in " + parent + " (TMPDIR)");
    if (!Descriptor(::open((file() + markers::outsiders_suffix).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)))
        throw_errno("cannot make a file in " + folder_);
}

MarkerChannel::~MarkerChannel() {
    const auto remove = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); };
    ::nftw(folder_.c_str(), remove, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void MarkerChannel::announce(ProgramEnvironment& environment) const {
    environment.set("LIKWID_FILEPATH", file());
    environment.set(markers::store_variable, host_.address());
}

/// Reads the marker file. A program writes one if it cannot reach the store, as from a container's PID namespace.
std::vector<measure::Region> MarkerChannel::regions_from_file(const measure::Measurement& measurement) const {
    std::vector<measure::Region> regions =
        formats::parse_marker_file(read_file(file(), formats::max_marker_file_size)).regions;
    const auto& cpus = measurement.cpus();
    for (measure::Region& region : regions) {
        const measure::Counts& read = region.counts;
        if (region.group >= measurement.group_count() || read.columns != measurement.group(region.group).columns.size())
            throw Error(EINVAL, "the program measured region '{}' with events of its own choice", region.tag);
        measure::Counts counts(cpus, read.columns);
        for (std::size_t from = 0; from < read.rows.size(); ++from) {
            const auto row = static_cast<std::size_t>(std::ranges::find(cpus, read.rows[from].cpu) - cpus.begin());
            if (row == cpus.size()) continue;
            counts.rows[row] = read.rows[from];
            std::ranges::copy(read.of(from), counts.of(row).begin());
        }
        counts.assign_owners(measurement.node());
        region.counts = std::move(counts);
    }
    return regions;
}

MarkerChannel::Outcome MarkerChannel::collect(const measure::Measurement& measurement, results::Run& run,
                                              SiteChannel* sites) {
    const auto report = [&](const std::string& problem, bool said = false) {
        if (!said) warn(problem);
        add_once(run.problems, problem);
    };
    markers::CollectedRegions collected = host_.finish();
    const std::string outsiders = read_file(file() + markers::outsiders_suffix, 1 << 24);
    std::size_t programs_outside = 0;
    for (const std::string_view line : outsiders.empty()
                                           ? std::vector<std::string_view>()
                                           : split(std::string_view(outsiders).substr(0, outsiders.size() - 1), '\n')) {
        if (line.empty())
            ++programs_outside;
        else
            collected.problems.push_back({std::string(line), markers::RegionProblem::Kind::dropped, true});
    }
    // The marker file can stand in for only one program, and only if none has reached the store.
    if (programs_outside > (host_.sessions() == 0 ? 1 : 0))
        collected.problems.push_back(
            {"some programs are left out: they could not reach this process, as from a container with process numbers "
             "of its own; run pmugate inside the container",
             markers::RegionProblem::Kind::dropped});
    const bool only_file = host_.sessions() == 0 && ::access(file().c_str(), F_OK) == 0;
    if (only_file) collected.regions = regions_from_file(measurement);
    if (sites != nullptr) sites->collect(collected, run);
    for (const std::string& problem : run.problems)
        if (!only_file && std::ranges::count(collected.problems, problem, &markers::RegionProblem::text) == 0)
            warn(problem);
    for (const markers::RegionProblem& problem : collected.problems)
        report(problem.text, problem.said || (only_file && problem.kind != markers::RegionProblem::Kind::dropped));
    for (measure::Region& region : collected.regions) run.tables.push_back(results::table_of(std::move(region)));

    const Outcome with_regions = collected.is_partial() ? Outcome::incomplete : Outcome::complete;
    if (sites != nullptr) return run.tables.empty() && run.folded.empty() ? Outcome::incomplete : with_regions;
    const bool started = host_.sessions() != 0 || only_file;
    if (!started && !collected.is_partial())
        report(
            "the program started no markers; build it with -DLIKWID_PERFMON and have it call LIKWID_MARKER_INIT, or "
            "leave out -m");
    else if (run.tables.empty())
        report("the program completed no region");
    else if (host_.has_unclosed_session())
        report("the program ended without closing its markers; these are the calls that it had completed");
    if (!run.tables.empty()) return with_regions;
    return started && !collected.is_partial() && !host_.has_unclosed_session() ? Outcome::no_region
                                                                               : Outcome::incomplete;
}

}  // namespace pmugate::launch
