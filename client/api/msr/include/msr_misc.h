/* libmsr's calls for IA32_MISC_ENABLE. That register is out of pmugate's reach, so they exist only for programs to
 * build, and fail. See docs/libmsr.md. */
#ifndef PMUGATE_MSR_MISC_H
#define PMUGATE_MSR_MISC_H

#include <stdint.h>
#include <stdio.h>

#include "master.h"
#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct misc_enable {
    uint64_t raw;
    uint8_t fast_string_enable, auto_TCC_enable, performance_monitoring, branch_trace_storage_unavail;
    uint8_t precise_event_based_sampling_unavail, TM2_enable, enhanced_Intel_SpeedStep_Tech_enable, enable_monitor_fsm;
    uint8_t limit_CPUID_maxval, xTPR_message_disable, XD_bit_disable, turbo_mode_disable;
};

/* Sets every bit of `s`, which stands for "unknown". */
void get_misc_enable(unsigned socket, struct misc_enable* s);
void dump_misc_enable(struct misc_enable* s);
void set_misc_enable(unsigned socket, struct misc_enable* s);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
