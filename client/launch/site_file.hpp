// The shared memory in which the programs of an `--auto` run list their sites for the launcher.
//
// A site is a place that becomes a region: a parallel construct, a kind of MPI call, a kernel or a function. A program
// measures it under a tag of its own making, and the launcher names it afterwards, so that no program reads debug
// information. Records are only added, and nothing waits for the program's exit, so a crash loses none.
#pragma once

#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace pmugate::launch {

/// The environment variable that gives the program the file's address.
inline constexpr const char* site_file_variable = "PMUGATE_SITES";

enum class SiteKind : std::uint8_t { openmp, openmp_barrier, mpi, kokkos_kernel, kokkos_region, function };

/// Records take whole cache lines, since different threads count in neighbouring ones.
inline constexpr std::size_t record_alignment = 64;

/// The start of the file. Records are referred to by their offsets, and 0 is none.
struct alignas(record_alignment) SiteFileHeader {
    static constexpr std::uint64_t expected_magic = 0x31'7365'7469'7370;

    std::uint64_t magic;
    std::atomic<std::uint64_t> used;  ///< bytes; beyond the file's size once it is full
    std::atomic<std::uint32_t> latest_site, latest_calls;
    /// Set when a program calls LLVM's or Intel's OpenMP runtime, and when that runtime starts our tool.
    std::atomic<std::uint8_t> needs_ompt, has_ompt;
};

/// One process's description of a site. `label_size` bytes of its label follow it, and then those of its file's path.
struct SiteRecord {
    std::uint32_t previous;
    SiteKind kind;
    std::atomic<std::uint8_t>
        at_top_level;  ///< it was called outside all regions; a team's other threads do not set it
    std::uint32_t label_size, path_size;
    std::uint64_t address;  ///< as the file's symbols give it; used if there is no label
    std::uint64_t file_version;
    std::array<char, 96> tag;  ///< the same in every process
};

/// The calls that one thread has made of one site. An OpenMP team's calls go to the thread that started it.
struct CallsRecord {
    struct Sum {
        std::uint64_t calls;
        std::uint64_t ticks;  ///< of the time stamp counter
    };

    std::uint32_t previous, site;
    Sum folded, measured;
};

/// Returns a number that changes when a file is replaced or written to.
inline std::uint64_t file_version(const struct stat& status) {
    return static_cast<std::uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec) ^ status.st_ino;
}

inline std::uint64_t tsc_now() { return __builtin_ia32_rdtsc(); }

}  // namespace pmugate::launch
