/* Times one of libmsr's calls, or what it cannot do without: `libmsr_calls KIND [WORDS]`.
 *
 *   counters, energy, clocks, thermal, dump, start    see `kinds`
 *   bare WORDS    a round trip to a process on the same CPU, which answers with so many words */
#define _GNU_SOURCE
#include <msr_counters.h>
#include <msr_rapl.h>
#include <msr_thermal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static uint64_t words[4096];
static size_t bytes;
static int ends[2];
static FILE* sink;

static int bare(void) { return send(ends[0], words, 8, 0) != 8 || recv(ends[0], words, bytes, 0) != (ssize_t)bytes; }
static int counters(void) { return read_batch(COUNTERS_DATA); }
static int clocks(void) { return read_batch(CLOCKS_DATA); }
static int dump(void) { return dump_therm_data_terse(sink), 0; }
static int start(void) { return finalize_msr() | init_msr() | rapl_init(NULL, NULL) | poll_rapl_data(); }

static int thermal(void) {
    struct therm_stat cores;
    get_therm_stat(&cores);
    return cores.readout[0] < 0;
}

static const struct {
    const char* name;
    int (*call)(void);
} kinds[] = {{"bare", bare},     {"counters", counters}, {"energy", poll_rapl_data},
             {"clocks", clocks}, {"thermal", thermal},   {"dump", dump},
             {"start", start}};

static void serve(void) {
    if (bytes > sizeof words || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) exit(1);
    const int serves = fork() == 0;
    close(ends[!serves]);
    while (serves && recv(ends[1], words, 8, 0) > 0) send(ends[1], words, bytes, 0);
    if (serves) _exit(0);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

int main(int argc, char** argv) {
    int (*call)(void) = NULL;
    for (size_t n = 0; n < sizeof kinds / sizeof *kinds; n++)
        if (argc > 1 && strcmp(argv[1], kinds[n].name) == 0) call = kinds[n].call;
    sink = fopen("/dev/null", "w");
    if (call == bare && argc > 2) bytes = 8 * strtoul(argv[2], NULL, 10), serve();
    for (int n = 1; call == counters && n <= 4; n++) set_all_pmc_ctrl(0, 0x41, n, 0xC4, n);
    if (call == NULL || (call == counters && enable_pmc() != 0) || call() != 0) return 1;

    /* The quickest of many short stretches is the one that nothing interrupted. */
    double best = 1e300;
    for (const double end = microseconds() + 2e5; microseconds() < end;) {
        const double began = microseconds();
        for (int n = 0; n < 20; n++)
            if (call() != 0) return 1;
        const double each = (microseconds() - began) / 20;
        best = each < best ? each : best;
    }
    printf("%.4f us\n", best);
    return 0;
}
