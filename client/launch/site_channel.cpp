#include "client/launch/site_channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "client/base/log.hpp"
#include "client/markers/region_store.hpp"

namespace pmugate::launch {
namespace {

/// Returns the size of the site file. It is sparse, and holds a million records unless RLIMIT_FSIZE is lower.
std::size_t site_file_size() {
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    return std::min<std::size_t>(limit.rlim_cur, std::size_t{1} << 27);
}

bool has_only_software_events(const measure::Measurement& measurement) {
    const auto is_software = [&](const EventEncoding& way) {
        return measurement.node().family->units[way.unit].space == Space::software;
    };
    return measurement.group_count() == 1 && std::ranges::all_of(measurement.group(0).columns, [&](const auto& column) {
               return std::ranges::all_of(column.request, is_software);
           });
}

}  // namespace

SiteChannel::SiteChannel(const measure::Measurement& measurement, measure::LeaseOptions lease,
                         ProgramEnvironment& environment)
    : measurement_(measurement),
      has_other_kokkos_tool_(environment.has_other_kokkos_tool()),
      size_(site_file_size()),
      file_(::memfd_create("pmugate-sites", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    void* memory = MAP_FAILED;
    if (file_ && ::ftruncate(file_.get(), static_cast<off_t>(size_)) == 0 &&
        ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        memory = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory == MAP_FAILED) throw_errno("cannot create the memory for --auto");
    memory_.reset(static_cast<char*>(memory), [size = size_](char* mapped) { ::munmap(mapped, size); });
    new (memory) SiteFileHeader{SiteFileHeader::expected_magic, sizeof(SiteFileHeader)};
    environment.set(site_file_variable, markers::RegionStore::address_of(file_));

    if (measurement.backend().mode() != backends::Mode::perf || !has_only_software_events(measurement)) return;
    const ScopedSilence silence;  // the program gives the same notes
    lease.subject = Subject::children;
    whole_run_ = std::make_unique<measure::Measurement>(measurement.shared_backend(), measurement.cpus());
    whole_run_->switch_to(whole_run_->add(measurement.group(0), lease));
}

/// Visits a list of records, from the offset `latest` backwards. The program may have overwritten any of the file, so
/// each offset is checked and the number of steps is bounded.
template <typename Record, typename Visit>
void SiteChannel::each_record(std::uint32_t latest, const Visit& visit) const {
    std::size_t steps = size_ / record_alignment;
    for (std::uint32_t offset = latest;
         offset != 0 && offset % record_alignment == 0 && offset + sizeof(Record) <= size_ && steps-- > 0;) {
        const auto& record = *reinterpret_cast<const Record*>(memory_.get() + offset);
        visit(record, offset);
        offset = record.previous;
    }
}

SitesByTag SiteChannel::read_sites() const {
    SitesByTag sites;
    std::map<std::uint32_t, ListedSite*> by_offset;
    each_record<SiteRecord>(header().latest_site, [&](const SiteRecord& record, std::uint32_t offset) {
        const std::string tag(record.tag.begin(), std::ranges::find(record.tag, '\0'));
        const auto [place, added] = sites.try_emplace(tag);
        ListedSite& site = *(by_offset[offset] = &place->second);
        site.at_top_level |= record.at_top_level != 0;
        if (!added) return;
        const auto text = std::string_view(memory_.get(), size_).substr(offset + sizeof record);
        site.kind = record.kind;
        site.label = text.substr(0, record.label_size);
        site.path = text.substr(site.label.size(), record.path_size);
        site.address = record.address;
        struct stat status {};
        site.file_is_unchanged = ::stat(site.path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                                 file_version(status) == record.file_version;
    });

    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - began_;
    const double seconds_per_tick = seconds.count() / static_cast<double>(tsc_now() - began_tsc_);
    each_record<CallsRecord>(header().latest_calls, [&](const CallsRecord& record, std::uint32_t) {
        const auto found = by_offset.find(record.site);
        if (found == by_offset.end()) return;
        const auto add = [&](ListedSite::Calls& sum, const CallsRecord::Sum& more) {
            sum.count += more.calls;
            sum.seconds += static_cast<double>(more.ticks) * seconds_per_tick;
        };
        add(found->second->folded, record.folded);
        add(found->second->measured, record.measured);
    });
    return sites;
}

void SiteChannel::collect(markers::CollectedRegions& collected, results::Run& run) {
    if (whole_run_) {
        whole_run_->stop();
        for (const std::string& problem : whole_run_->problems())
            collected.problems.push_back({problem, markers::RegionProblem::Kind::note, true});
    }
    SitesByTag sites = read_sites();
    name_sites(sites, collected);
    run.folded = apply_sites(sites, collected);
    if (header().used > size_)
        collected.problems.push_back(
            {"some sites are left out: the memory for --auto is full", markers::RegionProblem::Kind::dropped});
    if (header().needs_ompt != 0 && header().has_ompt == 0)
        collected.problems.push_back(
            {"OpenMP constructs are no regions: their runtime takes one OMPT tool, and has another or has them turned "
             "off (OMP_TOOL, OMP_TOOL_LIBRARIES)"});
    if (has_other_kokkos_tool_)
        collected.problems.push_back(
            {"Kokkos kernels are no regions: Kokkos takes one tool, and has been given another"});

    const bool is_daemon = measurement_.backend().mode() == backends::Mode::daemon;
    const auto is_at_top_level = [](const results::FoldedSite& site) {
        return std::ranges::any_of(site.parents, [](const auto& parent) { return !parent; });
    };
    // Adds a table of the whole run, if that was counted. In daemon mode the lease has run from start to end, unless
    // the program has switched groups.
    if (whole_run_ || (is_daemon && measurement_.group_count() == 1))
        run.tables.push_back({.counts = (whole_run_ ? *whole_run_ : measurement_).total(0)});
    else if (collected.regions.empty() && run.folded.empty())
        collected.problems.push_back(
            {"--auto found no OpenMP, MPI, Kokkos, instrumented function or marker to measure; "
             "leave it out to measure the whole program"});
    else if (!is_daemon && std::ranges::any_of(run.folded, is_at_top_level))
        collected.problems.push_back(
            {"some folded calls are in no table, as this mode cannot count the whole run beside the regions; leave out "
             "--auto to measure it"});
}

}  // namespace pmugate::launch
