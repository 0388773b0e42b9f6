/* pmugate's stand-in for libmsr's cpuid.h. See docs/libmsr.md.
 *
 * It hides the compiler's header of this name, so it includes that one too. With -DPMUGATE_NO_LIBMSR_CPUID it does
 * nothing else, for a program that has a function cpuid of its own. */
#pragma GCC system_header

/* This is outside the guard, as the search may meet this file a second time before it meets the compiler's. */
#ifndef __cpuid
#include_next <cpuid.h>
#endif

#if !defined(PMUGATE_CPUID_H) && !defined(PMUGATE_NO_LIBMSR_CPUID)
#define PMUGATE_CPUID_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Bits m down to n, and their value in x. */
#define MASK_RANGE(m, n) (UINT64_MAX >> (63 - ((m) - (n))) << (n))
#define MASK_VAL(x, m, n) (((uint64_t)(x)&MASK_RANGE(m, n)) >> (n))

/* These describe the measured node, and give 0 if they fail. Any pointer may be NULL. */
void cpuid_detect_core_conf(uint64_t* coresPerSocket, uint64_t* hyperThreads, uint64_t* sockets, int* HTenabled);
void cpuid_get_model(uint64_t* model);
int cpuid_num_pmc(void);
int cpuid_num_perfevtsel(void);
int cpuid_num_fixed_counters(void);
int cpuid_width_fixed_counters(void);

/* The others execute CPUID, and need no daemon. A leaf that the CPU lacks gives zeros. */
void cpuid(uint64_t leaf, uint64_t* rax, uint64_t* rbx, uint64_t* rcx, uint64_t* rdx);
void cpuidInput_rax_rcx(uint64_t leafa, uint64_t leafc, uint64_t* rax, uint64_t* rbx, uint64_t* rcx, uint64_t* rdx);
uint64_t cpuid_MaxLeaf(void);
void cpuid_printVendorID(void);
int cpuid_pkg_MaxPhysicalProcessorCores(void);
int cpuid_pkg_MaxLogicalProcessors(void);

/* Each tells whether the CPU has the register or the bit that it names, not whether that bit is set. */
bool cpuid_mperf_and_aperf_avail(void);
bool cpuid_timestamp_counter_avail(void);
bool cpuid_perf_global_ctrl_EN_PMC(void);
bool cpuid_perf_global_ctrl_EN_FIXED_CTRnum(void);
bool cpuid_misc_enable_TurboModeDisable(void);
bool cpuid_misc_enable_xTPRMessageDisable(void);
bool cpuid_misc_enable_XDbitDisable(void);
bool cpuid_enable_ExtendedClockMod(void);
bool cpuid_therm_status_enable_ThermalThresholds(void);
bool cpuid_therm_status_enable_PowerLimitNotify(void);
bool cpuid_therm_status_enable_DigitalReadout(void);
bool cpuid_therm_interrupt_enable_PowerLimitNotify(void);
bool cpuid_pkg_therm_enable_status_and_interrupt(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
