// The copies of counter registers that libmsr's callers read and write. The real ones are shared with other users, so
// writing a control leases a counter, and writing a count only changes the offset that is added to later reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "client/backends/backend.hpp"
#include "common/base/error.hpp"

namespace pmugate::api {

/// A register per column and row, laid out as libmsr's arrays of pointers.
class RegisterTable {
public:
    /// Sets the size and all values. Addresses stay the same unless the size changes.
    void reset(std::size_t columns, std::size_t rows, std::uint64_t value = 0);

    std::size_t columns() const { return rows_ == 0 ? 0 : values.size() / rows_; }
    std::uint64_t& at(std::size_t column, std::size_t row) { return values[column * rows_ + row]; }
    /// Returns a column's array of pointers, or null if there is no such column.
    std::uint64_t** pointers(std::size_t column) { return column < columns() ? &pointers_[column * rows_] : nullptr; }

    std::vector<std::uint64_t> values;

private:
    std::size_t rows_ = 0;
    std::vector<std::uint64_t*> pointers_;
};

/// The controls and counts of one kind of counter, with a row per CPU or socket.
class ShadowRegisters {
public:
    /// Turns the controls of one counter into an event, which is empty if the counter is off.
    using Decoder = std::function<EventRequest(std::size_t counter, std::size_t row)>;

    /// Sizes the registers for a new connection. Counts stay if their number does, because a query after finalize_msr
    /// connects again.
    void reset(std::vector<int> cpus, std::size_t counters, std::size_t control_registers, Decoder decoder);
    std::size_t rows() const { return cpus_.size(); }

    /// Runs `change` on `controls`. If that throws, so does the next `write_controls`: libmsr's setters return nothing.
    void stage(const std::function<void()>& change);
    /// Leases what `controls` ask for, in place of the earlier. If that throws, nothing runs and all counts are
    /// missing.
    void write_controls(backends::Backend& backend, bool from_zero);
    /// Sets `controls` to those in force.
    void read_controls() { controls.values = in_force_; }
    /// Updates `counts`, in one round trip for all rows that have the same controls.
    void read_counts();
    /// Makes these rows count on from their values in `counts`.
    void write_counts(std::size_t first_row, std::size_t end_row);
    void clear(std::size_t first_row, std::size_t end_row);
    void release();
    /// Whether another counter stands in for one of those that run.
    bool has_substitutes() const { return has_substitutes_; }

    RegisterTable controls, counts;

private:
    /// A count, and the counter's total at the moment at which it had that value.
    struct Origin {
        std::uint64_t count = missing, total = missing;
    };
    /// The lease of all rows that have the same events.
    struct LeasedRows {
        LeaseRequest request;
        std::vector<std::size_t> counters, rows;
        std::unique_ptr<Lease> lease;
        std::unique_ptr<Batch> batch;
        std::vector<Origin> origins;  ///< by slot
    };

    void plan_leases(backends::Mode mode);
    template <typename Visit>
    void visit_totals(LeasedRows& leased, Visit visit);

    std::vector<int> cpus_;
    Decoder decoder_;
    std::vector<std::uint64_t> in_force_;
    std::vector<LeasedRows> leases_;
    std::optional<Error> rejection_;
    bool refused_ = false, has_substitutes_ = false;
};

}  // namespace pmugate::api
