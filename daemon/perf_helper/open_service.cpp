#include "daemon/perf_helper/open_service.hpp"

#include <algorithm>

#include "common/base/cpus.hpp"
#include "common/base/folder.hpp"
#include "common/perf/kernel.hpp"
#include "common/perf/pmus.hpp"
#include "daemon/perf_channel.hpp"

namespace pmugate::daemon {
namespace {

/// Whether the helper may open this PMU. It may not open those that trace or sample (intel_pt, intel_bts, ibs_op),
/// those of the kernel's own software, probes and breakpoints, and those of devices.
bool only_counts(std::string_view pmu) {
    constexpr std::string_view names[] = {"cpu",        "cpu_core",    "cpu_atom",   "cpu_lowpower", "msr",   "power",
                                          "power_core", "cstate_core", "cstate_pkg", "amd_l3",       "amd_df"};
    return std::ranges::count(names, pmu) != 0 || pmu.starts_with("uncore_") || pmu.starts_with("amd_umc_");
}

perf_event_attr attributes_of(const OpenRequest& request, bool leads) {
    perf_event_attr attributes = perf::perf_attributes(request.type, request.config, {});
    attributes.config1 = request.config1;
    attributes.exclude_user = (request.flags & OpenRequest::counts_user) == 0;
    attributes.exclude_kernel = (request.flags & OpenRequest::counts_kernel) == 0;
    attributes.read_format = perf::group_read_format;
    attributes.disabled = leads;
    attributes.pinned = leads && (request.flags & OpenRequest::pinned) != 0;
    return attributes;
}

}  // namespace

OpenService::OpenService(const std::string& devices, OpenCall open) : open_(std::move(open)) {
    perf::PerfPmus pmus(devices);
    for (const std::string& name : list_folder(devices))
        if (const perf::PerfPmu* pmu = only_counts(name) ? pmus.find(name) : nullptr)
            allowed_[pmu->type] = pmu->fields();
}

bool OpenService::answer(int channel) const {
    OpenRequest request;
    Descriptor leader;
    if (const int failure = receive_with_file(channel, request, leader))
        return failure != EPIPE && send_with_file(channel, failure, -1);
    const auto pmu = allowed_.find(request.type);
    if (pmu == allowed_.end() || request.cpu < 0 || request.cpu >= max_cpus || request.flags > OpenRequest::all_flags ||
        (request.config & ~pmu->second[0]) != 0 || (request.config1 & ~pmu->second[1]) != 0)
        return send_with_file(channel, EINVAL, -1);
    const Descriptor event(open_(attributes_of(request, !leader), request.cpu, leader.get()));
    return send_with_file(channel, event ? 0 : errno, event.get());
}

}  // namespace pmugate::daemon
