/* The C functions under pmugate.hpp. They are the stable ABI of the C++ API, and serve bindings to other languages.
 *
 * An int result is 0 or a negative errno value. Nothing here prints a failure of its own but the region calls:
 * pmugate_last_error has the text. A measurement is for one thread at a time. */
#ifndef PMUGATE_H
#define PMUGATE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Start and stop a region, as markers do. The first call initialises the markers, silently if nobody is measuring. */
int pmugate_region_start(const char* tag, size_t length);
/* Starts a region that counts on all measured CPUs. It is for a call of threaded code that has no markers. */
int pmugate_region_start_all_cpus(const char* tag, size_t length);
int pmugate_region_stop(const char* tag, size_t length);

/* A handle stands for a tag, so that the calls below compare no strings. Equal tags give the same handle, which serves
 * all threads for as long as the process lives. NULL only for a NULL tag or if memory runs out; the calls then return
 * -EINVAL. */
typedef struct pmugate_region pmugate_region;
const pmugate_region* pmugate_region_handle(const char* tag, size_t length);
int pmugate_region_enter(const pmugate_region* region);
int pmugate_region_enter_all_cpus(const pmugate_region* region);
int pmugate_region_leave(const pmugate_region* region);

/* Initialises the markers as a first region on all CPUs would. perf_event may need that for any such region. */
void pmugate_region_expect_all_cpus(void);
/* How many regions the calling thread has open. */
int pmugate_region_depth(void);

typedef struct pmugate_measurement pmugate_measurement;

enum {
    PMUGATE_YIELDING = 1, /* take only free counters, and give them up to anyone who asks */
    PMUGATE_FORCE = 2     /* reclaim counters that were left running by no known owner */
};
enum { PMUGATE_ALL_CPUS = -1 };
typedef enum { PMUGATE_TOTAL, PMUGATE_LAST } pmugate_period;
typedef enum { PMUGATE_EVENTS, PMUGATE_METRICS, PMUGATE_PROBLEMS } pmugate_list;

/* `events` is a group's name or an event string. `cpus` is a CPU expression; NULL or "" is all of the process's. */
int pmugate_open(pmugate_measurement** measurement, const char* events, const char* cpus, unsigned flags);
void pmugate_close(pmugate_measurement* measurement);

/* The counters are held from start to stop. Read ends one interval and begins the next. */
int pmugate_start(pmugate_measurement* measurement);
int pmugate_read(pmugate_measurement* measurement);
int pmugate_stop(pmugate_measurement* measurement);

/* Gets the value of a metric (with or without its unit), event or counter, named in any case. NaN if missing. */
int pmugate_value(const pmugate_measurement* measurement, pmugate_period period, const char* name, int cpu,
                  double* value);
double pmugate_seconds(const pmugate_measurement* measurement, pmugate_period period);

/* The OS number of a measured CPU, or -1 after the last. */
int pmugate_cpu(const pmugate_measurement* measurement, size_t index);
/* A list's entry, or NULL after the last. Valid until the measurement is next started, read, stopped or closed. */
const char* pmugate_entry(const pmugate_measurement* measurement, pmugate_list list, size_t index);
int pmugate_is_simulated(const pmugate_measurement* measurement);
/* The totals as tables for people, which the caller frees; NULL on failure. */
char* pmugate_report(const pmugate_measurement* measurement);

/* The cause and fix of this thread's latest failure. */
const char* pmugate_last_error(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
