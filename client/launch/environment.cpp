#include "client/launch/environment.hpp"

#include <array>
#include <climits>
#include <cstdlib>

#include "client/events/options.hpp"
#include "client/launch/site_file.hpp"
#include "client/markers/region_store.hpp"

namespace pmugate::launch {

std::string beside_executable(const std::string& relative_path) {
    std::array<char, PATH_MAX> path{};
    if (::realpath("/proc/self/exe", path.data()) == nullptr) throw_errno("cannot find this executable");
    const std::string_view self = path.data();
    const std::string wanted = fmt::format("{}/{}", self.substr(0, self.rfind('/')), relative_path);
    return ::realpath(wanted.c_str(), path.data()) != nullptr ? path.data() : wanted;
}

std::string comma_list(std::span<const int> cpus, std::string_view comma) {
    std::string list;
    for (const int cpu : cpus) list.append(list.empty() ? "" : comma).append(std::to_string(cpu));
    return list;
}

ProgramEnvironment::ProgramEnvironment(const LaunchOptions& options, const std::string& library_folder,
                                       std::span<const int> listed, std::span<const int> allowed) {
    const std::vector<int> cpus = measure::without_repeats({listed.begin(), listed.end()});
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if (const auto equals = text.find('='); equals != std::string_view::npos)
            variables_.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    put_first("LD_LIBRARY_PATH", library_folder);
    set("LIKWID_HWTHREADS", comma_list(cpus));
    if (options.perf_pid) set("LIKWID_PERF_PID", *options.perf_pid);
    if (options.perf_exec) set("LIKWID_PERF_EXECPID", "1");
    if (options.perf_flags) set("LIKWID_PERF_FLAGS", *options.perf_flags);
    if (options.verbosity == 0) set("LIKWID_SILENT", "true");
    if (options.pinned_cpus) {
        pin(options, library_folder, listed);
        if (listed.size() > 1) set("PMUGATE_UNPINNED_CPUS", comma_list(allowed));
    }
    variables_.erase(site_file_variable);
    if (options.auto_regions) add_site_library(options, library_folder);
    if (!options.markers) return;
    set("LIKWID_THREADS", comma_list(cpus));
    set("LIKWID_FORCE", options.lease.force ? "1" : "-1");
    set("LIKWID_DEBUG", std::to_string(options.verbosity));
    set("KMP_INIT_AT_FORK", "FALSE");
    // Left over from a run by hand, these would make the program measure something other than what is reported.
    for (const char* name : {"LIKWID_GROUPS", "LIKWID_MASK"}) variables_.erase(name);
    if (options.rdpmc) set(markers::rdpmc_variable, "1");
    if (options.regions_cover_all_cpus) set(markers::all_cpus_variable, "1");
    if (options.pinned_cpus) return;
    variables_.erase("LIKWID_PIN");
    if (allowed.size() > 1) preload(library_folder, "libpmugate-hold.so");
}

void ProgramEnvironment::put_first(const std::string& name, const std::string& path) {
    // Adds no colon to an empty list, because an empty entry would stand for the working directory.
    std::string& list = variables_[name];
    list = list.empty() ? path : path + ":" + list;
}

void ProgramEnvironment::preload(const std::string& library_folder, const std::string& name) {
    // LD_PRELOAD has no way to quote a space; a bare name is found through LD_LIBRARY_PATH.
    const std::string path = library_folder + "/" + name;
    if (::access(path.c_str(), R_OK) != 0) throw_errno("cannot run the program without " + path);
    put_first("LD_PRELOAD", path.find(' ') == std::string::npos ? path : name);
    // Lets AddressSanitizer run behind a preloaded library. That is safe, as ours replaces no allocator function.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}

void ProgramEnvironment::add_site_library(const LaunchOptions& options, const std::string& library_folder) {
    const std::string name = "libpmugate-auto.so";
    preload(library_folder, name);
    // The variables that name Kokkos's tool; older versions know only the first. Kokkos refuses to start if they
    // disagree with each other or with --kokkos-tools-libs.
    const std::array kokkos_variables{"KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"};
    const auto names_other_tool = [&](const char* variable) {
        const auto found = variables_.find(variable);
        return found != variables_.end() && !found->second.empty() && found->second != name;
    };
    const auto has_tool_flag = [](const std::string& word) { return word.find("--kokkos-tools-lib") != word.npos; };
    has_other_kokkos_tool_ =
        std::ranges::any_of(kokkos_variables, names_other_tool) || std::ranges::any_of(options.command, has_tool_flag);
    if (has_other_kokkos_tool_) return;
    for (const char* variable : kokkos_variables) set(variable, name);
}

void ProgramEnvironment::pin(const LaunchOptions& options, const std::string& library_folder,
                             std::span<const int> cpus) {
    std::vector<int> rotated(cpus.begin(), cpus.end());
    std::rotate(rotated.begin(), rotated.begin() + 1, rotated.end());
    set("LIKWID_PIN", comma_list(rotated));
    for (const char* name : {"OMP_NUM_THREADS", "CILK_NWORKERS", "TBB_MAX_NUM_THREADS"})
        variables_.emplace(name, std::to_string(cpus.size()));
    for (const char* name : {"OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "LIKWID_SKIP"}) variables_.erase(name);
    set("KMP_AFFINITY", "disabled");
    const std::uint64_t skipped = options.skip_mask ? events::parse_hex(*options.skip_mask).value_or(0) : 0;
    if (options.skip_mask) set("LIKWID_SKIP", fmt::format("{:#x}", skipped));
    if (cpus.size() == 1) return;

    preload(library_folder, "libpmugate-pin.so");

    // With a skip mask, the pin library places OpenMP's threads too, as the mask counts threads as they are created.
    // Otherwise the OpenMP runtime places them, as only it knows which of its threads has which number.
    if (skipped != 0) return;
    set("OMP_PLACES", fmt::format("{{{}}}", comma_list(cpus, "},{")));
    set("OMP_PROC_BIND", "close");
    // LLVM's and Intel's runtimes then keep all places even if they start on a thread that is pinned already.
    set("KMP_AFFINITY", "norespect");
}

std::vector<std::string> ProgramEnvironment::entries() const {
    std::vector<std::string> entries;
    entries.reserve(variables_.size());
    for (const auto& [name, value] : variables_) entries.push_back(fmt::format("{}={}", name, value));
    return entries;
}

}  // namespace pmugate::launch
