// Tells whether the program has closed the descriptors of direct mode, whose numbers may since have become its own.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

namespace pmugate::backends {

/// Devices stay under the numbers at which they were opened, so they are marked instead of moved away.
class KeptDescriptors {
public:
    /// `numbers` ascend, and are not empty.
    explicit KeptDescriptors(std::vector<int> numbers) : numbers_(std::move(numbers)) {
        for (const int number : numbers_) ::fcntl(number, F_SETSIG, mark);
    }

    const std::vector<int>& numbers() const { return numbers_; }
    bool all_intact() const noexcept { return std::ranges::all_of(numbers_, is_marked); }
    /// Checks only the lowest, in one system call, for the markers' path. A program that closes what it did not open
    /// starts at the bottom.
    bool lowest_intact() const noexcept { return is_marked(numbers_.front()); }

private:
    /// The F_SETSIG value that marks a descriptor. That signal is only sent with O_ASYNC, which the library never sets.
    static constexpr int mark = 62;
    /// Tests the mark by a raw system call, as the C library's two wrappers of fcntl would run in each marker.
    static bool is_marked(int number) noexcept {
        long result = SYS_fcntl;
        asm volatile("syscall" : "+a"(result) : "D"(number), "S"(F_GETSIG) : "rcx", "r11");
        return result == mark;
    }

    const std::vector<int> numbers_;
};

}  // namespace pmugate::backends
