#include "client/launch/other_programs.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "client/backends/perf/target.hpp"
#include "client/launch/child.hpp"
#include "client/results/aggregate.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {
namespace {

double tick_seconds() { return 1 / static_cast<double>(::sysconf(_SC_CLK_TCK)); }

/// The ticks in user and kernel mode of each CPU in the text of /proc/stat. Interrupts are nobody's, and left out.
std::map<int, std::int64_t> busy_ticks(std::string_view proc_stat) {
    std::map<int, std::int64_t> ticks;
    for (const std::string_view line : lines(proc_stat)) {
        if (!line.starts_with("cpu")) continue;
        // "cpu3 USER NICE SYSTEM ..."; a guest's time is part of the first two.
        const auto fields = split(line, ' ');
        const auto cpu = parse_number<int>(fields[0].substr(3));
        if (!cpu || fields.size() < 4) continue;
        for (std::size_t at = 1; at < 4; ++at) ticks[*cpu] += parse_number<std::int64_t>(fields[at]).value_or(0);
    }
    return ticks;
}

/// Returns other programs' part of `busy` seconds, of which `own` are the program's. Returns nothing where the error of
/// counting ticks, of `tick` seconds each on `active_cpus` CPUs, could hide a large part.
std::optional<results::OtherPrograms> other_programs_in(double busy, double own, double tick, std::size_t active_cpus) {
    // The kernel samples who runs at each tick, and rounds each CPU's three sums down.
    const double error =
        tick * (2 * std::sqrt(static_cast<double>(active_cpus)) + std::sqrt(std::max(own, 0.0) / tick));
    if (busy - own > error) return results::OtherPrograms{std::min(busy, busy - own), busy};
    constexpr double most_hidden = 0.25;
    return error < most_hidden * busy ? std::optional(results::OtherPrograms{0, busy}) : std::nullopt;
}

std::map<int, std::int64_t> read_ticks(const results::Run& run) {
    constexpr std::size_t limit = std::size_t{16} << 20;
    try {
        const std::string text = read_file("/proc/stat", limit);
        // The kernel's times say nothing about a simulated node's CPUs.
        if (run.simulated && !text.ends_with("\nsimulated\n")) return {};
        return busy_ticks(text);
    } catch (const Error&) {
        return {};
    }
}

/// The CPU time of this process's descendants, whether they have ended or not.
double descendants_seconds() {
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    double seconds = 0;
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
        seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
    if (!backends::has_children()) return seconds;
    return seconds + tick_seconds() * static_cast<double>(backends::ticks_of_descendants(::getpid()));
}

/// Returns an upper limit of the daemon's time on the measured CPUs for the program's markers. A call has two round
/// trips, and its time between the reads exceeds its runtime by one.
double marker_seconds(const results::Run& run) {
    double seconds = 0;
    for (const results::Run::Table& table : run.tables)
        for (const measure::Counts::Row& row : table.counts.rows)
            seconds += 2 * std::max(0.0, row.seconds[0] - row.time());
    return seconds;
}

bool counts_whole_cpus(const groups::Group& group) {
    return std::ranges::any_of(group.columns, [](const events::Column& column) {
        return column.scope == Scope::thread && results::sees_neighbours(column);
    });
}

}  // namespace

OtherProgramsMeter::OtherProgramsMeter(const results::Run& run, bool measures_another, const AttachedProcess* attached)
    : attached_(attached) {
    if (run.command.empty() || measures_another || std::ranges::none_of(run.groups, counts_whole_cpus)) return;
    // Adopts orphans, as the time of a child that nobody waits for would otherwise pass for another program's.
    Supervisor::adopt_orphans();
    own_before_ = own_seconds();
    ticks_before_ = read_ticks(run);
}

double OtherProgramsMeter::own_seconds() const {
    return attached_ ? tick_seconds() * static_cast<double>(attached_->ticks()) : descendants_seconds();
}

std::optional<results::OtherPrograms> OtherProgramsMeter::finish(const results::Run& run) const {
    if (ticks_before_.empty()) return std::nullopt;
    const auto ticks_after = read_ticks(run);
    std::int64_t ticks = 0;
    std::size_t active_cpus = 0;
    for (const Cpu& cpu : run.cpus) {
        const auto before = ticks_before_.find(cpu.id), after = ticks_after.find(cpu.id);
        if (before == ticks_before_.end() || after == ticks_after.end()) return std::nullopt;
        if (after->second <= before->second) continue;
        ticks += after->second - before->second;
        ++active_cpus;
    }
    const double own = own_seconds() - own_before_ + marker_seconds(run);
    return other_programs_in(tick_seconds() * static_cast<double>(ticks), own, tick_seconds(), active_cpus);
}

}  // namespace pmugate::launch
