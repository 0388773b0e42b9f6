#include "client/markers/marker_lease.hpp"

#include <cerrno>

#include "client/base/log.hpp"

namespace pmugate::markers {

MarkerLease::MarkerLease(MarkerContext& context) : context_(context), measurement_(*context.measurement) {
    try {
        if (measurement_.state() == measure::Measurement::State::running) measurement_.stop();
    } catch (const Error& lost) {
        warn_once(lost.what());
    }
    measurement_.release();
    add_signatures();
    if (measurement_.backend().mode() == backends::Mode::daemon) measurement_.take_leases_from(this);
}

MarkerLease::~MarkerLease() { measurement_.take_leases_from(nullptr); }

void MarkerLease::add_signatures() {
    for (int group = static_cast<int>(context_.signatures.size()); group < measurement_.group_count(); ++group)
        context_.signatures.push_back(GroupLayout::signature_of(measurement_, group, context_.first_group));
}

std::unique_ptr<Lease> MarkerLease::acquire(const LeaseRequest& request) {
    backends::Backend& daemon = measurement_.backend();
    if (!exchanges_) return daemon.join(shared().ticket, nullptr);
    try {
        if (shared().ticket != LeaseTicket{}) return daemon.join(shared().ticket, &request);
    } catch (const Error& error) {
        // The lease has ended with its owner, or with the daemon.
        if (error.code() != ESTALE) throw;
    }
    owned_ = daemon.acquire(request);
    shared().ticket = owned_->ticket();
    return daemon.join(shared().ticket, nullptr);
}

void MarkerLease::run_measurement(int group) {
    // The first process to use a group decides on its substitutes, for the whole run.
    const std::uint64_t signature = context_.signatures.at(static_cast<std::size_t>(group));
    RegionStore& store = *context_.store;
    auto known = store.find_group(signature);
    do {
        if (known.offset != 0) measurement_.keep_substitution(group, known.substitution);
        measurement_.release();
        measurement_.switch_to(group, Subject::markers);
        if (known.offset == 0)
            store.group(GroupLayout::of(measurement_, group, context_.first_group, measurement_.substitution(group)));
    } while (known.offset == 0 &&
             (known = store.find_group(signature)).substitution != measurement_.substitution(group));
    group_ = known.offset;
    const auto& problems = measurement_.problems();
    for (; passed_problems_ < problems.size(); ++passed_problems_)
        context_.store->add_problem({problems[passed_problems_], RegionProblem::Kind::note, !is_silenced()});
}

bool MarkerLease::follow() {
    if (std::exchange(epoch_, shared().epoch) == shared().epoch) return measurement_.lease() != nullptr;
    measurement_.abandon();
    const int group = shared().group != 0 ? context_.group_with(context_.store->layout(shared().group).signature) : -1;
    try {
        exchanges_ = false;
        if (group >= 0) run_measurement(group);
    } catch (const Error&) {
        // Whoever needs the counters takes them anew, and is told why that fails.
    }
    return measurement_.lease() != nullptr;
}

void MarkerLease::take(int group) {
    add_signatures();
    exchanges_ = true;
    run_measurement(group);
    // The daemon's leases are all one source of totals, as they share their counters, whoever holds them.
    source_ =
        measurement_.backend().mode() == backends::Mode::daemon ? 0 : monotonic_now() << 22 ^ std::uint64_t(::getpid());
    publish();
}

void MarkerLease::publish() {
    shared().group = group_;
    shared().source = source_;
    shared().checked_until = 0;
    epoch_ = ++shared().epoch;
}

bool MarkerLease::review(bool stop) {
    if (!follow()) return context_.invalidate_unchecked(), false;
    try {
        const std::uint64_t began_at = monotonic_now();
        // The measurement's warnings are dropped, as the store gets those causes that concern the regions.
        const ScopedSilence silence;
        if (stop && measurement_.state() == measure::Measurement::State::running)
            measurement_.stop();
        else
            measurement_.lost_slots();
        passed_problems_ = measurement_.problems().size();
        context_.invalidate_disturbed(shared().group, measurement_.lease()->missing_reasons());
        shared().note_check(began_at);
        for (std::string& caveat : measurement_.lease()->caveats()) context_.store->add_problem({std::move(caveat)});
    } catch (const Error& error) {
        warn_once(error.what());
        context_.invalidate_unchecked();
        // A read that was only put off leaves the counters intact.
        return error.code() == EAGAIN;
    }
    return true;
}

}  // namespace pmugate::markers
