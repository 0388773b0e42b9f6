#include "client/backends/daemon/unit_map.hpp"

#include <algorithm>

#include "client/backends/refusal_text.hpp"
#include "common/model/node_message.hpp"
#include "common/model/refusals.hpp"

namespace pmugate::backends {
namespace {

constexpr std::string_view other_release = "pmugated is of another release than this client";

bool is_same_unit(const Unit& ours, wire::Node::Unit::Reader theirs) {
    return ours.name == theirs.getName().cStr() && static_cast<Scope>(theirs.getScope()) == ours.scope &&
           (ours.core_kind == CoreKind::any || static_cast<CoreKind>(theirs.getCoreKind()) == ours.core_kind);
}

/// The index of the first of a list's first `most` items that `matches`, or -1.
template <typename List, typename Predicate>
int index_in(const List& list, std::size_t most, Predicate matches) {
    for (unsigned n = 0; n < list.size() && n < most; ++n)
        if (matches(list[n])) return static_cast<int>(n);
    return -1;
}

}  // namespace

UnitMap::UnitMap(wire::Node::Reader daemons, const Family* family) : node_(decode_node(daemons)) {
    if (family == nullptr) family = find_family(daemons.getFamily().cStr());
    if (family != nullptr) node_.family = family;
    const std::vector<UnitPresence> their_units = std::exchange(node_.units, {});
    for (std::uint16_t ours = 0; std::cmp_less(ours, node_.family->units.size()); ++ours) {
        const Unit& unit = node_.family->units[ours];
        for (std::uint16_t theirs = 0; std::cmp_less(theirs, their_units.size()); ++theirs) {
            const auto other = daemons.getUnits()[theirs];
            if (!is_same_unit(unit, other)) continue;
            Link& link = links_.emplace_back(Link{ours, theirs});
            for (const Counter& counter : unit.counters)
                link.counters.push_back(index_in(other.getCounterNames(), 32, [&](capnp::Text::Reader name) {
                    return counter.name == name.cStr();
                }));
            for (const Filter& filter : unit.filters)
                link.filters.push_back(index_in(other.getFilterAddresses(), max_filters,
                                                [&](std::uint32_t address) { return filter.address == address; }));
        }
        node_.units.push_back(presence_of(ours, their_units));
    }
}

UnitPresence UnitMap::presence_of(std::uint16_t unit, const std::vector<UnitPresence>& theirs) const {
    const Unit& described = node_.family->units[unit];
    UnitPresence presence{.conversions = std::vector<Conversion>(described.counters.size())};
    std::string absence = fmt::format("{}, and does not know them", other_release);
    for (const Link& link : links_) {
        if (link.ours != unit) continue;
        const UnitPresence& other = theirs[link.theirs];
        if (other.counters == 0) absence = other.absence;
        // A sum over only the boxes that this client knows would pass for the whole.
        if (!other.boxes.empty() && other.boxes.back() >= described.boxes) {
            absence = fmt::format("{}, and finds more of their boxes than this client knows", other_release);
            continue;
        }
        for (std::size_t n = 0; n < link.counters.size(); ++n) {
            const auto index = static_cast<std::size_t>(link.counters[n]);
            if (index >= other.conversions.size() || (other.counters >> index & 1) == 0) continue;
            presence.counters |= 1U << n;
            presence.conversions[n] = other.conversions[index];
            presence.boxes = other.boxes;
            presence.by_perf = other.by_perf;
        }
    }
    if (presence.counters == 0) presence.absence = std::move(absence);
    return presence;
}

bool UnitMap::Link::is_partial() const {
    return std::ranges::count(counters, -1) + std::ranges::count(filters, -1) != 0;
}

std::size_t UnitMap::Link::our_counter(std::uint64_t their_counter) const {
    const auto is_it = [&](int index) { return std::cmp_equal(index, their_counter); };
    return static_cast<std::size_t>(std::ranges::find_if(counters, is_it) - counters.begin());
}

EventEncoding UnitMap::Link::to_daemon(const EventEncoding& encoding) const {
    EventEncoding sent{theirs, encoding.box, 0, encoding.control, {}, encoding.paired};
    for (std::size_t n = 0; n < counters.size(); ++n)
        if ((encoding.counters >> n & 1) != 0 && counters[n] >= 0) sent.counters |= 1U << counters[n];
    for (std::size_t n = 0; n < max_filters; ++n) {
        if (!encoding.filters[n]) continue;
        if (n < filters.size() && filters[n] >= 0)
            sent.filters.at(static_cast<std::size_t>(filters[n])) = encoding.filters[n];
        else
            sent.counters = 0;
    }
    return sent;
}

EventRequest UnitMap::to_daemon(const EventRequest& event) const {
    EventRequest sent;
    for (const EventEncoding& encoding : event)
        for (const Link& link : links_)
            if (link.ours == encoding.unit) sent.push_back(link.to_daemon(encoding));
    if (sent.empty() && !event.empty()) refuse_unit(event.front().unit);
    // Drops the last encodings if several links for one unit have made the list too long. The best come first.
    sent.resize(std::min(sent.size(), std::max(event.size(), max_choices)));
    return sent;
}

LeaseRequest UnitMap::to_daemon(LeaseRequest request) const {
    for (EventRequest& event : request.events) event = to_daemon(event);
    return request;
}

RegisterName UnitMap::to_daemon(RegisterName name) const {
    if (!name.unit) return name;
    const auto link = std::ranges::find(links_, *name.unit, &Link::ours);
    if (link == links_.end()) refuse_unit(*name.unit);
    name.unit = link->theirs;
    return name;
}

void UnitMap::refuse_unit(std::uint16_t unit) const {
    if (unit >= node_.units.size()) throw in_words(Error(refusal::unknown_unit, unit));
    throw Error(ENODEV, "{}", missing_text({MissingCode::unit_absent, {unit}}, node_));
}

const UnitMap::Link* UnitMap::link_to(std::uint64_t their_unit) const {
    const auto found = std::ranges::find(links_, their_unit, &Link::theirs);
    return found != links_.end() ? &*found : nullptr;
}

std::vector<MissingReason> UnitMap::from_daemon(std::vector<MissingReason> reasons) const {
    for (MissingReason& each : reasons) {
        auto& [unit, box, counter, unused] = each.cause.numbers;
        const MissingCode code = each.cause.code;
        const bool names_unit = code >= MissingCode::unit_absent && code <= MissingCode::other_process;
        const Link* link = names_unit ? link_to(unit) : nullptr;
        if (link != nullptr) unit = link->ours;
        if (link != nullptr && code >= MissingCode::kernel_holds) counter = link->our_counter(counter);
        if (code != MissingCode::in_words) each.reason = missing_text(each.cause, node_);
        if (link != nullptr && link->is_partial() &&
            (code == MissingCode::no_such_counter || code == MissingCode::no_room))
            each.reason += fmt::format("; {}, and lacks some of that unit's counters or filters", other_release);
    }
    return reasons;
}

std::vector<RegisterUse> UnitMap::from_daemon(const std::vector<RegisterUse>& uses) const {
    std::vector<RegisterUse> known;
    for (const RegisterUse& use : uses)
        if (const Link* link = link_to(use.unit);
            link != nullptr && link->our_counter(use.counter) < link->counters.size())
            known.push_back(
                {link->ours, use.box, static_cast<std::uint8_t>(link->our_counter(use.counter)), use.is_control});
    return known;
}

}  // namespace pmugate::backends
