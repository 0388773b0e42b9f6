// The system calls and the one instruction that perf_event is used through. They are virtual, so that tests can stage a
// kernel, and a program and a daemon can each keep descriptors in their own way.
#pragma once

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/base/files.hpp"
#include "common/base/system_call.hpp"
#include "common/model/request.hpp"

namespace pmugate::perf {

/// Whom and where an event counts, as perf_event_open takes it.
struct PerfPlace {
    pid_t pid = -1;
    int cpu = -1;
    unsigned long flags = 0;
    bool inherit = false;
    bool on_exec = false;  ///< counts nothing until a child process calls exec
};

/// The descriptor of an open event, which it closes.
class EventFile {
public:
    virtual ~EventFile() = default;
    virtual int get() const noexcept = 0;
    /// Whether the number still stands for the event. A measured program may close descriptors that it did not open.
    virtual bool is_intact() const noexcept = 0;
    /// Whether this is a forked child's copy, so that the event is still the parent's.
    virtual bool is_inherited() const noexcept = 0;
};

/// An event's mapped pages, which the last owner unmaps.
using PerfPages = std::shared_ptr<perf_event_mmap_page>;

inline constexpr std::size_t perf_page_size = 4096;
inline constexpr std::uint64_t group_read_format =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

class PerfKernel {
public:
    virtual ~PerfKernel() = default;
    /// Returns null, with errno set, if the kernel refuses.
    virtual std::unique_ptr<EventFile> open(const perf_event_attr& attributes, const PerfPlace& place, int leader) {
        const auto flags = place.flags | PERF_FLAG_FD_CLOEXEC;
        const long event = ::syscall(SYS_perf_event_open, &attributes, place.pid, place.cpu, leader, flags);
        return event < 0 ? nullptr : keep(Descriptor(static_cast<int>(event)));
    }
    virtual void enable(int leader, bool on) noexcept {
        ::ioctl(leader, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    /// Returns the number of bytes, or -1.
    virtual ssize_t read(int event, std::span<std::uint64_t> words) noexcept {
        const long size = system_call(SYS_read, event, words.data(), words.size_bytes());
        if (size >= 0) [[likely]]
            return size;
        errno = static_cast<int>(-size);
        return -1;
    }
    /// Maps the page of metadata and `ring_pages` more, or returns null if the kernel refuses. A ring that is not
    /// `drained` is overwritten when it is full.
    virtual PerfPages map(int event, std::size_t ring_pages, bool drained) = 0;
    virtual std::uint64_t read_pmc(std::uint32_t counter) noexcept {
        return __builtin_ia32_rdpmc(static_cast<int>(counter));
    }
    /// Whether the NMI watchdog takes a counter of each CPU.
    virtual bool has_watchdog() { return read_attribute("/proc/sys/kernel/nmi_watchdog") == "1"; }
    /// CLOCK_MONOTONIC in nanoseconds.
    virtual std::uint64_t now() noexcept { return monotonic_now(); }

protected:
    /// Takes over the descriptor of a new event. Returns null, with errno set, if there is no room for it.
    virtual std::unique_ptr<EventFile> keep(Descriptor event) = 0;
};

/// Describes a stopped event that counts user mode only, which needs no privilege.
inline perf_event_attr perf_attributes(std::uint32_t type, std::uint64_t config, const PerfPlace& place) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = type;
    attributes.config = config;
    attributes.disabled = true;
    attributes.exclude_kernel = true;
    attributes.inherit = place.inherit;
    attributes.enable_on_exec = place.on_exec;
    return attributes;
}

}  // namespace pmugate::perf
