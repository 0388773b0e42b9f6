/* A check for each function, type and error of libpfm's PMU queries, on a simulated Cascade Lake. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <likwid.h>
#include <math.h>
#include <perfmon/pfmlib.h>
#include <stdarg.h>

#include "rows.h"

static char name[PFMLIB_MAX_PMU_NAME_LEN], listing[4096];
static int type;

static int append(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int size = vsnprintf(listing + strlen(listing), sizeof listing - strlen(listing), format, arguments);
    va_end(arguments);
    return size;
}

/* Through the LIKWID API. */
static int can_count(const char* event) {
    const int cpu = 0;
    EXPECT(perfmon_init(1, &cpu) == 0);
    const int set = perfmon_addEventSet(event);
    const int counts = set >= 0 && perfmon_setupCounters(set) == 0 && perfmon_startCounters() == 0 &&
                       perfmon_stopCounters() == 0 && !isnan(perfmon_getResult(set, 0, 0));
    perfmon_finalize();
    return counts;
}

static void expect_unsupported(int itanium, const char* known_as) {
    EXPECT(pfm_pmu_is_supported(itanium) == PFMLIB_ERR_NOTSUPP && pfm_force_pmu(itanium) == PFMLIB_ERR_NOTSUPP);
    EXPECT(pfm_get_pmu_name_bytype(itanium, name, sizeof name) == PFMLIB_SUCCESS && strcmp(name, known_as) == 0);
}

ROW(pfm_initialize) {
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS && pfm_force_pmu(PFMLIB_GENERIC_PMU) == PFMLIB_SUCCESS);
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS && pfm_get_pmu_type(&type) == 0 && type == PFMLIB_GENERIC_PMU);
}
ROW(pfm_strerror) {
    for (int code = 1; code >= PFMLIB_ERR_NOINIT; code--)
        for (int other = code - 1; other >= PFMLIB_ERR_NOINIT; other--)
            EXPECT(strcmp(pfm_strerror(code), pfm_strerror(other)) != 0);
}
ROW(pfm_get_pmu_name) {
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS);
    EXPECT(pfm_get_pmu_name(name, sizeof name) == PFMLIB_SUCCESS && strcmp(name, "Intel Cascade Lake SP") == 0);
    EXPECT(pfm_get_pmu_name(name, 4) == PFMLIB_SUCCESS && strcmp(name, "Int") == 0 && name[4] == 'l');
    EXPECT(pfm_get_pmu_name(name, 1) == PFMLIB_SUCCESS && name[0] == '\0' && name[1] == 'n');
}
ROW(pfm_get_pmu_type) {
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS && pfm_get_pmu_type(&type) == PFMLIB_SUCCESS && type == PFMLIB_CLX_PMU);
}
ROW(pfm_get_pmu_name_bytype) {
    EXPECT(pfm_get_pmu_name_bytype(PFMLIB_ZEN4_PMU, name, 10) == PFMLIB_SUCCESS && strcmp(name, "AMD Zen 4") == 0);
    EXPECT(pfm_get_pmu_name_bytype(PFMLIB_ZEN4_PMU, name, 9) == PFMLIB_SUCCESS && strcmp(name, "AMD Zen ") == 0);
}
ROW(pfm_pmu_is_supported) {
    EXPECT(pfm_pmu_is_supported(PFMLIB_CLX_PMU) == PFMLIB_SUCCESS &&
           pfm_pmu_is_supported(PFMLIB_ZEN5_PMU) == PFMLIB_SUCCESS);
}
ROW(pfm_force_pmu) {
    EXPECT(pfm_force_pmu(PFMLIB_CLX_PMU) == PFMLIB_SUCCESS);
    EXPECT(pfm_get_pmu_type(&type) == PFMLIB_SUCCESS && type == PFMLIB_CLX_PMU);
}
ROW(pfm_list_supported_pmus) {
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS && pfm_list_supported_pmus(append) == PFMLIB_SUCCESS);
    EXPECT(strstr(listing, "supported PMU models: [generic] [") == listing && strstr(listing, "itanium") == NULL);
    EXPECT(strstr(listing, "] \ndetected host PMU: Intel Cascade Lake SP\n") != NULL);
    EXPECT(pfm_force_pmu(PFMLIB_GENERIC_PMU) == PFMLIB_SUCCESS && pfm_list_supported_pmus(append) == PFMLIB_SUCCESS);
    EXPECT(strstr(listing, "detected host PMU: Intel Cascade Lake SP\nPMU in use: generic\n") != NULL);
    fputs(listing, stdout);
}
ROW(PFMLIB_GENERIC_PMU) {
    const char* specific[] = {"FP_ARITH_INST_RETIRED_SCALAR_DOUBLE:PMC0", "GENERIC_EVENT:PMC0:CONFIG=0xC7:UMASK=0x1",
                              "CAS_COUNT_RD:MBOX0C0", "PWR_PKG_ENERGY:PWR0", "HW_INTERRUPTS_RECEIVED:PMC0"};
    const char* architectural[] = {"BR_INST_RETIRED_ALL_BRANCHES:PMC0", "GENERIC_EVENT:PMC0:CONFIG=0x2E:UMASK=0x41",
                                   "INSTR_RETIRED_ANY:FIXC0", "CPU_CLK_UNHALTED_CORE:PMC1",
                                   "CPU_CLK_UNHALTED_REF:FIXC2"};
    EXPECT(pfm_force_pmu(PFMLIB_GENERIC_PMU) == PFMLIB_SUCCESS);
    EXPECT(pfm_get_pmu_name(name, sizeof name) == PFMLIB_SUCCESS && strcmp(name, "generic") == 0);
    for (int i = 0; i < 5; i++) EXPECT(can_count(architectural[i]) && !can_count(specific[i]));
    EXPECT(pfm_force_pmu(PFMLIB_CLX_PMU) == PFMLIB_SUCCESS);
    for (int i = 0; i < 5; i++) EXPECT(can_count(specific[i]));
}
ROW(PFMLIB_ITANIUM_PMU) { expect_unsupported(PFMLIB_ITANIUM_PMU, "itanium"); }
ROW(PFMLIB_ITANIUM2_PMU) { expect_unsupported(PFMLIB_ITANIUM2_PMU, "itanium2"); }
ROW(PFMLIB_ERR_NOINIT) {
    EXPECT(pfm_get_pmu_name(name, sizeof name) == PFMLIB_ERR_NOINIT && pfm_get_pmu_type(&type) == PFMLIB_ERR_NOINIT);
}
ROW(PFMLIB_ERR_INVAL) {
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS);
    EXPECT(pfm_get_pmu_name(NULL, 8) == PFMLIB_ERR_INVAL && pfm_get_pmu_name(name, 0) == PFMLIB_ERR_INVAL);
    EXPECT(pfm_get_pmu_type(NULL) == PFMLIB_ERR_INVAL && pfm_list_supported_pmus(NULL) == PFMLIB_ERR_INVAL);
    EXPECT(pfm_get_pmu_name_bytype(-1, name, 8) == PFMLIB_ERR_INVAL && pfm_pmu_is_supported(77) == PFMLIB_ERR_INVAL);
    EXPECT(pfm_get_pmu_name_bytype(0, name, -1) == PFMLIB_ERR_INVAL && pfm_force_pmu(77) == PFMLIB_ERR_INVAL);
}
ROW(PFMLIB_ERR_NOTSUPP) {
    EXPECT(pfm_force_pmu(PFMLIB_ZEN3_PMU) == PFMLIB_ERR_NOTSUPP && pfm_get_pmu_type(&type) == PFMLIB_ERR_NOINIT);
}

/* The event is not built in. */
ROW(beside_our_own_libpfm4) {
    EXPECT(can_count("HW_INTERRUPTS_RECEIVED:PMC0") && pfm_get_pmu_type(&type) == PFMLIB_ERR_NOINIT);
    EXPECT(pfm_initialize() == PFMLIB_SUCCESS && can_count("HW_INTERRUPTS_RECEIVED:PMC0"));
    EXPECT(pfm_get_pmu_type(&type) == PFMLIB_SUCCESS && type == PFMLIB_CLX_PMU);
}
ROW(beside_the_programs_libpfm4) {
    void* library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_GLOBAL);
    EXPECT(library != NULL);
    int (*find_event)(const char*) = dlsym(library, "pfm_find_event");
    const char* (*describe)(int) = dlsym(library, "pfm_strerror");
    EXPECT(find_event("perf::PAGE-FAULTS") == PFMLIB_ERR_NOINIT && pfm_initialize() == PFMLIB_SUCCESS);
    EXPECT(find_event("perf::PAGE-FAULTS") >= 0 && strcmp(pfm_strerror(-4), describe(-4)) == 0);
}
