/* The addresses of the registers that read_msr_by_idx can read besides the counters, under libmsr's names. */
#ifndef PMUGATE_MASTER_H
#define PMUGATE_MASTER_H

#define IA32_MPERF 0xE7
#define IA32_APERF 0xE8
#define IA32_PERF_STATUS 0x198
#define IA32_THERM_STATUS 0x19C
#define MSR_TEMPERATURE_TARGET 0x1A2
#define IA32_PACKAGE_THERM_STATUS 0x1B1
#define MSR_RAPL_POWER_UNIT 0x606
#define MSR_PKG_ENERGY_STATUS 0x611
#define MSR_PKG_POWER_INFO 0x614
#define MSR_DRAM_ENERGY_STATUS 0x619
#define MSR_DRAM_POWER_INFO 0x61C

#endif
