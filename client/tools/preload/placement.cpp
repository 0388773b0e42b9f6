#include "client/tools/preload/placement.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>

#include "client/launch/cpu_table.hpp"

namespace pmugate::tools {
namespace {

constexpr std::array openmp_runtimes{"libgomp", "libomp.", "libomp-", "libiomp", "libnvomp"};
/// Libraries whose threads take no CPU of the list, because they only wait for messages, devices or timers.
constexpr std::array helper_libraries{
    "libmpi", "libopen-pal", "libopen-rte", "libpmi",    "libevent",    "mca_",        "libucs",     "libucp",
    "libuct", "libfabric",   "libpsm",      "libcuda",   "libcupti",    "libnccl",     "libamdhip",  "libhsa",
    "libze_", "libslurm",    "libzmq",      "libglib-2", "libjemalloc", "libgfortran", "liblikwid.", "libpmugate"};

struct CpuSequence {
    std::array<std::uint16_t, max_cpus> cpus{};
    std::size_t size = 0;

    void read(const char* variable) {
        char* end = nullptr;
        for (const char* text = std::getenv(variable); text != nullptr && size < cpus.size(); text = end + 1) {
            const unsigned long cpu = std::strtoul(text, &end, 10);
            if (end == text || cpu >= max_cpus) return;
            cpus[size++] = static_cast<std::uint16_t>(cpu);
            if (*end != ',') return;
        }
    }
    CpuMask all() const {
        CpuMask mask;
        for (std::size_t i = 0; i < size; ++i) mask.add(cpus[i]);
        return mask;
    }
    CpuMask entry(std::size_t index) const {
        CpuMask mask;
        mask.add(cpus[index % size]);
        return mask;
    }
    /// Returns the list entry of the mask's only CPU, or `size` if it has several or one that is not listed.
    std::size_t entry_of(const CpuMask& mask) const {
        std::size_t index = mask.count() == 1 ? 0 : size;
        while (index < size && !mask.has(cpus[index])) ++index;
        return index;
    }
};

struct Settings {
    CpuSequence pinned, unpinned;
    std::uint64_t skip_mask = 0;
    bool openmp_places_itself = false;
};

/// Returns the launcher's settings. They are read on first use, as other constructors may create threads before ours.
const Settings& settings() {
    static constinit Settings read;
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ::pthread_once(&once, [] {
        read.pinned.read("LIKWID_PIN");
        // LIKWID_PIN has the main thread's CPU last.
        const auto listed = std::span(read.pinned.cpus).first(read.pinned.size);
        if (!listed.empty()) std::rotate(listed.begin(), listed.end() - 1, listed.end());
        read.unpinned.read(std::getenv("PMUGATE_UNPINNED_CPUS") != nullptr ? "PMUGATE_UNPINNED_CPUS" : "LIKWID_PIN");
        if (const char* mask = std::getenv("LIKWID_SKIP")) read.skip_mask = std::strtoull(mask, nullptr, 16);
        read.openmp_places_itself = std::getenv("OMP_PLACES") != nullptr;
    });
    return read;
}

const launch::CpuTable& table() {
    static constinit launch::CpuTable opened;
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ::pthread_once(&once, [] { opened.open(settings().pinned.size); });
    return opened;
}

constinit std::atomic<std::size_t> threads_created = 0, threads_pinned = 0;
constinit std::atomic<bool> main_is_pinned = false;
constinit launch::CpuTable::Reservation home;
constinit pthread_once_t home_is_chosen = PTHREAD_ONCE_INIT;
/// Whether this process is a worker (a forked child that has not called exec), and if so its CPUs before the fork.
constinit bool is_worker = false;
constinit CpuMask before_fork;

void confine(pthread_t thread, const CpuMask& mask) {
    ::pthread_setaffinity_np(thread, sizeof mask, reinterpret_cast<const cpu_set_t*>(&mask));
}

/// Whether this library may pin the process. It may not if somebody else has set the process's affinity.
bool may_move() {
    const Settings& wanted = settings();
    // The places of a team start at the first CPU, wherever its main thread is.
    if (wanted.openmp_places_itself && ::dlsym(RTLD_DEFAULT, "omp_get_num_places") != nullptr) {
        const char* threads = std::getenv("OMP_NUM_THREADS");
        return threads != nullptr && std::strcmp(threads, "1") == 0;
    }
    const auto mask = CpuMask::of_this_thread();
    const std::size_t entry = wanted.pinned.entry_of(mask);
    if (entry < wanted.pinned.size) return table().held_by_ancestor(entry);
    return mask.count() == wanted.pinned.all().count();
}

/// Returns the main thread's list entry. It is taken only just before pinning, so wrappers and `sleep` take none.
std::size_t home_entry() {
    ::pthread_once(&home_is_chosen, [] {
        if (!is_worker) home = may_move() ? table().take_emptiest(launch::CpuTable::Kind::program, 0) : table().take(0);
    });
    return home.entry;
}

/// Pins a marked program as it loads. Marker Init would otherwise pin every program of the run to the first CPU.
[[gnu::constructor]] void place_marked_program() {
    const bool is_marked = std::getenv("LIKWID_THREADS") != nullptr && ::dlsym(RTLD_DEFAULT, "likwid_markerInit");
    if (!is_marked || settings().pinned.size == 0 || !may_move()) return;
    if (home_entry() != 0 || CpuMask::of_this_thread().count() == 1)
        confine(::pthread_self(), settings().pinned.entry(home_entry()));
}

CpuMask place_for(Origin origin) {
    const Settings& wanted = settings();
    // Helper threads count for the skip mask, as in LIKWID, so that a mask which was written to skip them still fits.
    const std::size_t number = threads_created++;
    if (origin == Origin::helper || (number < 64 && (wanted.skip_mask >> number & 1) != 0))
        return wanted.unpinned.all();
    for (;;) {
        const std::size_t step = ++threads_pinned, entry = (home_entry() + step) % wanted.pinned.size;
        if (step >= wanted.pinned.size || !table().held_by_own_worker(entry)) return wanted.pinned.entry(entry);
    }
}

bool is_at_home() {
    const auto mask = CpuMask::of_this_thread();
    return mask.count() == 1 && mask.has(settings().pinned.cpus[home.entry]);
}

}  // namespace

Origin origin_of(const void* code) {
    Dl_info found{};
    if (::dladdr(code, &found) == 0 || found.dli_fname == nullptr) return Origin::program;
    if (found.dli_sname != nullptr && std::strstr(found.dli_sname, "monitor") != nullptr) return Origin::helper;
    const char* file = ::basename(found.dli_fname);
    const auto is_file = [&](const char* start) { return std::strncmp(file, start, std::strlen(start)) == 0; };
    if (std::ranges::any_of(openmp_runtimes, is_file)) return Origin::openmp;
    return std::ranges::any_of(helper_libraries, is_file) ? Origin::helper : Origin::program;
}

bool places_threads_of(Origin origin) {
    return settings().pinned.size != 0 && !(origin == Origin::openmp && settings().openmp_places_itself);
}

void place_new_thread(pthread_t thread, Origin origin) {
    if (::gettid() == ::getpid() && !main_is_pinned.exchange(true))
        confine(::pthread_self(), settings().pinned.entry(home_entry()));
    confine(thread, place_for(origin));
}

void add_listed_cpus(std::size_t size, cpu_set_t* mask) {
    const CpuSequence& pinned = settings().pinned;
    for (std::size_t i = 0; i < pinned.size; ++i) CPU_SET_S(pinned.cpus[i], size, mask);
}

pid_t fork_placed(pid_t (*fork)()) {
    const CpuSequence& pinned = settings().pinned;
    if (pinned.size == 0) return fork();
    // The parent chooses, so that its workers take the list in order. It takes no entry itself, as it may be a shell.
    launch::CpuTable::Reservation reservation =
        table().take_emptiest(launch::CpuTable::Kind::worker, home.entry + threads_pinned + 1);
    const pid_t child = fork();
    const int failure = errno;
    if (child < 0) reservation.release();
    if (child == 0) {
        reservation.pass_to_child();
        if (!is_worker || !is_at_home()) before_fork = CpuMask::of_this_thread();
        home = reservation;
        is_worker = main_is_pinned = true;
        threads_pinned = 0;
        pinned.entry(home.entry).apply_to_this_thread();
    }
    errno = failure;
    return child;
}

ExecPlacement::ExecPlacement() : unpinned_(is_worker && is_at_home()) {
    home.release();
    if (unpinned_) before_fork.apply_to_this_thread();
}

ExecPlacement::~ExecPlacement() {
    const int failure = errno;
    if (unpinned_) settings().pinned.entry(home.entry).apply_to_this_thread();
    errno = failure;
}

}  // namespace pmugate::tools
