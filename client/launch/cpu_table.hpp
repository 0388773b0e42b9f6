// Records which processes of a run are pinned to each entry of the -C list. All of them map one table, so that a new
// process can take the entry with the fewest. Nothing here allocates or locks, as it runs around fork and exec.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/base/cpus.hpp"

namespace pmugate::launch {

class CpuTable {
public:
    /// The launcher makes the table as a memory file of this name and size, and puts its path in the variable.
    static constexpr const char* variable = "PMUGATE_PINNED_PROCESSES";
    static constexpr const char* file_name = "pmugate-pinned-processes";
    static constexpr std::size_t processes_per_entry = 64;
    static constexpr std::size_t bytes = max_cpus * processes_per_entry * sizeof(std::uint64_t);

    /// A worker is a forked process that has not started a program of its own.
    enum class Kind : std::uint8_t { program, worker };

    /// One process's reservation of an entry. It lapses when the process ends.
    struct Reservation {
        std::size_t entry = 0;
        std::atomic<std::uint64_t>* slot = nullptr;  ///< null if the entry has no room for more
        std::uint64_t value = 0;

        /// Passes the reservation to the calling process, which the holder has forked.
        void pass_to_child();
        /// Does nothing in any process but the holder.
        void release() const;
    };

    /// Maps the launcher's table, or else one that only forked children will share.
    void open(std::size_t entries);

    /// Takes the entry with the fewest programs, and then workers; among equals, the first from `first` on, wrapping
    /// round. This process and its ancestors do not count, as ancestors are assumed to be waiting. Workers count only
    /// when a worker is placed, and not if a program that started this one forked them.
    Reservation take_emptiest(Kind kind, std::size_t first) const;
    /// Takes `entry` even if others hold it. This is for a program that stays on its CPU.
    Reservation take(std::size_t entry) const;

    bool held_by_ancestor(std::size_t entry) const;
    bool held_by_own_worker(std::size_t entry) const;

private:
    Reservation take_among(Kind kind, std::size_t first, std::size_t count) const;

    std::atomic<std::uint64_t>* slots_ = nullptr;
    std::size_t entries_ = 0;
    pid_t starter_ = 0;  ///< the parent of the program, which its forked workers inherit
};

}  // namespace pmugate::launch
