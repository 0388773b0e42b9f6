// The copies of registers that need no programming, such as energy, clocks and temperatures, for libmsr's callers.
#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "client/api/msr/shadow_registers.hpp"

namespace pmugate::api {

inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

/// Some registers on some CPUs, with a column per register and a row per CPU. All are read in one round trip.
class ReadOnlyRegisters {
public:
    /// `names` are values of `Counter::perf_event` or `Counter::name`, and `what` names them all in messages.
    ReadOnlyRegisters(std::string_view what, std::vector<std::string_view> names)
        : what_(what), names_(std::move(names)) {}

    /// Sizes the registers for a new connection. Their values stay if their number does.
    void reset(const Node& node, std::vector<int> cpus);
    /// Makes all values missing. Before the first connection it gives each of this machine's CPUs a row, as libmsr's
    /// programs index their storage whether or not a call has failed.
    void forget();
    const std::vector<int>& cpus() const { return cpus_; }
    std::size_t rows() const { return cpus_.size(); }
    /// Whether the node lets this client read a column. The others are always missing.
    bool has(std::size_t column) const { return !columns_[column].event.empty(); }
    /// What one count of a column is worth.
    double scale(std::size_t column) const { return columns_[column].scale; }

    bool is_started() const { return !last_.empty(); }
    /// Leases the registers and sets the counts to 0, unless that has been done. Returns whether it did so now.
    bool start(backends::Backend& backend);
    /// Updates the public members. Throws if a step or a level is missing, other than outside the caller's cpuset.
    /// After a lost connection it leases anew, so steps are known again from the next read on.
    void read(backends::Backend& backend);
    /// The time from `start` to the latest read, as the engine dated them.
    double seconds_since_start() const { return static_cast<double>(read_at_ - started_at_) / 1e9; }
    /// Gives the lease back. The next `start` begins at 0 again.
    void release();

    RegisterTable values;  ///< a gauge's level, or the count since `start`, which stays missing once a step is
    RegisterTable steps;   ///< the count since the read before
    double seconds = 0;    ///< since the read before

private:
    struct ColumnSource {
        EventRequest event;
        double scale = unknown;
        bool is_gauge = false;
    };
    /// A count, and the counter's total at the moment at which it had that value.
    struct LastRead {
        std::uint64_t count = 0, total = 0;
    };

    void lease(backends::Backend& backend);
    void drop_lease();
    std::span<const std::uint64_t> read_totals(backends::Backend& backend);
    bool store(std::span<const std::uint64_t> totals);

    std::string_view what_;
    std::vector<std::string_view> names_;
    std::vector<ColumnSource> columns_;
    std::string absence_;  ///< why the first column is absent
    std::vector<int> cpus_;
    std::vector<std::size_t> leased_rows_;
    std::unique_ptr<Lease> lease_;
    std::unique_ptr<Batch> batch_;
    std::vector<LastRead> last_;  ///< laid out as `values`; empty before `start`
    std::uint64_t started_at_ = 0, read_at_ = 0;
};

}  // namespace pmugate::api
