// The perfmon calls that read a marker file back.
#include <likwid.h>

#include <algorithm>
#include <climits>

#include "client/api/likwid/library.hpp"
#include "client/base/log.hpp"
#include "client/formats/marker_file.hpp"
#include "common/base/files.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

struct ReadRegion {
    measure::Region region;
    std::vector<std::uint32_t> rows;  ///< the rows whose CPUs ran the region, by the API's thread index
    bool has_owners = false;
};

using ReadRegions = std::optional<std::vector<ReadRegion>>;

std::vector<ReadRegion>& read_regions() {
    auto& regions = lasting<ReadRegions>();
    if (!regions) throw Error(EINVAL, "there are no regions yet; call perfmon_readMarkerFile first");
    return *regions;
}

ReadRegion& region_at(int region) { return read_regions()[index_below(read_regions().size(), region, "region")]; }

std::size_t row_at(const ReadRegion& read, int thread) {
    return read.rows[index_below(read.rows.size(), thread, "thread")];
}

const measure::Counts::Row& summary_at(int region, int thread) {
    const ReadRegion& read = region_at(region);
    return read.region.counts.rows[row_at(read, thread)];
}

const groups::Group& group_of(const measure::Region& region) {
    const measure::Measurement& measurement = current_measurement();
    if (region.group >= measurement.group_count() ||
        measurement.group(region.group).columns.size() != region.counts.columns)
        throw Error(EINVAL,
                    "the metrics of region '{}' need its group; add the file's groups in their order with "
                    "perfmon_addEventSet",
                    region.tag);
    return measurement.group(region.group);
}

}  // namespace

int perfmon_readMarkerFile(const char* path) {
    return status([&] {
        const std::string text = read_file(given(path, "the marker file's name"), formats::max_marker_file_size);
        formats::MarkerFile file = in_context([&] { return formats::parse_marker_file(text); }, "{}", path);
        if (file.simulated) warn_once(fmt::format("the counts in {} come from a simulator", path));
        auto& regions = lasting<ReadRegions>().emplace();
        regions.reserve(file.regions.size());
        for (measure::Region& region : file.regions) {
            ReadRegion& read = regions.emplace_back(ReadRegion{std::move(region)});
            const auto& rows = read.region.counts.rows;
            for (std::uint32_t row = 0; row < rows.size(); ++row)
                if (rows[row].cpu >= 0) read.rows.push_back(row);
        }
        return regions.size();
    });
}

void perfmon_destroyMarkerResults() {
    status([] { lasting<ReadRegions>().reset(); });
}

int perfmon_getNumberOfRegions() {
    return status([] { return lasting<ReadRegions>() ? read_regions().size() : 0; });
}

char* perfmon_getTagOfRegion(int region) {
    return guarded<char*>(nullptr, [&] { return region_at(region).region.tag.data(); });
}

int perfmon_getGroupOfRegion(int region) {
    return status([&] { return region_at(region).region.group; });
}

int perfmon_getEventsOfRegion(int region) {
    return status([&] { return region_at(region).region.counts.columns; });
}

int perfmon_getMetricsOfRegion(int region) {
    return status([&] { return group_of(region_at(region).region).metrics.size(); });
}

int perfmon_getThreadsOfRegion(int region) {
    return status([&] { return region_at(region).rows.size(); });
}

int perfmon_getCpulistOfRegion(int region, int capacity, int* cpus) {
    return status([&] {
        const int count = std::clamp(capacity, 0, static_cast<int>(region_at(region).rows.size()));
        for (int i = 0; i < count; ++i) given(cpus, "the list of CPUs")[i] = summary_at(region, i).cpu;
        return count;
    });
}

int perfmon_getCountOfRegion(int region, int thread) {
    return status([&] { return std::min<std::uint64_t>(summary_at(region, thread).calls, INT_MAX); });
}

double perfmon_getTimeOfRegion(int region, int thread) {
    return guarded(not_a_number, [&] { return summary_at(region, thread).time(); });
}

double perfmon_getResultOfRegionThread(int region, int event, int thread) {
    return guarded(not_a_number, [&] {
        const ReadRegion& read = region_at(region);
        const auto values = read.region.counts.of(row_at(read, thread));
        return values[index_below(values.size(), event, "event")];
    });
}

double perfmon_getMetricOfRegionThread(int region, int metric, int thread) {
    return guarded(not_a_number, [&] {
        ReadRegion& read = region_at(region);
        const groups::Group& group = group_of(read.region);
        if (!std::exchange(read.has_owners, true)) read.region.counts.assign_owners(current_node());
        return measure::likwid_value(group, index_below(group.metrics.size(), metric, "metric"), read.region.counts,
                                     row_at(read, thread));
    });
}
