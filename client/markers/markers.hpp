// Named regions of a running program, measured by the threads that run them.
//
// `start` and `stop` cost at most one round trip each, share no lock and allocate only the first time that a thread
// meets a tag. They, `declare`, `reset` and `totals` are for any thread; the rest is for one thread at a time, while
// others may call those. Calls throw `Error`: EFAULT for a call out of order or on a CPU that is not measured.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/markers/collect.hpp"
#include "client/markers/region_name.hpp"
#include "client/measure/measurement.hpp"

namespace pmugate::markers {

/// The CPUs on which a call of a region counts.
enum class Coverage : bool { own_cpu, measured_cpus };

class Markers {
public:
    /// Starts `measurement` on `first_group`, or on the group that the other programs of the run are using. Regions go
    /// to the launcher's store at `store_address` if there is one. With `rdpmc`, threads read the gate's counters by
    /// themselves where they can.
    Markers(const std::shared_ptr<measure::Measurement>& measurement, int first_group,
            const char* store_address = nullptr, bool rdpmc = false);
    ~Markers();

    /// Does ahead of time what the first `start` of this tag on this thread would do.
    void declare(std::string_view tag, Coverage coverage = Coverage::own_cpu);
    /// Of recursive calls, only the outermost counts. short_path.hpp has quicker forms of these two.
    void start(RegionName name, Coverage coverage = Coverage::own_cpu);
    void stop(RegionName name);
    /// How many regions the calling thread has open.
    std::size_t depth();
    /// Whether a call has been completed since this was last asked.
    bool take_new_calls();
    /// Forgets what the calling thread's CPU has measured of a stopped region.
    void reset(std::string_view tag);

    struct Totals {
        std::vector<double> values;  ///< one per column of the active group
        double seconds = 0;
        std::uint64_t calls = 0;
    };
    /// What the calling thread's CPU has measured of a region under the active group; no values if the thread has
    /// never met the tag.
    Totals totals(std::string_view tag);

    /// Switches to the next group from `first_group` on, cyclically. With `in_team`, a thread whose last Start came
    /// just before the latest switch does nothing, so that a team whose threads all ask switches once.
    void next_group(bool in_team);
    /// Switches to `group`, under which open calls go on. If it is refused, the old group stays.
    void switch_to(int group);
    /// Brings the measurement up to a switch that another process has made.
    void follow_switch();
    /// Leases the counters again if they were lost, as when the daemon was restarted.
    void renew();

    /// The completed calls so far, of all threads and forked children. It checks for interference first.
    CollectedRegions collect();
    /// As `collect`, for a program that exits without closing. Other threads and later exit handlers can go on.
    CollectedRegions collect_at_exit();
    /// Drops the open calls, collects, and gives the counters back. Marker calls fail from then on.
    CollectedRegions close();
    /// Tells other threads not to wait for a marker call that this thread's signal handler has interrupted. Call it
    /// before taking any lock on the way to `close` or `collect_at_exit`, as a handler may call those.
    void note_interruption() noexcept;
    /// Whether `close` came from a signal handler in the middle of a marker call, which still needs this object.
    bool is_in_use() const;

    /// Whether a launcher reports the regions.
    bool has_launcher() const;
    /// False in a forked child, which must leave reporting at exit to its parent.
    bool created_by_this_process() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

/// Tells the launcher, if there is one, that a program's calls are left out.
void report_dropped_calls(const char* store_address, std::string_view cause) noexcept;

}  // namespace pmugate::markers
