// Runs the user's program as a shell would, and waits for it, for a signal or for a deadline.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/launch/attached_process.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace pmugate::launch {

/// The program could not be started at all.
struct CannotRun : Error {
    using Error::Error;
    static constexpr int exit_status = 127;
};

/// Returns pointers to the words, and a null pointer after them, as exec takes them.
std::vector<char*> as_vector(const std::vector<std::string>& words);

/// Returns the command to run. A lone word that names no file is split at its blanks, as LIKWID does. Throws
/// `CannotRun` unless the program's name leads to an executable file, by itself or through PATH.
std::vector<std::string> runnable_command(std::vector<std::string> command, std::string_view search_path);

/// A process that sleeps until this one dies, even by SIGKILL, and then cleans up. If it cannot be forked, nothing
/// cleans up.
class CleanupProcess {
public:
    /// `clean_up` must be async-signal-safe. Of this process's descriptors it has only `kept`.
    CleanupProcess(int kept, const std::function<void()>& clean_up);
    /// Has the process clean up now, and waits for it to end.
    ~CleanupProcess();
    CleanupProcess(const CleanupProcess&) = delete;
    CleanupProcess& operator=(const CleanupProcess&) = delete;

private:
    Descriptor alive_;  ///< the write end of a pipe, whose closing wakes it
    pid_t process_ = -1;
};

/// Starts the program and waits for it. From its construction on, signals that would end this process are blocked and
/// taken only in `wait`, so that results are never cut short. They stay blocked afterwards.
class Supervisor {
public:
    using Clock = std::chrono::steady_clock;

    Supervisor();

    /// Makes this process adopt each descendant whose parent ends, so that the descendant can still be found.
    static void adopt_orphans();

    /// Starts the program, with the signal settings that this process began with, and confined to `cpus` if there are
    /// any.
    void spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
               std::span<const int> cpus);

    /// Makes `wait` also return when `process` ends. No signal is passed on to that process.
    void attach(AttachedProcess& process) { attached_ = &process; }

    /// Waits until the deadline, passing signals on. Returns false once the program has ended or, if there is no
    /// program, once a signal has asked this process to end.
    bool wait(std::optional<Clock::time_point> deadline);

    /// The program's status, or 128 plus the signal that ended it.
    int exit_status() const { return exit_status_; }
    /// The signal that ended the program, or 0.
    int fatal_signal() const { return fatal_signal_; }
    /// Whether somebody has asked this process to end.
    bool interrupted();

private:
    bool wait_for_signal(std::optional<Clock::time_point> deadline);
    bool handle(const siginfo_t& signal);

    sigset_t awaited_{}, original_mask_{};
    bool ignored_children_ = false, interrupted_ = false;
    pid_t program_ = 0;
    AttachedProcess* attached_ = nullptr;
    Descriptor cpu_table_;  ///< the memory of the program's `CpuTable`
    int exit_status_ = 0, fatal_signal_ = 0;
};

}  // namespace pmugate::launch
