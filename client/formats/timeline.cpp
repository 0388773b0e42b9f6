#include "client/formats/timeline.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "client/base/escape.hpp"
#include "client/base/mapping.hpp"
#include "client/base/write_file.hpp"
#include "client/formats/grid.hpp"
#include "client/formats/likwid_formats.hpp"
#include "client/formats/lines.hpp"
#include "client/formats/records.hpp"
#include "client/formats/tables.hpp"
#include "client/results/result_file.hpp"
#include "common/base/error.hpp"

namespace pmugate::formats {
namespace {

/// Formats one interval as a line. Its columns have a fixed width, as later values are not known yet.
std::string table_rows(const results::Summary& summary, double end, bool with_titles, const Style& style) {
    constexpr std::size_t metric_width = 10, event_width = 15;
    if (summary.sections.empty()) return "";
    const results::Summary::Section& section = summary.sections.front();
    const groups::Group& group = summary.groups[section.group];
    struct Field {
        std::string title;
        std::size_t figure, width;
    };
    std::vector<Field> fields;
    for (std::size_t at = 0; at < group.metrics.size(); ++at) {
        if (is_time(group.metrics[at])) continue;
        fields.push_back({printable(group.metrics[at].name), results::first_metric_figure + at, metric_width});
    }
    for (std::size_t at = 0; group.metrics.empty() && at < group.columns.size(); ++at) {
        fields.push_back({printable(group.columns[at].event), results::first_event_figure(group) + at, event_width});
    }
    std::string titles = fmt::format("{:>10}  {:10}", "Time [s]", printable(group.name));
    const std::size_t label_width = display_width(titles) - 12;
    for (Field& field : fields) {
        field.width = std::max(field.width, display_width(field.title));
        titles += fmt::format("  {:>{}}", field.title, field.width);
    }

    std::string out = with_titles ? inked(titles, Ink::faint, style) + '\n' : "";
    const auto append = [&](const std::string& label, const results::Figures& figures) {
        if (figures.empty()) return;
        out += fmt::format("{:10.3f}  {:{}}", end, label, label_width);
        for (const Field& field : fields)
            out += fmt::format("  {:>{}}", results::readable(figures[field.figure]), field.width);
        out += '\n';
    };
    const auto append_each = [&](const results::Summary::Division& division,
                                 const std::vector<results::Figures>& figures) {
        for (std::size_t at = 0; figures.size() > 1 && at < figures.size(); ++at) {
            append(division.title(at), figures[at]);
        }
    };
    append("Total", section.total);
    if (style.per_cpu) {
        append_each(summary.parts, section.parts);
        append_each(summary.members, summary.members_of(0));
    }
    return out;
}

results::Run unfinished(results::Run run) {
    run.problems.emplace_back(results::unfinished_problem);
    return run;
}

constexpr const char* what = "the timeline";

/// Returns the size of a regular file, or -1 for anything else.
off_t file_size(int fd) {
    struct stat status {};
    return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

}  // namespace

std::string format_timeline(const results::Run& run, const Style& style) {
    std::string out;
    std::size_t last_group = SIZE_MAX;
    results::summarise_intervals(run, [&](const results::Summary& step, double end) {
        if (step.sections.empty()) return;
        const std::size_t group = step.sections.front().group;
        out += table_rows(step, end, std::exchange(last_group, group) != group, style);
    });
    return out;
}

std::string TimelineWriter::head() const {
    if (has_likwid_rows()) return likwid_timeline_head(run_, style_, separator());
    if (format_ == Format::table) return format_heading(results::summarise(run_), style_);
    if (format_ == Format::result) return results::result_head(run_);
    if (format_ == Format::likwid_json) return likwid_json_head(run_);
    if (format_ == Format::likwid_xml) return likwid_xml_head(run_);
    return format_ == Format::csv ? std::string(csv_heading) : "";
}

std::string TimelineWriter::tail(const results::Run& finished) const {
    if (format_ == Format::result) return results::result_tail(finished);
    if (format_ == Format::likwid_json) return "]}\n";
    return format_ == Format::likwid_xml ? std::string(likwid_xml_tail) : "";
}

std::string TimelineWriter::row(results::Run::Interval interval, const results::JobsByCpu& jobs) {
    const std::string comma = last_group_ < 0 ? "\n" : ",\n";
    if (has_likwid_rows()) return likwid_timeline_row(run_, interval, style_, separator());
    if (format_ == Format::result) return comma + results::result_interval(run_, interval);
    if (format_ == Format::likwid_json) return comma + likwid_json_interval(run_, interval, style_);
    if (format_ == Format::likwid_xml) return likwid_xml_interval(run_, interval, style_);
    // The other formats show an interval as they would a whole run.
    run_.tables.resize(1);
    run_.tables.front() = {.group = interval.group, .counts = std::move(interval.counts)};
    if (format_ == Format::influx) return influx_records(run_, run_.tables.front(), interval.end, jobs);
    if (format_ == Format::csv) return csv_records(results::summarise(run_), interval.end);
    return table_rows(results::summarise(run_), interval.end, interval.group != last_group_, style_);
}

TimelineWriter::TimelineWriter(const results::Run& run, Format format, const Style& style, int fd, int heading_fd,
                               const std::function<void(const RecordFile&)>& guard)
    : run_(run), format_(format), style_(style), file_(fd, tail(unfinished(run))) {
    if (guard) guard(file_);
    if (has_likwid_rows() && heading_fd >= 0 && heading_fd != fd) {
        write_all(heading_fd, likwid_timeline_head(run, style, '|'), "the timeline");
    } else {
        file_.append(head());
    }
}

void TimelineWriter::add(int group, double end, const measure::Counts& counts, const results::JobsByCpu& jobs) {
    file_.append(row({group, end, counts}, jobs));
    last_group_ = group;
}

void TimelineWriter::finish(const results::Run& run) {
    file_.finish(format_ == Format::table ? '\n' + format_tables(run, style_) : tail(run));
}

RecordFile::RecordFile(int fd, std::string closing) : fd_(fd), closing_(std::move(closing)) {
    if (fd <= STDERR_FILENO || file_size(fd) < 0 || (::fcntl(fd, F_GETFL) & O_APPEND) != 0) return;
    shared_ = map_memory(sizeof *whole_size_, "memory for the timeline", MAP_SHARED);
    whole_size_ = new (shared_.get()) std::atomic<off_t>(not_writing);
    size_ = ::lseek(fd, 0, SEEK_CUR);
}

void RecordFile::undo_unfinished_write() const noexcept {
    off_t size = is_own_file() ? whole_size_->exchange(not_writing) : not_writing;
    // If the file is shorter than before the write, another run has replaced it, and it is left alone.
    if (size == not_writing || file_size(fd_) < size) return;
    // The closing goes where it stood before, so it needs no more room on the disk.
    const auto closing_size = static_cast<ssize_t>(closing_.size());
    if (size > 0 && ::pwrite(fd_, closing_.data(), closing_.size(), size) == closing_size) size += closing_size;
    [[maybe_unused]] const int failed = ::ftruncate(fd_, size);
}

/// Writes a record to output that the program may write to as well. If that is a file and the write fails, it cuts off
/// the half record, but only if nothing else has followed it.
void RecordFile::write_to_stream(const std::string& record) const {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd_, record.data(), record.size()));
    if (written == std::ssize(record)) return;
    const off_t end = ::lseek(fd_, 0, SEEK_CUR);
    try {
        write_all(fd_, std::string_view(record).substr(written > 0 ? static_cast<std::size_t>(written) : 0), what);
    } catch (const Error&) {
        if (written > 0 && end >= written && file_size(fd_) == end && ::ftruncate(fd_, end - written) == 0) {
            ::lseek(fd_, end - written, SEEK_SET);
        }
        throw;
    }
}

void RecordFile::write(std::string record, bool is_last) {
    if (!is_own_file()) return write_to_stream(record);
    const off_t size = size_ + std::ssize(record);
    if (!is_last) record += closing_;
    *whole_size_ = size_;
    try {
        if (::lseek(fd_, size_, SEEK_SET) < 0) throw_errno(std::string("cannot write ") + what);
        write_all(fd_, record, what);
        // The record is whole now. The first and last writes cut off what follows: an old file's text or closing.
        if (!is_last) *whole_size_ = size;
        if ((is_last || size_ == 0) && ::ftruncate(fd_, size_ + std::ssize(record)) != 0)
            throw_errno(std::string("cannot write ") + what);
    } catch (const Error&) {
        undo_unfinished_write();
        throw;
    }
    *whole_size_ = not_writing;
    size_ = size;
}

}  // namespace pmugate::formats
