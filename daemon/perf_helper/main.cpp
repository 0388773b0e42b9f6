// pmugate-perf UID GID, which only pmugated starts; see daemon/perf_helper.hpp. A uid of 0 means no change of user.
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include <csignal>

#include "common/base/descriptor_table.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/perf/pmus.hpp"
#include "daemon/log.hpp"
#include "daemon/perf_channel.hpp"
#include "daemon/perf_helper/open_service.hpp"
#include "daemon/perf_helper/whole_cpu.hpp"
#include "daemon/privileges.hpp"

namespace pmugate::daemon {
namespace {

/// CAP_PERFMON, which the headers of kernels before 5.8 lack.
constexpr cap_value_t perfmon_capability = 38;

/// Finds the weakest capability with which this kernel opens events on whole CPUs. Debian's and Ubuntu's default levels
/// of perf_event_paranoid demand CAP_SYS_ADMIN. Returns nothing if the process has neither, and needs none.
std::optional<cap_value_t> needed_capability() {
    const std::shared_ptr<std::remove_pointer_t<cap_t>> before(::cap_get_proc(), ::cap_free),
        only(::cap_get_proc(), ::cap_free);
    for (const cap_value_t each : {perfmon_capability, CAP_SYS_ADMIN}) {
        ::cap_clear_flag(only.get(), CAP_EFFECTIVE);
        const bool suffices = ::cap_set_flag(only.get(), CAP_EFFECTIVE, 1, &each, CAP_SET) == 0 &&
                              ::cap_set_proc(only.get()) == 0 && may_count_whole_cpus();
        ::cap_set_proc(before.get());
        if (suffices) return each;
    }
    if (!may_count_whole_cpus()) throw_errno("pmugate-perf cannot open a perf event");
    return std::nullopt;
}

/// Allows only five system calls. The filter refuses an event on a task or a cgroup, whatever this program does.
void filter_helper_calls() {
    const std::shared_ptr<void> rules(::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), ::seccomp_release);
    const std::array<scmp_arg_cmp, 2> whole_cpu{
        {{1, SCMP_CMP_EQ, static_cast<scmp_datum_t>(no_task)}, {4, SCMP_CMP_EQ, PERF_FLAG_FD_CLOEXEC}}};
    int failed =
        ::seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, SYS_perf_event_open, whole_cpu.size(), whole_cpu.data());
    for (const int call : {SYS_recvmsg, SYS_sendmsg, SYS_close, SYS_exit_group})
        failed |= ::seccomp_rule_add(rules.get(), SCMP_ACT_ALLOW, call, 0);
    if (failed != 0 || ::seccomp_load(rules.get()) != 0 || ::syscall(SYS_getppid) >= 0)
        throw Error(EPERM, "pmugate-perf refuses to run without seccomp");
}

[[noreturn]] void serve_opens(ServiceUser user) {
    for (const int signal : {SIGHUP, SIGINT}) std::signal(signal, SIG_IGN);
    close_descriptors(STDERR_FILENO + 1);  // systemd's socket for clients is inherited
    const OpenService service(perf::pmu_folder, open_on_cpu);
    drop_privileges(user.uid != 0 ? std::optional(user) : std::nullopt, needed_capability());
    filter_helper_calls();
    for (bool heard = send_with_file(STDIN_FILENO, 0, -1); heard;) heard = service.answer(STDIN_FILENO);
    ::syscall(SYS_exit_group, 0);  // exit handlers may need other calls
    std::abort();
}

}  // namespace
}  // namespace pmugate::daemon

int main(int argc, char** argv) {
    using namespace pmugate;
    try {
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        const auto uid = parse_number<uid_t>(argc == 3 ? argv[1] : ""),
                   gid = parse_number<gid_t>(argc == 3 ? argv[2] : "");
        if (!uid || !gid) throw Error(EINVAL, "only pmugated starts pmugate-perf");
        daemon::serve_opens({*uid, *gid});
    } catch (const std::exception& failure) {
        daemon::log_service(failure.what());
        return 1;
    }
}
