// The system calls that the daemon keeps once it serves. It can open files only to read them, and can start no
// program, make no socket, signal no other process and map no code.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "daemon/privileges.hpp"

namespace pmugate::daemon {
namespace {

/// The error of a forbidden call. ENOSYS makes the C library fall back from new calls, such as clone3, to listed ones.
constexpr int filtered = ENOSYS;

void check(int result) {
    if (result < 0) throw Error(-result, "refusing to serve without seccomp: {}", errno_text(-result));
}

}  // namespace

void filter_system_calls() {
    const std::shared_ptr<void> rules(::seccomp_init(SCMP_ACT_ERRNO(filtered)), ::seccomp_release);
    const auto allow = [&](std::initializer_list<const char*> names) {
        for (const char* name : names)
            check(::seccomp_rule_add(rules.get(), SCMP_ACT_ALLOW, ::seccomp_syscall_resolve_name(name), 0));
    };
    // Allows the call if the bits `mask` of one argument equal `value`.
    const auto allow_if = [&](const char* name, unsigned argument, scmp_datum_t mask, scmp_datum_t value) {
        const scmp_arg_cmp match{argument, SCMP_CMP_MASKED_EQ, mask, value};
        check(::seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, ::seccomp_syscall_resolve_name(name), 1, &match));
    };

    // Registers, clients and the event loop.
    allow({"pread64", "pwrite64", "recvmsg", "recvfrom", "sendmsg", "sendto", "read", "write", "writev"});
    allow({"accept", "accept4", "getsockopt", "setsockopt", "shutdown", "close", "poll", "ppoll"});
    allow({"epoll_ctl", "epoll_wait", "epoll_pwait", "timerfd_settime"});
    for (const scmp_datum_t request :
         std::array<scmp_datum_t, 3>{FIONBIO, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE})
        allow_if("ioctl", 1, UINT32_MAX, request);
    // F_SETOWN and F_SETFL are left out, because with them a descriptor can signal another process.
    for (const scmp_datum_t command : std::array<scmp_datum_t, 3>{F_GETFL, F_DUPFD_CLOEXEC, F_OFD_GETLK})
        allow_if("fcntl", 1, UINT32_MAX, command);

    // Peers' cpusets, LIKWID's lock file, and removing the socket.
    allow_if("openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
    allow({"newfstatat", "stat", "lstat", "fstat", "statx", "lseek", "unlink"});

    // Threads, memory, time and signals.
    allow_if("clone", 0, CLONE_THREAD, CLONE_THREAD);
    allow({"futex", "set_robust_list", "rseq", "sched_setaffinity", "sched_getaffinity", "sched_yield"});
    allow({"getcpu", "getpid", "gettid", "getuid", "geteuid", "exit", "exit_group"});
    allow_if("prctl", 0, UINT32_MAX, PR_SET_NAME);
    allow_if("mmap", 2, PROT_EXEC, 0);
    allow_if("mprotect", 2, PROT_EXEC, 0);
    allow({"brk", "munmap", "mremap", "madvise", "getrandom"});
    allow({"clock_gettime", "gettimeofday", "clock_nanosleep", "nanosleep", "restart_syscall"});
    allow({"rt_sigaction", "rt_sigprocmask", "rt_sigreturn"});
    allow_if("tgkill", 0, UINT32_MAX, static_cast<scmp_datum_t>(::getpid()));

#ifdef PMUGATE_SANITIZED
    // The leak checker stops and traces the threads, and reports need a symbolizer.
    allow({"clone", "ptrace", "prctl", "wait4", "getppid", "getdents", "getdents64", "open", "readlink"});
    allow({"sigaltstack", "prlimit64", "getrlimit", "pipe", "pipe2", "arch_prctl"});
#endif

    check(::seccomp_attr_set(rules.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    check(::seccomp_load(rules.get()));
    if (Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) || errno != filtered)
        throw Error(EPERM, "refusing to serve: the seccomp filter has no effect");
}

}  // namespace pmugate::daemon
