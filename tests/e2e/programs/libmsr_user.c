/* libmsr_user FLAGS EVENT: counts with the first general counter and the fixed ones. After each line of input it prints
 * CPU 0's count and instructions. Before that, "clear" clears, "dump" dumps, "read N" reads N times, and "any" sets
 * AnyThread for CPU 0's instructions. */
#include <msr_counters.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
    if (argc != 3 || init_msr() != 0) return 2;
    struct pmc* counts;
    struct fixed_counter *instructions, *cycles, *reference;
    pmc_storage(&counts);
    fixed_counter_storage(&instructions, &cycles, &reference);
    set_all_pmc_ctrl(0, strtoul(argv[1], NULL, 16), 0, strtoul(argv[2], NULL, 16), 1);
    enable_fixed_counters();
    printf("%d\n", enable_pmc());
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "clear\n") == 0) clear_all_pmc();
        if (strcmp(line, "dump\n") == 0) dump_pmc_data_readable(stdout);
        if (strcmp(line, "any\n") == 0) {
            instructions->anyThread[0] = 1;
            set_fixed_counter_ctrl(instructions, cycles, reference);
        }
        for (int left = strncmp(line, "read ", 5) == 0 ? atoi(line + 5) : 1; left > 0; --left)
            read_batch(COUNTERS_DATA);
        read_batch(FIXED_COUNTERS_DATA);
        printf("%ld %ld\n", (long)*counts->pmc0[0], (long)*instructions->value[0]);
    }
    return finalize_msr();
}
