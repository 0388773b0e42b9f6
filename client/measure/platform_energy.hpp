// Tells a platform energy of 0 from a measurement. Only one socket of a node reports that energy, firmware picks which,
// and the others' registers stay 0. Sums over the node are right, so the sockets' counts are kept as they are.
#pragma once

#include "client/events/column.hpp"

namespace pmugate::measure {

/// Whether `joules`, a column's sum over some sockets, shows that none of them reports the platform's energy. A server
/// counts it in whole joules and in steps, so a shorter time tells nothing.
inline bool lacks_platform_energy(const events::Column& column, double joules, double seconds) {
    constexpr double longest_step = 1;
    return joules == 0 && column.measure == Measure::joules && seconds >= longest_step && column.counter == "PWR4";
}

}  // namespace pmugate::measure
