// Places the events of one box on its counters. The gate uses it to grant counters, the client to name columns.
#pragma once

#include <array>
#include <cstdint>

namespace pmugate::inline model {

class Placement {
public:
    /// `free`: bit n is set if counter n may be used.
    explicit Placement(std::uint32_t free = 0) : free_(free) {}

    /// Places one more event on one of `counters`, moving earlier ones if that makes room. A paired event also takes
    /// the odd neighbour of its even counter. Returns a ticket, the event's number for `counter`; or -1, changing
    /// nothing, if no arrangement fits all.
    int add(std::uint32_t counters, bool paired = false);

    /// Returns the counter of a ticket, which a later `add` may change.
    int counter(int ticket) const { return events_.at(static_cast<std::size_t>(ticket)).counter; }

private:
    struct Event {
        std::uint32_t counters = 0;
        bool paired = false;
        int counter = -1;
    };
    using Occupants = std::array<Event*, 32>;

    bool place_pairs(std::size_t first, std::uint32_t free);
    bool place_singles(std::uint32_t free);
    static bool place_single(Event& event, std::uint32_t& untried, Occupants& occupants);

    std::uint32_t free_;
    std::array<Event, 32> events_{};
    std::size_t size_ = 0;
};

}  // namespace pmugate::inline model
