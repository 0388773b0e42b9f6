// The daemon's side of pmugate-perf, the program that opens perf events for it. The kernel asks for a capability only
// at that moment, so the daemon needs none to enable, read and close them.
#pragma once

#include <optional>
#include <string>

#include "common/perf/kernel.hpp"
#include "daemon/privileges.hpp"

namespace pmugate::daemon {

class PerfHelper final : public perf::PerfKernel {
public:
    /// Starts the helper, which changes to `user` and ends when this process does. Throws if it cannot count.
    PerfHelper(const std::string& program, const std::optional<ServiceUser>& user);

    /// Has the helper open an event, with only those attributes that `OpenRequest` has a field for. Throws if the
    /// helper has ended. One thread at a time.
    std::unique_ptr<perf::EventFile> open(const perf_event_attr& attributes, const perf::PerfPlace& place,
                                          int leader) override;
    perf::PerfPages map(int /*event*/, std::size_t /*ring_pages*/, bool /*drained*/) override { return nullptr; }

private:
    std::unique_ptr<perf::EventFile> keep(Descriptor event) override;
    std::unique_ptr<perf::EventFile> receive();

    Descriptor channel_;
};

}  // namespace pmugate::daemon
