#include "client/backends/refusal_text.hpp"

#include <array>
#include <bit>

#include "common/model/plausible.hpp"
#include "common/model/refusals.hpp"
#include "common/model/rights.hpp"

namespace pmugate::backends {
namespace {

/// The refusals whose words need no more than their first number.
constexpr std::pair<std::uint16_t, std::string_view> plain_refusals[] = {
    {refusal::no_rights.code,
     "uid {} may not measure on this node; ask an administrator for `usermod -aG pmugate USER`, then log in "
     "again"},
    {refusal::outside_cpuset.code, "CPU {} is outside your cpuset; measure only the CPUs that your job was given"},
    {refusal::lone_merge.code, "refused: the MERGE event is only set as part of a pair"},
    {refusal::unknown_unit.code, "this CPU has no unit {}"},
    {refusal::empty_request.code, "a lease needs an event and a CPU"},
    {refusal::cpu_twice.code, "CPU {} is listed twice"},
    {refusal::bad_encodings.code, "an event needs 1 to {} ways to count it, all of one scope"},
    {refusal::outside_pid_namespace.code,
     "your cpuset cannot be told: your process is outside the PID namespace of pmugated"},
    {refusal::outside_cgroup_namespace.code, "the cpuset of process {} is outside the daemon's cgroup namespace"},
    {refusal::process_hidden.code,
     "the cpuset of process {} cannot be told: it has exited, or /proc hides it from pmugated (with "
     "hidepid, add the daemon's user to the mount's gid)"},
    {refusal::out_of_descriptors.code, "pmugated is out of descriptors; ask an administrator to raise its LimitNOFILE"},
    {refusal::too_many_connections.code, "you have reached the site's limit of {} connections to pmugated"},
    {refusal::too_many_accesses.code,
     "you exceed the site's limit of {} accesses a second to other CPUs' registers; read less often"},
    {refusal::too_many_slots.code, "your leases and batches exceed the limit of {} events times CPUs"},
    {refusal::too_many_leases.code, "a connection may hold at most {} leases"},
    {refusal::too_many_batches.code, "a connection may hold at most {} batches"},
    {refusal::too_many_cpus.code, "a request may hold at most {} CPUs"},
    {refusal::too_many_events.code, "a request may hold at most {} events"},
    {refusal::too_many_encodings.code, "a request may hold at most {} ways to count an event"},
    {refusal::batch_too_long.code, "a request may hold at most {} slots in a batch"},
    {refusal::unknown_lease.code, "the lease has ended, or pmugated was restarted; set the counters up again"},
    {refusal::not_own_lease.code, "this connection holds no such lease"},
    {refusal::unknown_batch.code, "batch {} is not prepared"},
    {refusal::unknown_slot.code, "the lease has no slot {}"},
    {refusal::unknown_request.code,
     "pmugated is of an earlier release, which cannot do that; ask an administrator to update it"},
    {refusal::register_not_listed.code,
     "refused: register {:#x} is not on the allowlist; `pmugate allowlist` prints it"},
    {refusal::register_busy.code, "refused: register {:#x} is counting for somebody else"},
};

std::string forbidden_bits(std::string_view what, std::uint64_t value, std::uint64_t mask, std::string_view unit) {
    std::string bits;
    for (std::uint64_t left = value & ~mask; left != 0; left &= left - 1)
        bits += fmt::format("{}bit {}", bits.empty() ? "" : ", ", std::countr_zero(left));
    return fmt::format("refused: {} value {:#x} of unit {} sets {}, outside the allowlist's mask {:#x}", what, value,
                       unit, bits, mask);
}

}  // namespace

std::string class_names(Classes classes) {
    constexpr std::array<std::string_view, 4> names{"core", "kernel", "uncore", "energy"};
    std::string list;
    for (std::size_t bit = 0; bit < names.size(); ++bit)
        if ((classes >> bit & 1) != 0) list += fmt::format("{}{}", list.empty() ? "" : ", ", names[bit]);
    return list;
}

std::string class_refusal(Classes lacking) {
    return fmt::format("the site's policy does not grant you the class '{}'; ask an administrator for it",
                       class_names(static_cast<Classes>(lacking & -lacking)));
}

std::string refusal_text(std::uint16_t reason, const RefusalNumbers& numbers, std::string_view subject) {
    for (const auto& [code, words] : plain_refusals)
        if (code == reason) return fmt::format(fmt::runtime(words), numbers[0]);
    switch (reason) {
        case refusal::lacks_class.code:
            return class_refusal(static_cast<Classes>(numbers[0]));
        case refusal::kernel_mode.code:
            return fmt::format("refused: bit {} of control value {:#x} counts kernel mode, and {}", numbers[0],
                               numbers[1], class_refusal(class_kernel));
        case refusal::any_thread.code:
            return fmt::format(
                "AnyThread would also count CPU {}, which is outside your cpuset; leave it out, or ask for whole cores",
                numbers[0]);
        case refusal::site_locked.code:
            return fmt::format("{} reserves the counters for uid {}; wait until the site hands it to you or removes it",
                               site_lock_path, numbers[0]);
        case refusal::control_bits.code:
            return forbidden_bits("control", numbers[0], numbers[1], subject);
        case refusal::filter_bits.code:
            return forbidden_bits("filter", numbers[0], numbers[1], subject);
        case refusal::no_pairs.code:
            return fmt::format("unit {} does not pair counters", subject);
        case refusal::unknown_box.code:
            return fmt::format("unit {} has no box {}", subject, numbers[0]);
        case refusal::unknown_filter.code:
            return fmt::format("unit {} has no filter {}", subject, numbers[0]);
        case refusal::lease_too_large.code:
            return fmt::format("a lease may hold {} events, and {} events times CPUs", numbers[0], numbers[1]);
        case refusal::counters_busy.code:
            return fmt::format(
                "the counters of CPU {} are busy: {}; wait, or measure fewer events (`pmugate status` lists all)",
                numbers[0], subject);
        case refusal::held_in_direct_mode.code:
            return fmt::format("the counters of CPU {} are busy: {}", numbers[0], held_in_direct_mode_text(subject));
        case refusal::cpuset_busy.code:
            return "pmugated cannot read your cpuset just now: " + errno_text(static_cast<int>(numbers[0]));
        case refusal::cpuset_unreadable.code:
            return "your cpuset cannot be read: " + errno_text(static_cast<int>(numbers[0]));
        case refusal::out_of_threads.code:
            return "pmugated cannot start another worker: " + errno_text(static_cast<int>(numbers[0]));
        case refusal::register_failed.code:
            return device_text(static_cast<int>(numbers[0]));
        default:
            return "pmugated refuses; its log says why";
    }
}

Error in_words(const Error& error) {
    return error.reason() == 0
               ? error
               : Error(error.kind(), error.code(), refusal_text(error.reason(), error.numbers(), error.subject()));
}

std::string device_text(int code) {
    switch (code) {
        case ENXIO:
            return "the CPU is offline, or was during the measurement; bring it online and measure again";
        case EPERM:
            return "the kernel refuses register writes, under lockdown (Secure Boot) or msr.allow_writes=off; "
                   "measure with LIKWID_MODE=-1, or ask an administrator to lift that";
        case EIO:
            return "the register failed with an I/O error: this CPU, its firmware or a hypervisor does not provide it";
        case ENODEV:
            return "its control register ignores writes, as in a virtual machine without counters";
        case EBUSY:
            return "a register that it shares is needed at another value";
        case ENOSPC:
            return "the journal of register changes is full; restart pmugated";
        default:
            return "the register cannot be reached: " + errno_text(code);
    }
}

std::string held_in_direct_mode_text(std::string_view counter) {
    return fmt::format(
        "{} is held by another process in direct mode; wait for it, or have both use pmugated, which shares counters",
        counter);
}

std::string missing_text(const MissingCause& cause, const Node& node) {
    // The numbers come from another process, so they are checked before they serve as indices.
    const auto [unit, box, counter, unused] = cause.numbers;
    const Unit* described = unit < node.units.size() ? &node.family->units[unit] : nullptr;
    const std::string_view unit_name = described != nullptr ? described->name : "?";
    const std::string name = described != nullptr && counter < described->counters.size()
                                 ? counter_name(described->counters[counter], box)
                                 : "a counter";
    using enum MissingCode;
    switch (cause.code) {
        case none:
        case in_words:
            break;
        case unit_absent:
            return fmt::format("unit {} is absent: {}", unit_name,
                               described != nullptr ? node.units[unit].absence : "");
        case no_such_counter:
            if (described != nullptr && described->core_kind != CoreKind::any)
                return "this kind of core cannot count it; `pmugate topology` lists the kinds, for -C";
            return fmt::format("this CPU has no such {} counter", unit_name);
        case no_room:
            return fmt::format("the other events leave it no {} counter or filter; measure it in a group of its own",
                               unit_name);
        case kernel_holds:
            return fmt::format(
                "the kernel holds {}, for its NMI watchdog or perf, and no other counter is free; measure "
                "fewer events, or ask for `sysctl kernel.nmi_watchdog=0`",
                name);
        case left_running:
            return name +
                   " was left running by no known owner, and no other counter is free; reclaim it with -f "
                   "or LIKWID_FORCE=1";
        case other_process:
            return held_in_direct_mode_text(name);
        case yielded:
            return "the lease is a yielding one, and another client has the counter";
        case device_failed:
            return device_text(static_cast<int>(cause.numbers[0]));
        case overwritten:
            return "its control register was overwritten, by perf or another tool that bypasses pmugated; "
                   "do not run both at once";
        case preempted:
            return "the lease is a yielding one, and a job has pre-empted its counter";
        case suspended:
            return "the machine was suspended, which resets the counters";
        case missed_wrap:
            return "the process that counts wraps was stopped for longer than the counter takes to wrap";
        case jumped:
            return "its count jumped further than the hardware can count; Linux zeroes the counters that perf has used "
                   "earlier when a program such as PAPI maps an event";
        case stalled:
            return std::string(stood_still_reason);
        case switched_off:
            return "the CPU's free-running instruction counter is or was switched off (HWCR bit 30), as LIKWID and "
                   "some versions of Linux leave it; count RETIRED_INSTRUCTIONS on a general counter";
        case released:
            return "the lease has ended";
        case revoked:
            return "the lease was ended: " + refusal_text(cause.refusal, cause.numbers);
    }
    return fmt::format("pmugated gives the reason {}, which this release does not know", static_cast<int>(cause.code));
}

std::vector<MissingReason> with_text(std::vector<MissingReason> reasons, const Node& node) {
    for (MissingReason& each : reasons) each.reason = missing_text(each.cause, node);
    return reasons;
}

}  // namespace pmugate::backends
