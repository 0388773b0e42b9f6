// One connection, served by its own thread. The thread blocks in the socket and follows its client to the CPU that it
// waits on, so a marker costs the daemon two system calls besides the registers, and disturbs no other core.
//
// A request that is refused, or meets a fault, gets an answer. One that is malformed ends the connection, and with it
// its leases. A session knows counters only through `Engine`, and gets every lease from the `LeaseTable`.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "common/base/cpu_mask.hpp"
#include "common/model/register_access.hpp"
#include "daemon/lease_table.hpp"
#include "proto/frame.hpp"

namespace pmugate::daemon {

class Session {
public:
    /// `node` is a frame of the engine's `wire::Node`, which outlives the session.
    Session(LeaseTable& leases, RegisterAccess& registers, wire::Words node, UserQuota& quota, Peer peer);
    /// Releases its leases.
    ~Session();

    /// Answers requests until the client hangs up or misbehaves, or the socket is shut down.
    void serve(int socket) noexcept;

    /// Returns the reply, which is valid until the next call. If the request is malformed it throws an `Error` of that
    /// kind, or Cap'n Proto's `kj::Exception`.
    wire::Words answer(wire::Words request);

private:
    /// A batch that the client has prepared, with the reply that its totals go into. The members' order matters:
    /// `batch` must be destroyed before `reader`, and that before `grant`.
    struct PreparedBatch {
        UserQuota::Reservation reservation;
        std::shared_ptr<Grant> grant;
        std::unique_ptr<ThreadReader> reader;  ///< only for markers
        std::unique_ptr<Batch> batch;
        std::size_t slot_count = 0;
        int only_cpu = -1;  ///< the CPU of all its slots, or -1 if they are of several
        wire::Frame reply;
    };
    /// A decoded request to read a batch. `checked`: the client wants a check for interference, which markers do not
    /// ask for. `charged`: it counts against the user's quota. `in_full`: it uses `Batch::read`, not `read_cheaply`.
    struct Run {
        PreparedBatch* prepared = nullptr;
        int cpu = -1;
        bool checked = false, charged = true, in_full = false;
    };
    /// The most entries in `known_runs_`, and the most words of a request there. They bound a connection's memory.
    static constexpr std::size_t max_known_runs = 4, longest_known_run = 8;

    wire::Words decode_and_answer(wire::Words request);
    PreparedBatch& batch(std::uint16_t number);
    /// Reads a batch, and returns the reply with its totals and their time. A `checked` read also checks the site lock,
    /// and makes that time odd if and only if the lease has caveats. No other right is checked, because `LeaseTable`
    /// ends a lease that loses its rights, and its totals are then `missing`.
    wire::Words run(const Run& request);
    wire::Frame greet(wire::Request::Hello::Reader hello);
    wire::Frame acquire(const LeaseRequest& request);
    wire::Frame prepare(wire::Request::Prepare::Reader request);
    wire::Frame release(const Token& token);
    wire::Frame read_register(const RegisterName& name);
    /// Logs a grant, and returns the reply that announces it.
    wire::Frame announce(const Token& token, const Grant& grant) const;
    /// Charges the user for the register accesses and the memory that a lease will take.
    UserQuota::Reservation charge_for(const LeaseRequest& request);
    /// Charges the user for register accesses. Throws EAGAIN beyond the site's limit.
    void charge(std::size_t accesses);
    /// Moves this thread to the CPU on which the client says that it waits.
    void follow(int cpu);

    LeaseTable& leases_;
    RegisterAccess& registers_;
    const wire::Words node_;
    UserQuota& quota_;
    const Peer peer_;
    const CpuMask any_cpu_ = CpuMask::of_this_thread();
    /// The peer's rights when it said hello; no classes before that. They only tell whether hello has come, and keep
    /// `follow` off barred CPUs. A request that needs rights looks them up afresh.
    Rights rights_at_hello_;
    int cpu_ = -1;  ///< where `follow` last went, or -1
    std::vector<Token> own_leases_;
    std::map<std::uint16_t, PreparedBatch> batches_;
    /// Caches the latest requests to read a batch: their bytes, and what those decode to. Decoding one again would cost
    /// a marker about 500 instructions. It points into `batches_`, so it is cleared whenever a batch goes.
    std::vector<std::pair<wire::Frame, Run>> known_runs_;
    wire::Frame reply_;
    bool sends_page_ = false;  ///< whether `reply_` goes out with the descriptor of the `WatchPage`
};

/// Sends without waiting. Returns a negative errno value if the client has gone, or lets its replies pile up.
long send_reply(int socket, wire::Words reply) noexcept;

}  // namespace pmugate::daemon
