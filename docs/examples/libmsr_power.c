/* Prints each socket's power and temperature, and the first CPU's clock, with libmsr's calls and without root.
 *
 *   gcc -O2 libmsr_power.c $(pkg-config --cflags --libs pmugate-msr) -o libmsr_power
 *   ./libmsr_power
 */
#include <libmsr_error.h>
#include <msr_clocks.h>
#include <msr_rapl.h>
#include <msr_thermal.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    struct rapl_data* energy;
    struct clocks_data* clocks;
    if (init_msr() != 0 || rapl_init(&energy, NULL) < 0) {
        libmsr_error_handler("cannot measure", LIBMSR_ERROR_RAPL_INIT, getenv("HOSTNAME"), __FILE__, __LINE__);
        return 1;
    }
    clocks_storage(&clocks);

    usleep(200000);

    if (poll_rapl_data() != 0) return 1;
    struct msr_temp_target target;
    struct pkg_therm_stat package;
    get_temp_target(&target);
    get_pkg_therm_stat(&package);
    for (uint64_t socket = 0; socket < num_sockets(); socket++) {
        printf("socket %lu: %.1f W", socket, energy->pkg_watts[socket]);
        /* A readout of -1 is unknown, as on AMD. */
        if (package.readout[socket] >= 0) printf(", %lu C", target.temp_target[socket] - package.readout[socket]);
        putchar('\n');
    }
    if (read_batch(CLOCKS_DATA) == 0 && *clocks->mperf[0] != 0)
        printf("CPU 0: %.2f times the nominal clock\n", (double)*clocks->aperf[0] / (double)*clocks->mperf[0]);
    return finalize_msr() != 0;
}
