/* pmugate's stand-in for libmsr's clock calls. See docs/libmsr.md. */
#ifndef PMUGATE_MSR_CLOCKS_H
#define PMUGATE_MSR_CLOCKS_H

#include <stdint.h>
#include <stdio.h>

#include "master.h"
#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* An entry per logical processor, counted from the first call that uses them. read_batch(CLOCKS_DATA) updates them. */
struct clocks_data {
    uint64_t **aperf, **mperf, **tsc;
};

/* An entry per socket. read_batch(PERF_DATA) updates the first; the second is not read. */
struct perf_data {
    uint64_t **perf_status, **perf_ctl;
};

struct clock_mod {
    uint64_t raw;
    int duty_cycle_enable, duty_cycle;
};

void clocks_storage(struct clocks_data** cd);
void perf_storage(struct perf_data** pd);
/* The dumps read first. */
void dump_clocks_data_readable(FILE* writedest);
void dump_clocks_data_terse(FILE* writedest);
void dump_clocks_data_terse_label(FILE* writedest);
void dump_p_state(FILE* writedest);

/* The register is out of pmugate's reach, so this fails and gives UINT64_MAX and -1. */
void get_clock_mod(int socket, int core, struct clock_mod* s);
void dump_clock_mod(struct clock_mod* s, FILE* writedest);

/* These would change the machine, and fail. */
int set_clock_mod(int socket, int core, struct clock_mod* s);
void set_p_state(unsigned socket, uint64_t pstate);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
