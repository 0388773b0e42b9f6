// Keeps bits of control registers at a value for as long as a counter needs them, and then restores them. The gate
// writes in no other way, except to count registers and freeze bits. Other bits of a register are never changed.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "common/gate/change_log.hpp"

namespace pmugate::gate {

class RunningCounter;

/// Bits of a control register that the gate holds at a value, and the counters that need them so.
struct RegisterOverride {
    Bits bits;
    Change change;
    std::uint64_t wanted = 0;  ///< the value asked for; `change.written` is what the register then read back
    std::size_t ticket = 0;
    std::vector<RunningCounter*> users;

    ExpectedBits expected() const { return {bits.in, bits.mask, change.written}; }
};

class OverrideTable {
public:
    OverrideTable(const RegisterMap& registers, ChangeLog& change_log)
        : registers_(registers), change_log_(change_log) {}

    const RegisterOverride* find(const Bits& bits) const;

    /// Sets the bits to `value`, which is already shifted to their position, and adds `user` to their users. Throws the
    /// device's errno value, ENODEV if the register ignores the write, or EBUSY if others need the bits at another
    /// value.
    RegisterOverride& take(const Field& field, const Bits& bits, std::uint64_t value, RunningCounter& user);

    /// Removes a user. The last one restores the bits, unless `keep` is set or somebody else has written them since.
    void drop(RegisterOverride& entry, const RunningCounter& user, bool keep) noexcept;

    /// Restores what could not be restored when it was dropped, as on a CPU that was offline.
    void restore_unused() noexcept;

private:
    using Key = std::tuple<const hardware::Device*, std::uint32_t, std::uint64_t>;
    static Key key_of(const Bits& bits) { return {bits.in.devices.front(), bits.in.address, bits.mask}; }
    int restore(RegisterOverride& entry, bool keep) noexcept;

    const RegisterMap& registers_;
    ChangeLog& change_log_;
    std::map<Key, RegisterOverride> overrides_;
    bool unrestored_ = false;
};

/// Throws an errno value other than 0 as an `Error`.
void throw_if_failed(int failure);

/// Writes the original value of a change back. It does not if somebody else has written the bits since, or if they
/// enable a counter that the kernel has taken. Returns 0 or an errno value.
int undo(const RegisterMap& registers, const Change& change, const Bits& bits) noexcept;

}  // namespace pmugate::gate
