/* Works on CPU 1 between two reads of libmsr's energy and clocks. Prints, each on a line: the package's joules between
 * the seconds inside and outside the reads; APERF between the instructions inside and outside them; CPU 0's APERF; and
 * the result of counting with the flags of libmsr's examples, 0x67. */
#define _GNU_SOURCE
#include <msr_clocks.h>
#include <msr_counters.h>
#include <msr_rapl.h>
#include <time.h>

#include "known.h"

struct moment {
    double seconds;
    uint64_t instructions;
};

static struct moment now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (struct moment){(double)time.tv_sec + (double)time.tv_nsec / 1e9, model_total(1, INSTRUCTIONS, 1)};
}

int main(void) {
    struct rapl_data* rapl;
    struct clocks_data* clocks;
    pin(1);
    require(init_msr() == 0, "initialise");
    const struct moment before = now();
    require(rapl_init(&rapl, NULL) == 0, "start RAPL");
    clocks_storage(&clocks);
    const struct moment first = now();
    work(200000);
    const struct moment last = now();
    require(poll_rapl_data() == 0 && read_batch(CLOCKS_DATA) == 0, "read");
    const struct moment after = now();
    printf("%f %f %f\n", last.seconds - first.seconds, rapl->pkg_delta_joules[0], after.seconds - before.seconds);
    printf("%lu %lu %lu\n", last.instructions - first.instructions, *clocks->aperf[1],
           after.instructions - before.instructions);
    printf("%ld\n", (long)*clocks->aperf[0]);
    set_pmc_ctrl_flags(0, 0x67, 0, 0xC4, 1, 1);
    printf("%d\n", enable_pmc());
    return finalize_msr();
}
