// An engine grants leases on counters and reads them. The gate is one engine; the client's back ends are others.
//
// An engine checks that a request is well formed, but not who asks. Classes, cpusets and the site lock are checked
// above it, with common/model/rights.hpp. Calls throw `Error`. A counter that cannot be read is no error: its total is
// `missing`, and `Lease::missing_reasons` says why.
#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/model/counter_watch.hpp"
#include "common/model/missing_reason.hpp"
#include "common/model/node.hpp"
#include "common/model/request.hpp"

namespace pmugate::inline model {

/// A prepared list of slots. Used by one thread at a time, and must not outlive its lease.
class Batch {
public:
    virtual ~Batch() = default;
    /// Returns one total per slot, counted from the start of the lease; a gauge gives its level. The span is valid
    /// until the next read. Subtract totals only with `counted_between`.
    virtual std::span<const std::uint64_t> read() = 0;
    /// Reads as `read` does, but may leave out the check for interference.
    virtual std::span<const std::uint64_t> read_cheaply() { return read(); }
    /// The time of the latest read, by `monotonic_now`. An engine that does not date its reads gives the time now.
    virtual std::uint64_t read_at() const { return monotonic_now(); }
    /// Has the engine check the batch's counters for interference at the next `read`, and ten times a second from now
    /// on. It is for a `ThreadReader`'s batch of one CPU's own counters, which the thread is going to read with RDPMC.
    /// Only the gate offers it.
    virtual CounterWatch watch() { return {}; }
};

/// A secret that lets other processes of the same user read a lease of the daemon. All zeros for any other lease.
struct LeaseTicket {
    std::uint64_t high = 0, low = 0;

    bool operator==(const LeaseTicket&) const = default;
};

/// One thread's private access to a lease, so that markers share no lock. Must outlive its batches.
class ThreadReader {
public:
    virtual ~ThreadReader() = default;
    /// Prepares `slots`, which are all of `cpu`, for reading from that CPU as cheaply as possible: no allocation, and a
    /// check for interference at most once a millisecond. Totals are the counters' own, so leases that share a counter
    /// agree. With `cpu` below 0 the slots are of any CPUs, and are read from anywhere.
    virtual std::unique_ptr<Batch> prepare(int cpu, std::span<const SlotIndex> slots) = 0;
    /// As `Lease::missing_reasons`.
    virtual std::vector<MissingReason> missing_reasons() = 0;
    /// Whether thread-scope totals are the calling thread's, wherever it runs, rather than the CPU's.
    virtual bool counts_own_thread() const { return false; }
};

/// The counters granted for one request. Destroying it gives them back. Must not outlive its engine.
class Lease {
public:
    virtual ~Lease() = default;
    /// Prepares a batch whose `read` also checks that nobody has interfered with the counters.
    virtual std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) = 0;
    /// Opens a reader for the calling thread, which may be any. It may be destroyed after its lease, but not used.
    virtual std::unique_ptr<ThreadReader> open_thread_reader() = 0;
    /// Tells why totals are missing now, then why they were earlier. Where there are very many, older ones are merged.
    virtual std::vector<MissingReason> missing_reasons() = 0;
    /// Whether every slot is known to have got its counter when the lease was granted. It takes no round trip; if it
    /// is false, `missing_reasons` has the details.
    virtual bool is_complete() const { return false; }
    /// Whether its events are more than fit the counters, so that perf_event lets them take turns.
    virtual bool takes_turns() const { return false; }
    /// What else a reader of the results must know, such as that counts were scaled.
    virtual std::vector<std::string> caveats() { return {}; }
    /// Whether an event counts only its subject's threads, and not whatever runs on the CPUs.
    virtual bool follows_threads(std::size_t /*event*/) const { return false; }
    virtual LeaseTicket ticket() const { return {}; }

    /// Gives the counters back now, while other threads may still read the lease. Its totals are `missing` from then
    /// on, for `cause`. A second call does nothing. Only engines that serve others offer it.
    virtual void end(const MissingCause& /*cause*/) { throw Error(ENOTSUP, "this lease ends only with its object"); }
};

class Engine {
public:
    virtual ~Engine() = default;
    virtual const Node& node() const = 0;
    /// Starts the counters of a request. Throws EBUSY, naming the holder, if another client is in the way.
    virtual std::unique_ptr<Lease> acquire(const LeaseRequest& request) = 0;
    /// Lists the counters of all leases, for `pmugate status`. Empty for an engine that serves only its own process.
    virtual std::vector<LeaseInfo> holdings() { return {}; }
};

}  // namespace pmugate::inline model
