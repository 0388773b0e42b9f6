// One thread's side of the markers: the calls that it has open, and the accumulators that each is inside.
//
// Start and Stop are the hot path. Whatever allocates is done on a thread's first meeting with a tag, a parent, a CPU
// or a group, and with signals blocked. A call that is like the one before takes the short path, in short_path.cpp.
#pragma once

#include <sys/single_threaded.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "client/base/fork.hpp"
#include "client/markers/counter_reader.hpp"
#include "client/markers/cpu_hold.hpp"
#include "client/markers/markers.hpp"
#include "client/markers/short_path.hpp"

namespace pmugate::markers {

inline constexpr std::string_view called_during_close = "a marker was called while another thread closed the markers";

/// Whose counters a thread reads by itself, and with which instructions.
enum class LocalSource { gate, gate_with_rdpru, perf };

class MarkerThread {
public:
    /// For the calling thread, which holds the lock of `context`'s lease. `context` must last until `close`.
    explicit MarkerThread(const MarkerContext& context);

    SharedThread& shared() const { return shared_; }

    /// Runs one of the calls below as a `CallFlag::Call`, with the active group.
    template <typename Action>
    auto locked(const Action& action) {
        const CallFlag::Call call(shared_.call, lease_.lock);
        if (epoch_ != lease_.epoch.load(std::memory_order_relaxed)) [[unlikely]]
            follow_switch();
        return action();
    }

    /// These do the work of the `Markers` functions of the same names.
    void declare(std::string_view tag, Coverage coverage);
    void start(RegionName name, Coverage coverage);
    void stop(RegionName name);
    void reset(std::string_view tag);
    Markers::Totals totals(std::string_view tag);

    /// The variant of the short path that suits the thread's counters.
    struct Paths {
        int (*start)(RegionName, LongPath, MarkerThread&) noexcept;
        int (*stop)(RegionName, LongPath, MarkerThread&) noexcept;
        bool (*enter)(MarkerThread&) noexcept;  ///< the end of `start`; null if the engine reads
    };
    const Paths& paths() const { return paths_; }
    /// Sends the thread's next calls down the long path, `start` and `stop` above. Any thread may call this.
    void leave_short_path() noexcept {
        for (auto& epoch : short_epochs_) epoch.store(0, std::memory_order_relaxed);
    }

    /// The lease's epoch at the thread's last Start, or 0 if it has asked for a switch since. No other thread uses it.
    std::uint32_t latest_epoch = 0;

    // For the thread that switches groups, which has stopped all the lease's threads. It takes its own open
    // calls and those of `others` out of the old group's accumulators, and then into the new group's.
    void leave_group(std::span<SharedThread* const> others);
    void enter_group(std::span<SharedThread* const> others);

    // For any thread that has stopped this one.
    /// Lets go of what depends on the lease.
    void unbind() noexcept;
    /// Drops the open calls, saying that `how` left them open, and lets go of everything.
    void close(std::string_view how) noexcept;

    /// Needs no lock.
    bool is_closed() const { return closed_; }
    /// Closes and retires. The thread itself calls this when it ends.
    void close_at_exit() noexcept;
    /// The thread itself calls these after `close`. Both restore its affinity; `retire` also frees its `SharedThread`.
    void stop_holding() noexcept;
    void retire() noexcept;

private:
    struct ShortPath;
    template <std::size_t Count, LocalSource From>
    struct LocalPath;
    struct RegionState;
    struct Place;

    /// A region's call on one CPU under one parent. It is kept for the next such call.
    struct OpenCall {
        RegionState* state;
        int cpu;
        /// The program has not pinned the thread: it is only held on its CPU, or its counters follow it.
        bool roams;
        Place* inclusive;
        Place* nested;  ///< the nested part of its parent, the open call before it; null at the top level
        SharedThread::Call published;
        Accumulator* sums;  ///< the accumulator in which the call is counted when it ends

        /// Copies of both places' entries, in this order: of the CPU's own counters, of time alone (`timed`), and those
        /// that only the engine can read (`of_engine`).
        std::vector<Entry> entries;
        std::span<Entry> timed, of_engine;
        bool is_plain = false;  ///< one entry is of the CPU's own counters, and the others are of time

        /// The totals that the thread read with RDPMC at Start.
        alignas(16) backends::LocalCounters::Totals started{};
    };
    /// The accumulators that the thread enters for one `MarkerContext::Target`: a region's part, a group and a CPU.
    struct Place {
        std::vector<Entry> entries;
        std::size_t shared_entries = 0;  ///< the entries after so many have intervals private to this thread
        std::uint64_t calls = 0;         ///< of this thread, since its last Reset
        Accumulator* own = nullptr;      ///< its `RegionState::own` accumulator, if that is among the entries
        std::map<const Place*, OpenCall> by_nested;
    };
    /// Where the thread stands in one region.
    struct RegionState {
        bool is_named(RegionName name) const noexcept {
            if (name == constant_name) return true;
            if (name.size == size_as_c_string) return std::strcmp(static_cast<const char*>(name.data), tag.data()) == 0;
            if (name.size == RegionName::handle) return name.tag() == tag;
            return name.size == tag.size() && std::memcmp(name.data, tag.data(), name.size) == 0;
        }

        int last_cpu() const { return last_call != nullptr ? last_call->cpu : declared_on; }
        /// Whether the latest call was not bound to its CPU by the program.
        bool roamed() const { return last_call != nullptr && last_call->inclusive->own != nullptr; }

        std::string_view tag;                ///< it is followed by a zero
        std::size_t size_as_c_string = 0;    ///< `RegionName::c_string`; a size of no name if the tag holds a zero
        RegionName constant_name = nullptr;  ///< the latest of its names that `is_constant`
        /// Its latest call, which the next repeats if the parent and the thread's `version_` are the same.
        OpenCall* repeat = nullptr;
        const OpenCall* repeat_parent = nullptr;
        std::uint64_t repeat_version = 0;

        Offset region = 0;
        std::uint32_t depth = 0;              ///< of recursion
        const OpenCall* last_call = nullptr;  ///< the latest that was completed
        int declared_on = no_cpu;
        bool known_as_threaded = false;
        std::vector<Offset> parents;  ///< the parents that are recorded in the store, the latest first

        using PlaceKey = std::tuple<Offset, RegionPart, int, bool>;  ///< group, part, CPU, and whether it roams
        std::map<PlaceKey, Place> places;
        std::array<std::pair<PlaceKey, Place*>, 2> recent{};  ///< by part
        /// By group: the counts of a thread that roams, wherever it ran. They are for Get alone.
        std::map<Offset, Accumulator*> own;
    };
    struct TagHash : std::hash<std::string_view> {
        using is_transparent = void;
    };
    using Lists = std::vector<std::span<Entry>>;

    RegionState*& recent_state(RegionName name) noexcept {
        return recent_[reinterpret_cast<std::uintptr_t>(name.data) * 0x9E3779B97F4A7C15 >> 56];
    }
    RegionState* find_state(RegionName name) noexcept {
        RegionState* recent = recent_state(name);
        return recent != nullptr && recent->is_named(name) ? recent : look_up_state(name);
    }
    RegionState* look_up_state(RegionName name) noexcept;
    RegionState& add_state(std::string_view tag);
    Place& place_of(RegionState& state, RegionPart part, int cpu, bool roams);
    Place& look_up_place(RegionState& state, const RegionState::PlaceKey& key);
    Accumulator* private_accumulator(std::size_t slots);
    Place* nested_place(std::size_t index, int cpu);
    OpenCall& call_of(RegionState& state, int cpu, bool roams, Place& inclusive, Place* nested);
    void note_parent(RegionState& state, Offset parent);
    void make_room_for_call();

    void arrive(bool brings_calls);
    int cpu_for(std::string_view tag, Coverage coverage);
    void bring_to_top(const RegionState& state);
    void report(std::string text, RegionProblem::Kind kind) const noexcept;
    void report_other_source() const noexcept;
    [[noreturn]] void fail() const;

    // The steps that both paths share. Those that return false have met a failure, which the long path throws next.
    void push(OpenCall& call) noexcept;
    void pop(OpenCall& call) noexcept;
    bool pops_plainly(const OpenCall& call) const noexcept;
    void count_and_pop(OpenCall& call) noexcept;
    void after_call() noexcept;
    void note_threads(RegionState& state) const noexcept;
    bool push_and_enter(OpenCall& call) noexcept;
    bool leave_and_pop(OpenCall& call) noexcept;
    bool owes_failure() noexcept { return owes_failure_ = reader_.failure().has_value(); }
    void enter_slowly(std::span<Entry> entries) noexcept;
    void leave_entries(std::span<Entry> entries) noexcept;
    void leave_slowly(std::span<Entry> entries) noexcept;
    bool finish_entering(std::span<Entry> entries) noexcept;
    bool end_failed_call() noexcept;
    void take_short_path(std::size_t count) noexcept;
    void choose_paths(std::size_t count) noexcept;
    static void forget_latest() noexcept;

    void bind();
    void follow_switch();
    void look_up_open_calls(std::optional<int> cpu = std::nullopt);
    void publish_open_calls();
    Lists open_lists(bool with_all_cpus) const;
    void enter(const Lists& lists);
    void leave(const Lists& lists, bool completed);
    std::vector<Entry> entries_of(std::span<SharedThread* const> others);
    void invalidate_moved(int cpu);
    void leave_cpu();
    void enter_cpu(int cpu);
    static void on_move(void* self, bool arrived) noexcept;

    unsigned levels_owned(const RegionState& state, int cpu) const;
    template <typename Action>
    void from_inside(Place& place, int cpu, const Action& action);
    void reset_place(Place& place, int cpu, unsigned levels);

    Paths paths_{};
    const std::uint32_t generation_ = process_generation();
    /// For each variant of the short path, by its number of counters: the epoch in which it may be used, or 0.
    std::array<std::atomic<std::uint32_t>, backends::LocalCounters::most + 1> short_epochs_{};
    std::uint64_t version_ = 1;  ///< rises when a region's next call may need other accumulators than its last
    bool owes_failure_ = false;
    alignas(16) backends::LocalCounters::Totals steps_{};  ///< the totals of a Stop, and then its differences

    const MarkerContext* context_;
    std::atomic<bool>& has_new_calls_;
    const std::shared_ptr<RegionStore> store_, node_store_;  ///< kept mapped while the thread holds a lock in them
    SharedLease& lease_;
    SharedThread& shared_;
    std::uint32_t epoch_ = 0;            ///< 0 while it is not bound
    std::uint32_t epoch_when_seen_ = 0;  ///< the epoch at its latest Start or Stop, which checked its CPU
    Offset group_ = 0;
    CounterReader reader_;
    CpuHold hold_;
    int cpu_ = no_cpu;         ///< where its open calls are counted
    int steady_cpu_ = no_cpu;  ///< `cpu_` as long as a call there needs no new hold, and else `no_cpu`
    int seen_on_ = no_cpu;     ///< where it was found last
    bool measured_ = false, roams_ = false;

    std::unordered_map<std::string, RegionState, TagHash, std::equal_to<>> states_;
    std::array<RegionState*, 256> recent_{};  ///< by a name's address, as most callers pass the same one each time
    /// The open calls, outermost first, and the last of them.
    std::span<OpenCall*> calls_;
    OpenCall* innermost_ = nullptr;
    std::vector<OpenCall*> room_for_calls_;    ///< as long as `published_`
    std::span<SharedThread::Call> published_;  ///< the `SharedThread`'s copy of `calls_`
    std::vector<std::unique_ptr<std::uint64_t[]>> private_memory_;
    std::vector<std::uint64_t> scratch_;
    std::atomic<bool> closed_{false};
};

[[gnu::always_inline]] inline void MarkerThread::push(OpenCall& call) noexcept {
    const std::size_t index = calls_.size();
    calls_ = {calls_.data(), index + 1};
    calls_[index] = &call;
    innermost_ = &call;
    published_[index] = call.published;
    shared_.depth.store(static_cast<std::uint32_t>(index + 1), std::memory_order_relaxed);
    call.state->depth = 1;
    latest_epoch = epoch_;
    hold_.watch_moves(this);
}

/// Counts the innermost call as completed, once it has left its accumulators.
[[gnu::always_inline]] inline void MarkerThread::count_and_pop(OpenCall& call) noexcept {
    SharedThread& shared = shared_;
    ++call.inclusive->calls;
    call.sums->calls.latest.fetch_add(1, relaxed);
    call.state->depth = 0;
    call.state->last_call = &call;
    const std::size_t depth = calls_.size() - 1;
    calls_ = {calls_.data(), depth};
    innermost_ = depth == 0 ? nullptr : calls_.back();
    if (depth == 0) hold_.watch_moves(nullptr);
    shared.depth.store(static_cast<std::uint32_t>(depth), std::memory_order_release);
    shared.adding_to.store(0, std::memory_order_release);

    // The flag is tested first, so that threads do not pass its cache line to and fro.
    if (!has_new_calls_.load(relaxed)) has_new_calls_.store(true, relaxed);
}

/// Whether `count_and_pop` is all that `pop` would do for a plain call.
[[gnu::always_inline]] inline bool MarkerThread::pops_plainly(const OpenCall& call) const noexcept {
    return (call.state->known_as_threaded || __libc_single_threaded != 0) && !hold_.needs_settling();
}

[[gnu::always_inline]] inline void MarkerThread::pop(OpenCall& call) noexcept {
    if (Accumulator* own = call.inclusive->own)
        own->calls.latest.store(own->calls.latest.load() + 1, std::memory_order_relaxed);
    count_and_pop(call);
    if (pops_plainly(call)) [[likely]]
        return;
    if (__libc_single_threaded == 0) note_threads(*call.state);
    after_call();
}

inline bool MarkerThread::push_and_enter(OpenCall& call) noexcept {
    push(call);
    enter_all(std::array{std::span(call.entries)}, [&](ReadExtent extent) { return reader_.read_at_entry(extent); });
    return !reader_.failure() || end_failed_call();
}

[[gnu::always_inline]] inline void MarkerThread::leave_entries(std::span<Entry> entries) noexcept {
    const bool comparable = leave_all(std::array{entries}, true, scratch_.data(), [&](ReadExtent extent) {
        const CounterReading now = reader_.read_at_exit(extent);
        shared_.adding_to.store(innermost_->published.region, std::memory_order_relaxed);
        return now;
    });
    if (!comparable) [[unlikely]]
        report_other_source();
}

inline bool MarkerThread::leave_and_pop(OpenCall& call) noexcept {
    leave_entries(call.entries);
    pop(call);
    return !owes_failure();
}

}  // namespace pmugate::markers
