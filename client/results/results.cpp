#include "client/results/results.hpp"

#include <algorithm>
#include <filesystem>

#include "client/base/escape.hpp"
#include "client/base/suggestion.hpp"
#include "client/results/merge.hpp"
#include "client/results/reader.hpp"
#include "client/results/roof_cache.hpp"
#include "common/base/error.hpp"

namespace pmugate::results {
namespace {

constexpr std::size_t most_unreadable_named = 10;

bool is_folder(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored);
}

std::vector<std::string> result_files_in(const std::string& folder) {
    std::vector<std::string> files;
    std::error_code failure;
    for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
        std::error_code ignored;
        if (entry->path().extension() == ".json" && entry->is_regular_file(ignored)) files.push_back(entry->path());
    }
    if (failure) throw Error(failure.value(), "cannot read {}: {}", printable(folder), failure.message());
    if (files.empty()) throw Error(ENOENT, "there is no result file (*.json) in {}", printable(folder));
    std::ranges::sort(files);
    return files;
}

/// Gives the remembered roofs to a run of this node that has none, since they may have been measured after it.
void add_remembered_roofs(Run& run) {
    if (!run.roofs.empty() || run.simulated || run.host != node_name()) return;
    run.roofs = RoofCache().for_run(cpu_ids(run.cpus), run.rank >= 0);
    if (!run.roofs.empty() && run.brand != backends::local_node().brand) run.roofs.clear();
}

}  // namespace

Results::Results(std::span<const std::string> paths, const std::optional<std::string>& only) {
    std::vector<std::string> files;
    for (const std::string& path : paths) {
        for (std::string& file : is_folder(path) ? result_files_in(path) : std::vector{path}) {
            files.push_back(std::move(file));
        }
    }
    // Sorts by file name, so that one rank's files from several jobs' folders come together for merging.
    if (std::ranges::all_of(paths, is_folder))
        std::ranges::stable_sort(files, {}, [](const std::string& file) { return file.substr(file.rfind('/')); });

    ResultReader reader;
    std::vector<std::string> unreadable, names;
    std::vector<Run> runs;  // of one rank, or of no job
    const auto add_to_job = [&] {
        if (!runs.empty()) job_.add(merge_runs(std::exchange(runs, {}), names), names.front());
        names.clear();
    };
    for (const std::string& file : files) {
        Run run;
        try {
            run = reader.read(file);
        } catch (const Error& error) {
            unreadable.emplace_back(error.what());
            continue;
        }
        if (only && run.job != *only) continue;
        add_remembered_roofs(run);
        const auto belongs_to = [&](const Run& other) {
            return other.rank == run.rank && (run.rank < 0 || (paths.size() > 1 && !share_a_group(run, other)));
        };
        if (!std::ranges::all_of(runs, belongs_to)) add_to_job();
        runs.push_back(std::move(run));
        names.push_back(file);
    }
    if (job_.empty() && !runs.empty() && (runs.front().rank < 0 || (files.size() == 1 && !is_folder(paths.front())))) {
        summary_ = summarise(run_.emplace(merge_runs(std::move(runs), names)));
    } else {
        add_to_job();
        if (job_.empty() && !unreadable.empty()) throw Error(EINVAL, "{}", unreadable.front());
        if (job_.empty()) throw Error(ENOENT, "no file is from job {}", printable(only.value_or("")));
        summary_ = job_.summarise();
    }
    if (unreadable.size() > most_unreadable_named) {
        const std::size_t more = unreadable.size() - most_unreadable_named;
        unreadable.resize(most_unreadable_named);
        unreadable.push_back(fmt::format("cannot read {} more", more));
    }
    for (const std::string& complaint : unreadable) summary_.warnings.push_back("Left out: " + complaint);
}

void Results::keep_regions(std::span<const std::string> names) {
    std::vector<std::string> known;
    std::vector<Summary::Section> kept;
    std::vector<std::size_t> origins;
    for (std::size_t index = 0; index < summary_.sections.size(); ++index) {
        const Summary::Section& section = summary_.sections[index];
        if (!section.region) continue;
        known.push_back(*section.region);
        if (std::ranges::count(names, *section.region) == 0) continue;
        kept.push_back(section);
        origins.push_back(index);
    }
    for (const std::string& name : names) {
        if (std::ranges::count(known, name) == 0) {
            throw Error(ENOENT, "there is no region '{}'{}", printable(name), printable(suggestion(name, known)));
        }
    }
    summary_.sections = std::move(kept);
    summary_.is_excerpt = true;
    summary_.members_of = [all = summary_.members_of, origins](std::size_t index) { return all(origins[index]); };
    summary_.member_times = [all = summary_.member_times, origins](std::size_t index) { return all(origins[index]); };
}

void Results::give_peaks(std::optional<double> flops, std::optional<double> bandwidth) {
    if (!flops && !bandwidth) return;
    Roofs& roofs = summary_.roofs ? *summary_.roofs : summary_.roofs.emplace();
    if (flops) std::fill_n(roofs.rates.begin(), static_cast<std::size_t>(Roof::l1), *flops);
    if (bandwidth) roofs[Roof::memory] = *bandwidth;
    roofs.given_flops = flops.has_value();
    roofs.given_memory = bandwidth.has_value();
}

}  // namespace pmugate::results
