#include "client/launch/sink.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "common/base/error.hpp"

namespace pmugate::launch {
namespace {

/// Whether the file is a program. Some file systems show every file as executable, so its first bytes decide.
bool is_program(const std::string& path) {
    std::array<char, 4> head{};
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || ::read(file.get(), head.data(), head.size()) != std::ssize(head)) return false;
    const std::string_view magic(head.data(), head.size());
    return magic == "\177ELF" || magic.starts_with("#!");
}

void check_writable(const std::string& path) {
    const std::string failure = "cannot write " + path;
    struct stat status {};
    if (path.empty()) throw Error(EINVAL, "the name of the output file is empty");
    if (::stat(path.c_str(), &status) == 0) {
        if (S_ISDIR(status.st_mode)) throw Error(EISDIR, "{}: it is a folder", failure);
        if (::access(path.c_str(), W_OK) != 0) throw_errno(failure);
        if (!S_ISREG(status.st_mode)) return;
        // The usual way to get here is to forget the file's name, so that the program's is taken for it.
        if (is_program(path)) throw Error(EEXIST, "{} is a program; name another file for the results", path);
    }
    // Tries to create a file with a longer name, because the results are written to such a draft and then renamed.
    std::string probe = fmt::format("{}.{}.XXXXXXXXXXXXX", path, results::node_name());
    if (!Descriptor(::mkostemp(probe.data(), O_CLOEXEC))) throw_errno(failure);
    ::unlink(probe.c_str());
}

/// Returns the standard stream that writes to `path`, or -1. Replacing that file would lose the program's output.
int stream_behind(const std::string& path) {
    if (path == Sink::standard_output) return STDOUT_FILENO;
    struct stat named = {}, open = {};
    if (::stat(path.c_str(), &named) != 0) return -1;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        if (::fstat(stream, &open) == 0 && open.st_dev == named.st_dev && open.st_ino == named.st_ino) return stream;
    return -1;
}

}  // namespace

Sink::Sink(std::string path, formats::Format format, formats::Style style)
    : path_(std::move(path)), format_(format), style_(std::move(style)), stream_(stream_behind(path_)) {
    if (stream_ < 0) {
        check_writable(path_);
        return;
    }
    const formats::Style terminal = formats::style_for(stream_);
    style_.colour = terminal.colour;
    style_.width = terminal.width;
}

bool Sink::collides_with(const Sink& other) const {
    namespace fs = std::filesystem;
    // Standard error counts as standard output where they are one terminal, on which nothing gets spoiled.
    if (stream_ >= 0 || other.stream_ >= 0)
        return stream_ == other.stream_ && (path_ == other.path_ || ::isatty(stream_) == 0);
    std::error_code ignored;
    const auto resolved = [&](const std::string& path) {
        return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    };
    return fs::equivalent(path_, other.path_, ignored) || resolved(path_) == resolved(other.path_);
}

bool Sink::has_banner() const {
    return path_ == standard_output &&
           (format_ == formats::Format::likwid_table || format_ == formats::Format::likwid_csv);
}

void Sink::begin(const results::Run& run, bool timeline) {
    if (has_banner()) write_stream(formats::likwid_banner(run) + formats::likwid_rule());
    if (format_ == formats::Format::influx) slurm_.emplace();
    if (!timeline) return;
    heading_ = run;
    // Opens a stream or a special file now, as its heading must come before the program's output. A regular file waits
    // until the program has started, because opening the timeline replaces what the file held.
    std::error_code ignored;
    if (stream_ >= 0 || std::filesystem::is_other(path_, ignored)) open_timeline();
}

void Sink::open_timeline() {
    const auto run = std::exchange(heading_, std::nullopt);
    if (!run) return;
    if (stream_ < 0) {
        // Not truncated: a kill before the heading is written would leave neither the earlier file nor this one.
        file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
        if (!file_) throw_errno("cannot write " + path_);
    }
    const int fd = file_ ? file_.get() : stream_;
    // The reference to `file` cannot dangle, as the forked cleanup process has its own copy of it.
    const auto guard = [&](const formats::RecordFile& file) {
        if (file.is_own_file()) repair_ = std::make_unique<CleanupProcess>(fd, [&] { file.undo_unfinished_write(); });
    };
    timeline_ =
        std::make_unique<formats::TimelineWriter>(*run, format_, style_, has_banner() ? STDERR_FILENO : fd, fd, guard);
}

void Sink::finish(const results::Run& run) {
    if (has_banner()) write_stream(formats::likwid_rule());
    if (timeline_) {
        timeline_->finish(run);
        repair_.reset();
        if (file_ && ::close(file_.release()) != 0) throw_errno("cannot write " + path_);
        return;
    }
    std::string text = formats::format_run(run, format_, style_, jobs());
    if (format_ == formats::Format::likwid_table && !has_banner())
        text.insert(0, formats::likwid_banner(run) + formats::likwid_rule());
    write(text);
}

void Sink::write(const std::string& text) const {
    if (stream_ >= 0) return write_stream(text);
    try {
        replace_file(path_, text);
    } catch (const Error& error) {
        write_all(STDERR_FILENO, text, "the results");
        throw Error(error.code(), "{}; the results are above instead", error.what());
    }
}

}  // namespace pmugate::launch
