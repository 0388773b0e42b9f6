// What the daemon's seccomp filter lets through, tried in a child process.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <functional>

#include "common/base/files.hpp"
#include "daemon/privileges.hpp"

namespace pmugate {
namespace {

/// Makes a system call on a socket under the filter, and returns whether the filter has refused it.
bool is_filtered(const std::function<long(int socket)>& call) {
    const Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET, 0));
    const pid_t child = ::fork();
    if (child == 0) {
        daemon::filter_system_calls();
        ::syscall(SYS_exit_group, call(socket.get()) == -1 && errno == ENOSYS ? 1 : 0);
    }
    int status = 0;
    REQUIRE(::waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status) == 1;
}

TEST_CASE("the filter leaves the daemon no way to signal another process") {
    const pid_t other = ::getpid();
    f_owner_ex owner{F_OWNER_PID, other};
    CHECK(is_filtered([&](int) { return ::kill(other, 0); }));
    CHECK(is_filtered([&](int) { return ::syscall(SYS_tgkill, other, other, 0); }));
    CHECK(is_filtered([&](int socket) { return ::fcntl(socket, F_SETOWN, other); }));
    CHECK(is_filtered([&](int socket) { return ::fcntl(socket, F_SETOWN_EX, &owner); }));
    CHECK(is_filtered([&](int socket) { return ::fcntl(socket, F_SETFL, O_ASYNC); }));
    CHECK(is_filtered([&](int socket) { return ::fcntl(socket, F_SETSIG, SIGUSR1); }));
    CHECK(is_filtered([&](int socket) { return ::ioctl(socket, FIOSETOWN, &other); }));
    CHECK_FALSE(is_filtered([](int) { return ::syscall(SYS_tgkill, ::getpid(), ::getpid(), 0); }));
}

TEST_CASE("the filter lets the daemon open files only to read them, and neither start nor map code") {
    CHECK(is_filtered([](int) { return ::open("/dev/null", O_WRONLY); }));
    CHECK(is_filtered([](int) { return ::syscall(SYS_execve, "/nonexistent", nullptr, nullptr); }));
    CHECK(is_filtered([](int) { return ::syscall(SYS_mmap, 0, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }));
    CHECK_FALSE(is_filtered([](int) { return ::open("/dev/null", O_RDONLY); }));
    struct flock range {};
    CHECK_FALSE(is_filtered([&](int socket) { return ::fcntl(socket, F_OFD_GETLK, &range); }));
}

}  // namespace
}  // namespace pmugate
