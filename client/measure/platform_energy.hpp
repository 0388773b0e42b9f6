// Tells a platform energy of 0 from a measurement. Only one socket of a node reports that energy, firmware picks which,
// and the others' registers stay 0. Sums over the node are right, so the sockets' counts are kept as they are.
#pragma once

#include "client/measure/counts.hpp"

namespace pmugate::measure {

/// Whether `joules`, a column's sum over some sockets, shows that none of them reports the platform's energy. A server
/// counts it in whole joules and in steps, so a shorter time tells nothing.
inline bool lacks_platform_energy(const events::Column& column, double joules, double seconds) {
    constexpr double longest_step = 1;
    return joules == 0 && column.measure == Measure::joules && seconds >= longest_step && column.counter == "PWR4";
}

/// The same for all rows of any of a group's columns.
inline bool lacks_platform_energy(const groups::Group& group, const Counts& counts) {
    for (std::size_t column = 0; column < counts.columns; ++column) {
        if (!lacks_platform_energy(group.columns[column], 0, counts.rows.front().time())) continue;
        double joules = 0;
        for (std::size_t row = 0; row < counts.rows.size(); ++row) joules += counts.of(row)[column];
        return joules == 0;
    }
    return false;
}

}  // namespace pmugate::measure
