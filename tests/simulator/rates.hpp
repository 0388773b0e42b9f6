// How much each event counts for one unit of work, which stands for a microsecond of a busy CPU.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "maps/description.hpp"

namespace pmugate::sim {

/// The general counters' events that count the same as Intel's fixed counters 4 to 6.
inline constexpr std::array<std::uint64_t, 3> slot_events{0x0073, 0x019C, 0x02C2};

inline constexpr double simulated_hz = 2.4e9;
/// The event that takes a pair of counters.
inline constexpr std::uint64_t amd_flop_event = 0x03;

/// The bit of a control value that counts user mode; 0 for a unit that does not tell modes apart.
std::uint64_t user_bit(const ControlLayout& layout);

/// What names an event within its unit: the control value without enable and mode bits, such as 0x01C7; or, for a
/// counter with no event select, its index in `Unit::counters`.
std::uint64_t encoding_of(const Unit& unit, std::size_t counter, std::uint64_t control);

/// The user-mode rate in box 0; box n counts n more. Common events get a plausible figure and the others a hash, so
/// that a wrong bit gives a wrong count. For a gauge or a top-down share it is the value of the field.
std::uint64_t default_rate(const Family& family, const Unit& unit, std::uint64_t encoding);

/// How many units of work pass before a counter rises by its rate: 1, but for an energy counter with a coarse unit.
std::uint64_t work_per_step(const Counter& counter);

/// What kernel mode adds to a user-mode rate.
constexpr std::uint64_t kernel_rate(std::uint64_t user_rate) { return user_rate / 8 + 1; }

/// From 1 to 997.
constexpr std::uint64_t hashed_rate(std::uint64_t encoding) {
    return 1 + ((encoding ^ encoding >> 32) * 0x9E3779B97F4A7C15 >> 32) % 997;
}

}  // namespace pmugate::sim
