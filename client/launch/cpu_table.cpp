#include "client/launch/cpu_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <span>

namespace pmugate::launch {
namespace {

// A slot is one process's place on an entry of the -C list. It is 0 if free, or else packs the process's number, its
// kind, and for a worker the number of the process that forked it.
constexpr int kind_shift = 31, forker_shift = 32;

std::uint64_t slot_value(pid_t process, CpuTable::Kind kind, pid_t forker) {
    return static_cast<std::uint64_t>(process) | std::uint64_t{kind == CpuTable::Kind::worker} << kind_shift |
           static_cast<std::uint64_t>(forker) << forker_shift;
}
pid_t process_in(std::uint64_t slot) { return static_cast<pid_t>(slot & INT32_MAX); }
pid_t forker_in(std::uint64_t slot) { return static_cast<pid_t>(slot >> forker_shift); }
bool holds_worker(std::uint64_t slot) { return (slot >> kind_shift & 1) != 0; }
bool is_held(std::uint64_t slot) {
    return process_in(slot) != 0 && (::kill(process_in(slot), 0) == 0 || errno != ESRCH);
}

/// Returns a process's parent, or 0 if it cannot be found.
pid_t parent_of(pid_t process) {
    std::array<char, 32> path{};
    char* start = std::ranges::copy_backward("/stat", path.end()).out;
    for (pid_t rest = process; rest > 0; rest /= 10) *--start = static_cast<char>('0' + rest % 10);
    start = std::ranges::copy_backward(std::string_view("/proc/"), start).out;
    const int file = ::open(start, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    std::array<char, 160> text{};
    const ssize_t size = ::read(file, text.data(), text.size() - 1);
    ::close(file);
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    const char* name_end = size > 0 ? std::strrchr(text.data(), ')') : nullptr;
    constexpr std::size_t to_parent = sizeof ") S";
    if (name_end == nullptr || std::strlen(name_end) <= to_parent) return 0;
    return static_cast<pid_t>(std::strtol(name_end + to_parent, nullptr, 10));
}

/// The ancestors of this process. They are looked up on first use, as most processes are alone in the table.
class Ancestors {
public:
    explicit Ancestors(pid_t first = ::getppid()) : next_(first) {}

    bool include(pid_t process) {
        for (; next_ > 1 && count_ < all_.size(); next_ = parent_of(next_)) all_[count_++] = next_;
        return std::ranges::count(std::span(all_).first(count_), process) != 0;
    }

private:
    pid_t next_;
    std::array<pid_t, 32> all_{};
    std::size_t count_ = 0;
};

/// Opens the launcher's table, or returns -1. The launcher may have ended, and its number be another process's.
int open_table(const char* path) {
    std::array<char, 64> target{};
    if (path == nullptr || ::readlink(path, target.data(), target.size() - 1) < 0) return -1;
    if (std::strstr(target.data(), CpuTable::file_name) == nullptr) return -1;
    const int file = ::open(path, O_RDWR | O_CLOEXEC);
    struct stat status {};
    if (file < 0 || (::fstat(file, &status) == 0 && status.st_size == CpuTable::bytes)) return file;
    ::close(file);
    return -1;
}

}  // namespace

void CpuTable::Reservation::pass_to_child() {
    const std::uint64_t own = slot_value(::getpid(), Kind::worker, forker_in(value));
    if (slot != nullptr && !slot->compare_exchange_strong(value, own)) slot = nullptr;
    value = own;
}

void CpuTable::Reservation::release() const {
    std::uint64_t expected = value;
    const pid_t holder = process_in(value);
    if (slot != nullptr && (holder == ::getpid() || holder == ::gettid())) slot->compare_exchange_strong(expected, 0);
}

void CpuTable::open(std::size_t entries) {
    const int file = open_table(std::getenv(variable));
    void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (file >= 0) ::close(file);
    slots_ = memory != MAP_FAILED ? static_cast<std::atomic<std::uint64_t>*>(memory) : nullptr;
    entries_ = entries;
    starter_ = ::getppid();
}

CpuTable::Reservation CpuTable::take_emptiest(Kind kind, std::size_t first) const {
    return take_among(kind, first, entries_);
}

CpuTable::Reservation CpuTable::take(std::size_t entry) const { return take_among(Kind::program, entry, 1); }

CpuTable::Reservation CpuTable::take_among(Kind kind, std::size_t first, std::size_t count) const {
    const pid_t self = ::getpid();
    // Until a worker exists, the thread that is forking it holds its entry.
    const std::uint64_t own = kind == Kind::worker ? slot_value(::gettid(), kind, self) : slot_value(self, kind, 0);
    Ancestors ancestors, starters(starter_);
    const auto load_of = [&](std::uint64_t slot) -> std::size_t {
        // Ignores a worker when placing a program, or if a program that started this one forked it. A shell's children
        // are workers until they exec or end, so counting them would make placement a race.
        if (holds_worker(slot) && (kind == Kind::program || starters.include(forker_in(slot)))) return 0;
        if (forker_in(slot) != self && (process_in(slot) == self || ancestors.include(process_in(slot)))) return 0;
        return holds_worker(slot) ? 1 : processes_per_entry;
    };
    while (slots_ != nullptr) {
        Reservation best;
        std::size_t least = SIZE_MAX;
        for (std::size_t step = 0; step < count && least != 0; ++step) {
            Reservation free{(first + step) % entries_};
            std::size_t load = 0;
            for (auto& slot : std::span(slots_ + free.entry * processes_per_entry, processes_per_entry)) {
                const std::uint64_t value = slot;
                if (is_held(value))
                    load += load_of(value);
                else if (free.slot == nullptr)
                    free = {free.entry, &slot, value};
            }
            if (free.slot == nullptr || load >= least) continue;
            best = free;
            least = load;
        }
        if (best.slot == nullptr) break;
        // Two processes that chose one entry at once also chose one slot, so one of them chooses again.
        if (best.slot->compare_exchange_strong(best.value, own)) return {best.entry, best.slot, own};
    }
    static constinit std::atomic<std::size_t> unrecorded = 0;
    return {(first + unrecorded++ % count) % entries_};
}

bool CpuTable::held_by_ancestor(std::size_t entry) const {
    Ancestors ancestors;
    return slots_ != nullptr &&
           std::ranges::any_of(std::span(slots_ + entry * processes_per_entry, processes_per_entry),
                               [&](std::uint64_t slot) { return slot != 0 && ancestors.include(process_in(slot)); });
}

bool CpuTable::held_by_own_worker(std::size_t entry) const {
    const pid_t self = ::getpid();
    return slots_ != nullptr &&
           std::ranges::any_of(std::span(slots_ + entry * processes_per_entry, processes_per_entry),
                               [&](std::uint64_t slot) { return forker_in(slot) == self && is_held(slot); });
}

}  // namespace pmugate::launch
