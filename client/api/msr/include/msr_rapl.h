/* pmugate's stand-in for libmsr's energy and power calls. See docs/libmsr.md.
 *
 * Each array has an entry per socket, and belongs to the library. What cannot be known is NaN or UINT64_MAX. */
#ifndef PMUGATE_MSR_RAPL_H
#define PMUGATE_MSR_RAPL_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>

#include "master.h"
#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The flags of rapl_init: what can be read on this node. The dumps leave out a domain whose flag the caller clears. */
#define POWER_UNIT 0x1L
#define PKG_POWER_LIMIT 0x2L
#define PKG_ENERGY_STATUS 0x4L
#define PKG_POWER_INFO 0x10L
#define DRAM_POWER_LIMIT 0x20L
#define DRAM_ENERGY_STATUS 0x40L
#define DRAM_POWER_INFO 0x100L
/* These are never set. */
#define PKG_PERF_STATUS 0x8L
#define DRAM_PERF_STATUS 0x80L
#define TURBO_ACTIVATION_RATIO 0x200L
#define TURBO_RATIO_LIMIT 0x4000L
#define TURBO_RATIO_LIMIT1 0x8000L

/* Counts per joule of the DRAM domain, from Haswell-EP to Ice Lake-SP. */
#define STD_ENERGY_UNIT 65536.0

struct rapl_units {
    uint64_t msr_rapl_power_unit;
    double joules;  /* counts per joule */
    double seconds; /* counts per second */
    double watts;   /* watts per count */
};

/* `bits` and `joules` count from rapl_init, and never wrap. The `old` members are those of the read before. */
struct rapl_data {
    struct timeval now, old_now;
    double elapsed; /* seconds between the two reads */

    uint64_t** pkg_bits;
    uint64_t* old_pkg_bits;
    double *pkg_joules, *old_pkg_joules, *pkg_delta_joules;
    uint64_t* pkg_delta_bits;
    double* pkg_watts;
    uint64_t** pkg_perf_count; /* not read */

    uint64_t** dram_bits;
    uint64_t* old_dram_bits;
    double *dram_joules, *old_dram_joules, *dram_delta_joules, *dram_watts;
    uint64_t** dram_perf_count; /* not read */
};

struct rapl_limit {
    uint64_t bits; /* 0, which tells libmsr to go by the other two: the kernel does not show the register */
    double watts, seconds;
};

/* In watts and seconds. */
struct rapl_power_info {
    uint64_t msr_pkg_power_info;
    double pkg_max_power, pkg_min_power, pkg_max_window, pkg_therm_power;
    uint64_t msr_dram_power_info;
    double dram_max_power, dram_min_power, dram_max_window, dram_therm_power;
};

/* Starts the energy from 0. Either argument may be NULL, and both point at something even after a failure. */
int rapl_init(struct rapl_data** rapl, uint64_t** rapl_flags);
/* The same, but energy that is being counted goes on. */
int rapl_storage(struct rapl_data** data, uint64_t** flags);
/* Names and addresses of the registers that the flags stand for, on standard output. */
int print_available_rapl(void);

/* Reads the times, bits and joules of all sockets, in one round trip. */
int read_rapl_data(void);
/* Works out the deltas and watts between the last two reads. */
int delta_rapl_data(void);
/* Does both. */
int poll_rapl_data(void);
/* Prints the watts of the last poll. */
int dump_rapl_data(FILE* writedest);
/* Polls, and prints the watts on one line. */
int dump_rapl_data_terse(FILE* writedest);
int dump_rapl_data_terse_label(FILE* writedest);

/* `ru` must have an entry for each socket. */
void get_rapl_power_unit(struct rapl_units* ru);
void dump_rapl_power_unit(FILE* writedest);
int get_rapl_power_info(unsigned socket, struct rapl_power_info* info);
int dump_rapl_power_info(FILE* writedest);

/* The limits come from the kernel's powercap driver. Any pointer to a limit may be NULL. */
int get_pkg_rapl_limit(unsigned socket, struct rapl_limit* limit1, struct rapl_limit* limit2);
int get_dram_rapl_limit(unsigned socket, struct rapl_limit* limit);
void dump_rapl_limit(struct rapl_limit* L, FILE* writedest);

/* These would change the machine, and fail. */
int set_pkg_rapl_limit(unsigned socket, struct rapl_limit* limit1, struct rapl_limit* limit2);
int set_dram_rapl_limit(unsigned socket, struct rapl_limit* limit);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
