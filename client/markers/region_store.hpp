// All that the processes of one run share about its regions: tags, accumulators, threads, the active group, problems.
//
// The launcher keeps it, so it has the completed calls of a program that crashed and of every process that the
// program started. All calls are safe from any thread of any process.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/markers/accumulator.hpp"
#include "client/markers/call_flag.hpp"
#include "client/markers/layout.hpp"
#include "client/markers/process_mutex.hpp"
#include "client/markers/shared_table.hpp"

namespace pmugate::markers {

/// What the launcher puts in the program's environment: the store's address, whether regions cover all CPUs, and
/// whether threads may read their counters by themselves.
inline constexpr const char* store_variable = "PMUGATE_REGIONS";
inline constexpr const char* all_cpus_variable = "PMUGATE_REGIONS_ON_ALL_CPUS";
inline constexpr const char* rdpmc_variable = "PMUGATE_RDPMC";

/// The launcher keeps a file whose name is the marker file's with this suffix. A program that cannot reach the store
/// appends an empty line to it at Init, and then a line for each problem that leaves its results incomplete.
inline constexpr const char* outsiders_suffix = ".outsiders";

/// In place of a CPU's number: every measured CPU, or none.
inline constexpr int all_cpus = -1, no_cpu = -2;

/// What an accumulator adds up of its region.
enum class RegionPart : std::uint16_t {
    inclusive,  ///< while a thread is inside
    nested,     ///< while a thread is also inside a region that it started there
    node,       ///< the intervals of all the node's ranks that this rank closed
};

struct AccumulatorKey {
    Offset region, group;
    std::int32_t domain;
    std::uint16_t level;
    RegionPart part;
};

struct RegionFlags {
    std::atomic<std::uint32_t> threaded;  ///< a process that ran it had other threads
    std::atomic<std::uint32_t> partial;   ///< a call was dropped, though its children's were not
};

/// A lease, and the group that it counts now, for all the threads that read it.
struct SharedLease {
    /// Held to switch groups or to add a thread.
    ProcessMutex lock;
    /// Rises with each switch. A thread that finds a new value reads the other fields again.
    std::atomic<std::uint32_t> epoch;
    bool switching;  ///< left set by a process that died in a switch
    Offset group;
    LeaseTicket ticket;    ///< in daemon mode
    std::uint64_t source;  ///< see `CounterReading`
    /// The gate has checked what threads read by themselves before this time. It is 0 while no thread does.
    std::atomic<std::uint64_t> checked_until;

    void note_check(std::uint64_t time) noexcept {
        for (std::uint64_t known = checked_until; known != 0 && known < time;)
            if (checked_until.compare_exchange_weak(known, time)) return;
    }
};

inline constexpr std::string_view abandoned_switch = "a process of the program died while it switched groups";

/// One thread's open calls, kept here so that any process can carry them across a group switch.
struct SharedThread {
    struct Call {
        Offset region;
        bool covers_all;
    };

    ProcessMutex life;  ///< locked as long as the thread uses the record
    CallFlag call;
    std::atomic<Offset> lease;
    std::atomic<Offset> adding_to;  ///< the region whose sums it is in the middle of changing
    std::atomic<std::uint32_t> depth;
    std::int32_t cpu;  ///< on which its open calls are counted
    bool counts_own_thread;
    Offset calls;  ///< the record that holds the open calls, outermost first
};

/// Something that a reader of the results must know.
struct RegionProblem {
    enum class Kind : std::uint8_t {
        note,
        cause,    ///< why counts may be missing; it is shown only if some are
        dropped,  ///< calls were left out, so the results are partial
    };
    std::string text;
    Kind kind = Kind::note;
    bool said = false;  ///< the program has printed it on its standard error
};

class RegionStore {
public:
    struct Run {
        std::atomic<std::uint32_t> sessions, closed_sessions, problems, has_dropped;
        std::atomic<std::uint32_t> has_two_jobs;      ///< see `add_rank`
        std::atomic<std::uint32_t> lacks_node_store;  ///< a program could not open `node_store`
        std::atomic<std::uint32_t> switching;         ///< how many leases have `SharedLease::switching` set
        std::atomic<Offset> launchers_lease;
        std::uint64_t launchers_cpus;     ///< a hash of the launcher's list of CPUs
        std::array<char, 64> node_store;  ///< the address of the store that the node's ranks share, if any
    };

    explicit RegionStore(const Descriptor& file);

    /// The path by which other processes open a store that this one keeps open.
    static std::string address_of(const Descriptor& file);

    Run& run() const { return *run_; }

    Offset region(std::string_view tag);
    /// Both are empty if there is no such region.
    std::optional<std::string_view> tag(Offset region) const;
    RegionFlags* flags(Offset region) const;
    /// `parent` is 0 for the top level.
    void add_parent(Offset region, Offset parent);
    /// Pairs of a region and one of its parents.
    std::vector<std::array<Offset, 2>> parents() const;

    Offset group(const GroupLayout& layout);
    /// Throws if there is no such group.
    const GroupLayout& layout(Offset group) const;
    /// Returns an offset that stands for a group in a node's store. It has no layout, as nobody reads one there.
    Offset key(std::uint64_t signature);
    struct KnownGroup {
        Offset offset = 0;  ///< 0 if no process has used that group
        measure::Substitution substitution = 0;
    };
    KnownGroup find_group(std::uint64_t signature) const;

    struct Listed {
        AccumulatorKey key;
        Accumulator* sums;
        std::size_t slots;
    };
    Accumulator& accumulator(const AccumulatorKey& key, std::size_t slots);
    Accumulator* find_accumulator(const AccumulatorKey& key) const;
    std::vector<Listed> accumulators() const;

    Offset add_lease();
    SharedLease& lease(Offset offset) const;

    /// A free record or a new one, with `life` locked by the calling thread.
    SharedThread& take_thread(Offset lease);
    std::vector<SharedThread*> threads() const;
    /// Room for a record's open calls. With `wanted`, it grows to that many.
    std::span<SharedThread::Call> calls_of(SharedThread& shared, std::size_t wanted = 0);

    /// A session lasts from a program's Init to its Close, and includes its forked children.
    struct Session {
        std::uint32_t number;
        std::vector<std::uint32_t> others;  ///< those that were live when it began
    };
    Session begin_session();
    void end_session(std::uint32_t number);

    /// A word for each CPU number, in which `CpuHold` counts the unpinned threads that are in a region there.
    std::span<std::atomic<std::uint64_t>> occupants(std::size_t cpus);

    /// Keeps each text once. It never throws, and counts the problems for which there is no room.
    void add_problem(const RegionProblem& problem) noexcept;
    std::vector<RegionProblem> problems() const;

    /// Notes that a rank uses this store. Two live processes with the same rank are of two jobs with one name.
    void add_rank(int rank);

private:
    SharedTable table_;
    Run* run_;
};

}  // namespace pmugate::markers
