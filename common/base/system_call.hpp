// System calls without the C library, for the markers' path. Its wrappers would act on a pending cancellation, and add
// instructions to a region's counts. Each function that a call returns through also costs a mispredicted return.
#pragma once

#include <sys/syscall.h>

#include <cstddef>

namespace pmugate::inline base {

/// Makes a call on a descriptor, such as read or sendto. Returns its result, or the negative errno value.
[[gnu::always_inline]] inline long system_call(long number, int descriptor, const void* data, std::size_t size,
                                               long flags = 0, const void* address = nullptr,
                                               long address_size = 0) noexcept {
    register long fourth asm("r10") = flags;
    register const void* fifth asm("r8") = address;
    register long sixth asm("r9") = address_size;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(descriptor), "S"(data), "d"(size), "r"(fourth), "r"(fifth), "r"(sixth)
                 : "rcx", "r11", "memory");
    return number;
}

}  // namespace pmugate::inline base
