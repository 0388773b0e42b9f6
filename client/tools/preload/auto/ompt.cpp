// A tool for OMPT, the interface of OpenMP 5 by which LLVM's and Intel's runtimes report teams, barriers and tasks.
// Its types and numbers are those of the OpenMP specification, as GCC has no omp-tools.h.
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>
#include <utility>

#include "client/tools/preload/auto/loaded_objects.hpp"
#include "client/tools/preload/auto/teams.hpp"

namespace pmugate::tools {
namespace {

/// The word that the runtime keeps for a tool with each team and task.
using ToolData = std::uintptr_t;
using LookUp = void* (*)(const char* name);
struct Tool {
    int (*initialize)(LookUp, int device, ToolData*);
    void (*finalize)(ToolData*);
    ToolData data;
};

enum Event { parallel_begin = 3, parallel_end = 4, task_schedule = 6, implicit_task = 7, sync_region = 23 };
enum Wait { implicit_barrier = 2, taskwait = 5, taskgroup = 6, reduction = 7, closing_barrier = 9, teams_barrier = 10 };
constexpr int scope_begin = 1, initial_task = 1, league = 0x4000'0000, task_switch = 7;

/// The bit of a `ToolData` that says that there is a `SiteCall` to end. A team's other bits are its `Site` pointer.
constexpr ToolData has_call = 1;

/// The first argument of the runtime's entry points, as the compiler lays it out.
struct SourceLocation {
    std::array<std::int32_t, 4> flags;
    const char* text;  ///< ";file;function;line;column;;", with "unknown" if the compiler had no -g
};

/// The construct that this thread is about to start. OMPT gives only a return address, of which a construct has several
/// if its loop was unrolled or its function inlined.
struct Construct {
    const SourceLocation* location;
    const void* body;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Construct next_construct{};

/// How many measured teams there are, and how many of them this thread is in. While both are 0, workers leave the
/// runtime's data alone, which would cost each a cache miss.
alignas(64) constinit std::atomic<unsigned> measured_teams = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned own_members = 0;

void on_parallel_begin(ToolData*, const void*, ToolData* team, unsigned, int flags, const void* return_address) {
    const auto [location, body] = std::exchange(next_construct, {});
    *team = 0;
    if (std::exchange(is_in_gomp_fork, false) || (flags & league) != 0 || return_address == nullptr) return;
    const std::string_view text = location != nullptr && location->text != nullptr ? location->text : "";
    const void* code = static_cast<const char*>(return_address) - 1;
    // Unoptimised, GCC 13's `starts_with` would need the C++ library.
    const TeamFork fork = !text.empty() && text.rfind(";unknown;", 0) != 0
                              ? begin_fork(key_of(location), location, text)
                              : begin_fork(key_of(body != nullptr ? body : code), code);
    if (fork.call == nullptr) return;
    *team = reinterpret_cast<ToolData>(fork.site) | has_call;
    fork.call->id = return_address;
    if (fork.site != nullptr) ++measured_teams;
}

void end_innermost(SiteCall::Role role) {
    if (ThreadCalls* calls = ThreadCalls::current())
        end_call(calls->innermost([&](const SiteCall& call) { return call.role == role; }));
}

void on_parallel_end(ToolData* team, ToolData*, int, const void*) {
    if ((*team & has_call) != 0) end_innermost(SiteCall::Role::fork);
    if ((*team & ~has_call) != 0) --measured_teams;
}

/// Begins or ends a thread's share of a team. Unless the team had tasks, a worker is told of the end only when the next
/// team starts. It has left its region at the closing barrier by then.
void on_implicit_task(int endpoint, ToolData* team, ToolData* task, unsigned, unsigned, int flags) {
    if ((flags & initial_task) != 0 || task == nullptr) return;
    if (endpoint == scope_begin) {
        if (own_members == 0 && measured_teams == 0) return;
        auto* site = reinterpret_cast<Site*>(*team & ~has_call);
        *task = site != nullptr && begin_member(*site) != nullptr ? has_call : 0;
        if (*task == has_call) ++own_members;
    } else if (own_members != 0 && *task == has_call) {
        --own_members;
        end_innermost(SiteCall::Role::member);
    }
}

/// Whether a barrier is the team's closing one. Before OpenMP 5.1, all implicit barriers are of one kind; the closing
/// one has no return address on a worker, and that of the construct on the thread that forked.
bool closes_team(int kind, const void* return_address) {
    if (kind != implicit_barrier || return_address == nullptr)
        return kind == closing_barrier || kind == implicit_barrier;
    ThreadCalls* calls = ThreadCalls::current();
    const SiteCall* member = calls != nullptr ? innermost_team(*calls) : nullptr;
    return member != nullptr && (member - 1)->role == SiteCall::Role::fork && (member - 1)->id == return_address;
}

void on_sync_region(int kind, int endpoint, ToolData*, ToolData* task, const void* return_address) {
    if (own_members == 0 || task == nullptr || *task != has_call) return;
    if (kind == taskwait || kind == taskgroup || kind == reduction || kind == teams_barrier) return;
    if (endpoint != scope_begin)
        end_barrier();
    else if (closes_team(kind, return_address))
        begin_closing_barrier();
    else
        begin_barrier();
}

void on_task_schedule(ToolData*, int status, ToolData*) {
    if (status == task_switch) begin_task();
}

int initialize(LookUp look_up, int, ToolData*) {
    const auto set_callback = reinterpret_cast<int (*)(int, void*)>(look_up("ompt_set_callback"));
    if (set_callback == nullptr) return 0;
    set_callback(parallel_begin, reinterpret_cast<void*>(on_parallel_begin));
    set_callback(parallel_end, reinterpret_cast<void*>(on_parallel_end));
    set_callback(implicit_task, reinterpret_cast<void*>(on_implicit_task));
    set_callback(sync_region, reinterpret_cast<void*>(on_sync_region));
    set_callback(task_schedule, reinterpret_cast<void*>(on_task_schedule));
    site_file()->has_ompt = 1;
    return 1;
}

void* note_construct(HiddenFunction& function, const SourceLocation* location, const void* body, const void* caller) {
    static constinit std::atomic<bool> is_known_to_launcher = false;
    if (!is_known_to_launcher && !is_in_gomp_fork) {
        if (launch::SiteFileHeader* file = site_file()) file->needs_ompt = 1;
        is_known_to_launcher = true;
    }
    // Keeps a noted construct, as the runtime itself calls __kmpc_serialized_parallel for a team of one thread.
    if (body != nullptr || next_construct.body == nullptr) next_construct = {location, body};
    return function.for_caller(body != nullptr ? body : caller);
}

constinit HiddenFunction fork_call("__kmpc_fork_call", HiddenFunction::Family::openmp),
    serialized_parallel("__kmpc_serialized_parallel", HiddenFunction::Family::openmp);

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate::tools;

/// A runtime takes only one tool, and the program's own comes first.
STAND_IN Tool* ompt_start_tool(unsigned version, const char* runtime) {
    static constinit Tool ours{initialize, [](ToolData*) {}, 0};
    const auto next = reinterpret_cast<decltype(&ompt_start_tool)>(::dlsym(RTLD_NEXT, "ompt_start_tool"));
    ::dlerror();
    if (Tool* other = next != nullptr ? next(version, runtime) : nullptr) return other;
    const char* listed = std::getenv("OMP_TOOL_LIBRARIES");
    return (listed == nullptr || *listed == '\0') && site_file() != nullptr ? &ours : nullptr;
}

extern "C" [[gnu::used]] void* pmugate_before_fork_call(const SourceLocation* location, int, const void* body,
                                                        const void* caller) {
    return note_construct(fork_call, location, body, caller);
}

extern "C" [[gnu::used]] void* pmugate_before_serialized_parallel(const SourceLocation* location, int, const void*,
                                                                  const void* caller) {
    return note_construct(serialized_parallel, location, nullptr, caller);
}

// Each stand-in calls its function above, with the return address as the fourth argument, and then jumps to the
// runtime. That keeps any number of arguments, and the return address that OMPT reports.
asm(R"(
    .macro pmugate_stand_in name, before
    .pushsection .text
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
    .irp saved, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\saved
    .cfi_adjust_cfa_offset 8
    .endr
    mov 56(%rsp), %rcx
    call \before
    mov %rax, %r11
    .irp saved, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\saved
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc
    .size \name, . - \name
    .popsection
    .endm
    pmugate_stand_in __kmpc_fork_call, pmugate_before_fork_call
    pmugate_stand_in __kmpc_serialized_parallel, pmugate_before_serialized_parallel
)");
