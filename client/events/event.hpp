// An event as the tables describe it, before it is encoded for a node's registers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/events/options.hpp"

namespace pmugate::events {

inline constexpr std::string_view core_unit = "core";

struct Event {
    enum class Source : std::uint8_t { built_in, imported, libpfm, raw };

    /// An event code and umask of 8 bits each, as the low half of a control register has them.
    using Selector = std::uint16_t;

    std::string name;
    std::string vendor_name;  ///< empty if the vendor does not list it
    std::string summary;
    Source source = Source::built_in;
    std::string unit;  ///< a `Unit::name`
    CoreKind core_kind = CoreKind::any;

    std::uint64_t code = 0, umask = 0;
    std::uint64_t bits = 0;         ///< further bits of the control register
    std::vector<Setting> settings;  ///< options that belong to it; the user's override them
    std::array<std::optional<std::uint64_t>, max_filters> filters = {};

    std::optional<std::uint32_t> counters;  ///< bit n: counter n can count it; nothing if all can
    std::string counter;                    ///< if not empty, the one counter that measures it: a `Counter::name`
    std::optional<std::uint16_t> box;       ///< the one box that it is of, where its name says so
    std::optional<Selector> general;        ///< counts the same on a general counter
    std::optional<Selector> second;         ///< offcore: takes the response, `filters[0]`, from the second register
    bool placeholder = false;
    std::string needs;  ///< if not empty, a register that it cannot do without and that no unit has
    /// In a rule: it binds every event with a code from `code` to this. Without it, code and umask must match.
    std::optional<std::uint64_t> last;

    /// Whether the unit `other` counts this event. On a hybrid CPU, the units of both kinds of core have one name.
    bool belongs_to(const Unit& other) const {
        return other.name == unit &&
               (core_kind == CoreKind::any || other.core_kind == CoreKind::any || core_kind == other.core_kind);
    }
};

}  // namespace pmugate::events
