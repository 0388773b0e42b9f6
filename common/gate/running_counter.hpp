// One hardware counter that the gate has started, and its 64-bit total.
//
// Readers take no lock and write nothing. To get a total, they take the *base*, which is an earlier total, and add how
// far the register has advanced since. That is right as long as `refresh` runs once per wrap. Only counters that the
// gate must reset have a lock.
//
// A counter with a fault reads `missing` until the gate restarts it. Each restart raises the top byte of its totals,
// the epoch, so that no total is compared with one from before the fault.
#pragma once

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "common/gate/clock.hpp"
#include "common/gate/fault.hpp"
#include "common/gate/override_table.hpp"
#include "common/model/plausible.hpp"

namespace pmugate::gate {

struct LeaseRecord;

/// The sums of counters whose registers the gate resets: saturating and top-down ones. A CPU's top-down counters share
/// one, as they are fields of one register.
struct ResetTotals {
    std::mutex mutex;
    std::array<std::atomic<std::uint64_t>, 32> totals{};
    std::atomic<int> fault{fault_none};
    std::uint64_t raw = 0, read_at = 0;  ///< what the register held after the latest read, and when; 0 before the first
};

/// A time during which a counter's totals cannot be trusted, as in `MissingReason`.
struct Interruption {
    int fault = fault_none;
    std::uint64_t from = 0, until = never;
};

class RunningCounter {
public:
    /// The base: an earlier total, and a time at or before the read that gave it.
    struct Base {
        std::uint64_t time, total;
    };

    /// `sibling` is any other running counter of the same box, or null.
    RunningCounter(const RegisterMap& registers, const Clock& clock, const hardware::BoxInstance& box, int counter,
                   const EventEncoding& event, int seen_by, const RunningCounter* sibling);

    // Reading. These calls are safe from any thread.

    /// Returns the total, which starts at an arbitrary value, or `missing`.
    std::uint64_t read(hardware::Device& device, std::uint64_t now) noexcept {
        if (!wraps_) return read_slowly(&device);
        const Base earlier = base();
        std::uint64_t raw = 0;
        return device.read(address(), count_.size, raw) == 0 ? extend(earlier, raw, now) : read_slowly();
    }

    /// Whether it wraps, and one access reads all of it.
    bool is_plain() const { return wraps_ && carry_mask_ == 0; }
    /// As `read`, for a counter that `is_plain`. Markers run this, so it tests for the usual case first: the counter
    /// has no fault, its epoch is unchanged, and the step is plausible however little time has passed.
    [[gnu::always_inline]] std::uint64_t read_plain(std::derived_from<hardware::Device> auto& device,
                                                    const std::uint64_t& now) noexcept {
        const std::uint64_t earlier = base_.load();
        std::uint64_t raw;
        if (device.read(address(), count_.size, raw) != 0) [[unlikely]]
            return read_slowly();
        const std::uint64_t step = (raw - earlier) & step_mask_, total = earlier + step;
        if (step <= small_step_ && (raw & width_mask_) >= floor_.load() && fault() == fault_none &&
            ((earlier ^ total) | (earlier ^ base_.load())) >> count_bits == 0) [[likely]]
            return total;
        // `based_at_` may by now be newer than `earlier`. That can only make the step seem too fast, and `extend` then
        // reads again with `read_slowly`.
        return extend({based_at_.load(), earlier}, raw, now);
    }

    /// `read` in steps, for a caller that reads several registers at once: take `base`, read `address`, call `extend`.
    Base base() const noexcept { return {based_at_.load(), base_.load()}; }
    std::uint32_t address() const { return address_.load(); }
    std::uint64_t extend(Base earlier, std::uint64_t raw, std::uint64_t now) noexcept;

    /// Returns the total without a read, for a counter whose `ResetTotals` the same batch has just brought up to date.
    std::uint64_t accumulated() noexcept;
    const ResetTotals* reset_totals() const { return reset_totals_.get(); }
    bool is_gauge() const { return unit.reading == Reading::gauge; }
    /// The top byte of its totals, not shifted down.
    std::uint64_t epoch() const { return base_.load() & ~count_mask; }

    // Faults. These calls too are safe from any thread.

    /// Notes that the controls were intact after `total` was read. Returns false if there has been a fault since.
    bool confirm(std::uint64_t total, std::uint64_t read_at) noexcept;
    /// Sets a fault, unless it has one. Totals read after `doubt_from` or after the last `confirm`, whichever is
    /// earlier, can no longer be trusted.
    void invalidate(int fault, std::uint64_t doubt_from = never) noexcept;
    /// As `invalidate`, but this fault also replaces `fault_jumped`, which it explains.
    void invalidate_and_explain(int fault) noexcept;
    /// As `invalidate`, and waits until no reader is about to reset the register.
    void invalidate_and_wait(int fault) noexcept;
    int fault() const { return fault_.load(); }
    /// The current interruption, or else the one that a fault now would begin.
    Interruption interruption() const { return {fault(), std::min(good_at_.load(), doubt_from_.load())}; }
    /// When to try a restart. The waits grow, so that a tool which keeps disturbing the counter takes an hour to use up
    /// the epochs.
    std::uint64_t retry_at() const { return retry_at_.load(); }

    // Wraps. From here on, calls need the gate's lock.

    /// Reads the counter and makes that total the base, so that no wrap is missed.
    std::uint64_t refresh() noexcept;
    std::uint64_t next_refresh() const { return refreshed_at_ + period_; }
    bool nearly_due(std::uint64_t now) const { return now >= refreshed_at_ + period_ / 2; }
    /// When its total can no longer be trusted without a refresh.
    std::uint64_t expiry() const { return refreshed_at_ + timeout_; }
    /// Sets a core's count register back before it can wrap. Call it only just after the controls were found intact.
    void rewind() noexcept;

    // Starting and restarting.

    /// Takes the register's value as a new start, before the controls are written. `alone` says that no other counter
    /// of its box is armed. Returns 0 or an errno value.
    int begin(bool alone) noexcept;
    /// Whether its fault may pass, and an epoch is left.
    bool can_restart() const;
    /// Whether it may restart on another of its encoding's counters, as a core's general counters may.
    bool can_move() const { return unit.control.interrupt != 0 && unit.control.event != 0; }
    /// Changes to another counter of the box. Call it only while it has a fault, and only if it `can_move`.
    void move_to(int counter) noexcept;
    /// Ends the current interruption, once the controls are written again.
    void resume();

    /// The address of the count register, for `CounterWatch::registers`. It is 0 unless the counter runs and will never
    /// wrap.
    std::uint32_t watched_address() const {
        return armed && fault() == fault_none && (floor_ != 0 || !is_kept_from_wrapping(unit)) ? address() : 0;
    }
    /// Whether an event with that encoding can share this counter.
    bool serves(const EventEncoding& wanted) const;
    /// The counters of its box that it takes up, as bits.
    std::uint32_t occupied() const { return !armed ? 0 : (encoding.paired ? 3U : 1U) << index; }
    const Counter& described() const { return unit.counters[static_cast<std::size_t>(index)]; }
    std::string name() const { return counter_name(described(), instance.box); }

    const hardware::BoxInstance& instance;
    const Unit& unit;
    const int cpu;  ///< any CPU that sees it
    const EventEncoding encoding;
    std::atomic<bool> retired{false};  ///< it has stopped for good
    // The gate's lock guards the rest.
    int index;           ///< into `Unit::counters`; changes only by `move_to`
    bool armed = false;  ///< the gate has written its controls, and has not restored them yet
    std::vector<RegisterOverride*> overrides;
    std::optional<ExpectedBits> switched_on;  ///< `Counter::switched_on_by`, as it was found
    std::vector<const LeaseRecord*> leases;
    std::set<const LeaseRecord*> watchers;  ///< the leases whose threads read it with RDPMC
    std::vector<Interruption> past;

private:
    /// Returns `count` with the epoch of the total `like`.
    static std::uint64_t in_epoch(std::uint64_t count, std::uint64_t like) {
        return (count & count_mask) | (like & ~count_mask);
    }
    /// Whether there has been no fault since `total` was read.
    bool is_current(std::uint64_t total) const { return fault() == fault_none && (total ^ base_.load()) <= count_mask; }

    Register count() const { return {count_.devices, address(), count_.size}; }
    /// Reads a counter that does not wrap, or one whose quick read looked wrong. It goes through `near` if that is
    /// given and online, so as to interrupt no other CPU.
    std::uint64_t read_slowly(hardware::Device* near = nullptr) noexcept;
    // These five return 0 or a fault.
    int read_untorn(std::uint64_t& raw) const noexcept;
    int read_wrapping(std::uint64_t& total) noexcept;
    int read_saturating(hardware::Device* near) noexcept;
    int read_topdown() noexcept;
    int check_control(hardware::Device* near) const noexcept;
    bool is_plausible(std::uint64_t step, std::uint64_t since) const noexcept;
    void advance(std::uint64_t total, std::uint64_t read_at) noexcept;

    const RegisterMap& registers_;
    const Clock& clock_;
    const Register count_;  ///< where it started; `address_` has the address now
    std::atomic<std::uint32_t> address_{count_.address};
    const bool wraps_;
    const std::uint64_t width_mask_;
    /// The bits of the register from which a step is computed. A core's register is kept between a quarter and a half
    /// of its range. So it never wraps, which Linux would warn of, and it shows if somebody else zeroes it. `rewind`
    /// sets it back by whole quarters, which lie above this mask and so change no total.
    const std::uint64_t step_mask_;
    /// The bits of a PCI counter's upper half, which is read separately; 0 for other counters. If they are the same as
    /// in the base, no carry fell between the reads of the two halves.
    const std::uint64_t carry_mask_;
    StepLimit limit_;
    std::uint64_t small_step_ = 0;         ///< the largest step that `limit_` allows in no time at all
    std::atomic<std::uint64_t> floor_{0};  ///< the least valid raw value: a quarter of the range if kept there, else 0
    std::atomic<std::uint64_t> base_{0}, based_at_{0};
    std::atomic<int> fault_{fault_none};
    std::atomic<std::uint64_t> good_at_{0}, doubt_from_{never}, retry_at_{0};
    std::shared_ptr<ResetTotals> reset_totals_;
    std::uint64_t refreshed_at_ = 0, period_ = 0, timeout_ = 0;
};

}  // namespace pmugate::gate
