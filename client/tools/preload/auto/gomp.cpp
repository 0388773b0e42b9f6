// Stands in for the entry points that GCC 4.9 and later call for OpenMP, since GCC's runtime has no tools interface.
#include <algorithm>
#include <array>
#include <utility>

#include "client/tools/preload/auto/loaded_objects.hpp"
#include "client/tools/preload/auto/teams.hpp"

// X(name, the parameters after the body and its data, their names)
#define SCHEDULED_LOOP(X, name)                                                              \
    X(name, (unsigned threads, long start, long end, long step, long chunk, unsigned flags), \
      (threads, start, end, step, chunk, flags))
#define RUNTIME_LOOP(X, name) \
    X(name, (unsigned threads, long start, long end, long step, unsigned flags), (threads, start, end, step, flags))
#define FORKS(X)                                                                                           \
    X(GOMP_parallel, (unsigned threads, unsigned flags), (threads, flags))                                 \
    X(GOMP_parallel_reductions, (unsigned threads, unsigned flags), (threads, flags))                      \
    X(GOMP_parallel_sections, (unsigned threads, unsigned count, unsigned flags), (threads, count, flags)) \
    SCHEDULED_LOOP(X, GOMP_parallel_loop_static)                                                           \
    SCHEDULED_LOOP(X, GOMP_parallel_loop_dynamic)                                                          \
    SCHEDULED_LOOP(X, GOMP_parallel_loop_guided)                                                           \
    SCHEDULED_LOOP(X, GOMP_parallel_loop_nonmonotonic_dynamic)                                             \
    SCHEDULED_LOOP(X, GOMP_parallel_loop_nonmonotonic_guided)                                              \
    RUNTIME_LOOP(X, GOMP_parallel_loop_runtime)                                                            \
    RUNTIME_LOOP(X, GOMP_parallel_loop_nonmonotonic_runtime)                                               \
    RUNTIME_LOOP(X, GOMP_parallel_loop_maybe_nonmonotonic_runtime)
#define TASK_LOOP(X, name)                                                                                            \
    X(name,                                                                                                           \
      (void* copy, long size, long align, unsigned flags, long count, int priority, long start, long end, long step), \
      (copy, size, align, flags, count, priority, start, end, step))
#define TASKS(X)                                                                                                  \
    X(GOMP_task,                                                                                                  \
      (void* copy, long size, long align, bool defers, unsigned flags, void* depend, int priority, void* detach), \
      (copy, size, align, defers, flags, depend, priority, detach))                                               \
    TASK_LOOP(X, GOMP_taskloop)                                                                                   \
    TASK_LOOP(X, GOMP_taskloop_ull)
#define BARRIERS(X)         \
    X(GOMP_barrier)         \
    X(GOMP_barrier_cancel)  \
    X(GOMP_loop_end)        \
    X(GOMP_loop_end_cancel) \
    X(GOMP_sections_end)    \
    X(GOMP_sections_end_cancel)
#define ALL_FUNCTIONS(X) FORKS(X) TASKS(X) BARRIERS(X) X(omp_get_cancellation)
#define UNPACK(...) __VA_ARGS__

namespace pmugate::tools {
namespace {

/// The code of a construct or a task, which the compiler has made a function.
using Body = void(void*);
/// What an entry point leaves in the return register, whether or not it means anything.
using Outcome = long;

namespace hidden {
#define DECLARE(name, ...) constinit HiddenFunction name(#name, HiddenFunction::Family::openmp);
ALL_FUNCTIONS(DECLARE)
}  // namespace hidden

/// Looks up all that the team may call, also by a jump from a function that the runtime has called. If the team is
/// started by a library's constructor, its other threads cannot use the loader.
void look_up_all(const void* code) {
#define ADDRESS(name, ...) &hidden::name,
    const void* runtime = hidden::GOMP_parallel.look_up(code);
    for (HiddenFunction* function : {ALL_FUNCTIONS(ADDRESS)})
        for (const void* caller : {code, runtime})
            if (function->known(caller) == nullptr) function->look_up(caller);
}

struct Team {
    void* reductions;  ///< GOMP_parallel_reductions finds these in the first word of the data
    Body* body;
    void* data;
    Site* site;
    void (*barrier)();
};

/// The body that this thread is running for `run_member`.
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* running_body = nullptr;

/// Runs one thread's share of a construct, and then meets the team at a barrier of ours. The runtime's closing barrier
/// would run the remaining tasks, and no code of ours follows it.
void run_member(void* argument) {
    const Team team = *static_cast<const Team*>(argument);
    SiteCall* call = begin_member(*team.site);
    const void* outer = std::exchange(running_body, reinterpret_cast<const void*>(team.body));
    team.body(team.data);
    running_body = outer;
    begin_closing_barrier();
    if (team.barrier != nullptr) team.barrier();
    end_call(call);
}

template <typename... Rest>
Outcome fork_team(HiddenFunction& function, Body* body, void* data, Rest... rest) {
    const auto* code = reinterpret_cast<const void*>(body);
    if (hidden::GOMP_parallel.known(code) == nullptr) look_up_all(code);
    auto* start = function.for_caller<Outcome(Body*, void*, Rest...)>(code);
    const TeamFork fork = begin_fork(key_of(code), code);
    Team team{nullptr, body, data, fork.site};
    if (fork.site != nullptr) {
        if (&function == &hidden::GOMP_parallel_reductions) team.reductions = *static_cast<void**>(data);
        // A cancelled team must not meet again.
        if (hidden::omp_get_cancellation.for_caller<int()>(code)() == 0)
            team.barrier = hidden::GOMP_barrier.for_caller<void()>(code);
    }
    is_in_gomp_fork = true;
    const Outcome outcome = fork.site != nullptr ? start(run_member, &team, rest...) : start(body, data, rest...);
    is_in_gomp_fork = false;
    end_call(fork.call);
    return outcome;
}

Outcome wait_at_barrier(HiddenFunction& function, const void* caller) {
    // A body that ends in a jump to the barrier leaves our own return address.
    if (running_body != nullptr && this_library().holds(caller)) caller = running_body;
    auto* wait = function.for_caller<Outcome()>(caller);
    begin_barrier();
    const Outcome outcome = wait();
    end_barrier();
    return outcome;
}

// A task's data has no room for a word of ours, so each task body gets a function of its own to run it.
constexpr std::size_t most_task_bodies = 1024;
constinit std::array<std::atomic<Body*>, most_task_bodies> task_bodies{};

[[gnu::noinline]] void run_task(void* data, std::size_t index) {
    begin_task();
    task_bodies[index].load(std::memory_order_relaxed)(data);
}

template <std::size_t Index>
void run_task_at(void* data) {
    run_task(data, Index);
}

constexpr auto task_runners = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array<Body*, most_task_bodies>{run_task_at<Index>...};
}
(std::make_index_sequence<most_task_bodies>());

Body* runner_of(Body* body) {
    for (std::size_t step = 0; step < most_task_bodies; ++step) {
        const std::size_t index = (reinterpret_cast<std::uintptr_t>(body) / 16 + step) % most_task_bodies;
        Body* known = task_bodies[index];
        if (known == nullptr && task_bodies[index].compare_exchange_strong(known, body)) known = body;
        if (known == body) return task_runners[index];
    }
    return body;
}

template <typename... Rest>
void create_tasks(HiddenFunction& function, Body* body, void* data, Rest... rest) {
    function.for_caller<void(Body*, void*, Rest...)>(reinterpret_cast<const void*>(body))(runner_of(body), data,
                                                                                          rest...);
}

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate::tools;

#define DEFINE_FORK(name, parameters, arguments)                       \
    STAND_IN Outcome name(Body* body, void* data, UNPACK parameters) { \
        return fork_team(hidden::name, body, data, UNPACK arguments);  \
    }
#define DEFINE_TASK(name, parameters, arguments)                    \
    STAND_IN void name(Body* body, void* data, UNPACK parameters) { \
        create_tasks(hidden::name, body, data, UNPACK arguments);   \
    }
#define DEFINE_BARRIER(name) \
    STAND_IN Outcome name() { return wait_at_barrier(hidden::name, __builtin_return_address(0)); }
FORKS(DEFINE_FORK)
TASKS(DEFINE_TASK)
BARRIERS(DEFINE_BARRIER)
