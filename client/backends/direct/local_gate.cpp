#include "client/backends/direct/local_gate.hpp"

#include <cerrno>

#include "client/backends/refusal_text.hpp"
#include "common/base/descriptor_table.hpp"
#include "common/model/rights.hpp"

namespace pmugate::backends {

LocalGate::LocalGate(const hardware::Discovery& discovery, const DirectPaths& paths)
    : interprocess_lock_(discovery, paths), gate_(discovery, interprocess_lock_, *this) {
    check_site_lock();
}

void LocalGate::check_site_lock() {
    with_refusals_in_words([] { model::check_site_lock(::getuid()); });
}

void LocalGate::end_leases_if_site_locked() {
    try {
        model::check_site_lock(::getuid());
    } catch (const Error& refusal) {
        const std::scoped_lock lock(leases_mutex_);
        for (const auto& lease : leases_) lease->end(MissingCause::revoked_by(refusal));
    }
}

LocalGate::~LocalGate() { shut_down(); }

void LocalGate::refuse_child() {
    throw Error(ENOTSUP, "in direct mode a forked child cannot use its parent's counters; run pmugated for that");
}

void LocalGate::refuse_closed() {
    throw Error(EBADF, "the program has closed the devices of direct mode; close only descriptors that you opened");
}

std::shared_ptr<Lease> LocalGate::acquire(LeaseRequest request) {
    check_usable();
    check_site_lock();
    if (!descriptors_.all_intact()) refuse_closed();
    const std::scoped_lock lock(acquire_mutex_);
    if (shut_) throw Error(ESHUTDOWN, "the process is ending, and has given its counters back");
    if (!timer_thread_)
        timer_thread_.emplace([this] {
            // The thread gets its own table of descriptors. Sharing one would slow every system call of the program.
            isolate_descriptors(0, descriptors_.numbers());
            timer_has_descriptors_.count_down();
            run_timer_until_shut_down();
            // Ends the leases here, as this thread's descriptors outlast whatever the program closes. `leases_` cannot
            // change, since `shut_down` holds `acquire_mutex_`.
            if (descriptors_.all_intact())
                for (const auto& lease : leases_) lease->end({MissingCode::released});
        });
    timer_has_descriptors_.wait();
    interprocess_lock_.recover(gate_);
    request.owner = {::getuid(), ::getpid()};
    std::shared_ptr<Lease> lease = with_refusals_in_words([&] { return gate_.acquire(request); });
    const std::scoped_lock list_lock(leases_mutex_);
    return *leases_.insert(std::move(lease)).first;
}

void LocalGate::release(const std::shared_ptr<Lease>& lease) noexcept {
    if (has_lost_descriptors()) return shut_down();
    const std::scoped_lock lock(acquire_mutex_, leases_mutex_);
    if (leases_.erase(lease) != 0) lease->end({MissingCode::released});
}

void LocalGate::shut_down() noexcept {
    if (process_.is_inherited()) return;
    const std::scoped_lock lock(acquire_mutex_);
    {
        const std::scoped_lock timer(timer_mutex_);
        shut_ = true;
    }
    timer_changed_.notify_one();
    timer_thread_.reset();
    // Ending a lease writes to the devices, so where their descriptors are gone it is kept for ever.
    if (descriptors_.all_intact()) leases_.clear();
}

void LocalGate::leave_to_parent() noexcept {
    if (descriptors_.all_intact()) interprocess_lock_.disown();
}

void LocalGate::schedule(std::optional<std::chrono::steady_clock::time_point> due) {
    const std::scoped_lock lock(timer_mutex_);
    due_ = due;
    timer_changed_.notify_one();
}

void LocalGate::run_timer_until_shut_down() noexcept {
    for (std::unique_lock lock(timer_mutex_); !shut_;) {
        const auto due = due_;
        if (!due) {
            timer_changed_.wait(lock);
        } else if (std::chrono::steady_clock::now() < *due) {
            timer_changed_.wait_until(lock, *due);
        } else {
            due_.reset();
            lock.unlock();
            try {
                end_leases_if_site_locked();
                gate_.on_timer();
            } catch (const std::exception&) {
                // The next checked read finds the counters overdue, and checks them itself.
            }
            lock.lock();
        }
    }
}

}  // namespace pmugate::backends
