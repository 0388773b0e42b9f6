// Writes intervals as they are measured, each with one write, and keeps none.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "client/formats/output.hpp"

namespace pmugate::formats {

/// Output that grows by records, and holds only whole ones even if a write fails or its writer dies.
class RecordFile {
public:
    /// The descriptor stays the caller's. In a regular file of our own, `closing` follows the last record until
    /// `finish`, so that JSON and XML are whole at all times. The first record replaces what the file held.
    RecordFile(int fd, std::string closing);
    RecordFile(const RecordFile&) = delete;
    RecordFile& operator=(const RecordFile&) = delete;

    /// `append` and `finish` throw if they cannot write, and then leave a regular file as it was.
    void append(std::string record) { write(std::move(record), false); }
    /// Writes the last record, which replaces `closing`.
    void finish(std::string record) { write(std::move(record), true); }

    /// Whether the output is a regular file that nobody else writes to.
    bool is_own_file() const { return whole_size_ != nullptr; }
    /// Takes back a write that is under way, if any. The kernel ends a write early at SIGKILL, so this is for a forked
    /// process to call once the writer has died. It is async-signal-safe.
    void undo_unfinished_write() const noexcept;

private:
    void write(std::string record, bool is_last);
    void write_to_stream(const std::string& record) const;

    static constexpr off_t not_writing = -1;

    int fd_;
    std::string closing_;
    off_t size_ = 0;  ///< of the records so far
    std::shared_ptr<char> shared_;
    /// The size of the file's whole records, during a write. It lies in `shared_`, which forked processes share.
    std::atomic<off_t>* whole_size_ = nullptr;
};

/// Formats a run's timeline as the rows that a `TimelineWriter` prints for `Format::table`.
std::string format_timeline(const results::Run& run, const Style& style);

/// Writes a timeline. Calls throw if they cannot write. A regular file is whole after every interval and failed write.
class TimelineWriter {
public:
    /// Writes the heading; `run` has no tables yet. The descriptors stay the caller's. Only LIKWID's table and CSV
    /// layouts use `heading_fd`, for their `#` lines; -1 stands for `fd`. `guard` is called before the first write.
    TimelineWriter(const results::Run& run, Format format, const Style& style, int fd, int heading_fd = -1,
                   const std::function<void(const RecordFile&)>& guard = {});

    /// Writes one interval. `end` is in seconds since `Run::started`, and `counts` comes from `Measurement::last`.
    void add(int group, double end, const measure::Counts& counts, const results::JobsByCpu& jobs = {});
    /// Ends the output. The result file and our tables take the totals, problems, duration and exit status from `run`.
    void finish(const results::Run& run);

private:
    bool has_likwid_rows() const { return format_ == Format::likwid_table || format_ == Format::likwid_csv; }
    char separator() const { return format_ == Format::likwid_csv ? ',' : ' '; }
    std::string head() const;
    std::string row(results::Run::Interval interval, const results::JobsByCpu& jobs);
    std::string tail(const results::Run& finished) const;

    results::Run run_;
    Format format_;
    Style style_;
    RecordFile file_;
    int last_group_ = -1;
};

}  // namespace pmugate::formats
