// libpmugate-hold.so, which the launcher preloads into a marked program that it does not pin.
//
// The markers confine such a program's thread to one CPU while it is inside a region. This library hides that: the
// thread is told its own affinity, passes that on to the threads and processes that it creates, and may change it.
// It lives in other people's programs, so it uses only the C library.
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "client/markers/hold_state.hpp"
#include "client/tools/preload/stand_in.hpp"

/// Finds the function of that name which this library overrides.
#define NEXT(name)                                                                             \
    [] {                                                                                       \
        static constinit void* found = nullptr;                                                \
        if (__atomic_load_n(&found, __ATOMIC_RELAXED) == nullptr)                              \
            __atomic_store_n(&found, ::dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);             \
        return reinterpret_cast<decltype(&::name)>(__atomic_load_n(&found, __ATOMIC_RELAXED)); \
    }()

namespace pmugate::tools {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local markers::HoldState state{};

void set_affinity_to(const CpuMask& mask) {
    const int code = errno;
    NEXT(sched_setaffinity)(0, sizeof mask, reinterpret_cast<const cpu_set_t*>(&mask));
    errno = code;
}

/// Runs `create` with the thread's own affinity, for a new thread, process or program to inherit.
template <typename Create>
auto with_own_affinity(const Create& create) {
    if (state.own_mask == nullptr) return create();
    set_affinity_to(*state.own_mask);
    const auto result = create();
    CpuMask held;
    held.add(state.cpu);
    set_affinity_to(held);
    return result;
}

/// Runs `move`, which sets the affinity of the calling thread if `is_self`.
template <typename Move>
auto moving(bool is_self, const Move& move) {
    void* const context = is_self ? state.context : nullptr;
    if (context != nullptr) state.on_move(context, false);
    const auto result = move();
    state.affinity_changed |= is_self;
    if (context != nullptr) state.on_move(context, true);
    return result;
}

/// Corrects the answer to a query of the calling thread's affinity.
void tell_own_affinity(bool is_self, std::size_t size, void* mask) {
    if (is_self && state.own_mask != nullptr) std::memcpy(mask, state.own_mask, std::min(size, sizeof(CpuMask)));
}

bool is_this_thread(pid_t id) { return id == 0 || id == ::gettid(); }

auto next_execve() { return NEXT(execve); }
auto next_fexecve() { return NEXT(fexecve); }
auto next_execvpe() { return NEXT(execvpe); }

/// Looks up the forms of exec at load. Programs call them in signal handlers and after vfork, where dlsym is not safe.
[[gnu::constructor]] void find_exec() {
    next_execve();
    next_fexecve();
    next_execvpe();
}

[[gnu::constructor]] void free_forked_children() {
    ::pthread_atfork(nullptr, nullptr, [] {
        if (state.own_mask != nullptr) set_affinity_to(*state.own_mask);
        state = {};
    });
}

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate;
using namespace pmugate::tools;

STAND_IN markers::HoldState* pmugate_hold_state() { return &state; }

STAND_IN int sched_getaffinity(pid_t id, std::size_t size, cpu_set_t* mask) noexcept {
    const int outcome = NEXT(sched_getaffinity)(id, size, mask);
    tell_own_affinity(outcome == 0 && is_this_thread(id), size, mask);
    return outcome;
}

STAND_IN int pthread_getaffinity_np(pthread_t thread, std::size_t size, cpu_set_t* mask) noexcept {
    const int outcome = NEXT(pthread_getaffinity_np)(thread, size, mask);
    tell_own_affinity(outcome == 0 && thread == ::pthread_self(), size, mask);
    return outcome;
}

STAND_IN int sched_setaffinity(pid_t id, std::size_t size, const cpu_set_t* mask) noexcept {
    return moving(is_this_thread(id), [&] { return NEXT(sched_setaffinity)(id, size, mask); });
}

STAND_IN int pthread_setaffinity_np(pthread_t thread, std::size_t size, const cpu_set_t* mask) noexcept {
    return moving(thread == ::pthread_self(), [&] { return NEXT(pthread_setaffinity_np)(thread, size, mask); });
}

/// LLVM's and Intel's OpenMP runtimes make the two affinity calls this way.
STAND_IN long syscall(long number, ...) noexcept {
    std::array<long, 6> words{};
    va_list list;
    va_start(list, number);
    for (long& word : words) word = va_arg(list, long);
    va_end(list);
    const auto call = [&] { return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]); };
    if (number == SYS_sched_setaffinity) return moving(is_this_thread(static_cast<pid_t>(words[0])), call);
    const long outcome = call();
    if (number == SYS_sched_getaffinity && outcome > 0)
        tell_own_affinity(is_this_thread(static_cast<pid_t>(words[0])), static_cast<std::size_t>(outcome),
                          std::bit_cast<void*>(words[2]));
    return outcome;
}

STAND_IN int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                            void* argument) noexcept {
    return with_own_affinity([&] { return NEXT(pthread_create)(thread, attributes, routine, argument); });
}

STAND_IN int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
    return with_own_affinity([&] { return NEXT(thrd_create)(thread, routine, argument); });
}

STAND_IN int posix_spawn(pid_t* id, const char* path, const posix_spawn_file_actions_t* actions,
                         const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
    return with_own_affinity([&] { return NEXT(posix_spawn)(id, path, actions, attributes, words, environment); });
}

STAND_IN int posix_spawnp(pid_t* id, const char* file, const posix_spawn_file_actions_t* actions,
                          const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
    return with_own_affinity([&] { return NEXT(posix_spawnp)(id, file, actions, attributes, words, environment); });
}

STAND_IN int system(const char* command) {
    return with_own_affinity([&] { return NEXT(system)(command); });
}

STAND_IN FILE* popen(const char* command, const char* mode) {
    return with_own_affinity([&] { return NEXT(popen)(command, mode); });
}

// These also serve a child of vfork, which runs no fork handler. exec_forms.cpp has the other forms of exec.

STAND_IN int execve(const char* path, char* const* words, char* const* environment) noexcept {
    return with_own_affinity([&] { return next_execve()(path, words, environment); });
}

STAND_IN int fexecve(int file, char* const* words, char* const* environment) noexcept {
    return with_own_affinity([&] { return next_fexecve()(file, words, environment); });
}

STAND_IN int execvpe(const char* file, char* const* words, char* const* environment) noexcept {
    return with_own_affinity([&] { return next_execvpe()(file, words, environment); });
}
