/* The functions of the LIKWID API; include likwid.h or likwid-marker.h.
 *
 * Unless a comment says otherwise: an int result is 0, a count or an id, or a negative errno value; a failure is
 * explained once on standard error; and what a pointer result points to belongs to the library. */
#ifndef PMUGATE_LIKWID_CALLS_H
#define PMUGATE_LIKWID_CALLS_H

/* Programs count on LIKWID's header to bring these in. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "likwid-types.h"

#define DEBUGLEV_ONLY_ERROR 0
#define DEBUGLEV_INFO 1
#define DEBUGLEV_DETAIL 2
#define DEBUGLEV_DEVELOP 3

#define PMUGATE_QUOTED(text) #text
#define PMUGATE_EXPANDED(text) PMUGATE_QUOTED(text)
#define LIKWID_VERSION "5." PMUGATE_EXPANDED(PMUGATE_LIKWID_MINOR) ".0"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Markers. Init, NextGroup, WriteFile and Close are for serial code. The others give -EFAULT out of order, on a CPU
 * that is not measured, and while markers are not live. */

void likwid_markerInit(void);
void likwid_markerThreadInit(void);
int likwid_markerRegisterRegion(const char* tag);
int likwid_markerStartRegion(const char* tag);
int likwid_markerStopRegion(const char* tag);
int likwid_markerResetRegion(const char* tag);
/* The calling thread's totals. `length` is the capacity of `values` going in, and how many it holds coming out. */
void likwid_markerGetRegion(const char* tag, int* length, double* values, double* seconds, int* calls);
void likwid_markerNextGroup(void);
int likwid_markerWriteFile(const char* path);
void likwid_markerClose(void);

/* Pinning. All of it acts on the calling thread; likwid_pin* give 1 for success and 0 for failure. */

int likwid_getProcessorId(void);
int likwid_pinProcess(int cpu);
int likwid_pinThread(int cpu);
void affinity_pinProcess(int cpu);
void affinity_pinProcesses(int count, const int* cpus);
void affinity_pinThread(int cpu);
int affinity_processGetProcessorId(void);
int affinity_threadGetProcessorId(void);

/* Access. Only HPMmode is ever needed: the other calls connect by themselves. */

void HPMmode(int mode);
int HPMinit(void);
#if PMUGATE_LIKWID_MINOR >= 5
int HPMaddThread(uint32_t cpu);
#else
int HPMaddThread(int cpu);
#endif
void HPMfinalize(void);

/* Measuring. `thread` is an index into the list given to perfmon_init; a negative `group` is the active one. */

int perfmon_init(int count, const int* cpus);
/* A group's name or an event string; NULL stands for LIKWID_EVENTS. Returns the group's id. */
int perfmon_addEventSet(const char* events);
int perfmon_setupCounters(int group);
int perfmon_startCounters(void);
int perfmon_readCounters(void);
/* Gives 1 if `cpu`, an OS number, is not measured. */
int perfmon_readCountersCpu(int cpu);
int perfmon_readGroupCounters(int group);
int perfmon_readGroupThreadCounters(int group, int thread);
int perfmon_stopCounters(void);
int perfmon_switchActiveGroup(int group);
void perfmon_finalize(void);
void perfmon_setVerbosity(int level);

/* Results: over all intervals since the group was added, or over the last one. NaN if missing. */

double perfmon_getResult(int group, int event, int thread);
double perfmon_getLastResult(int group, int event, int thread);
double perfmon_getMetric(int group, int metric, int thread);
double perfmon_getLastMetric(int group, int metric, int thread);
double perfmon_getTimeOfGroup(int group);
double perfmon_getLastTimeOfGroup(int group);

int perfmon_getNumberOfGroups(void);
int perfmon_getIdOfActiveGroup(void);
int perfmon_getNumberOfThreads(void);
int perfmon_getNumberOfEvents(int group);
int perfmon_getNumberOfMetrics(int group);

/* Names stay valid for the life of the process. NULL for a bad index. */

char* perfmon_getEventName(int group, int event);
char* perfmon_getCounterName(int group, int event);
char* perfmon_getMetricName(int group, int metric);
char* perfmon_getGroupName(int group);
char* perfmon_getGroupInfoShort(int group);
char* perfmon_getGroupInfoLong(int group);

/* The groups of this CPU, as three arrays that the caller hands back to perfmon_returnGroups. */
int perfmon_getGroups(char*** names, char*** summaries, char*** descriptions);
void perfmon_returnGroups(int count, char** names, char** summaries, char** descriptions);

/* Fill and narrow the maps of likwid-maps.h. */
#if PMUGATE_LIKWID_MINOR >= 3
int perfmon_init_maps(void);
#else
void perfmon_init_maps(void);
#endif
void perfmon_check_counter_map(int cpu);

/* Marker files. `thread` counts the CPUs that ran the region. Metrics need the file's groups to have been added. */

/* Returns the number of regions. */
int perfmon_readMarkerFile(const char* path);
void perfmon_destroyMarkerResults(void);
int perfmon_getNumberOfRegions(void);
char* perfmon_getTagOfRegion(int region);
int perfmon_getGroupOfRegion(int region);
int perfmon_getEventsOfRegion(int region);
int perfmon_getMetricsOfRegion(int region);
int perfmon_getThreadsOfRegion(int region);
int perfmon_getCpulistOfRegion(int region, int capacity, int* cpus);
int perfmon_getCountOfRegion(int region, int thread);
double perfmon_getTimeOfRegion(int region, int thread);
double perfmon_getResultOfRegionThread(int region, int event, int thread);
double perfmon_getMetricOfRegionThread(int region, int metric, int thread);

/* Topology. The getters need no init; what they return is valid until the matching finalize. */

int topology_init(void);
CpuInfo_t get_cpuInfo(void);
CpuTopology_t get_cpuTopology(void);
void topology_finalize(void);
/* To standard output. */
void print_supportedCPUs(void);

int numa_init(void);
NumaTopology_t get_numaTopology(void);
int likwid_getNumberOfNodes(void);
/* The calling thread's memory comes from the NUMA nodes of these CPUs. */
void numa_setInterleaved(const int* cpus, int count);
void numa_setMembind(const int* cpus, int count);
void numa_membind(void* address, size_t size, int node);
void numa_finalize(void);

#if PMUGATE_LIKWID_MINOR >= 4
int affinity_init(void);
#else
void affinity_init(void);
#endif
AffinityDomains_t get_affinityDomains(void);
void affinity_finalize(void);

/* These return how many numbers they stored, and 0 on failure. */
int cpustr_to_cpulist(const char* expression, int* cpus, int capacity);
int nodestr_to_nodelist(const char* list, int* nodes, int capacity);
int sockstr_to_socklist(const char* list, int* sockets, int capacity);

/* Configuration and version */

int init_configuration(void);
Configuration_t get_configuration(void);
int config_setGroupPath(const char* path);
int destroy_configuration(void);

int likwid_getMajorVersion(void);
int likwid_getMinorVersion(void);
int likwid_getBugfixVersion(void);
int likwid_getNvidiaSupport(void);
int likwid_getRocmSupport(void);
int likwid_getSysFeaturesSupport(void);
int likwid_getMaxSupportedThreads(void);
int likwid_getMaxSupportedSockets(void);

/* Timers count cycles of the nominal clock. Clocks are in Hz. */

void timer_init(void);
void timer_start(TimerData* timer);
void timer_stop(TimerData* timer);
void timer_reset(TimerData* timer);
/* Returns seconds; neither prints. */
double timer_print(const TimerData* timer);
uint64_t timer_printCycles(const TimerData* timer);
uint64_t timer_getCpuClock(void);
uint64_t timer_getCycleClock(void);
uint64_t timer_getCpuClockCurrent(int cpu);
uint64_t timer_getBaseline(void);
int timer_sleep(unsigned long microseconds);
void timer_finalize(void);

/* Energy and temperature */

extern const char* power_names[NUM_POWER_DOMAINS];

/* Gives 1 if energy can be measured, else 0. */
int power_init(int cpu);
PowerInfo_t get_powerInfo(void);
int power_start(PowerData_t data, int cpu, PowerType domain);
int power_stop(PowerData_t data, int cpu, PowerType domain);
/* Returns joules. */
double power_printEnergy(const PowerData* data);
double power_getEnergyUnit(int domain);
/* `address` is the MSR of an energy counter; `fd` is ignored. */
int power_read(int cpu, uint64_t address, pmugate_energy_count* count);
int power_tread(int fd, int cpu, uint64_t address, pmugate_energy_count* count);
void power_finalize(void);

void thermal_init(int cpu);
int thermal_read(int cpu, uint32_t* celsius);
int thermal_tread(int fd, int cpu, uint32_t* celsius);

/* Frequencies: a CPU's in kHz, a socket's uncore in MHz, 0 if unknown. The caller frees the strings. */

int freq_init(void);
uint64_t freq_getCpuClockBase(int cpu);
uint64_t freq_getCpuClockCurrent(int cpu);
uint64_t freq_getCpuClockMin(int cpu);
uint64_t freq_getCpuClockMax(int cpu);
uint64_t freq_getConfCpuClockMin(int cpu);
uint64_t freq_getConfCpuClockMax(int cpu);
int freq_getTurbo(int cpu);
char* freq_getGovernor(int cpu);
char* freq_getAvailFreq(int cpu);
char* freq_getAvailGovs(int cpu);
uint64_t freq_getUncoreFreqMin(int socket);
uint64_t freq_getUncoreFreqMax(int socket);
uint64_t freq_getUncoreFreqCur(int socket);
void freq_finalize(void);

/* pmugate measures and does not tune: these always give -EPERM. */

uint64_t freq_setCpuClockMin(int cpu, uint64_t frequency);
uint64_t freq_setCpuClockMax(int cpu, uint64_t frequency);
int freq_setTurbo(int cpu, int on);
int freq_setGovernor(int cpu, const char* governor);
int freq_setUncoreFreqMin(int socket, uint64_t frequency);
int freq_setUncoreFreqMax(int socket, uint64_t frequency);
int power_limitSet(int cpu, PowerType domain, double watts, double seconds, int clamp);
int power_limitGet(int cpu, PowerType domain, double* watts, double* seconds);
int power_limitState(int cpu, PowerType domain);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
