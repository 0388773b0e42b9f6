// A tool for Kokkos's profiling interface, which makes a region of each kernel and of each of Kokkos's own regions.
#include "client/tools/preload/auto/loaded_objects.hpp"
#include "client/tools/preload/auto/thread_calls.hpp"

namespace pmugate::tools {
namespace {

// Their addresses mark a call as Kokkos's.
constexpr char kernel_id = 'k', region_id = 'r';

SiteCall* innermost_of(ThreadCalls& calls, const char& id) {
    return calls.innermost([&](const SiteCall& call) { return call.id == &id; });
}

SiteCall* begin_labelled(ThreadCalls& calls, SiteKind kind, const char* label, const char& id) {
    const std::string_view text = label != nullptr && *label != '\0' ? label : "(no label)";
    SiteCall* call = calls.begin(calls.site(kind, key_of(text), nullptr, text), SiteCall::Role::detached);
    if (call != nullptr) call->id = &id;
    return call;
}

void end_labelled(const char& id) {
    if (ThreadCalls* calls = ThreadCalls::current()) end_call(innermost_of(*calls, id));
}

/// Begins a kernel's call. It first ends an open one, unless it runs inside that: a kernel that threw reports no end.
void begin_kernel(const char* label, std::uint64_t* number) {
    const std::uintptr_t stack = key_of(__builtin_dwarf_cfa());
    *number = 0;
    ThreadCalls::with([&](ThreadCalls& calls) {
        if (SiteCall* outer = innermost_of(calls, kernel_id); outer != nullptr && outer->stack <= stack)
            calls.end(*outer);
        if (SiteCall* call = begin_labelled(calls, SiteKind::kokkos_kernel, label, kernel_id)) call->stack = stack;
    });
}

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate::tools;

#define DEFINE_KERNEL(pattern)                                                                                \
    STAND_IN void kokkosp_begin_parallel_##pattern(const char* label, std::uint32_t, std::uint64_t* number) { \
        begin_kernel(label, number);                                                                          \
    }                                                                                                         \
    STAND_IN void kokkosp_end_parallel_##pattern(std::uint64_t) { end_labelled(kernel_id); }
DEFINE_KERNEL(for)
DEFINE_KERNEL(reduce)
DEFINE_KERNEL(scan)

STAND_IN void kokkosp_push_profile_region(const char* label) {
    ThreadCalls::with([&](ThreadCalls& calls) { begin_labelled(calls, SiteKind::kokkos_region, label, region_id); });
}
STAND_IN void kokkosp_pop_profile_region() { end_labelled(region_id); }
