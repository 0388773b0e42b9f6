// Stands in for the header that came with glibc 2.32.
#pragma once

// glibc's own flag. This weak symbol exists if the program runs on a newer C library than it was built for.
extern "C" char pmugate_libc_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/// Whether the process has never started a thread. Older versions keep that in each thread's control block.
static inline char pmugate_single_threaded() noexcept {
    if (&pmugate_libc_single_threaded != nullptr) return pmugate_libc_single_threaded;
    int multiple_threads = 0;
    __asm__ volatile("movl %%fs:24, %0" : "=r"(multiple_threads));
    return static_cast<char>(multiple_threads == 0);
}

#define __libc_single_threaded pmugate_single_threaded()
