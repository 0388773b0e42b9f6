// Translates between this client's description of the CPU and the daemon's, which may be of another release. Messages
// name a unit or a counter by its place in the daemon's description; the two sides agree on them by name.
#pragma once

#include <cstdint>
#include <vector>

#include "common/model/missing_reason.hpp"
#include "common/model/node.hpp"
#include "common/model/register_access.hpp"
#include "proto/frame.hpp"

namespace pmugate::backends {

class UnitMap {
public:
    /// The client's side is `family` if that is given. Otherwise it is the family of the same name as the daemon's, or
    /// else what this client makes of the CPU, which may be its vendor's generic family.
    explicit UnitMap(wire::Node::Reader daemons, const Family* family = nullptr);

    /// The daemon's node in the client's description. What only one of the two knows is absent.
    const Node& node() const { return node_; }

    /// These two throw ENODEV for a unit that the daemon lacks. An event that needs a counter or a filter which it
    /// lacks is sent so that it gets no counter.
    LeaseRequest to_daemon(LeaseRequest request) const;
    RegisterName to_daemon(RegisterName name) const;

    /// Translates the units and counters that the reasons name, and puts the reasons into words.
    std::vector<MissingReason> from_daemon(std::vector<MissingReason> reasons) const;
    /// Leaves out the uses by counters that this client does not know.
    std::vector<RegisterUse> from_daemon(const std::vector<RegisterUse>& uses) const;

private:
    /// A unit of the client's, and one of the daemon's that is the same. A client that takes all cores of a hybrid CPU
    /// to be alike has a link for each kind.
    struct Link {
        std::uint16_t ours = 0, theirs = 0;
        std::vector<int> counters, filters;  ///< for each of ours, the daemon's index, or -1

        bool is_partial() const;
        /// Gives an encoding without counters if the daemon lacks all of them, or a filter.
        EventEncoding to_daemon(const EventEncoding& encoding) const;
        /// The client's index of one of the daemon's counters; past the end if it has none.
        std::size_t our_counter(std::uint64_t their_counter) const;
    };

    UnitPresence presence_of(std::uint16_t unit, const std::vector<UnitPresence>& theirs) const;
    EventRequest to_daemon(const EventRequest& event) const;
    const Link* link_to(std::uint64_t their_unit) const;
    [[noreturn]] void refuse_unit(std::uint16_t unit) const;

    Node node_;
    std::vector<Link> links_;
};

}  // namespace pmugate::backends
