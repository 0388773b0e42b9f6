// Reads a list of slots, and decides when a read is checked for interference. An undisturbed read takes no lock and
// allocates nothing.
//
// A check reads the counters' control registers too, which doubles the cost. An ordinary batch checks each `read`. A
// marker's batch checks a read only if `marker_check_period` has passed since its last check. It leaves the last reads
// of a burst to the gate's timer, in `GateEngine::check_marker_reads`. A Start uses `read_cheaply`, which makes any
// check before its read, and reads the first slot last. So a region's counts do not include the work of a check, and
// its first slot does not count the reads of the other slots.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/gate/counter_checker.hpp"
#include "common/gate/lease_record.hpp"
#include "common/hardware/linux/devices.hpp"
#include "common/model/engine.hpp"

namespace pmugate::gate {

inline constexpr std::uint64_t marker_check_period = millisecond;
/// How long after an unchecked read the gate's timer looks whether the reads have stopped.
inline constexpr std::uint64_t marker_check_delay = 4 * millisecond;

class GateBatch final : public Batch {
public:
    /// A batch `for_markers` gives the counters' own totals; any other counts from the start of the lease. Throws
    /// EINVAL for a slot that the lease lacks.
    GateBatch(CounterPool& pool, CounterChecker& checker, GateTimer& timer, const std::shared_ptr<LeaseRecord>& lease,
              std::span<const SlotIndex> slots, bool for_markers);

    std::span<const std::uint64_t> read() override;
    std::span<const std::uint64_t> read_cheaply() override;
    std::uint64_t read_at() const override { return read_at_; }
    CounterWatch watch() override;

private:
    /// How one slot is read.
    struct Step {
        RunningCounter* counter;        ///< null if the slot has none
        hardware::Device* device;       ///< null if an earlier step's read has updated their shared `ResetTotals`
        std::uint64_t zero;             ///< is subtracted from the counter's total; without a counter, the slot's total
        std::uint64_t epoch = missing;  ///< the counter's epoch at `note_controls`; `missing` if it was not armed
        /// If not 0, this step begins a *run* of so many adjacent PCI registers, which one system call reads.
        std::uint32_t run = 0, run_address = 0;
        bool in_run = false;  ///< an earlier step's run reads it
        bool plain = false;   ///< see `RunningCounter::is_plain`
        /// `device`, if it is a file. Reading that inline saves a mispredicted return after each system call.
        hardware::FileDevice* file = nullptr;

        /// `from_zero` turns the counter's total into the slot's by subtracting `zero`, and `absolute` turns it back.
        /// The epoch and the count are converted separately.
        std::uint64_t from_zero(std::uint64_t total) const {
            if (zero == 0 || total == missing) [[likely]]
                return total;
            return (((total | count_mask) - zero) & ~count_mask) | ((total - zero) & count_mask);
        }
        std::uint64_t absolute(std::uint64_t total) const {
            return total == missing ? missing
                                    : (((total & ~count_mask) + zero) & ~count_mask) | ((total + zero) & count_mask);
        }
    };
    static constexpr std::uint32_t longest_run = 4;

    void find_runs();
    void note_controls();
    void read_counters(std::uint64_t now, bool backwards) noexcept;
    void read_other(const Step& step, std::uint64_t* total) noexcept;
    void read_run(std::span<const Step> steps, std::uint64_t* totals) noexcept;
    bool check_or_read_again();
    bool confirm_totals() noexcept;

    CounterPool& pool_;
    CounterChecker& checker_;
    GateTimer& timer_;
    std::shared_ptr<const LeaseRecord> lease_;
    std::shared_ptr<MarkerReads> marker_;  ///< null unless the batch is for markers
    std::vector<Step> steps_;
    std::vector<ExpectedBits> controls_;
    StallDetector stalls_;
    std::vector<std::uint64_t> totals_;
    std::uint64_t read_at_ = 0;
};

}  // namespace pmugate::gate
