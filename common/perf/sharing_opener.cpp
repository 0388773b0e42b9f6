#include "common/perf/sharing_opener.hpp"

#include "common/model/refusals.hpp"
#include "common/perf/pmu_table.hpp"

namespace pmugate::perf {
namespace {

/// The most events that one lease may have on a PMU and CPU. It bounds the descriptors that all users can take.
constexpr std::size_t most_events_in_place = 32;

}  // namespace

bool SharingOpener::grant() {
    std::vector<PlacePlan> plans;
    for (auto& [where, events] : on_cpus_) {
        for (; events.size() > most_events_in_place; events.pop_back())
            events.back().mark_missing("no room", MissingCode::no_room);
        // A group whose CPU has been offline never counts again.
        SharedGroups& running = table_.by_place[where];
        std::erase_if(running, [](const auto& group) {
            return group->failure(0, true).value_or(ReadProblem::unreadable) == ReadProblem::unreadable;
        });
        plans.push_back(running.empty() ? PlacePlan{.fresh = events} : choose_plan(events, where.second, running));
    }

    bool takes_turns = false;
    for (auto plan = plans.begin(); const auto& [where, events] : on_cpus_) {
        const auto& [kept, fresh, misfits, shared, is_full] = *plan++;
        for (const auto& group : std::exchange(table_.by_place[where], kept)) {
            if (std::ranges::count(kept, group) != 0) continue;
            table_.close(*group);
            for (const LeaseRequest* loser : group->holders) table_.preempted(loser->owner);
        }
        for (const auto& [wanted, group] : shared) {
            const auto member = std::ranges::find(group->events, wanted->event) - group->events.begin();
            for (PerfSlot* slot : wanted->slots) slot->terms.push_back({hold(group), static_cast<std::size_t>(member)});
        }
        for (const WantedEvent& wanted : misfits)
            wanted.mark_missing("no room", is_watchdogs(wanted.event) ? MissingCode::kernel_holds
                                           : request_.yielding        ? MissingCode::yielded
                                                                      : MissingCode::no_room);
        // Beside other leases' groups, skip `group_limit`: its pinned trial would push them off the counters.
        const std::size_t before = held_.size();
        open_groups(fresh, {.cpu = where.second}, kept.empty() ? group_limit(fresh, where.second) : fresh.size());
        takes_turns |= held_.size() > before + 1;
    }
    return takes_turns;
}

bool SharingOpener::is_watchdogs(const PerfEvent& event) const {
    return event.pmu->kind == PerfPmu::Kind::core && event.config == cycles_event(family_.vendor) &&
           kernel_.has_watchdog();
}

SharingOpener::PlacePlan SharingOpener::choose_plan(std::span<const WantedEvent> events, int cpu,
                                                    const SharedGroups& running) {
    PlacePlan plan = plan_beside(events, cpu, running);
    if (plan.misfits.empty() && !plan.is_full) return plan;
    // Among yielding leases, only a group that has outlived the lease that it was made for gives way.
    SharedGroups firm = running;
    std::erase_if(firm, [&](const auto& group) {
        return group->yields() && (!request_.yielding || group->opened_for == nullptr);
    });
    if (firm.empty()) return {.fresh = {events.begin(), events.end()}};
    if (PlacePlan other = plan_beside(events, cpu, firm);
        std::pair(other.misfits.size(), other.is_full) < std::pair(plan.misfits.size(), plan.is_full))
        plan = std::move(other);
    // Refuse only for events that would fit without the other leases, and that the watchdog does not displace.
    const auto blamed = [&](const PlacePlan& of) {
        return std::ranges::count_if(of.misfits, [&](const WantedEvent& each) { return !is_watchdogs(each.event); });
    };
    if (request_.yielding || blamed(plan) <= blamed(plan_beside(events, cpu, {}))) return plan;
    const LeaseOwner& holder = (*std::ranges::find_if_not(firm.front()->holders, &LeaseRequest::yielding))->owner;
    throw Error(
        refusal::counters_busy, {static_cast<std::uint64_t>(cpu)},
        fmt::format("the PMU '{}' is held by uid {} (pid {})", events.front().event.pmu->name, holder.uid, holder.pid));
}

SharingOpener::PlacePlan SharingOpener::plan_beside(std::span<const WantedEvent> events, int cpu, SharedGroups kept) {
    PlacePlan plan{std::move(kept)};
    std::vector<PerfEvent> together;
    if (const PerfEvent cycles{events.front().event.pmu, cycles_event(family_.vendor)}; is_watchdogs(cycles))
        together.push_back(cycles);
    for (const auto& group : plan.kept) together.insert(together.end(), group->events.begin(), group->events.end());
    const std::size_t taken = together.size();
    std::vector<const WantedEvent*> own;
    for (const WantedEvent& wanted : events) {
        if (auto group = group_to_share(wanted.event, events, plan.kept)) {
            plan.shared.emplace_back(&wanted, std::move(group));
            continue;
        }
        own.push_back(&wanted);
        together.push_back(wanted.event);
    }
    // A lease that only shares must still not take turns with a yielding one's events.
    if (own.empty() &&
        (request_.yielding || plan.kept.size() == 1 || std::ranges::none_of(plan.kept, &SharedGroup::yields)))
        return plan;
    const auto& fits = fitting(together, cpu);
    plan.is_full = std::count(fits.begin(), fits.end() - std::ssize(own), false) != 0;
    for (std::size_t n = 0; n < own.size(); ++n)
        (fits[taken + n] && !plan.is_full ? plan.fresh : plan.misfits).push_back(*own[n]);
    return plan;
}

// Returns the running group that can serve one of a lease's events, or null. A group can be closed only whole, so a
// lease that does not yield must not keep a yielding one's other events on the counters. Leases that ask for the same
// events find the same group, as their totals must agree.
std::shared_ptr<SharedGroup> SharingOpener::group_to_share(const PerfEvent& event, std::span<const WantedEvent> events,
                                                           const SharedGroups& groups) const {
    const auto is_wanted = [&](const PerfEvent& member) {
        return std::ranges::count(events, member, &WantedEvent::event) != 0;
    };
    std::shared_ptr<SharedGroup> found;
    for (const auto& group : groups) {
        const auto has = [&](const PerfEvent& each) { return std::ranges::count(group->events, each) != 0; };
        // Top-down metrics count only in the group of their slots.
        const auto goes_along = [&](const WantedEvent& other) {
            return other.event.role == PerfEvent::Role::plain || has(other.event);
        };
        if (!has(event) || (event.role != PerfEvent::Role::plain && !std::ranges::all_of(events, goes_along))) continue;
        if (request_.yielding) return group;
        if (!group->yields() || std::ranges::all_of(group->events, is_wanted)) found = group;
    }
    return found;
}

// Tells for each event whether it has a counter beside the earlier ones that do. The kernel answers that when they join
// one group, which is never enabled and so disturbs no count.
const std::vector<bool>& SharingOpener::fitting(const std::vector<PerfEvent>& events, int cpu) {
    for (const auto& [tried, fits] : trials_)
        if (tried == events) return fits;
    // AMD's uncore driver accepts a group of any size.
    std::size_t counters = SIZE_MAX;
    for (const Unit& unit : family_.units)
        if (unit.perf_pmu.starts_with("amd_") && events.front().pmu->name.starts_with(unit.perf_pmu))
            counters = unit.counters.size();

    EventGroup trial(kernel_, {.cpu = cpu});
    std::vector<bool> fits;
    for (const PerfEvent& event : events) {
        // A metric follows its slots, and takes no counter. An event that is refused even alone takes none either.
        const bool is_metric = event.role == PerfEvent::Role::metric;
        fits.push_back(is_metric ? fits.back()
                                 : trial.size() < counters &&
                                       (trial.add(event) || !EventGroup(kernel_, {.cpu = cpu}).add(event)));
    }
    return trials_.emplace_back(events, std::move(fits)).second;
}

std::shared_ptr<Source> SharingOpener::source_of(std::shared_ptr<EventGroup> group) {
    const auto shared = std::make_shared<SharedGroup>();
    for (std::size_t member = 0; member < group->size(); ++member) shared->events.push_back(group->event(member));
    table_.by_place[{group->event(0).pmu->type, group->place().cpu}].push_back(shared);
    shared->opened_for = &request_;
    shared->reader = std::make_unique<GroupReader>(std::move(group), shared->problems);
    return hold(shared);
}

std::shared_ptr<Source> SharingOpener::hold(const std::shared_ptr<SharedGroup>& group) {
    std::shared_ptr<Source>& view = views_[group.get()];
    if (view) return view;
    held_.emplace_back(group)->holders.push_back(&request_);
    return view = std::make_shared<GroupView>(group);
}

}  // namespace pmugate::perf
