// One place that results go to, in one format.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "client/base/write_file.hpp"
#include "client/formats/timeline.hpp"
#include "client/launch/child.hpp"
#include "common/base/files.hpp"

namespace pmugate::launch {

class Sink {
public:
    static constexpr const char* standard_output = "-";

    /// Throws if the path cannot be written, and leaves a file that is there as it is.
    Sink(std::string path, formats::Format format, formats::Style style);

    formats::Format format() const { return format_; }

    /// Whether this sink's output would spoil that of `other`, however their paths are spelled.
    bool collides_with(const Sink& other) const;

    /// Prints LIKWID's banner and prepares a timeline, where needed. Call it just before the program starts. `run` has
    /// no tables yet.
    void begin(const results::Run& run, bool timeline);
    /// Opens the timeline. Call it once the program has started, before the first interval. Only now does a timeline
    /// replace an earlier file.
    void open_timeline();
    void add_interval(int group, double end, const measure::Counts& counts) {
        timeline_->add(group, end, counts, jobs());
    }
    /// Writes the results. If the file cannot be written after all, they go to standard error, and it throws.
    void finish(const results::Run& run);
    /// Writes text that the caller has formatted in `style()`. A failure is handled as in `finish`.
    void write(const std::string& text) const;
    const formats::Style& style() const { return style_; }

private:
    bool has_banner() const;
    /// Returns the jobs that have held their CPUs since the last call, if the format names them.
    results::JobsByCpu jobs() { return slurm_ ? slurm_->end_interval() : results::JobsByCpu{}; }
    void write_stream(std::string_view text) const { write_all(stream_, text, "the results"); }

    std::string path_;
    formats::Format format_;
    formats::Style style_;
    int stream_ = -1;  ///< standard output or error, if the path names one
    Descriptor file_;
    std::optional<results::SlurmWatch> slurm_;
    std::optional<results::Run> heading_;  ///< the run for the heading of a timeline that is not open yet
    std::unique_ptr<formats::TimelineWriter> timeline_;
    std::unique_ptr<CleanupProcess> repair_;  ///< mends the timeline's file if this process is killed in a write
};

}  // namespace pmugate::launch
