#include "client/markers/thread_registry.hpp"

#include <algorithm>
#include <cerrno>

#include "client/base/signals.hpp"

namespace pmugate::markers {

/// The key of each thread's `Memberships`. Unlike a thread_local, its value survives until exit handlers call markers.
pthread_key_t ThreadRegistry::thread_key() {
    static const pthread_key_t only = [] {
        pthread_key_t created{};
        if (::pthread_key_create(&created, on_thread_exit) != 0) throw Error(EAGAIN, "no thread-local key is left");
        return created;
    }();
    return only;
}

void ThreadRegistry::on_thread_exit(void* value) noexcept {
    auto* memberships = static_cast<Memberships*>(value);
    // What a child has inherited is the parent's to finish.
    if (memberships->process.is_inherited()) return leave_untouched(memberships);
    const SignalsBlocked blocked;
    for (const auto& [registry, thread] : memberships->all) thread->close_at_exit();
    delete memberships;
}

/// Finds or makes the calling thread's state for this registry, and puts it last in the thread's `Memberships`.
MarkerThread& ThreadRegistry::enrol() {
    const SignalsBlocked blocked;
    auto* memberships = static_cast<Memberships*>(::pthread_getspecific(key_));
    if (memberships != nullptr && !memberships->process.is_inherited()) {
        auto& all = memberships->all;
        if (const auto known = std::ranges::find(all, id_, &Memberships::Membership::registry); known != all.end()) {
            std::iter_swap(known, all.end() - 1);
            return *all.back().thread;
        }
    } else if (memberships != nullptr) {
        leave_untouched(std::exchange(memberships, nullptr));
        ::pthread_setspecific(key_, nullptr);
    }

    std::vector<Memberships::Membership> kept;
    if (memberships != nullptr) {
        for (auto& membership : memberships->all) {
            if (membership.thread->is_closed())
                membership.thread->retire();
            else
                kept.push_back(std::move(membership));
        }
        delete memberships;
        ::pthread_setspecific(key_, nullptr);
    }
    const auto remember = [&] {
        if (!kept.empty()) ::pthread_setspecific(key_, new Memberships{std::move(kept)});
    };
    try {
        const std::lock_guard lock(context_.store->lease(context_.lease).lock);
        if (closed_) throw Error(EFAULT, "{}", called_during_close);
        const auto thread = std::make_shared<MarkerThread>(context_);
        // Ended threads are dropped only when the list is full, so that a first call takes constant time on average.
        if (threads_.size() == threads_.capacity()) std::erase_if(threads_, [](const auto& t) { return t.expired(); });
        threads_.push_back(thread);
        kept.push_back({id_, thread});
        remember();
        return *thread;
    } catch (const std::exception& failure) {
        context_.store->add_problem({failure.what(), RegionProblem::Kind::dropped, true});
        remember();
        throw;
    }
}

void ThreadRegistry::for_each(const std::function<void(MarkerThread&)>& action) {
    for (const auto& each : threads_)
        if (const auto thread = each.lock()) action(*thread);
}

}  // namespace pmugate::markers
