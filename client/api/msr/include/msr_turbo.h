/* libmsr's turbo calls. Their registers are out of pmugate's reach, so they exist only for programs to build, and
 * fail. The getters give UINT64_MAX and NaN. See docs/libmsr.md. */
#ifndef PMUGATE_MSR_TURBO_H
#define PMUGATE_MSR_TURBO_H

#include <stdint.h>
#include <stdio.h>

#include "master.h"
#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct turbo_activation_ratio_data {
    uint64_t bits;
    double max_non_turbo_ratio;
};

struct turbo_limit_data {
    uint64_t bits;
    double max_1c, max_2c, max_3c, max_4c, max_5c, max_6c, max_7c, max_8c;
};

int get_max_turbo_activation_ratio(unsigned socket, struct turbo_activation_ratio_data* info);
int get_turbo_ratio_limit(unsigned socket, struct turbo_limit_data* info, struct turbo_limit_data* info2);
void dump_turbo(FILE* writedest);
void enable_turbo(void);
void disable_turbo(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
