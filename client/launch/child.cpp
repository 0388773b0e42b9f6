#include "client/launch/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "client/launch/cpu_table.hpp"
#include "common/base/descriptor_table.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {
namespace {

constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
/// The signals that batch systems and users send to a program to have it report, checkpoint or wind up.
constexpr std::array advisory_signals{SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGURG};

/// Returns 0 if the path is an executable file, or else an errno value.
int executable(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return errno;
    if (S_ISDIR(status.st_mode)) return EISDIR;
    return ::access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

/// Returns the paths that a program's name may stand for.
std::vector<std::string> places_of(const std::string& name, std::string_view search_path) {
    if (name.find('/') != std::string::npos) return {name};
    std::vector<std::string> paths;
    for (const auto folder : split(search_path, ':'))
        paths.push_back(fmt::format("{}/{}", folder.empty() ? "." : folder, name));
    return paths;
}

bool names_file(const std::string& name, std::string_view search_path) {
    const auto exists = [](const std::string& path) { return ::access(path.c_str(), F_OK) == 0; };
    return exists(name) || std::ranges::any_of(places_of(name, search_path), exists);
}

/// Returns why a program cannot be run, or "" if it can.
std::string why_not_runnable(const std::string& name, std::string_view search_path) {
    if (std::ranges::count(places_of(name, search_path), 0, executable) != 0) return "";
    if (name.find('/') != std::string::npos) return errno_text(executable(name));
    return "there is no such program on PATH" + (executable(name) == 0 ? "; did you mean ./" + name + "?" : "");
}

/// Splits a command at its blanks. Quotes keep a word together, and nothing is expanded. Returns no words if a quote is
/// left open.
std::vector<std::string> split_command(std::string_view text) {
    std::vector<std::string> words;
    char quote = 0;
    bool in_word = false;
    for (const char c : text) {
        const bool is_blank = quote == 0 && (c == ' ' || c == '\t' || c == '\n');
        if (!std::exchange(in_word, !is_blank) && in_word) words.emplace_back();
        if (quote == 0 ? c == '"' || c == '\'' : c == quote)
            quote = quote == 0 ? c : '\0';
        else if (in_word)
            words.back() += c;
    }
    return quote == 0 ? words : std::vector<std::string>();
}

/// Makes an empty `CpuTable`, and names it in the environment. Without one, the pin library still spreads workers.
Descriptor announce_cpu_table(std::vector<std::string>& environment) {
    const std::string assignment = std::string(CpuTable::variable) + '=';
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(assignment); });
    Descriptor table(::memfd_create(CpuTable::file_name, MFD_CLOEXEC));
    if (table && ::ftruncate(table.get(), CpuTable::bytes) == 0)
        environment.push_back(fmt::format("{}/proc/{}/fd/{}", assignment, ::getpid(), table.get()));
    return table;
}

bool is_ignored(int signal) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    return action.sa_handler == SIG_IGN;
}

}  // namespace

std::vector<char*> as_vector(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> runnable_command(std::vector<std::string> command, std::string_view search_path) {
    const std::string name = command.front();
    const std::string obstacle = why_not_runnable(name, search_path);
    if (obstacle.empty()) return command;
    auto words = command.size() == 1 && !names_file(name, search_path) ? split_command(name) : command;
    if (words.empty() || words.front() == name) throw CannotRun(ENOENT, "cannot run {}: {}", name, obstacle);
    if (const std::string cause = why_not_runnable(words.front(), search_path); !cause.empty())
        throw CannotRun(ENOENT, "cannot run '{}', nor its first word {}: {}", name, words.front(), cause);
    return words;
}

CleanupProcess::CleanupProcess(int kept, const std::function<void()>& clean_up) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    const Descriptor reader(ends[0]);
    alive_ = Descriptor(ends[1]);
    process_ = ::fork();
    // Gives the cleanup process a process group of its own, so that a signal to this one's group does not end it too.
    // Parent and child both do this, since either may run first.
    if (process_ >= 0) ::setpgid(process_, 0);
    if (process_ != 0) return;

    // Closes all other descriptors. The connection to the daemon, above all, must close when the parent dies.
    const auto [low, high] = std::minmax({static_cast<unsigned>(kept), static_cast<unsigned>(reader.get())});
    close_descriptors(0, low);
    close_descriptors(low + 1, high);
    close_descriptors(high + 1);
    char nothing = 0;
    TEMP_FAILURE_RETRY(::read(reader.get(), &nothing, 1));
    clean_up();
    ::_exit(0);
}

CleanupProcess::~CleanupProcess() {
    alive_ = {};
    if (process_ > 0) TEMP_FAILURE_RETRY(::waitpid(process_, nullptr, 0));
}

Supervisor::Supervisor() : ignored_children_(is_ignored(SIGCHLD)) {
    // While SIGCHLD is ignored, the kernel throws exit statuses away.
    std::signal(SIGCHLD, SIG_DFL);
    ::sigemptyset(&awaited_);
    ::sigaddset(&awaited_, SIGCHLD);
    for (const int signal : ending_signals) ::sigaddset(&awaited_, signal);
    for (const int signal : advisory_signals) ::sigaddset(&awaited_, signal);
    // SIGHUP stays ignored under nohup. An ignored SIGINT is still taken, as scripts send it to background jobs.
    if (is_ignored(SIGHUP)) ::sigdelset(&awaited_, SIGHUP);

    // Blocks SIGPIPE and SIGXFSZ too. A failed write must be an error, and not end the process that awaits the program.
    sigset_t blocked = awaited_;
    ::sigaddset(&blocked, SIGPIPE);
    ::sigaddset(&blocked, SIGXFSZ);
    ::pthread_sigmask(SIG_BLOCK, &blocked, &original_mask_);
}

void Supervisor::adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void Supervisor::spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                       std::span<const int> cpus) {
    struct Failure {
        bool pinning;
        int code;
    } failure{};
    std::vector<std::string> entries = environment;
    if (cpus.size() > 1) cpu_table_ = announce_cpu_table(entries);
    const auto words = as_vector(command), variables = as_vector(entries);
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot start " + command.front());
    const Descriptor reader(ends[0]);
    Descriptor writer(ends[1]);

    const pid_t child = ::fork();
    if (child < 0) throw CannotRun(errno, "cannot run {}: {}", command.front(), errno_text(errno));
    if (child == 0) {
        if (ignored_children_) std::signal(SIGCHLD, SIG_IGN);
        ::pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
        failure.pinning = !cpus.empty() && !set_affinity(cpus);
        if (!failure.pinning) ::execvpe(words.front(), words.data(), variables.data());
        failure.code = errno;
        [[maybe_unused]] const auto written = ::write(writer.get(), &failure, sizeof failure);
        ::_exit(CannotRun::exit_status);
    }
    writer = {};
    if (TEMP_FAILURE_RETRY(::read(reader.get(), &failure, sizeof failure)) <= 0) {
        program_ = child;
        return;
    }
    ::waitpid(child, nullptr, 0);
    if (failure.pinning)
        throw Error(failure.code, "cannot pin to CPU {}, which is outside this process's cpuset",
                    format_cpu_list(cpus));
    throw CannotRun(failure.code, "cannot run {}: {}", command.front(),
                    failure.code == ENOENT ? "the interpreter that it names does not exist" : errno_text(failure.code));
}

bool Supervisor::wait(std::optional<Clock::time_point> deadline) {
    if (attached_ == nullptr) return wait_for_signal(deadline);
    for (const auto end = deadline.value_or(Clock::time_point::max());;) {
        const auto next = std::min(end, Clock::now() + AttachedProcess::poll_period);
        if (!wait_for_signal(next) || !attached_->is_running()) return false;
        if (next == end) return true;
    }
}

bool Supervisor::wait_for_signal(std::optional<Clock::time_point> deadline) {
    for (;;) {
        timespec rest{};
        if (deadline) {
            const std::chrono::nanoseconds left = std::max(*deadline - Clock::now(), Clock::duration::zero());
            rest = {left.count() / std::nano::den, left.count() % std::nano::den};
        }
        siginfo_t signal{};
        if (::sigtimedwait(&awaited_, &signal, deadline ? &rest : nullptr) > 0) {
            if (!handle(signal)) return false;
        } else if (errno == EAGAIN) {
            return true;
        }
    }
}

bool Supervisor::interrupted() {
    while (!wait_for_signal(Clock::time_point{})) continue;
    return interrupted_;
}

/// Handles one signal. Returns false if the wait is over.
bool Supervisor::handle(const siginfo_t& signal) {
    if (signal.si_signo == SIGCHLD) {
        const pid_t program = program_;
        int status = 0;
        for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended != program) continue;
            program_ = 0;
            fatal_signal_ = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            exit_status_ = WIFSIGNALED(status) ? 128 + fatal_signal_ : WEXITSTATUS(status);
        }
        return program_ == program;
    }
    const bool ends = std::ranges::count(ending_signals, signal.si_signo) != 0;
    interrupted_ = interrupted_ || ends;
    if (program_ == 0) return !ends;
    // Passes the signal on, unless the program has had it from the terminal. Ctrl-C goes to the whole foreground group,
    // and a second one makes many programs quit uncleanly.
    const bool from_keyboard = signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
    if (!from_keyboard || ::getpgid(program_) != ::getpgrp()) ::kill(program_, signal.si_signo);
    return true;
}

}  // namespace pmugate::launch
