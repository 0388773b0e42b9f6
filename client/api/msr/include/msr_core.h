/* pmugate's stand-in for the core of libmsr. See docs/libmsr.md. */
#ifndef PMUGATE_MSR_CORE_H
#define PMUGATE_MSR_CORE_H

#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The sets of registers that read_batch takes. write_batch takes those of the counters. */
enum libmsr_data_type_e {
    RAPL_DATA = 0,
    RAPL_UNIT = 1,
    FIXED_COUNTERS_DATA = 2,
    FIXED_COUNTERS_CTR_DATA = 3,
    COUNTERS_DATA = 4,
    COUNTERS_CTRL = 5,
    CLOCKS_DATA = 6,
    PERF_DATA = 7,
    THERM_STAT = 8,
    PKG_THERM_STAT = 10,
    TEMP_TARGET = 12,
    UNCORE_EVTSEL = 16,
    UNCORE_COUNT = 17,
    /* Both calls refuse these. */
    THERM_INTERR = 9,
    PKG_THERM_INTERR = 11,
    PERF_CTL = 13
};

/* Every call that fails says why on standard error. Those that return an int then return -1, and 0 otherwise. */

/* Connects to pmugated, or opens the mode that LIKWID_MODE names. */
int init_msr(void);
/* Gives all counters back, and frees the blocks of memhdlr.h. The storage stays readable. */
int finalize_msr(void);

/* Logical processors are numbered from 0, in the order of their OS numbers. These calls return 0 if they fail. */
uint64_t num_devs(void);
uint64_t num_cores(void);
uint64_t num_sockets(void);
uint64_t cores_per_socket(void);
/* Any argument may be NULL. */
void core_config(uint64_t* coresPerSocket, uint64_t* threadsPerCore, uint64_t* sockets, int* HTenabled);

/* Each checks a number: of a socket, a core of a socket, or a thread of a core. Pass __LINE__ and __FILE__. */
int sockets_assert(const unsigned* socket, int location, const char* file);
int cores_assert(const unsigned* core, int location, const char* file);
int threads_assert(const unsigned* thread, int location, const char* file);

/* Read one register of the daemon's allowlist, as `pmugate reg read` does. A failure gives UINT64_MAX. */
int read_msr_by_idx(int dev_idx, off_t msr, uint64_t* val);
int read_msr_by_coord(unsigned socket, unsigned core, unsigned thread, off_t msr, uint64_t* val);
/* These would change the machine, and fail. */
int write_msr_by_idx(int dev_idx, off_t msr, uint64_t val);
int write_msr_by_idx_and_verify(int dev_idx, off_t msr, uint64_t val);
int write_msr_by_coord(unsigned socket, unsigned core, unsigned thread, off_t msr, uint64_t val);

/* Brings a set's storage up to date. A count that cannot be known is UINT64_MAX. */
int read_batch(int batchnum);
/* Puts a set's stored controls into force, or lets its counts go on from their stored values. */
int write_batch(int batchnum);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
