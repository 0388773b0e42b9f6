#include "client/events/column.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "client/events/counters.hpp"
#include "client/events/encoder.hpp"
#include "client/events/event.hpp"
#include "client/events/event_string.hpp"
#include "client/events/resolver.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/model/placement.hpp"

namespace pmugate::events {
namespace {

/// Tracks the counter names and the counters that the events of one group have taken. The gate picks the real counters,
/// but refuses a group whole; this finds an event that would not fit even on an idle node, so that it alone is lost.
class SetLayout {
public:
    explicit SetLayout(const Node& node) : node_(node) {}

    bool is_named(const std::string& counter) const { return events_by_counter_.contains(counter); }
    /// Returns `counter`, or throws if another event has taken that name.
    const std::string& require_free(const std::string& counter) const {
        const auto user = events_by_counter_.find(counter);
        if (user == events_by_counter_.end()) return counter;
        throw Error(EEXIST, "{} is already taken by {}; name another counter, or leave it out", counter, user->second);
    }
    /// Returns the lowest counter name that is still free for the event. Throws if there is none.
    std::string free_name(const EventRequest& request, const Event& event) const {
        for (const EventEncoding& encoding : request) {
            const Unit& unit = node_.family->units[encoding.unit];
            const bool single_purpose = !event.counter.empty() && unit.name == event.unit;
            for (auto left = single_purpose ? encoding.counters : node_.units[encoding.unit].counters; left != 0;
                 left &= left - 1) {
                std::string name =
                    counter_name(unit.counters[static_cast<std::size_t>(std::countr_zero(left))], encoding.box);
                if (!is_named(name)) return name;
            }
        }
        throw Error(ENOSPC, "other events take all {} counters that could count it; move it to another set",
                    event.unit);
    }
    void name(const std::string& counter, const std::string& event) { events_by_counter_.emplace(counter, event); }

    /// Reserves a counter for the event. Throws, changing nothing, if no kind of core has room for it.
    void reserve_counter(const EventRequest& request) {
        std::vector<CoreKind> served;
        bool filter_in_the_way = false;
        for (const EventEncoding& encoding : request) {
            const CoreKind kind = node_.family->units[encoding.unit].core_kind;
            if (std::ranges::count(served, kind) != 0) continue;
            Box& box =
                boxes_.try_emplace({encoding.unit, encoding.box}, Box{Placement(node_.units[encoding.unit].counters)})
                    .first->second;
            const auto agree = [](const auto& held, const auto& wanted) { return !held || !wanted || held == wanted; };
            if (!std::ranges::equal(box.filters, encoding.filters, agree)) {
                filter_in_the_way = true;
                continue;
            }
            // Events with equal encodings share a counter.
            if (std::ranges::count(box.encodings, encoding) == 0) {
                if (box.placement.add(encoding.counters, encoding.paired) < 0) continue;
                box.encodings.push_back(encoding);
            }
            for (std::size_t n = 0; n < max_filters; ++n)
                if (encoding.filters.at(n)) box.filters.at(n) = encoding.filters.at(n);
            served.push_back(kind);
        }
        if (!served.empty()) return;
        const std::string_view unit = node_.family->units[request.front().unit].name;
        if (filter_in_the_way)
            throw Error(ENOSPC, "other events need other values in the {} filter registers; move it to another set",
                        unit);
        throw Error(ENOSPC, "other events take all {} counters that could count it; move it to another set", unit);
    }

private:
    struct Box {
        Placement placement;
        std::array<std::optional<std::uint64_t>, max_filters> filters = {};
        std::vector<EventEncoding> encodings = {};
    };

    const Node& node_;
    std::map<std::string, std::string> events_by_counter_;
    std::map<std::pair<std::uint16_t, std::uint16_t>, Box> boxes_;  ///< by unit and box
};

class SetEncoder {
public:
    /// Encodes the events. Those that name a counter go first, so that the others get the names that are left.
    SetEncoder(std::vector<EventWords> words, const Node& node)
        : node_(node), resolver_(node), layout_(node), words_(std::move(words)) {
        const std::span<const EventWords> events = words_;
        std::vector<std::vector<Column>> encoded(events.size());
        std::size_t count = 0;
        for (const bool named : {true, false})
            for (std::size_t n = 0; n < events.size(); ++n) {
                if (events[n].counter.empty() == named) continue;
                encoded[n] = columns_of(events[n]);
                count += encoded[n].size();
                if (count > max_columns)
                    throw Error(E2BIG, "the event string makes more than the limit of {} columns", max_columns);
            }
        columns_.reserve(count);
        for (auto& some : encoded) std::ranges::move(some, std::back_inserter(columns_));
    }

    void add_if_free(const EventWords& words) {
        const auto counter = find_counter(words.counter, node_);
        if (!counter || !counter->present || layout_.is_named(counter->name)) return;
        Column column = std::move(columns_of(words).front());
        column.implied = true;
        if (column.problem.empty()) columns_.push_back(std::move(column));
    }

    std::vector<Column> finish() && { return std::move(columns_); }

private:
    std::vector<Column> columns_of(const EventWords& words) {
        Column column{.event = std::string(words.event), .counter = upper(words.counter)};
        for (const std::string_view option : words.options) column.options.append(":").append(option);
        try {
            const auto counter = words.counter.empty() ? std::nullopt : std::optional(resolver_.counter(words.counter));
            if (counter) {
                column.counter = counter->name;
                column.scope = node_.family->units[counter->unit].scope;
            }
            const ResolvedEvent resolved = resolver_.resolve(words, counter);
            if (counter) return {in_box(column, resolved, counter->box, counter)};
            if (const Event& event = resolved.variants.front(); event.box)
                return columns_of({words.event, counter_name({event.counter}, *event.box), words.options});
            std::vector<Column> columns;
            const std::uint16_t unit = encode_event(resolved.variants, resolved.settings, 0, node_).front().unit;
            for (const auto box : node_.units[unit].boxes) columns.push_back(in_box(column, resolved, box, counter));
            return columns;
        } catch (const Error& cause) {
            column.problem = cause.what();
            return {column};
        }
    }

    /// Returns the boxes of a unit that the set's counters name.
    const std::set<std::uint16_t>& named_boxes(std::uint16_t unit) {
        if (named_boxes_.empty())
            for (const EventWords& words : words_)
                if (const auto counter = find_counter(words.counter, node_))
                    named_boxes_[counter->unit].insert(counter->box);
        return named_boxes_[unit];
    }

    /// Whether a counter is of a box that the node lacks, so that it counts 0. A set may name every channel, slice or
    /// link of a family, and nothing passes through an absent one.
    bool is_vacant(const NamedCounter& counter) {
        const std::uint32_t counters = node_.units[counter.unit].counters;
        const auto& boxes = node_.units[counter.unit].boxes;
        const auto above = std::ranges::lower_bound(boxes, counter.box);
        if ((counters >> counter.counter & 1) == 0 || boxes.empty() || (above != boxes.end() && *above == counter.box))
            return false;
        // Boxes of MSRs are numbered without gaps, so a gap is a box that does not answer.
        if (above != boxes.end() && node_.family->units[counter.unit].space == Space::msr) return false;
        // A set that leaves out a present box may number them in another way, and a 0 would hide that one's traffic.
        return std::ranges::includes(named_boxes(counter.unit), boxes);
    }

    /// Encodes a column for one box, or gives it a problem.
    Column in_box(Column column, const ResolvedEvent& resolved, std::uint16_t box,
                  std::optional<NamedCounter> counter) try {
        const Event& event = resolved.variants.front();
        const bool vacant = counter && !counter->present && is_vacant(*counter);
        const bool reads_zero = event.placeholder || vacant;
        // If a fixed counter is missing, its event may still be counted on a general one.
        if (counter && !counter->present && !event.general && !vacant)
            throw Error(ENODEV, "{}", absence_of(counter->unit, counter->name, node_));
        column.request = encode_event(resolved.variants, resolved.settings, box, node_);
        const EventEncoding best = column.request.front();
        const Unit& unit = node_.family->units[best.unit];
        column.scope = unit.scope;
        const std::string name =
            counter ? layout_.require_free(counter->name) : layout_.free_name(column.request, event);
        if (reads_zero)
            column.request.clear();
        else
            layout_.reserve_counter(column.request);
        layout_.name(name, column.event);
        column.counter = name;

        const auto first = static_cast<std::size_t>(std::countr_zero(best.counters));
        column.measure = unit.counters[first].measure;
        column.conversion = node_.units[best.unit].conversions.at(first);
        if (reads_zero) {
            column.kind = Column::Kind::placeholder;
        } else if (unit.reading == Reading::gauge) {
            column.kind = Column::Kind::gauge;
        } else if (unit.reading == Reading::topdown && first != 0) {
            column.kind = Column::Kind::ratio;
            column.divisor = column.request;
            for (EventEncoding& slots : column.divisor) slots.counters = 1;
        }
        return column;
    } catch (const Error& cause) {
        column.request.clear();
        column.problem = cause.what();
        return column;
    }

    const Node& node_;
    Resolver resolver_;
    SetLayout layout_;
    std::vector<EventWords> words_;
    std::map<std::uint16_t, std::set<std::uint16_t>> named_boxes_;  ///< by unit; filled at first use
    std::vector<Column> columns_;
};

}  // namespace

std::vector<Column> encode_events(std::string_view text, const Node& node) {
    return SetEncoder(split_events(text), node).finish();
}

std::vector<Column> encode_custom_events(std::string_view text, const Node& node) {
    SetEncoder encoder(split_events(text), node);
    if (node.family->vendor == Vendor::intel)
        for (const EventWords& fixed :
             split_events("INSTR_RETIRED_ANY:FIXC0,CPU_CLK_UNHALTED_CORE:FIXC1,CPU_CLK_UNHALTED_REF:FIXC2"))
            encoder.add_if_free(fixed);
    return std::move(encoder).finish();
}

bool is_event(std::string_view name, const Node& node) { return Resolver(node).knows(name); }

}  // namespace pmugate::events
