// How a thread reads the counters of its CPU by itself, with RDPMC and on AMD with RDPRU.
//
// A total is the instruction's value plus an offset. The offsets hold as long as the guards do: words that the gate or
// the kernel changes before it touches the counters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "common/base/error.hpp"

// A benchmark replaces RDPMC with RDTSC, on machines that have no counters.
#ifndef PMUGATE_READ_INSTRUCTION
#define PMUGATE_READ_INSTRUCTION "rdpmc"
#endif

namespace pmugate::backends {

/// The kernel's `struct rseq`. The kernel keeps `cpu` up to date, and aborts `section` if it pre-empts the thread.
struct alignas(32) ThreadArea {
    std::uint32_t cpu_at_start;
    volatile std::int32_t cpu;
    std::uint64_t section;
};
/// The word that the kernel expects before a section's abort handler. It is the one that glibc registers.
inline constexpr std::uint32_t abort_signature = 0x53053053;

/// Two words that differ from the moment at which RDPMC may be about to be turned off. See `SettingWatch`.
struct Alarm {
    volatile std::uint32_t handled, raised;

    bool is_raised() const noexcept { return handled != raised; }
};

struct LocalCounters {
    /// The most slots that a thread reads by itself. No core has more counters that these instructions read.
    static constexpr std::size_t most = 12;
    /// Set in a selector (the instruction's operand) whose other bits are for RDPRU instead of RDPMC.
    static constexpr std::uint32_t by_rdpru = 1U << 31;
    using Totals = std::array<std::uint64_t, most>;

    struct Guard {
        static constexpr std::uint32_t zero = 0;
        const volatile std::uint32_t* word = &zero;
        std::uint32_t value = 1;

        bool holds() const noexcept { return *word == value; }
    };

    /// Reads `Count` totals, and returns false if the thread is on another CPU, was pre-empted, or has an alarm. The
    /// guards must be looked at afterwards. A Start reads them `Backwards`, so that the first counter sees no other
    /// counter's read.
    template <std::size_t Count, bool Backwards, bool WithRdpru>
    [[gnu::always_inline]] bool read(Totals& totals) const noexcept;

    /// Reads one selector's counter, without an offset. It fails as `read` does.
    bool read_raw(std::uint32_t selector, std::uint64_t& value) const noexcept;

    bool guards_hold() const noexcept;
    void invalidate() noexcept { guards[0] = {}; }

    ThreadArea* thread = nullptr;
    const Alarm* alarm = nullptr;
    std::int32_t cpu = -1;
    std::array<std::uint32_t, most> selectors{};
    Totals offsets{};
    std::array<Guard, most> guards{};
    std::uint32_t guard_count = 1;
    std::uint32_t unknown = 0;           ///< bit n: slot n has no counter now, and reads another in its place
    std::uint32_t clocks = 0;            ///< bit n: slot n must advance between any two reads
    std::uint64_t implausible_bits = 0;  ///< a difference with any of these bits is left to the engine to judge
    bool has_rdpru = false;              ///< some selector is for RDPRU
    bool allows_rdpru = false;           ///< the CPU has RDPRU
};

/// Finds out how the thread can read the slots of one batch.
class CounterLocator {
public:
    virtual ~CounterLocator() = default;
    /// Fills in `local`, which `permit_rdpmc` has begun and whose `cpu` is set. Returns the batch's totals at that
    /// time, or none if the counters cannot be read just now. Throws `NotLocal` if they never can.
    virtual std::span<const std::uint64_t> locate(LocalCounters& local) = 0;
    /// When the gate last found all counters intact that threads read by themselves. perf_event needs no such check,
    /// and gives 0.
    virtual std::uint64_t checked_at() const noexcept { return 0; }
};

/// Says why a thread cannot read its counters by itself.
struct NotLocal : Error {
    explicit NotLocal(std::string_view why) : Error(ENOTSUP, "{}", why) {}
    /// For a counter of a kind that no instruction reads.
    explicit NotLocal(std::size_t unreadable) : NotLocal("it cannot read a counter") { slot = unreadable; }

    std::size_t slot = SIZE_MAX;
};

template <std::size_t Count, bool Backwards, bool WithRdpru>
inline bool LocalCounters::read(Totals& totals) const noexcept {
    static_assert(Count >= 1 && Count <= most);
    // Labels 1 and 2 enclose a restartable sequence. So the thread cannot be moved, and cannot sleep through an alarm,
    // between the two tests and the last read.
    asm goto(
        ".pushsection .data.rel.ro.pmugate_sections, \"aw\"\n"
        ".balign 32\n"
        "3: .quad 0, 1f, 2f - 1f, 4f\n"
        ".popsection\n"
        ".pushsection .text.pmugate_aborts, \"ax\"\n"
        ".long %c[signature]\n"
        "4: jmp %l[failed]\n"
        ".popsection\n"
        "mov %c[thread](%[self]), %%rdx\n"
        "mov %c[alarm](%[self]), %%rcx\n"
        "lea 3b(%%rip), %%rax\n"
        "mov %%rax, 8(%%rdx)\n"
        "1: mov 4(%%rdx), %%eax\n"
        "cmp %%eax, %c[cpu](%[self])\n"
        "jne 4b\n"
        "mov (%%rcx), %%eax\n"
        "cmp %%eax, 4(%%rcx)\n"
        "jne 4b\n"
        ".set .Lslot, %c[first]\n"
        ".rept %c[count]\n"
        "mov %c[selectors] + 4 * .Lslot(%[self]), %%ecx\n"
        ".if %c[with_rdpru]\n"
        "btr $31, %%ecx\n"
        "jnc 5f\n"
        ".byte 0x0f, 0x01, 0xfd\n"  // RDPRU, which older assemblers lack
        "jmp 6f\n"
        ".endif\n"
        "5: " PMUGATE_READ_INSTRUCTION
        "\n"
        "6: shl $32, %%rdx\n"
        "add %c[offsets] + 8 * .Lslot(%[self]), %%rax\n"
        "add %%rdx, %%rax\n"
        "mov %%rax, 8 * .Lslot(%[totals])\n"
        ".set .Lslot, .Lslot + 1 - 2 * %c[backwards]\n"
        ".endr\n"
        "2:\n"
        :
        : [self] "r"(this), [totals] "r"(totals.data()), [signature] "i"(abort_signature), [count] "i"(Count),
          [first] "i"(Backwards ? Count - 1 : 0), [backwards] "i"(int{Backwards}), [with_rdpru] "i"(int{WithRdpru}),
          [thread] "i"(offsetof(LocalCounters, thread)), [alarm] "i"(offsetof(LocalCounters, alarm)),
          [cpu] "i"(offsetof(LocalCounters, cpu)), [selectors] "i"(offsetof(LocalCounters, selectors)),
          [offsets] "i"(offsetof(LocalCounters, offsets))
        : "rax", "rcx", "rdx", "cc", "memory"
        : failed);
    return true;
failed:
    return false;
}

}  // namespace pmugate::backends
