// Lists every register that the gate may touch on a family, for people and tests to read. A machine has a part of
// these.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "maps/description.hpp"

namespace pmugate::backends {

/// A register with none of the three masks, which cannot be zeroed or set back either, is never written.
struct AllowedRegister {
    std::uint16_t unit = 0, box = 0;  ///< `unit` indexes `Family::units`; of units that share a register, the first
    Space space = Space::msr;
    std::uint32_t address = 0;       ///< an MSR's number, or an offset in the box's PCI function or window
    std::string role;                ///< "PMC0 control", "PMC0 count", "filter 0", "box control", "global control"
    std::uint64_t client_mask = 0;   ///< what a client may set
    std::uint64_t kernel_mask = 0;   ///< what a client with `class_kernel` may set in addition
    std::uint64_t gate_mask = 0;     ///< what only the gate changes, to let counters run
    bool zeroable = false;           ///< a count to which the gate may write 0, and nothing else
    bool set_back = false;           ///< a count that the gate keeps between a quarter and a half of its range
    std::uint32_t last_address = 0;  ///< not 0 if the discovery table may put it higher, as far as this
};

/// Lists each register once, in the order of units and boxes.
std::vector<AllowedRegister> allowlist(const Family& family);

}  // namespace pmugate::backends
