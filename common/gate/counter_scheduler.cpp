#include "common/gate/counter_scheduler.hpp"

#include <algorithm>
#include <bit>

#include "common/model/refusals.hpp"

namespace pmugate::gate {
namespace {

bool among(const CounterScheduler::Counters& counters, const RunningCounter* counter) {
    return std::ranges::find(counters, counter) != counters.end();
}

}  // namespace

std::size_t count_assigned(std::span<const Assignment> assignments) {
    return static_cast<std::size_t>(
        std::ranges::count_if(assignments, [](const Assignment& each) { return each.encoding; }));
}

/// Returns the first encoding whose box this CPU has, or else the very first.
const EventEncoding& CounterScheduler::first_encoding(const EventRequest& event) const {
    const auto found =
        std::ranges::find_if(event, [&](const EventEncoding& encoding) { return instance_of(encoding) != nullptr; });
    return found != event.end() ? *found : event.front();
}

/// Reads the control registers of a box, once, to learn which of its counters others use.
const CounterScheduler::Unavailable& CounterScheduler::unavailable(const hardware::BoxInstance& instance) {
    const auto [place, is_new] = unavailable_.try_emplace(&instance);
    Unavailable& found = place->second;
    const Unit& unit = registers_.unit(instance.unit);
    for (std::uint8_t n = 0; is_new && n < unit.counters.size(); ++n) {
        // If a counter's `switched_on_by` bits do not read as on, test whether it counts. A hypervisor may hide them.
        if (const MsrBits& wanted = unit.counters[n].switched_on_by;
            wanted.bits != 0 && registers_.read_bits(instance, wanted).value_or(0) == 0 &&
            registers_.stands_still(registers_.count_register(instance, n), cpu_.id))
            found.switched_off |= 1U << n;
        const auto bits = registers_.locate({cpu_.id, instance.unit, instance.box, Field::Role::control, n});
        const RegisterOverride* ours = bits ? pool_.overrides.find(*bits) : nullptr;
        if (!bits || (ours != nullptr && !ours->users.empty())) continue;
        std::uint64_t value = 0;
        const int failure = bits->in.read(value);
        value = (value & bits->mask) >> bits->shift;
        if (failure != 0) {
            found.failed |= 1U << n;
            found.failure = failure;
        } else if (value != 0 && pool_.change_log.held_elsewhere(*bits)) {
            found.other_process |= 1U << n;
        } else if ((value & unit.control.running) != 0) {
            // The odd counter of a pair is the kernel's if the even one is. It has no interrupt bit to show that.
            const bool kernels_pair = n % 2 == 1 && value == unit.control.pair && (found.kernel >> (n - 1) & 1) != 0;
            (kernels_pair || registers_.is_kernels(instance, n, value) ? found.kernel : found.left_running) |= 1U << n;
        }
    }
    return found;
}

std::uint32_t CounterScheduler::free_counters(const Draft& draft, const hardware::BoxInstance& instance) {
    const Unavailable& busy = unavailable(instance);
    std::uint32_t taken =
        busy.kernel | busy.other_process | busy.failed | busy.switched_off | (force_ ? 0 : busy.left_running);
    for (const auto& running : pool_.in_box(instance))
        if (!among(draft.evicted, running.get())) taken |= running->occupied();
    return registers_.node().units[instance.unit].counters & ~taken;
}

CounterScheduler::Box& CounterScheduler::box_of(Draft& draft, const hardware::BoxInstance& instance) {
    if (!draft.boxes.contains(&instance)) draft.boxes[&instance] = {Placement(free_counters(draft, instance))};
    return draft.boxes[&instance];
}

std::vector<CounterScheduler::Need> CounterScheduler::needs_of(const EventEncoding& encoding) const {
    std::vector<Need> needs;
    const auto add = [&](Field::Role role, std::uint8_t index, std::uint64_t value) {
        if (const auto bits = registers_.locate({cpu_.id, encoding.unit, encoding.box, role, index}))
            needs.push_back({*bits, value << bits->shift});
    };
    for (std::uint8_t n = 0; n < max_filters; ++n)
        if (const auto& filter = encoding.filters[n]) add(Field::Role::filter, n, *filter);
    if (registers_.unit(encoding.unit).reading == Reading::topdown) add(Field::Role::control, 0, encoding.control);
    return needs;
}

bool CounterScheduler::can_meet(const Draft& draft, const Need& need, const hardware::BoxInstance& instance) {
    for (const Need& other : draft.reserved)
        if (other.bits.in.devices.data() == need.bits.in.devices.data() &&
            other.bits.in.address == need.bits.in.address)
            return other.value == need.value;
    if (const RegisterOverride* ours = pool_.overrides.find(need.bits))
        return ours->wanted == need.value ||
               std::ranges::all_of(ours->users, [&](const RunningCounter* user) { return among(draft.evicted, user); });
    if (pool_.change_log.held_elsewhere(need.bits)) return false;
    // A filter that is set while somebody else counts in the box may be theirs.
    const Unavailable& busy = unavailable(instance);
    if ((busy.kernel | (force_ ? 0 : busy.left_running)) == 0) return true;
    std::uint64_t value = 0;
    return need.bits.in.read(value) == 0 && ((value & need.bits.mask) == 0 || (value & need.bits.mask) == need.value);
}

/// Places an event with one of its encodings. Returns false, with nothing changed, if that does not fit.
bool CounterScheduler::place(Draft& draft, std::size_t event, const EventEncoding& encoding) {
    const hardware::BoxInstance* instance = instance_of(encoding);
    if (instance == nullptr) return false;
    for (const auto& running : pool_.in_box(*instance)) {
        if (!running->serves(encoding) || among(draft.evicted, running.get())) continue;
        draft.assignments[event] = {&encoding, instance, running->index, running};
        return true;
    }
    auto& [placement, encodings] = box_of(draft, *instance);
    const auto same = std::ranges::find_if(encodings, [&](const EventEncoding* other) { return *other == encoding; });
    const auto ticket = static_cast<int>(same - encodings.begin());
    if (same == encodings.end()) {
        const auto needs = needs_of(encoding);
        const auto met = [&](const Need& need) { return can_meet(draft, need, *instance); };
        if (!std::ranges::all_of(needs, met) || placement.add(encoding.counters, encoding.paired) < 0) return false;
        encodings.push_back(&encoding);
        draft.reserved.insert(draft.reserved.end(), needs.begin(), needs.end());
    }
    draft.assignments[event] = {&encoding, instance, ticket, nullptr};
    return true;
}

/// A search for the cheapest way to place some events. Each costs the index of its encoding, or far more if it gets no
/// counter.
struct CounterScheduler::Search {
    static constexpr std::size_t most_events = 16, unassigned = most_events * max_choices;

    std::span<const std::size_t> events;
    std::array<std::size_t, most_events> path{}, best{};
    std::size_t best_cost = SIZE_MAX;
    int steps_left = 2048;  ///< real groups need a few dozen
};

/// Tries each encoding of the event at `depth`, and no counter at all, and goes on to the next event with each.
void CounterScheduler::explore(Search& search, Draft& draft, std::size_t depth, std::size_t cost) {
    if (cost >= search.best_cost || search.steps_left < 0) return;
    if (depth == search.events.size()) {
        search.best = search.path;
        search.best_cost = cost;
        return;
    }
    const EventRequest& event = *events_[search.events[depth]];
    for (std::size_t n = 0; n < event.size() && cost + n < search.best_cost; ++n, --search.steps_left) {
        const hardware::BoxInstance* instance = instance_of(event[n]);
        if (instance == nullptr) continue;
        Box& box = box_of(draft, *instance);
        const Box box_before = box;
        const std::size_t reserved_before = draft.reserved.size();
        if (!place(draft, search.events[depth], event[n])) continue;
        search.path[depth] = n;
        explore(search, draft, depth + 1, cost + n);
        box = box_before;
        draft.reserved.resize(reserved_before);
    }
    search.path[depth] = Search::unassigned;
    explore(search, draft, depth + 1, cost + Search::unassigned);
}

/// Places the events that have several encodings on this CPU. They are sorted first, so that their order decides no
/// tie.
void CounterScheduler::place_flexible(Draft& draft, std::vector<std::size_t> events) {
    std::ranges::sort(events, [&](std::size_t one, std::size_t other) { return *events_[one] < *events_[other]; });
    for (std::span<const std::size_t> left = events; !left.empty();) {
        Search search{left.first(std::min(left.size(), Search::most_events))};
        if (left.size() < events.size()) search.steps_left = Search::unassigned;
        explore(search, draft, 0, 0);
        for (std::size_t i = 0; i < search.events.size(); ++i) {
            draft.assignments[left[i]] = {};
            if (search.best[i] != Search::unassigned) place(draft, left[i], (*events_[left[i]])[search.best[i]]);
        }
        left = left.subspan(search.events.size());
    }
}

/// Moves a box's events off the counters that microcode may overwrite, if they fit without them.
void CounterScheduler::spare_fragile(const Draft& draft, const hardware::BoxInstance& instance, Box& box) {
    const CoreQuirks& quirks = registers_.unit(instance.unit).quirks;
    if (quirks.fragile == 0 || box.encodings.empty()) return;
    Placement spared(free_counters(draft, instance) & ~quirks.fragile);
    const auto fits = [&](const EventEncoding* encoding) {
        return spared.add(encoding->counters, encoding->paired) >= 0;
    };
    if (std::ranges::all_of(box.encodings, fits) && registers_.read_bits(instance, quirks.spared_by) == 0U)
        box.placement = spared;
}

std::vector<Assignment> CounterScheduler::assign(const Counters& evicted) {
    Draft draft{evicted, std::vector<Assignment>(events_.size())};
    std::vector<std::size_t> flexible;
    for (std::size_t i = 0; i < events_.size(); ++i) {
        if (std::ranges::count_if(*events_[i],
                                  [&](const EventEncoding& encoding) { return instance_of(encoding) != nullptr; }) > 1)
            flexible.push_back(i);
        else
            place(draft, i, first_encoding(*events_[i]));
    }
    place_flexible(draft, std::move(flexible));
    for (auto& [instance, box] : draft.boxes) spare_fragile(draft, *instance, box);
    for (Assignment& each : draft.assignments)
        if (each.encoding != nullptr && !each.shared)
            each.counter = draft.boxes.at(each.instance).placement.counter(each.counter);
    return std::move(draft.assignments);
}

CounterScheduler::Counters CounterScheduler::conflicts() const {
    Counters found;
    const auto add = [&](RunningCounter* running) {
        if (!among(found, running)) found.push_back(running);
    };
    for (const EventRequest* event : events_) {
        for (const EventEncoding& encoding : *event) {
            const hardware::BoxInstance* instance = instance_of(encoding);
            if (instance == nullptr) continue;
            for (const auto& running : pool_.in_box(*instance)) add(running.get());
            for (const Need& need : needs_of(encoding))
                if (const RegisterOverride* ours = pool_.overrides.find(need.bits))
                    std::ranges::for_each(ours->users, add);
        }
    }
    return found;
}

CounterScheduler::Counters CounterScheduler::fewest_to_evict(Counters candidates) {
    const std::size_t best = count_assigned(assign(candidates));
    if (best <= count_assigned(assign())) return {};
    for (std::size_t i = candidates.size(); i-- > 0;) {
        Counters fewer = candidates;
        fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
        if (count_assigned(assign(fewer)) >= best) candidates = std::move(fewer);
    }
    return candidates;
}

bool CounterScheduler::is_unpopulated(const EventRequest& event) const {
    const EventEncoding& encoding = first_encoding(event);
    const auto& boxes = registers_.node().units[encoding.unit].boxes;
    const auto is_here = [&](std::uint16_t box) {
        return registers_.find_instance(encoding.unit, box, cpu_) != nullptr;
    };
    return !is_here(encoding.box) && std::ranges::binary_search(boxes, encoding.box) &&
           std::ranges::any_of(boxes, is_here);
}

MissingCause CounterScheduler::why_unassigned(const EventRequest& event, bool yielding) {
    const EventEncoding& encoding = first_encoding(event);
    const Unit& unit = registers_.unit(encoding.unit);
    const UnitPresence& presence = registers_.node().units[encoding.unit];
    const hardware::BoxInstance* instance = instance_of(encoding);
    if (presence.counters == 0) return {MissingCode::unit_absent, {encoding.unit}};
    if (instance == nullptr || (encoding.counters & presence.counters) == 0)
        return {MissingCode::no_such_counter, {encoding.unit}};

    const Unavailable& busy = unavailable(*instance);
    const std::uint32_t wanted = encoding.counters | (encoding.paired ? encoding.counters << 1 : 0);
    const auto first_of = [&](std::uint32_t counters) {
        return static_cast<std::size_t>(std::countr_zero(counters & wanted));
    };
    const auto cause = [&](MissingCode code, std::uint32_t counters) {
        return MissingCause{code, {encoding.unit, instance->box, first_of(counters)}};
    };
    if ((busy.failed & wanted) != 0) return cause_of(busy.failure);
    if ((busy.switched_off & wanted) != 0) return {MissingCode::switched_off};
    if ((busy.other_process & wanted) != 0) {
        // Nearly every group has the fixed counters, so refusing for them would let no two processes share a CPU.
        if (yielding || (unit.scope == Scope::thread && unit.control.event == 0))
            return cause(MissingCode::other_process, busy.other_process);
        throw Error(refusal::held_in_direct_mode, {static_cast<std::uint64_t>(cpu_.id)},
                    counter_name(unit.counters[first_of(busy.other_process)], instance->box));
    }
    if ((busy.left_running & wanted) != 0 && !force_) return cause(MissingCode::left_running, busy.left_running);
    if ((busy.kernel & wanted) != 0) return cause(MissingCode::kernel_holds, busy.kernel);
    return {MissingCode::no_room, {encoding.unit}};
}

}  // namespace pmugate::gate
