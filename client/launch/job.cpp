#include "client/launch/job.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <initializer_list>

#include "client/backends/perf/target.hpp"
#include "client/base/environment.hpp"
#include "client/results/run.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {
namespace {

/// Returns the first of these variables that is set, or "". The value is made safe as part of a file name.
std::string first_set(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        std::string text = environment_variable(name);
        if (text.empty()) continue;
        std::ranges::replace_if(
            text, [](unsigned char letter) { return letter == '/' || letter == '%' || std::isgraph(letter) == 0; },
            '_');
        return text;
    }
    return "";
}

std::optional<Rank> rank_in(const char* number_variable, const char* count_variable, const std::string& launch) {
    const auto number = parse_number<int>(first_set({number_variable}));
    if (!number || *number < 0) return std::nullopt;
    const int count = parse_number<int>(first_set({count_variable})).value_or(0);
    const std::string batch = batch_job();
    return Rank{*number, count > *number ? count : 0,
                batch.empty() || launch.empty() ? batch + launch : batch + "." + launch, launch.empty()};
}

/// Whether `folder` holds a result from before this launch began, or from before another rank moved on to `next`.
bool is_of_earlier_launch(const std::string& folder, const std::string& next) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    const auto changed = [&](const fs::path& path) { return fs::last_write_time(path, ignored); };
    const auto launched = parent_start();
    for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
        if (entry->path().extension() != ".json") continue;
        const auto written = changed(entry->path());
        return (fs::exists(next, ignored) && written <= changed(next)) ||
               (launched && written < fs::file_time_type::clock::from_sys(*launched));
    }
    return false;
}

}  // namespace

std::string batch_job() {
    return first_set({"PBS_JOBID", "SLURM_JOB_ID", "SLURM_JOBID", "LOADL_STEP_ID", "LSB_JOBID"});
}

std::optional<Rank> rank_from_environment() {
    // MPI's own launchers come first: within a Slurm job, Slurm's variables then describe only their per-node helpers.
    const std::string name_space = first_set({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"});
    if (auto rank = rank_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", name_space)) return rank;
    const std::string step = first_set({"SLURM_STEP_ID"});
    const bool from_srun = first_set({"PMI_RANK"}) == first_set({"SLURM_PROCID"}) &&
                           first_set({"PMI_SIZE"}) == first_set({"SLURM_STEP_NUM_TASKS"});
    const std::string application = first_set({"PALS_APID"});
    if (auto rank = rank_in("PMI_RANK", "PMI_SIZE", from_srun && !step.empty() ? step : application)) return rank;
    // Slurm's batch and interactive steps are not ranks. Their step numbers are beyond any int, or absent.
    if (parse_number<int>(step).value_or(-1) >= 0 && first_set({"SLURM_PTY_PORT"}).empty())
        return rank_in("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", step);
    if (auto rank = rank_in("PALS_RANKID", "PMI_SIZE", application)) return rank;
    return rank_in("PMIX_RANK", "PMIX_SIZE", name_space);
}

int ranks_on_node() {
    const std::string told = first_set({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"});
    const std::string list = told.empty() ? first_set({"SLURM_STEP_TASKS_PER_NODE"}) : told;
    // Slurm lists all nodes, as in "4(x3),2".
    std::vector<int> counts;
    for (const std::string_view entry : split(list, ','))
        counts.push_back(parse_number<int>(entry.substr(0, entry.find('('))).value_or(0));
    return std::ranges::min(counts);
}

std::optional<std::chrono::system_clock::time_point> parent_start() {
    const auto parent = backends::process_status(::getppid());
    timespec since_boot{};
    if (!parent || ::clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0) return std::nullopt;
    const auto age = std::chrono::seconds(since_boot.tv_sec) + std::chrono::nanoseconds(since_boot.tv_nsec) -
                     std::chrono::milliseconds(parent->start * 1000 / ::sysconf(_SC_CLK_TCK));
    return std::chrono::system_clock::now() - age;
}

std::string rank_file(const std::string& folder, const Rank& rank) {
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw_errno("cannot make the folder " + folder);
    return fmt::format("{}/rank-{}.json", folder, rank.number);
}

std::string unused_rank_folder(const Rank& rank) {
    const std::string stem = fmt::format("pmugate-{}{}n{}", rank.job, rank.job.empty() ? "" : "-", rank.count);
    std::string folder = stem;
    for (int number = 2;; ++number) {
        std::string next = fmt::format("{}-{}", stem, number);
        if (::access(rank_file(folder, rank).c_str(), F_OK) != 0 &&
            !(rank.nameless_launch && is_of_earlier_launch(folder, next)))
            return folder;
        folder = std::move(next);
    }
}

std::string expand_placeholders(std::string_view pattern) {
    const auto value = [](char letter) {
        if (letter == 'h') return results::node_name();
        if (letter == 'p') return std::to_string(::getpid());
        if (letter == 'j') return batch_job();
        return first_set({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "PALS_RANKID", "PMIX_RANK"});
    };
    std::string path;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
        if (pattern[i] == '%' && pattern.find_first_of("hpjr", i) == i + 1) {
            const std::string text = value(pattern[++i]);
            path += text.empty() ? "X" : text;
        } else {
            path += pattern[i];
        }
    }
    return path;
}

}  // namespace pmugate::launch
