// The environment of a measured program: LIKWID's variables, our libraries, and what pins its threads.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/launch/options.hpp"

namespace pmugate::launch {

class ProgramEnvironment {
public:
    /// Starts from this process's environment, with `library_folder` first on LD_LIBRARY_PATH. `listed` has a CPU for
    /// each pinned thread, so it may repeat one. `allowed` is where unpinned threads may run.
    ProgramEnvironment(const LaunchOptions& options, const std::string& library_folder, std::span<const int> listed,
                       std::span<const int> allowed);

    void set(const std::string& name, std::string value) { variables_[name] = std::move(value); }
    /// Whether the user has given Kokkos a tool. Kokkos takes only one, so `--auto` cannot add its own.
    bool has_other_kokkos_tool() const { return has_other_kokkos_tool_; }
    /// Returns the variables as "NAME=value".
    std::vector<std::string> entries() const;

private:
    void put_first(const std::string& name, const std::string& path);
    void preload(const std::string& library_folder, const std::string& name);
    void add_site_library(const LaunchOptions& options, const std::string& library_folder);
    void pin(const LaunchOptions& options, const std::string& library_folder, std::span<const int> cpus);

    std::map<std::string, std::string> variables_;
    bool has_other_kokkos_tool_ = false;
};

/// A folder of the installed tree, found from the running executable so that the tree can be moved.
std::string beside_executable(const std::string& relative_path);

/// Formats CPUs as "0,1,2", with no ranges.
std::string comma_list(std::span<const int> cpus, std::string_view comma = ",");

}  // namespace pmugate::launch
