#include "client/results/slurm_jobs.hpp"

#include <glob.h>
#include <pwd.h>

#include <array>
#include <set>
#include <utility>
#include <vector>

#include "common/base/cpus.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::results {
namespace {

std::vector<std::string> matching(const std::string& pattern) {
    glob_t found{};
    ::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
    return paths;
}

/// Returns the digits that follow the last `prefix` in `text`, or "" if there are none.
std::string digits_after(std::string_view prefix, std::string_view text) {
    const std::size_t at = text.rfind(prefix);
    if (at == std::string_view::npos) return "";
    text.remove_prefix(at + prefix.size());
    return std::string(text.substr(0, text.find_first_not_of("0123456789")));
}

/// Looks for digits after `prefix` in /proc/PID/`file` of the processes in the cgroups that match `cgroups`. Returns
/// the first that are not 0, or else "0" or "".
std::string digits_of_processes(const std::string& root, const std::string& cgroups, const char* file,
                                std::string_view prefix) {
    std::string found;
    for (const std::string& list : matching(cgroups + "/cgroup.procs")) {
        const std::string processes = read_attribute(list).value_or("");
        for (const std::string_view process : lines(processes)) {
            const auto text = read_attribute(root + "/proc/" + std::string(process) + "/" + file);
            if (const std::string digits = digits_after(prefix, text.value_or("")); !digits.empty()) found = digits;
            if (!found.empty() && found != "0") return found;
        }
    }
    return found;
}

std::string user_name(const std::string& uid) {
    const auto number = parse_number<uid_t>(uid);
    std::array<char, 16384> strings{};
    passwd entry{};
    passwd* found = nullptr;
    if (number) ::getpwuid_r(*number, &entry, strings.data(), strings.size(), &found);
    return found != nullptr ? found->pw_name : uid;
}

/// Finds the job and the user of a job's cgroup folder. In cgroup v1 the path has the job and the uid. In v2 it has no
/// uid, and from Slurm 26.05 on a SLUID in place of the job's number; the job's processes tell both.
SlurmJob identify(const std::string& root, const std::string& folder) {
    const std::string name = folder.substr(folder.rfind('/') + 1);
    std::string id = digits_after("job_", name), uid = digits_after("/uid_", folder.substr(root.size()));
    // slurmstepd's title is "slurmstepd: [JOB.STEP]".
    if (id.empty()) id = digits_of_processes(root, folder + "/step_*/slurm", "cmdline", ": [");
    // Skips the step "extern", which starts with a placeholder that runs as root.
    if (uid.empty()) uid = digits_of_processes(root, folder + "/step_[!e]*/user/task_*", "status", "\nUid:\t");
    return {id.empty() ? name : id, user_name(uid)};
}

}  // namespace

JobsByCpu SlurmWatch::look() {
    JobsByCpu holders;
    std::set<int> shared;
    std::map<std::string, SlurmJob> running;
    const std::string jobs = "/sys/fs/cgroup/{cpuset/slurm*/uid_*/job_*,*.slice/*slurmstepd.scope/{job_*,s[0-9A-Z]*}}";
    for (const std::string& folder : matching(root_ + jobs)) {
        // Without ConstrainCores a job's list is empty, and it holds no CPU.
        const std::string cpus = read_attribute(folder + "/cpuset.cpus").value_or("");
        if (cpus.empty()) continue;
        SlurmJob job = by_folder_[folder];
        // Looks again while the user is root, because a task runs as root until slurmstepd has set it up.
        if (job.user.empty() || job.user == "root") job = identify(root_, folder);
        running[folder] = job;
        for (const int cpu : parse_cpu_list(cpus))
            if (!holders.emplace(cpu, job).second) shared.insert(cpu);
    }
    by_folder_ = std::move(running);
    for (const int cpu : shared) holders.erase(cpu);
    return holders;
}

JobsByCpu SlurmWatch::end_interval() {
    const JobsByCpu before = std::exchange(last_, look());
    JobsByCpu held = last_;
    std::erase_if(held, [&](const auto& now) {
        const auto then = before.find(now.first);
        return then == before.end() || then->second.id != now.second.id;
    });
    return held;
}

}  // namespace pmugate::results
