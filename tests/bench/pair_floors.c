/* pair_floors KIND PAIRS [N]: the time of a pair of region calls, or of what they cannot do without, on CPU 0.
 *   markers     likwid_markerStartRegion and StopRegion, as the environment sets them up
 *   registers   twice N register reads of the mock node
 *   read        two reads of a group of the four events of SOFTWARE
 *   served      two round trips to a process on the same CPU, which reads four software events of that CPU in each
 *   papi        PAPI_hl_region_begin and end, as PAPI_EVENTS sets them up */
#define _GNU_SOURCE
#include <fcntl.h>
#include <likwid.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_PAPI
#include <papi.h>
#endif

static int descriptor = -1, registers;

static int marker_pair(void) { return likwid_markerStartRegion("region") | likwid_markerStopRegion("region"); }

static int register_pair(void) {
    uint64_t value;
    for (int n = 0; n < 2 * registers; n++)
        if (pread(descriptor, &value, sizeof value, 0xC1 + n % 4) != sizeof value) return -1;
    return 0;
}

static int read_pair(void) {
    uint64_t words[7];
    return read(descriptor, words, sizeof words) + read(descriptor, words, sizeof words) != 2 * sizeof words;
}

static int served_pair(void) {
    uint64_t words[7] = {0};
    for (int n = 0; n < 2; n++)
        if (send(descriptor, words, 8, 0) != 8 || recv(descriptor, words, sizeof words, 0) != sizeof words) return -1;
    return 0;
}

#ifdef WITH_PAPI
static int papi_pair(void) { return PAPI_hl_region_begin("region") | PAPI_hl_region_end("region"); }
#endif

static void open_software_group(int first_event, pid_t task, int cpu) {
    for (int event = first_event; event < first_event + 4; event++) {
        const struct perf_event_attr attributes = {
            .size = sizeof attributes,
            .type = PERF_TYPE_SOFTWARE,
            .config = event,
            .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = descriptor < 0,
            .exclude_kernel = 1};
        const int opened = (int)syscall(SYS_perf_event_open, &attributes, task, cpu, descriptor, 0);
        if (descriptor < 0) descriptor = opened;
    }
    ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0);
}

static void start_server(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) exit(1);
    const int serves = fork() == 0;
    close(ends[!serves]);
    if (!serves) {
        descriptor = ends[0];
        return;
    }
    open_software_group(PERF_COUNT_SW_PAGE_FAULTS, -1, 0);
    for (uint64_t words[7]; recv(ends[1], words, 8, 0) > 0 && read(descriptor, words, sizeof words) > 0;)
        send(ends[1], words, sizeof words, 0);
    _exit(0);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    int (*pair)(void) = NULL;
    likwid_pinThread(0);
    if (strcmp(argv[1], "markers") == 0) {
        likwid_markerInit();
        pair = marker_pair;
    } else if (strcmp(argv[1], "registers") == 0 && argc > 3) {
        descriptor = open("/dev/cpu/0/msr", O_RDONLY);
        registers = atoi(argv[3]);
        pair = register_pair;
    } else if (strcmp(argv[1], "read") == 0) {
        open_software_group(PERF_COUNT_SW_TASK_CLOCK, 0, -1);
        pair = read_pair;
    } else if (strcmp(argv[1], "served") == 0) {
        start_server();
        pair = served_pair;
    }
#ifdef WITH_PAPI
    if (strcmp(argv[1], "papi") == 0) pair = papi_pair;
#endif
    if (pair == NULL || pair() != 0) return 1;

    /* The quickest of many short stretches is the one that nothing interrupted. */
    double best = 1e300;
    for (long left = atol(argv[2]); left > 0; left -= 100) {
        const double start = microseconds();
        for (int n = 0; n < 100; n++)
            if (pair() != 0) return 1;
        const double each = (microseconds() - start) / 100;
        best = each < best ? each : best;
    }
    printf("%.4f us\n", best);
    return 0;
}
