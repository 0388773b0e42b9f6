#include "client/measure/substitutes.hpp"

#include <algorithm>

#include "client/events/column.hpp"
#include "common/base/error.hpp"
#include "maps/events/substitutes.hpp"

namespace pmugate::measure {
namespace {

/// How long a choice of substitutes holds. A monitor meets other clients that come and go, so a decision must not last
/// for ever.
constexpr std::chrono::minutes decision_lifetime{1};

/// Encodes an event by its name. The result is empty if the node cannot count it.
EventRequest event_of(std::string_view event, const Node& node) {
    return event.empty() ? EventRequest{} : events::encode_events(event, node).front().request;
}

/// The substitutes that the node has for the request's events, best first.
std::vector<Substitute> candidates(const LeaseRequest& request, const Node& node, bool estimates) {
    std::vector<Substitute> found;
    for (const SubstituteRule& rule : substitute_rules) {
        if (rule.vendor != node.family->vendor || (!rule.exact && !estimates)) continue;
        Substitute substitute{.replaced = event_of(rule.event, node),
                              .source = event_of(rule.source, node),
                              .times = event_of(rule.times, node),
                              .over = event_of(rule.over, node),
                              .caveat = rule.note,
                              .rule = 1U << (&rule - std::data(substitute_rules))};
        const bool scalable = rule.times.empty() || (!substitute.times.empty() && !substitute.over.empty());
        const auto is_replaced = [&](const EventRequest& requested) {
            // The gate has tried the event's own encodings already.
            return substitute.replaces(requested) && std::ranges::count(requested, substitute.source.front()) == 0;
        };
        if (!substitute.source.empty() && scalable && std::ranges::any_of(request.events, is_replaced))
            found.push_back(std::move(substitute));
    }
    return found;
}

/// Counts the lease's missing slots of the CPUs' own counters, as no substitute helps any other. Multiplexing adds one.
std::size_t missing_slots(Lease& lease, const LeaseRequest& request, const Node& node) {
    std::size_t slots = lease.takes_turns() ? 1 : 0;
    if (lease.is_complete()) return slots;
    for (const MissingReason& absent : lease.missing_reasons())
        if (node.family->units[request.events.at(absent.event).front().unit].scope == Scope::thread)
            slots += absent.cpus.size();
    return slots;
}

}  // namespace

Substitution Substitutes::substitution() const {
    Substitution rules = 0;
    for (const Substitute& substitute : chosen_) rules |= substitute.rule;
    return rules;
}

std::vector<Substitute> Substitutes::of(Substitution substitution, const LeaseRequest& request,
                                        const Node& node) const {
    if (substitution == 0) return {};
    auto found = candidates(request, node, estimates_);
    std::erase_if(found, [&](const Substitute& substitute) { return (substitute.rule & substitution) == 0; });
    return found;
}

void Substitutes::keep(Substitution substitution, const LeaseRequest& request, const Node& node) {
    if (substitution != this->substitution()) chosen_ = of(substitution, request, node);
    decided_until_ = std::chrono::steady_clock::time_point::max();
}

std::unique_ptr<Lease> Substitutes::acquire(backends::Backend& backend, const LeaseRequest& request) {
    if (decided()) return acquire_substituted(backend, request, chosen_);
    chosen_.clear();
    auto lease = backend.acquire(request);
    // Perf mode uses no substitutes, as perf_event multiplexes the events instead.
    if (backend.mode() == backends::Mode::perf) return lease;
    std::size_t fewest = missing_slots(*lease, request, backend.node());
    if (fewest == 0) return lease;

    for (Substitute& candidate : candidates(request, backend.node(), estimates_)) {
        if (fewest == 0) break;
        if (std::ranges::count(chosen_, candidate.replaced, &Substitute::replaced) != 0) continue;
        auto trial = chosen_;
        trial.push_back(std::move(candidate));
        lease.reset();
        try {
            lease = acquire_substituted(backend, request, trial);
        } catch (const Error& refusal) {
            // The substitute needs a class that the caller lacks, or a counter that another client has.
            if (refusal.code() != EACCES && refusal.code() != EBUSY) throw;
            continue;
        }
        if (const std::size_t left = missing_slots(*lease, request, backend.node()); left < fewest) {
            fewest = left;
            chosen_ = std::move(trial);
        } else {
            lease.reset();
        }
    }
    decided_until_ = std::chrono::steady_clock::now() + decision_lifetime;
    return lease ? std::move(lease) : acquire_substituted(backend, request, chosen_);
}

}  // namespace pmugate::measure
