// The lease under a run's markers, as one process sees it.
//
// In daemon mode all processes of a run read one lease, by its ticket, and any of them can exchange it for another
// group's. So their totals can be subtracted from each other's, and the launcher can keep the counters from the first
// program to the last. In the other modes each process has a lease of its own.
//
// Every call needs the `SharedLease`'s lock.
#pragma once

#include <memory>

#include "client/markers/context.hpp"

namespace pmugate::markers {

class MarkerLease final : private backends::Backend {
public:
    /// Releases the measurement's lease. In daemon mode, the measurement then gets its leases from this object.
    explicit MarkerLease(MarkerContext& context);
    MarkerLease(const MarkerLease&) = delete;
    ~MarkerLease() override;

    /// Sets the measurement running on the group that the lease counts, if another process has switched it. False if
    /// it has no counters afterwards.
    bool follow();
    /// Whether `follow` has nothing to do. It needs no lock.
    bool is_current() const { return epoch_ == shared().epoch; }
    /// Makes the lease count that group, and sets the measurement running on it. No thread may be in a marker call.
    void take(int group);
    /// Has the counters checked for interference, and invalidates the sums that any has touched. With `stop` the
    /// measurement's interval ends there. False if the counters cannot be read.
    bool review(bool stop);

    /// Makes every thread look at the lease again before its next call, whatever becomes of a switch.
    void interrupt() {
        follow();
        epoch_ = ++shared().epoch;
    }

    /// Publishes a forked child's copy of its parent's lease, with which it goes on in direct or perf mode.
    void publish_own_copy() { publish(); }

private:
    SharedLease& shared() const { return context_.store->lease(context_.lease); }
    // The measurement's source of leases in daemon mode.
    backends::Mode mode() const override { return backends::Mode::daemon; }
    const Node& node() const override { return measurement_.node(); }
    std::unique_ptr<Lease> acquire(const LeaseRequest& request) override;

    void add_signatures();
    void run_measurement(int group);
    void publish();

    MarkerContext& context_;
    measure::Measurement& measurement_;
    std::unique_ptr<Lease> owned_;  ///< the daemon's lease, if this process acquired it and so keeps it alive
    std::uint32_t epoch_ = 0;       ///< the `SharedLease::epoch` that the measurement has caught up with
    Offset group_ = 0;              ///< the group that the measurement runs, in the store
    std::uint64_t source_ = 0;
    bool exchanges_ = false;  ///< the next `acquire` exchanges the shared lease's counters, instead of only joining it
    std::size_t passed_problems_ = 0;
};

}  // namespace pmugate::markers
