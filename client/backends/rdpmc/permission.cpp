#include "client/backends/rdpmc/permission.hpp"

#include <cpuid.h>
#include <unistd.h>

#include <mutex>

#include "client/backends/rdpmc/kernel_setting.hpp"
#include "client/backends/rdpmc/setting_watch.hpp"
#include "client/backends/rdpmc/thread_area.hpp"
#include "client/base/fork.hpp"
#include "client/base/signals.hpp"

namespace pmugate::backends {
namespace {

/// Whether this is the machine's first network namespace. Each other one has a sysfs of its own, in which inotify does
/// not see what the administrator opens. Linux has this sysctl in the first one only.
bool shares_sysfs_with_machine() { return ::access("/proc/sys/net/core/netdev_max_backlog", F_OK) == 0; }

/// One process's right to RDPMC. It is never destroyed, as threads read its alarm until the process ends.
class Permission {
public:
    static Permission& of_this_process() {
        static std::atomic<Permission*> current{nullptr};
        Permission* known = current;
        if (known != nullptr && !known->process_.is_inherited()) return *known;
        const SignalsBlocked blocked;
        auto fresh = std::make_unique<Permission>();
        if (!current.compare_exchange_strong(known, fresh.get())) return *known;
        if (known != nullptr) leave_untouched(known);
        return *fresh.release();
    }

    /// Obtains the right at the first call, and returns the alarm for its loss. Throws `NotLocal` if it is refused.
    const Alarm& alarm() {
        if (const Alarm* known = alarm_; known != nullptr && !known->is_raised()) return *known;
        const SignalsBlocked blocked;
        const std::scoped_lock lock(mutex_);
        if (refusal_.empty()) {
            try {
                if (!watch_) obtain();
                if (!watch_->dismiss()) throw NotLocal("the kernel's setting `rdpmc` may have changed");
            } catch (const Error& error) {
                refusal_ = error.what();
            }
        }
        if (!refusal_.empty()) throw NotLocal(refusal_);
        return *(alarm_ = &watch_->alarm());
    }

private:
    void obtain() {
        const auto folders = rdpmc_folders();
        if (folders.empty()) throw NotLocal("the kernel drives no core counters here");
        if (!shares_sysfs_with_machine())
            throw NotLocal("in a network namespace, the kernel's setting `rdpmc` cannot be watched");
        // Asks before and after the watch is set up. Only the second answer counts, as no change escapes the watch from
        // then on; the first spares a refused process the watch.
        ask_kernel();
        watch_.emplace(folders);
        ask_kernel();
    }

    void ask_kernel() {
        if ((event_ = map_disabled_event())) return;
        const auto setting = rdpmc_setting_from_daemon();
        if (setting == 2) return;
        throw NotLocal(setting == 0
                           ? "the kernel's setting `rdpmc` is 0"
                           : "the kernel does not allow it; ask for `sysctl kernel.perf_event_paranoid=2` with "
                             "the setting `rdpmc` at 1, or for `rdpmc` at 2");
    }

    const ProcessMark process_;
    std::atomic<const Alarm*> alarm_{nullptr};
    std::mutex mutex_;  ///< guards the members below
    std::optional<SettingWatch> watch_;
    perf::PerfPages event_;
    std::string refusal_;
};

}  // namespace

void permit_rdpmc(LocalCounters& local) {
    local.alarm = &Permission::of_this_process().alarm();
    if (local.thread != nullptr) return;
    local.thread = &area_of_thread();
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    local.allows_rdpru = __get_cpuid(0x80000008, &eax, &ebx, &ecx, &edx) != 0 && (ebx >> 4 & 1) != 0;
}

}  // namespace pmugate::backends
