#include "client/base/private_descriptor.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "client/base/fork.hpp"
#include "common/base/error.hpp"

namespace pmugate::inline client_base {
namespace {

/// The highest number at which private descriptors begin. The kernel's table grows with the highest number, and each
/// fork copies it.
constexpr rlim_t highest_start = 1 << 14;
constexpr rlim_t number_limit = 1 << 18;

/// The F_SETSIG value that marks an open file as the library's, since all perf events, eventfds and the like share one
/// inode. That signal is only sent with O_ASYNC, which the library never sets.
constexpr int mark = 63;

/// A bit for each number that a `PrivateDescriptor` has. A number stays taken after the program has closed it, or the
/// old holder would use the new one's file.
std::array<std::atomic<std::uint64_t>, number_limit / 64> taken;

std::uint64_t bit_of(int fd) { return std::uint64_t{1} << (fd % 64); }
std::atomic<std::uint64_t>& word_of(int fd) { return taken[static_cast<std::size_t>(fd) / 64]; }

int first_free_from(int fd) {
    while (static_cast<rlim_t>(fd) < number_limit && (word_of(fd) & bit_of(fd)) != 0)
        fd += std::countr_one(word_of(fd) >> (fd % 64));
    return fd;
}

/// Lifts the soft limit on descriptors to the hard one while it lives, for one thread at a time.
class LiftedLimit {
public:
    LiftedLimit() {
        // A lock that holds another process's generation was inherited through fork, and is free.
        const std::uint32_t self = process_generation();
        while (holder.exchange(self) == self) ::sched_yield();
        ::getrlimit(RLIMIT_NOFILE, &limit);
        const rlimit lifted{limit.rlim_max, limit.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &lifted);
    }
    LiftedLimit(const LiftedLimit&) = delete;
    ~LiftedLimit() {
        ::setrlimit(RLIMIT_NOFILE, &limit);
        holder = 0;
    }

    rlimit limit{};

private:
    static inline std::atomic<std::uint32_t> holder{0};
};

std::pair<dev_t, ino_t> file_of(int fd) {
    struct stat status {};
    ::fstat(fd, &status);
    return {status.st_dev, status.st_ino};
}

}  // namespace

PrivateDescriptor::PrivateDescriptor(Descriptor opened) {
    if (!opened) return;
    const LiftedLimit lifted;
    int wanted = static_cast<int>(std::min({lifted.limit.rlim_cur, lifted.limit.rlim_max / 4, highest_start}));
    while (fd_ < 0) {
        Descriptor copy(::fcntl(opened.get(), F_DUPFD_CLOEXEC, first_free_from(wanted)));
        if (!copy || static_cast<rlim_t>(copy.get()) >= number_limit)
            throw Error(EMFILE, "no descriptor is left for the counters; raise `ulimit -Hn`");
        wanted = copy.get();
        if ((word_of(wanted).fetch_or(bit_of(wanted)) & bit_of(wanted)) == 0) fd_ = copy.release();
    }
    ::fcntl(fd_, F_SETSIG, mark);
    file_ = file_of(fd_);
}

PrivateDescriptor::~PrivateDescriptor() {
    if (fd_ < 0) return;
    if (is_intact()) ::close(fd_);
    word_of(fd_) &= ~bit_of(fd_);
}

bool PrivateDescriptor::is_intact() const noexcept { return ::fcntl(fd_, F_GETSIG) == mark && file_of(fd_) == file_; }

}  // namespace pmugate::inline client_base
