// Records a gate's register changes outside its process. The daemon keeps a journal for its successor, and gates in
// direct mode also take locks against each other.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/gate/register_map.hpp"

namespace pmugate::gate {

/// One write to a field. Both values are shifted to their position in the register, and lie within the field's mask.
struct Change {
    Field field;
    std::uint64_t written = 0, original = 0;
};

class ChangeLog {
public:
    virtual ~ChangeLog() = default;

    /// Records a change before the register is written. Returns a ticket for `erase`; throws to prevent the change.
    virtual std::size_t record(const Change& change, const Bits& bits) = 0;
    /// Forgets a change that has been undone.
    virtual void erase(std::size_t ticket) noexcept = 0;

    /// Excludes the gates of other processes while this one looks at control registers or changes them.
    virtual void lock() noexcept {}
    virtual void unlock() noexcept {}
    /// Whether another live gate has recorded these bits.
    virtual bool held_elsewhere(const Bits& /*bits*/) { return false; }
};

}  // namespace pmugate::gate
