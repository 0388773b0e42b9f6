// Keeps the changes that are in force in a mapped file, so that the next start can undo what a killed gate left.
// It needs no fsync: whatever empties the page cache also resets the registers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/gate/gate_engine.hpp"

namespace pmugate::gate {

class Journal : public ChangeLog {
public:
    /// Throws EBUSY if a living process has it open.
    Journal(const std::string& state_dir, const hardware::Discovery& discovery);
    ~Journal() override;

    /// Undoes the changes of an earlier gate of this boot. Returns how many there were.
    std::size_t recover(GateEngine& gate);

    std::size_t record(const Change& change, const Bits& bits) override;
    void erase(std::size_t ticket) noexcept override;

private:
    struct Entry {
        Change change;
        std::uint64_t valid;  ///< equals `stamp_` while the entry is in force; it is written after `change`
    };

    std::uint64_t stamp_;
    std::span<Entry> entries_;
    std::vector<std::size_t> vacant_;
};

}  // namespace pmugate::gate
