#include "client/markers/markers.hpp"

#include <algorithm>
#include <cerrno>
#include <exception>
#include <mutex>

#include "client/base/log.hpp"
#include "client/base/signals.hpp"
#include "client/markers/group_switcher.hpp"
#include "client/markers/marker_lease.hpp"
#include "client/markers/thread_registry.hpp"
#include "client/markers/threads_stopped.hpp"

namespace pmugate::markers {
namespace {

MarkerContext context_for(const std::shared_ptr<measure::Measurement>& measurement, int first_group,
                          const Descriptor& launchers, bool rdpmc) {
    MarkerContext context{measurement, first_group, DomainMap(*measurement)};
    context.wants_rdpmc = rdpmc;
    context.store = launchers ? std::make_shared<RegionStore>(launchers)
                              : std::make_shared<RegionStore>(SharedTable::create_file());
    const RegionStore::Run& run = context.store->run();
    const std::string node_address(run.node_store.begin(), std::ranges::find(run.node_store, '\0'));
    if (!node_address.empty()) {
        const Descriptor file = SharedTable::open_file(node_address.c_str());
        if (file) context.node_store = std::make_shared<RegionStore>(file);
        if (!file) context.store->run().lacks_node_store = 1;
    }
    const bool joins = run.launchers_lease != 0 && measurement->backend().mode() == backends::Mode::daemon &&
                       run.launchers_cpus == hash_of_cpus(measurement->cpus());
    context.lease = joins ? run.launchers_lease.load() : context.store->add_lease();
    return context;
}

}  // namespace

/// Holds one process's lease and threads from Init to Close, and gives a forked child threads of its own.
class Markers::State {
public:
    State(const std::shared_ptr<measure::Measurement>& measurement, int first_group, const Descriptor& launchers,
          bool rdpmc)
        : has_launcher(launchers), context_(context_for(measurement, first_group, launchers, rdpmc)) {
        const SignalsBlocked blocked;
        switcher_.emplace(context_, lease_.emplace(context_));
        context_.session = context_.store->begin_session();
        try {
            begin();
        } catch (const std::exception&) {
            threads_.load()->for_each([](MarkerThread& thread) { thread.close({}); });
            delete threads_;
            end();
            throw;
        }
    }

    ~State() {
        if (threads_.load()->is_inherited()) {
            leave_untouched(threads_);
            return;
        }
        try {
            if (lease_ && created_by_this_process()) close();
        } catch (const std::exception& failure) {
            warn_once(failure.what());
        }
        delete threads_;
    }

    /// Runs `action` on the calling thread's state.
    template <typename Action>
    auto on_this_thread(const Action& action) {
        MarkerThread& thread = threads().this_thread();
        return thread.locked([&] { return action(thread); });
    }

    /// Runs `action` with the calling thread's state, under the `SharedLease`'s lock.
    template <typename Action>
    auto exclusively(const Action& action) {
        const SignalsBlocked blocked;
        if (!lease_) throw Error(EFAULT, "the markers are closed");
        MarkerThread& own = threads().this_thread();
        const std::lock_guard lock(shared().lock);
        own.shared().call.resume();  // in case a process died while it had the threads stopped
        return action(own);
    }

    void next_group(MarkerThread& own, bool in_team) { switcher_->next_group(threads(), own, in_team); }
    void switch_to(MarkerThread& own, int group) { switcher_->switch_to(threads(), own, group); }

    void follow_switch() {
        if (lease_ && !lease_->is_current()) exclusively([&](MarkerThread&) { lease_->follow(); });
    }

    void renew(MarkerThread& own) {
        if (created_by_this_process() && !lease_->review(false))
            switch_to(own, std::max(context_.measurement->active(), context_.first_group));
    }

    CollectedRegions collect(MarkerThread& own, bool closes) {
        const ThreadsStopped stopped(context_, own.shared());
        in_use = in_use || (closes && stopped.any_in_call);
        if (closes) {
            threads().refuse_new_threads();
            threads().for_each([&](MarkerThread& thread) {
                thread.leave_short_path();
                if (!thread.shared().call.is_in_call()) thread.close("it was still open when the markers were closed");
            });
        }
        lease_->review(closes && !in_use && created_by_this_process());
        return collect_regions(context_, context_.session.number);
    }

    CollectedRegions close() {
        auto collected = exclusively([&](MarkerThread& own) {
            auto all = collect(own, true);
            if (!in_use) own.stop_holding();
            return all;
        });
        if (created_by_this_process()) end();
        return collected;
    }

    void note_interruption() noexcept {
        if (threads_.load()->is_inherited()) return;
        if (MarkerThread* own = threads_.load()->this_thread_if_known()) own->shared().call.note_interruption();
    }

    void end_session() {
        if (!std::exchange(session_ended_, true)) context_.store->end_session(context_.session.number);
    }

    bool created_by_this_process() const { return !process_.is_inherited(); }

    bool take_new_calls() const { return context_.has_new_calls->exchange(false); }

    const bool has_launcher;
    bool in_use = false;

private:
    SharedLease& shared() const { return context_.store->lease(context_.lease); }

    void begin() {
        {
            const std::lock_guard lock(shared().lock);
            if (shared().group == 0) return lease_->take(context_.first_group);
            // A program that runs beside others joins them; one that follows them begins with the first group.
            const bool alone = context_.session.others.empty();
            if (lease_->follow() && (!alone || context_.measurement->active() == context_.first_group)) return;
        }
        exclusively([&](MarkerThread& own) { switch_to(own, context_.first_group); });
    }

    void end() {
        end_session();
        if (in_use) return;
        context_.measurement->release();
        switcher_.reset();
        lease_.reset();
        context_.measurement.reset();
    }

    ThreadRegistry& threads() {
        ThreadRegistry* current = threads_.load(std::memory_order_acquire);
        return current->is_inherited() ? adopt_after_fork() : *current;
    }

    /// Gives a forked child a new registry. It has none of the parent's threads, and open regions stay the parent's.
    [[gnu::noinline]] ThreadRegistry& adopt_after_fork() {
        const SignalsBlocked blocked;
        // The child's first thread to come does the work. A lock is no use, as it could be inherited while held.
        if (adopted_by_.exchange(process_generation()) == process_generation()) {
            while (threads_.load()->is_inherited()) ::sched_yield();
            return *threads_;
        }
        if (lease_ && context_.measurement->backend().mode() != backends::Mode::daemon) {
            context_.lease = context_.store->add_lease();
            lease_->publish_own_copy();
        }
        leave_untouched(threads_.exchange(new ThreadRegistry(context_)));
        return *threads_;
    }

    MarkerContext context_;
    std::optional<MarkerLease> lease_;  ///< this and the next are empty once the markers are closed
    std::optional<GroupSwitcher> switcher_;
    std::atomic<ThreadRegistry*> threads_{new ThreadRegistry(context_)};
    const ProcessMark process_;
    std::atomic<std::uint32_t> adopted_by_{process_generation()};
    bool session_ended_ = false;
};

Markers::Markers(const std::shared_ptr<measure::Measurement>& measurement, int first_group, const char* store_address,
                 bool rdpmc)
    : state_(std::make_unique<State>(measurement, first_group,
                                     store_address != nullptr ? SharedTable::open_file(store_address) : Descriptor(),
                                     rdpmc)) {}

Markers::~Markers() = default;

void Markers::declare(std::string_view tag, Coverage coverage) {
    state_->on_this_thread([&](MarkerThread& thread) { thread.declare(tag, coverage); });
}

void Markers::start(RegionName name, Coverage coverage) {
    state_->on_this_thread([&](MarkerThread& thread) { thread.start(name, coverage); });
}

void Markers::stop(RegionName name) {
    state_->on_this_thread([&](MarkerThread& thread) { thread.stop(name); });
}

bool Markers::take_new_calls() { return state_->take_new_calls(); }

void Markers::reset(std::string_view tag) {
    state_->on_this_thread([&](MarkerThread& thread) { thread.reset(tag); });
}

std::size_t Markers::depth() {
    return state_->on_this_thread([](MarkerThread& thread) { return thread.shared().depth.load(); });
}

Markers::Totals Markers::totals(std::string_view tag) {
    return state_->on_this_thread([&](MarkerThread& thread) { return thread.totals(tag); });
}

void Markers::next_group(bool in_team) {
    state_->exclusively([&](MarkerThread& own) { state_->next_group(own, in_team); });
}

void Markers::switch_to(int group) {
    state_->exclusively([&](MarkerThread& own) { state_->switch_to(own, group); });
}

void Markers::follow_switch() { state_->follow_switch(); }

void Markers::renew() {
    state_->exclusively([&](MarkerThread& own) { state_->renew(own); });
}

CollectedRegions Markers::collect() {
    return state_->exclusively([&](MarkerThread& own) { return state_->collect(own, false); });
}

CollectedRegions Markers::collect_at_exit() {
    state_->end_session();
    return collect();
}

CollectedRegions Markers::close() { return state_->close(); }
void Markers::note_interruption() noexcept { state_->note_interruption(); }
bool Markers::is_in_use() const { return state_->in_use; }
bool Markers::has_launcher() const { return state_->has_launcher; }
bool Markers::created_by_this_process() const { return state_->created_by_this_process(); }

void report_dropped_calls(const char* store_address, std::string_view cause) noexcept {
    try {
        if (const Descriptor file = store_address != nullptr ? SharedTable::open_file(store_address) : Descriptor())
            RegionStore(file).add_problem(
                {fmt::format("some calls are left out: {}", cause), RegionProblem::Kind::dropped});
    } catch (const std::exception&) {
        // The program has said it on standard error.
    }
}

}  // namespace pmugate::markers
