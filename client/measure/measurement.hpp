// Groups measured in turn on a fixed list of CPUs. Not thread-safe; calls throw `Error`, EINVAL if out of order.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "client/backends/backend.hpp"
#include "client/measure/counts.hpp"
#include "client/measure/plan.hpp"
#include "client/measure/substitutes.hpp"

namespace pmugate::measure {

struct LeaseOptions {
    bool force = false, yielding = false;
    Subject subject = Subject::process;
    backends::PerfSettings perf{};
    bool estimates = false;  ///< an event string takes the inexact substitutes too, as a group does
};

class Measurement {
public:
    enum class State { idle, set_up, running };

    /// Throws if a CPU does not exist. One that is listed twice gets one row.
    Measurement(std::shared_ptr<backends::Backend> backend, std::vector<int> cpus);

    const Node& node() const { return backend_->node(); }
    backends::Backend& backend() const { return *backend_; }
    const std::shared_ptr<backends::Backend>& shared_backend() const { return backend_; }
    const std::vector<int>& cpus() const { return cpus_; }

    /// Adds a group and returns its number, from 0. References to groups and counts stay valid.
    int add(groups::Group group, const LeaseOptions& options = {});
    int group_count() const { return static_cast<int>(groups_.size()); }
    const groups::Group& group(int id) const { return added(id).group; }
    const Plan& plan(int id) const { return added(id).plan; }

    /// Leases the group's counters in place of the active group's. Throws if none of them can be had.
    void set_up(int id) { lease_and_begin(id, State::set_up, {}); }
    void start();
    /// Ends one interval and begins the next, on all CPUs in one round trip.
    void read();
    void read_row(std::size_t row);
    void stop();
    /// Stops if running, sets up and starts. A `subject` stands in for the one that the group was added with.
    void switch_to(int id, std::optional<Subject> subject = {}) { lease_and_begin(id, State::running, subject); }
    /// Gives the counters back; results stay.
    void release();
    /// As `release`, for a lease that counts another group by now. The running interval becomes NaN.
    void abandon();

    /// Takes its leases from that back end instead of its own, until it is given null. Markers share one lease.
    void take_leases_from(backends::Backend* source) { lease_source_ = source; }

    /// The substitutes of a group's latest lease. Markers keep them for the whole run, so that their sums stay alike.
    Substitution substitution(int id) const { return added(id).substitutes.substitution(); }
    void keep_substitution(int id, Substitution substitution);
    SubstitutedRequest substituted_request(int id, Substitution substitution) const;

    State state() const { return state_; }
    /// The number of the active group; -1 before the first `set_up`.
    int active() const { return active_; }
    /// The active lease; null while idle.
    const std::shared_ptr<Lease>& lease() const { return lease_; }

    /// The sum of all intervals since `add`.
    const Counts& total(int id) const { return added(id).total; }
    /// The interval that ended at the latest read or stop.
    const Counts& last(int id) const { return added(id).last; }

    /// Why results are NaN or approximate, each cause once. They have been said on standard error too.
    const std::vector<std::string>& problems() const { return problems_; }
    /// Checks the active lease for interference without ending an interval. True where a slot is lost.
    std::vector<bool> lost_slots();

private:
    using Clock = std::chrono::steady_clock;
    struct AddedGroup {
        groups::Group group;
        Plan plan;
        LeaseRequest request;
        std::vector<SlotIndex> slots;  ///< the slots to read: a shared counter only in its owner's row
        Counts total, last;
        std::vector<std::uint64_t> sums;  ///< by slot, raw, so that ratios and long runs stay exact
        Substitutes substitutes;
    };
    struct Reading {
        std::vector<std::uint64_t> totals;     ///< by slot
        std::vector<Clock::time_point> times;  ///< by row
    };

    const AddedGroup& added(int id) const;
    void require(State state, std::string_view action) const;
    void lease_and_begin(int id, State next, std::optional<Subject> subject);
    bool begin_interval();
    void end_interval(Batch& batch, std::size_t first_row, std::size_t end_row, bool checked = true);
    bool add_interval(std::size_t first_row, std::size_t end_row, const std::uint64_t* totals, Clock::time_point now);
    void report_missing();
    void report(std::string_view problem);

    std::shared_ptr<backends::Backend> backend_;
    std::vector<int> cpus_;
    std::deque<AddedGroup> groups_;
    int active_ = -1;
    State state_ = State::idle;
    std::shared_ptr<Lease> lease_;
    std::unique_ptr<Batch> all_rows_;
    std::vector<std::unique_ptr<Batch>> single_rows_;
    Reading previous_;
    Clock::time_point checked_at_;
    std::vector<std::uint64_t> interval_;  ///< scratch: one row's latest differences, by event
    backends::Backend* lease_source_ = nullptr;
    std::vector<std::string> problems_;
};

}  // namespace pmugate::measure
