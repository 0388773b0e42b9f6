/* pmugate's stand-in for libmsr's thermal calls. See docs/libmsr.md.
 *
 * Each array has an entry per socket or, socket by socket, per core. It belongs to the library. What cannot be known is
 * UINT64_MAX or -1. A temperature is `temp_target` less `readout`, in degrees Celsius. */
#ifndef PMUGATE_MSR_THERMAL_H
#define PMUGATE_MSR_THERMAL_H

#include <stdint.h>
#include <stdio.h>

#include "master.h"
#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Per socket. */
struct msr_temp_target {
    uint64_t** raw;
    uint64_t* temp_target;
};

/* Per core. */
struct therm_stat {
    uint64_t** raw;
    int *status, *status_log, *PROCHOT_or_FORCEPR_event, *PROCHOT_or_FORCEPR_log, *crit_temp_status, *crit_temp_log;
    int *therm_thresh1_status, *therm_thresh1_log, *therm_thresh2_status, *therm_thresh2_log;
    int *power_limit_status, *power_notification_log, *readout, *resolution_deg_celsius, *readout_valid;
};

/* Per socket. */
struct pkg_therm_stat {
    uint64_t** raw;
    int *status, *status_log, *PROCHOT_event, *PROCHOT_log, *crit_temp_status, *crit_temp_log;
    int *therm_thresh1_status, *therm_thresh1_log, *therm_thresh2_status, *therm_thresh2_log;
    int *power_limit_status, *power_notification_log, *readout;
};

/* Per core. */
struct therm_interrupt {
    uint64_t** raw;
    int *high_temp_enable, *low_temp_enable, *PROCHOT_enable, *FORCEPR_enable, *crit_temp_enable;
    int *thresh1_val, *thresh1_enable, *thresh2_val, *thresh2_enable, *pwr_limit_notification_enable;
};

/* Per socket. */
struct pkg_therm_interrupt {
    uint64_t** raw;
    int *high_temp_enable, *low_temp_enable, *PROCHOT_enable, *crit_temp_enable;
    int *thresh1_val, *thresh1_enable, *thresh2_val, *thresh2_enable, *pwr_limit_notification_enable;
};

/* These give the library's structs. */
void store_temp_target(struct msr_temp_target** tt);
void store_therm_stat(struct therm_stat** ts);
void store_pkg_therm_stat(struct pkg_therm_stat** ps);
void store_therm_interrupt(struct therm_interrupt** ti);
void store_pkg_therm_interrupt(struct pkg_therm_interrupt** pi);
int therm2_ctl_storage(uint64_t** thermctlref);

/* Each reads all cores or sockets in one round trip, and points `s` at the results. */
void get_temp_target(struct msr_temp_target* s);
void get_therm_stat(struct therm_stat* s);
void get_pkg_therm_stat(struct pkg_therm_stat* s);
/* Reads the temperature target into the library's struct. */
void is_init(void);

/* The dumps read first. */
void dump_therm_temp_reading(FILE* writedest);
void dump_therm_data_terse(FILE* writedest);
void dump_therm_data_terse_label(FILE* writedest);
void dump_therm_data_verbose(FILE* writedest);
void dump_therm_data_verbose_label(FILE* writedest);

/* These registers are out of pmugate's reach, so the calls fail. */
void get_therm_interrupt(struct therm_interrupt* s);
void get_pkg_therm_interrupt(struct pkg_therm_interrupt* s);
int get_pkg_therm2_ctl(void);
int dump_therm2_ctl(FILE* writedest);

/* These would change the machine, and fail. */
void set_therm_stat(struct therm_stat* s);
void set_pkg_therm_stat(struct pkg_therm_stat* s);
void set_therm_interrupt(struct therm_interrupt* s);
void set_pkg_therm_interrupt(struct pkg_therm_interrupt* s);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
