/* Times LIKWID's maps, which hold every event of the node. */
#include <likwid.h>
#include <stdio.h>
#include <time.h>

int main(void) {
    struct timespec began, ended;
    if (topology_init() != 0) return 1;
    clock_gettime(CLOCK_MONOTONIC, &began);
    perfmon_init_maps();
    perfmon_check_counter_map(0);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%.3f ms for %d events\n",
           (double)(ended.tv_sec - began.tv_sec) * 1e3 + (double)(ended.tv_nsec - began.tv_nsec) * 1e-6,
           perfmon_numArchEvents);
    return perfmon_numArchEvents == 0;
}
