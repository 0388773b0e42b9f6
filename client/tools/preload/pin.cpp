// Preloaded into a program that was started with -C. It gives each new thread and each forked worker the next CPU of
// LIKWID_PIN. OpenMP's threads are left to OMP_PLACES, and the helpers of known runtimes take no CPU of the list.
// It lives in other people's programs, so it uses only the C library.
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "client/tools/preload/placement.hpp"
#include "client/tools/preload/stand_in.hpp"

namespace pmugate::tools {
namespace {

/// Holds a new thread until it has been placed, so that none of its work is done on another CPU.
template <typename Result>
struct HeldStart {
    Result (*routine)(void*);
    void* argument;
    sem_t placed;

    static Result run(void* pointer) {
        auto* start = static_cast<HeldStart*>(pointer);
        while (::sem_wait(&start->placed) != 0) continue;
        const auto routine = start->routine;
        void* const argument = start->argument;
        std::free(start);
        return routine(argument);
    }
};

/// `create` starts `thread` with a routine and its argument, and returns 0 or a failure such as `no_memory`.
template <typename Result, typename Create>
int create_placed(const pthread_t* thread, Result (*routine)(void*), void* argument, int no_memory, Create create) {
    const Origin origin = origin_of(reinterpret_cast<const void*>(routine));
    if (!places_threads_of(origin)) return create(routine, argument);

    auto* start = static_cast<HeldStart<Result>*>(std::malloc(sizeof(HeldStart<Result>)));
    if (start == nullptr) return no_memory;
    *start = {routine, argument};
    ::sem_init(&start->placed, 0, 0);
    if (const int failure = create(HeldStart<Result>::run, start)) {
        std::free(start);
        return failure;
    }
    place_new_thread(*thread, origin);
    ::sem_post(&start->placed);
    return 0;
}

using Exec = int(const char*, char* const*, char* const*);

struct ExecFunctions {
    Exec *execve, *execvpe;
    int (*fexecve)(int, char* const*, char* const*);
};

/// Returns the real exec functions. They are looked up as the library loads, because that is not safe after vfork.
const ExecFunctions& exec_functions() {
    static constinit ExecFunctions found{};
    if (found.fexecve == nullptr)
        found = {next_definition<Exec>("execve"), next_definition<Exec>("execvpe"),
                 next_definition<decltype(::fexecve)>("fexecve")};
    return found;
}

[[gnu::constructor]] void find_exec_functions() { exec_functions(); }

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate;
using namespace pmugate::tools;

STAND_IN int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                            void* argument) noexcept {
    const auto create = next_definition<decltype(pthread_create)>("pthread_create");
    return create_placed(thread, routine, argument, EAGAIN,
                         [&](auto* start, void* data) { return create(thread, attributes, start, data); });
}

/// The C library's `thrd_create` does not go through `pthread_create`, so it needs a stand-in of its own.
STAND_IN int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
    const auto create = next_definition<decltype(thrd_create)>("thrd_create");
    return create_placed(thread, routine, argument, thrd_nomem,
                         [&](auto* start, void* data) { return create(thread, start, data); });
}

/// GCC's runtime drops the places that the thread which loads it may not use. That thread is pinned already if the
/// runtime is loaded late, as by Python, or in a child process; so the runtime is told of the whole list.
STAND_IN int pthread_getaffinity_np(pthread_t thread, std::size_t size, cpu_set_t* mask) noexcept {
    const int failure = next_definition<decltype(pthread_getaffinity_np)>("pthread_getaffinity_np")(thread, size, mask);
    if (failure == 0 && origin_of(__builtin_return_address(0)) == Origin::openmp) add_listed_cpus(size, mask);
    return failure;
}

/// `system`, `popen` and `posix_spawn` do not come here, so what they start takes no CPU of the list.
STAND_IN pid_t fork() noexcept {
    const auto next = next_definition<pid_t()>("fork");
    return origin_of(__builtin_return_address(0)) == Origin::helper ? next() : fork_placed(next);
}

// The other forms of exec lead to these; see exec_forms.cpp.

STAND_IN int execve(const char* path, char* const* words, char* const* environment) noexcept {
    const ExecPlacement placement;
    return exec_functions().execve(path, words, environment);
}

STAND_IN int execvpe(const char* file, char* const* words, char* const* environment) noexcept {
    const ExecPlacement placement;
    return exec_functions().execvpe(file, words, environment);
}

STAND_IN int fexecve(int file, char* const* words, char* const* environment) noexcept {
    const ExecPlacement placement;
    return exec_functions().fexecve(file, words, environment);
}
