// What the threads of an OpenMP team do in its region, whichever runtime tells of it.
//
// Each thread is in the region only for its own work, so their runtimes show the imbalance and their counts hold no
// spinning. A barrier inside the construct is a region below it. At the closing barrier a thread has left the region.
#pragma once

#include <cstdint>
#include <string_view>

#include "client/tools/preload/auto/thread_calls.hpp"

namespace pmugate::tools {

struct TeamFork {
    SiteCall* call = nullptr;  ///< to be ended when the team has joined
    Site* site = nullptr;      ///< for `begin_member`; null if the team is not measured
};

/// Begins a construct on the thread that meets it. A team that runs a Kokkos kernel counts in that kernel's region.
TeamFork begin_fork(std::uint64_t key, const void* code, std::string_view label = {});
SiteCall* begin_member(Site& site);

/// The innermost fork or member.
SiteCall* innermost_team(ThreadCalls& calls);

void begin_barrier();
void end_barrier();
void begin_closing_barrier();
/// Puts a thread that takes up a task at a barrier back into its region: it is working again until that barrier ends.
void begin_task();

/// Set while GCC's entry point starts a team, which LLVM's runtime would report again through OMPT.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_in_gomp_fork = false;

}  // namespace pmugate::tools
