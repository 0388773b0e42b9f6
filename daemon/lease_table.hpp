// The leases of all clients, by their tokens, and the policy that they are checked against. Rights are checked here,
// above the engine: at each grant, at each reload of the policy, and every 10 s. Safe to use from any thread.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "common/model/engine.hpp"
#include "common/model/rights.hpp"
#include "daemon/peer.hpp"
#include "daemon/policy.hpp"
#include "daemon/user_quota.hpp"

namespace pmugate::daemon {

/// The random secret that names a lease.
using Token = std::array<std::uint64_t, 2>;

/// An engine's lease, with what is needed to check it again. It stays in memory for as long as a batch reads it.
struct Grant {
    std::size_t slot_count() const { return event_count * cpus.size(); }

    Peer owner;
    Needs needs;
    std::vector<int> cpus;
    std::size_t event_count = 0;
    bool yielding = false;
    std::vector<int> barred_cpus;  ///< outside the owner's cpuset at the latest check; guarded by the table's lock
    UserQuota::Reservation reservation;
    std::unique_ptr<Lease> lease;
    std::atomic<bool> ended{false};
};

class LeaseTable {
public:
    /// Asks for a call of `review` at that time, and cancels the call asked for before. `nullopt` only cancels.
    using ReviewScheduler = std::function<void(std::optional<std::chrono::steady_clock::time_point>)>;

    LeaseTable(Engine& engine, Policy policy, ReviewScheduler schedule_review);

    Engine& engine() { return engine_; }
    Limits limits();
    /// The classes that the policy grants to the peer. Throws EACCES if there is none.
    Classes require_classes(const Peer& peer);
    /// The peer's classes and cpuset as they are now. Throws if it may not measure at all, as under the site lock.
    Rights rights_of(const Peer& peer);

    /// Takes a lease from the engine, if the peer's rights allow it. Returns its new token too.
    std::pair<Token, std::shared_ptr<Grant>> acquire(const Peer& peer, LeaseRequest request,
                                                     UserQuota::Reservation reservation);
    /// Throws ESTALE unless the token names a lease of this user.
    std::shared_ptr<Grant> find(const Token& token, uid_t uid);
    /// Ends a lease of this user, and takes another under the same token, for the same owner and with that owner's
    /// rights. If the new one is refused, the token goes on naming the ended one.
    std::shared_ptr<Grant> exchange(const Token& token, uid_t uid, LeaseRequest request,
                                    UserQuota::Reservation reservation);
    void release(const Token& token) noexcept;
    /// The number of slots in all leases. Callers use it to charge for listing them.
    std::size_t slot_count();

    /// Puts a new policy in force, and reviews the leases.
    void set_policy(Policy policy);
    /// Ends the leases that their owners' rights no longer cover.
    void review();

private:
    // These need `mutex_`.
    std::shared_ptr<Grant> grant(const Peer& peer, LeaseRequest request, UserQuota::Reservation reservation);
    void revoke_refused(const std::function<void(Grant&)>& check);
    void want_reviews(bool wanted);

    Engine& engine_;
    const ReviewScheduler schedule_review_;

    /// Held from the check of a request until its lease is in the table, so that no review can miss that lease.
    /// It is taken before `policy_mutex_` and before the engine's locks. Reading a batch does not take it.
    /// It is recursive because granting and reviewing use `find` and `rights_of`, which sessions also call.
    std::recursive_mutex mutex_;
    std::map<Token, std::shared_ptr<Grant>> grants_;
    bool review_scheduled_ = false;

    std::mutex policy_mutex_;
    Policy policy_;
};

}  // namespace pmugate::daemon
