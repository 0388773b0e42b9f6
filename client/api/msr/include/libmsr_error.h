/* pmugate's stand-in for libmsr's error messages. See docs/libmsr.md. */
#ifndef PMUGATE_LIBMSR_ERROR_H
#define PMUGATE_LIBMSR_ERROR_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum libmsr_error_e {
    LIBMSR_ERROR_RUNTIME = -1,
    LIBMSR_ERROR_PLATFORM_NOT_SUPPORTED = -2,
    LIBMSR_ERROR_ARRAY_BOUNDS = -3,
    LIBMSR_ERROR_MSR_BATCH = -4,
    LIBMSR_ERROR_PLATFORM_ENV = -5,
    LIBMSR_ERROR_MSR_MODULE = -6,
    LIBMSR_ERROR_MSR_OPEN = -7,
    LIBMSR_ERROR_MSR_CLOSE = -8,
    LIBMSR_ERROR_MSR_READ = -9,
    LIBMSR_ERROR_MSR_WRITE = -10,
    LIBMSR_ERROR_RAPL_INIT = -11,
    LIBMSR_ERROR_MSR_INIT = -12,
    LIBMSR_ERROR_INVAL = -13,
    LIBMSR_ERROR_NOT_IMPLEMENTED_YET = -14,
    LIBMSR_ERROR_MEMORY_ALLOCATION = -15,
    LIBMSR_ERROR_CSR_INIT = -16,
    LIBMSR_ERROR_CSR_COUNTERS = -17
};

/* `err` is one of the above, or a positive errno value; 0 stands for LIBMSR_ERROR_RUNTIME. */

/* Prints one line on standard error, and returns. Any string may be NULL. */
void libmsr_error_handler(const char* desc, int err, const char* host, const char* filename, int line);
/* Writes at most `size` bytes, of which the last is 0. */
void libmsr_error_message(int err, char* msg, size_t size);
/* The caller frees the result. */
char* get_libmsr_error_message(int err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
