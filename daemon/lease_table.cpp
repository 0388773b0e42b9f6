#include "daemon/lease_table.hpp"

#include <sys/random.h>

#include <filesystem>

#include "common/model/refusals.hpp"
#include "daemon/log.hpp"

namespace pmugate::daemon {
namespace {

void end(Grant& grant, const MissingCause& cause) {
    if (!grant.ended.exchange(true)) grant.lease->end(cause);
}

}  // namespace

LeaseTable::LeaseTable(Engine& engine, Policy policy, ReviewScheduler schedule_review)
    : engine_(engine), schedule_review_(std::move(schedule_review)), policy_(std::move(policy)) {}

Limits LeaseTable::limits() {
    const std::scoped_lock lock(policy_mutex_);
    return policy_.limits;
}

Classes LeaseTable::require_classes(const Peer& peer) {
    const std::scoped_lock lock(policy_mutex_);
    const Classes classes = policy_.classes_of(peer.uid, peer.gids);
    if (classes == 0) throw Error(refusal::no_rights, peer.uid);
    return classes;
}

Rights LeaseTable::rights_of(const Peer& peer) {
    check_site_lock(peer.uid);
    const Classes classes = require_classes(peer);
    try {
        return {classes, cpus_outside_cpuset(peer)};
    } catch (const Error& error) {
        // A cpuset that cannot be read just now must not end a lease, so the process's last known one stands in.
        const std::scoped_lock lock(mutex_);
        for (const auto& [token, grant] : grants_)
            if (error.code() == EAGAIN && !grant->ended && grant->owner.pid == peer.pid)
                return {classes, grant->barred_cpus};
        throw;
    }
}

std::shared_ptr<Grant> LeaseTable::grant(const Peer& peer, LeaseRequest request, UserQuota::Reservation reservation) {
    Rights rights = rights_of(peer);
    const Needs needs = check_permitted(request, engine_.node(), rights);
    // End other users' leases now if the site lock exists, so that its owner need not wait for the next review.
    if (std::error_code absent; std::filesystem::exists(site_lock_path, absent))
        revoke_refused([](Grant& other) { check_site_lock(other.owner.uid); });
    request.owner = {peer.uid, peer.pid};
    request.subject = Subject::node;
    if (const std::scoped_lock lock(policy_mutex_); policy_.yielding.contains(peer.uid)) request.yielding = true;
    std::shared_ptr<Grant> granted(new Grant{peer, needs, request.cpus, request.events.size(), request.yielding,
                                             std::move(rights.barred_cpus), std::move(reservation),
                                             engine_.acquire(request)});
    want_reviews(true);
    return granted;
}

std::pair<Token, std::shared_ptr<Grant>> LeaseTable::acquire(const Peer& peer, LeaseRequest request,
                                                             UserQuota::Reservation reservation) {
    Token token{};
    if (::getentropy(token.data(), sizeof token) != 0) throw_errno("cannot draw a token for the lease");
    const std::scoped_lock lock(mutex_);
    return *grants_.emplace(token, grant(peer, std::move(request), std::move(reservation))).first;
}

std::shared_ptr<Grant> LeaseTable::find(const Token& token, uid_t uid) {
    const std::scoped_lock lock(mutex_);
    const auto found = grants_.find(token);
    if (found == grants_.end() || found->second->owner.uid != uid) throw Error(refusal::unknown_lease);
    return found->second;
}

std::shared_ptr<Grant> LeaseTable::exchange(const Token& token, uid_t uid, LeaseRequest request,
                                            UserQuota::Reservation reservation) {
    const std::scoped_lock lock(mutex_);
    const auto old = find(token, uid);
    end(*old, {MissingCode::released});
    return grants_[token] = grant(old->owner, std::move(request), std::move(reservation));
}

void LeaseTable::release(const Token& token) noexcept {
    const std::scoped_lock lock(mutex_);
    if (const auto removed = grants_.extract(token)) end(*removed.mapped(), {MissingCode::released});
    if (grants_.empty()) want_reviews(false);
}

std::size_t LeaseTable::slot_count() {
    const std::scoped_lock lock(mutex_);
    std::size_t slots = 0;
    for (const auto& [token, grant] : grants_) slots += grant->slot_count();
    return slots;
}

void LeaseTable::set_policy(Policy policy) {
    {
        const std::scoped_lock lock(policy_mutex_);
        if (policy.engine != policy_.engine) log_service("the policy's new engine takes effect at the next start");
        policy_ = std::move(policy);
    }
    review();
}

void LeaseTable::review() {
    const std::scoped_lock lock(mutex_);
    want_reviews(false);
    // Rights take several files to look up, and one process may have thousands of leases.
    std::map<Peer, Rights> known;
    revoke_refused([&](Grant& grant) {
        if (!known.contains(grant.owner)) known.emplace(grant.owner, rights_of(grant.owner));
        const Rights& rights = known.at(grant.owner);
        check_rights(rights, grant.needs, grant.cpus, engine_.node());
        grant.barred_cpus = rights.barred_cpus;
        want_reviews(true);
    });
}

void LeaseTable::revoke_refused(const std::function<void(Grant&)>& check) {
    for (const auto& [token, grant] : grants_) {
        try {
            if (!grant->ended) check(*grant);
        } catch (const Error& refusal) {
            end(*grant, MissingCause::revoked_by(refusal));
            log_client("revoked", grant->owner.uid, grant->owner.pid, refusal.what());
        }
    }
}

// Reviews stop with the last lease, so that an idle daemon never wakes.
void LeaseTable::want_reviews(bool wanted) {
    constexpr std::chrono::seconds review_period(10);
    if (std::exchange(review_scheduled_, wanted) == wanted) return;
    schedule_review_(wanted ? std::optional(std::chrono::steady_clock::now() + review_period) : std::nullopt);
}

}  // namespace pmugate::daemon
