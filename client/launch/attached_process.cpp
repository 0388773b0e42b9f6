#include "client/launch/attached_process.hpp"

#include <set>

#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/folder.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {

AttachedProcess::AttachedProcess(pid_t process)
    : process_(process), last_(backends::process_status(process).value_or(backends::ProcessStatus{})) {
    if (!is_running()) throw Error(ESRCH, "there is no process {}", process);
}

std::vector<std::string> AttachedProcess::command() const {
    std::string line = read_attribute(fmt::format("/proc/{}/cmdline", process_)).value_or("");
    line.erase(line.find_last_not_of('\0') + 1);
    if (line.empty()) return {fmt::format("process {}", process_)};
    const auto words = split(line, '\0');
    return {words.begin(), words.end()};
}

std::vector<int> AttachedProcess::cpus() const {
    constexpr std::string_view key = "Cpus_allowed_list:";
    const std::string threads = fmt::format("/proc/{}/task/", process_);
    std::set<int> all;
    for (const std::string& thread : list_folder(threads)) {
        const std::string status = read_attribute(threads + thread + "/status").value_or("");
        for (const std::string_view line : lines(status))
            if (line.starts_with(key))
                for (const int cpu : parse_cpu_list(trim(line.substr(key.size())))) all.insert(cpu);
    }
    return {all.begin(), all.end()};
}

bool AttachedProcess::is_running() {
    const auto now = backends::process_status(process_);
    // Another start time means that the number is another process's by now.
    if (!now || now->start != last_.start) return running_ = false;
    last_ = *now;
    // A zombie with further threads is still running: only its main thread has ended.
    return running_ = !last_.is_zombie || last_.threads > 1;
}

std::int64_t AttachedProcess::ticks() const {
    return last_.ticks + (running_ ? backends::ticks_of_descendants(process_) : 0);
}

}  // namespace pmugate::launch
