/* A check for each struct and function of libmsr's counters, on a simulated Cascade Lake of 2 sockets with 2 cores.
 * For a unit of work, events 0xC4 and 0xC5 count 10 and 3, the fixed counters 80, 160 and 240, and PCU event 5
 * counts 7. */
#define _GNU_SOURCE
#include <msr_counters.h>
#include <stddef.h>

#include "libmsr_checks.h"

enum { USER = 0x41, PCU_ENABLE = 0x10 };

static struct pmc* counting_branches(void) {
    struct pmc* counts;
    EXPECT(init_msr() == 0);
    set_all_pmc_ctrl(0, USER, 0, 0xC4, 1);
    EXPECT(enable_pmc() == 0);
    pmc_storage(&counts);
    return counts;
}

static struct unc_counters* counting_pcu(void) {
    struct unc_counters* counts;
    set_all_pcu_ctrl(PCU_ENABLE, 1, 0, 5, 2);
    enable_pcu();
    unc_counters_storage(&counts);
    return counts;
}

static struct fixed_counter *instructions, *cycles, *reference;

static void counting_user_instructions_and_cycles(void) {
    fixed_counter_storage(&instructions, &cycles, &reference);
    for (int i = 0; i < 4; i++) {
        instructions->enable[i] = cycles->enable[i] = 1;
        instructions->ring_level[i] = cycles->ring_level[i] = reference->ring_level[i] = 2;
    }
    set_fixed_counter_ctrl(instructions, cycles, reference);
}

#define AT(type, member, index) EXPECT(offsetof(struct type, member) == (index) * sizeof(void*))

ROW(struct_fixed_counter) {
    AT(fixed_counter, enable, 0);
    AT(fixed_counter, ring_level, 1);
    AT(fixed_counter, anyThread, 2);
    AT(fixed_counter, pmi, 3);
    AT(fixed_counter, value, 4);
    AT(fixed_counter, overflow, 5);
}
ROW(struct_fixed_counter_config) {
    EXPECT(offsetof(struct fixed_counter_config, width) == sizeof(int) && sizeof(struct fixed_counter_config) == 8);
}
ROW(struct_perfevtsel) {
    AT(perfevtsel, perf_evtsel0, 0);
    AT(perfevtsel, perf_evtsel7, 7);
}
ROW(struct_pmc) {
    AT(pmc, pmc0, 0);
    AT(pmc, pmc7, 7);
}
ROW(struct_unc_perfevtsel) {
    AT(unc_perfevtsel, c0, 0);
    AT(unc_perfevtsel, c3, 3);
}
ROW(struct_unc_counters) {
    AT(unc_counters, c0, 0);
    AT(unc_counters, c3, 3);
}

ROW(init_msr) {
    EXPECT(init_msr() == 0 && init_msr() == 0 && finalize_msr() == 0);
    setenv("PMUGATE_SOCKET", "/nonexistent/socket", 1);
    EXPECT(init_msr() == -1 && enable_pmc() == -1 && num_devs() == 0);
}
ROW(finalize_msr) {
    struct pmc* counts = counting_branches();
    uint64_t* first = counts->pmc0[0];
    work(0, 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && finalize_msr() == 0 && finalize_msr() == 0 && *first == 10);
    EXPECT(num_devs() == 4 && *first == 10);
    counting_branches();
    work(0, 2);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *first == 20);
}
ROW(num_devs) { EXPECT(num_devs() == 4); }
ROW(num_cores) { EXPECT(num_cores() == 4); }
ROW(num_sockets) { EXPECT(num_sockets() == 2); }
ROW(cores_per_socket) { EXPECT(cores_per_socket() == 2); }
ROW(core_config) {
    uint64_t cores = 0, threads = 0;
    int smt = -1;
    core_config(&cores, &threads, NULL, &smt);
    EXPECT(cores == 2 && threads == 1 && smt == 0);
}
ROW(read_batch) {
    struct pmc* counts = counting_branches();
    struct perfevtsel* selects;
    perfevtsel_storage(&selects);
    work(3, 5);
    set_all_pmc_ctrl(0, USER, 0, 0xC5, 1);
    EXPECT(*counts->pmc0[3] == 0 && read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[3] == 50);
    EXPECT(read_batch(COUNTERS_CTRL) == 0 && *selects->perf_evtsel0[3] == 0x4100C4);
    EXPECT(read_batch(99) == -1);
}
ROW(write_batch) {
    struct pmc* counts = counting_branches();
    *counts->pmc0[1] = 1000;
    EXPECT(write_batch(COUNTERS_DATA) == 0);
    work(1, 1);
    set_all_pmc_ctrl(0, USER, 0, 0xC5, 1);
    EXPECT(write_batch(COUNTERS_CTRL) == 0);
    work(1, 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[1] == 1013);
}

ROW(print_available_counters) {
    static char text[2048];
    FILE* const terminal = stdout;
    stdout = fmemopen(text, sizeof text, "w");
    print_available_counters();
    fclose(stdout);
    stdout = terminal;
    EXPECT(strstr(text, "IA32_FIXED_CTR_CTRL, 38Dh\nIA32_PERF_GLOBAL_CTRL, 38Fh\n") == text);
    EXPECT(strstr(text, "IA32_FIXED_CTR2, 30Bh\nIA32_PMC0, C1h\nIA32_PERFEVTSEL0, 186h\nIA32_PMC1, C2h\n") != NULL);
}
ROW(perfevtsel_storage) {
    struct perfevtsel* selects;
    struct pmc* counts;
    perfevtsel_storage(NULL);
    perfevtsel_storage(&selects);
    pmc_storage(&counts);
    *selects->perf_evtsel7[2] = 0x4100C5;
    EXPECT(enable_pmc() == 0);
    work(2, 4);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc7[2] == 12);
}
ROW(pmc_storage) {
    struct pmc *counts = counting_branches(), *again;
    pmc_storage(NULL);
    pmc_storage(&again);
    work(1, 2);
    dumped(dump_pmc_data_readable);
    EXPECT(again == counts && *counts->pmc0[1] == 20 && *counts->pmc0[0] == 0 && *counts->pmc1[1] == 0);
}
ROW(set_pmc_ctrl_flags) {
    struct pmc* counts = counting_branches();
    struct perfevtsel* selects;
    perfevtsel_storage(&selects);
    set_pmc_ctrl_flags(0x12, 0xC5, 0x34, 0x56, 3, 1);
    set_pmc_ctrl_flags(0, USER, 0, 0xC5, 1, 2);
    set_pmc_ctrl_flags(0, USER, 0, 0xC5, 0, 0);
    set_pmc_ctrl_flags(0, USER, 0, 0xC5, 9, 0);
    set_pmc_ctrl_flags(0, USER, 0, 0xC5, 1, 4);
    set_pmc_ctrl_flags(0, USER, 0x100, 0xC5, 1, 0);
    EXPECT(*selects->perf_evtsel2[1] == 0x12C53456 && *selects->perf_evtsel2[0] == 0);
    EXPECT(enable_pmc() == -1 && read_batch(COUNTERS_DATA) == -1 && *counts->pmc0[0] == UINT64_MAX);
    EXPECT(enable_pmc() == 0);
    work(0, 1);
    work(2, 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[0] == 10 && *counts->pmc0[2] == 3);
}
ROW(set_all_pmc_ctrl) {
    struct pmc* counts = counting_branches();
    for (int cpu = 0; cpu < 4; cpu++) work(cpu, cpu + 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0);
    for (int cpu = 0; cpu < 4; cpu++) EXPECT(*counts->pmc0[cpu] == 10U * (cpu + 1));
}
ROW(enable_pmc) {
    struct pmc* counts = counting_branches();
    work(0, 9);
    set_all_pmc_ctrl(0, 0x43, 0, 0xC4, 2);
    set_all_pmc_ctrl(0, 0x01, 0, 0xC4, 3);
    EXPECT(enable_pmc() == 0);
    work(0, 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[0] == 10 && *counts->pmc1[0] == 12 && *counts->pmc2[0] == 0);
}
ROW(clear_all_pmc) {
    struct pmc* counts = counting_branches();
    work(0, 5);
    work(3, 5);
    clear_all_pmc();
    work(3, 1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[0] == 0 && *counts->pmc0[3] == 10);
}
ROW(clear_pmc) {
    struct pmc* counts = counting_branches();
    work(0, 5);
    work(3, 5);
    EXPECT(clear_pmc(3) == 0 && clear_pmc(4) == -1 && clear_pmc(-1) == -1);
    EXPECT(read_batch(COUNTERS_DATA) == 0 && *counts->pmc0[0] == 50 && *counts->pmc0[3] == 0);
}
ROW(dump_pmc_data_readable) {
    counting_branches();
    work(0, 2);
    const char* text = dumped(dump_pmc_data_readable);
    EXPECT(strstr(text, "PMC Counters:\nThread 0\n\tpmc7: 0\n\tpmc6: 0\n") == text);
    EXPECT(strstr(text, "\tpmc1: 0\n\tpmc0: 20\nThread 1\n") != NULL);
    dump_pmc_data_readable(NULL);
}

ROW(unc_perfevtsel_storage) {
    struct unc_perfevtsel* selects;
    struct unc_counters* counts;
    unc_perfevtsel_storage(&selects);
    unc_counters_storage(&counts);
    *selects->c3[1] = 0x400005;
    enable_pcu();
    work(2, 2);
    EXPECT(read_batch(UNCORE_COUNT) == 0 && *counts->c3[1] == 14);
}
ROW(unc_counters_storage) {
    struct unc_counters* counts = counting_pcu();
    work(0, 1);
    work(1, 2);
    EXPECT(read_batch(UNCORE_COUNT) == 0 && *counts->c1[0] == 21 && *counts->c1[1] == 0 && *counts->c0[0] == 0);
}
ROW(set_pcu_ctrl_flags) {
    struct unc_perfevtsel* selects;
    unc_perfevtsel_storage(&selects);
    set_pcu_ctrl_flags(0x51, 1, 3, 0x80, 1, 1);
    set_pcu_ctrl_flags(PCU_ENABLE, 0, 0, 5, 1, 2);
    set_pcu_ctrl_flags(PCU_ENABLE, 0, 0, 5, 5, 0);
    EXPECT(*selects->c0[1] == 0x146C080 && *selects->c0[0] == 0);
}
ROW(set_all_pcu_ctrl) {
    struct unc_perfevtsel* selects;
    unc_perfevtsel_storage(&selects);
    set_all_pcu_ctrl(PCU_ENABLE, 0, 1, 0x80, 4);
    EXPECT(*selects->c3[0] == 0x404080 && *selects->c3[1] == 0x404080);
}
ROW(enable_pcu) {
    struct unc_counters* counts = counting_pcu();
    work(3, 4);
    enable_pcu();
    work(3, 1);
    EXPECT(read_batch(UNCORE_COUNT) == 0 && *counts->c1[1] == 7);
}
ROW(clear_all_pcu) {
    struct unc_counters* counts = counting_pcu();
    work(0, 4);
    work(2, 4);
    clear_all_pcu();
    work(2, 1);
    EXPECT(read_batch(UNCORE_COUNT) == 0 && *counts->c1[0] == 0 && *counts->c1[1] == 7);
}
ROW(clear_pcu) {
    struct unc_counters* counts = counting_pcu();
    work(0, 4);
    work(2, 4);
    EXPECT(clear_pcu(0) == 0 && clear_pcu(2) == -1 && clear_pcu(-1) == -1);
    EXPECT(read_batch(UNCORE_COUNT) == 0 && *counts->c1[0] == 0 && *counts->c1[1] == 28);
}
ROW(dump_unc_counter_data_label) { DUMPS(dump_unc_counter_data_label, "socket c0\tc1\tc2\tc3\n"); }
ROW(dump_unc_counter_data) {
    counting_pcu();
    work(2, 6);
    DUMPS(dump_unc_counter_data, "0 0\t0\t0\t0\n1 0\t2a\t0\t0\n");
}

ROW(fixed_counter_storage) {
    counting_user_instructions_and_cycles();
    struct fixed_counter* again;
    fixed_counter_storage(NULL, &again, NULL);
    work(1, 1);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && again == cycles && *cycles->value[1] == 160);
    EXPECT(*instructions->value[1] == 80 && *reference->value[1] == 0 && cycles->overflow[1] == 0);
}
ROW(fixed_counter_ctrl_storage) {
    uint64_t **global, **control;
    counting_user_instructions_and_cycles();
    fixed_counter_ctrl_storage(&global, &control);
    EXPECT(*global[3] == 0x300000000 && *control[3] == 0x222);
    *global[3] = 0x400000000;
    EXPECT(write_batch(FIXED_COUNTERS_CTR_DATA) == 0);
    work(3, 1);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && *reference->value[3] == 240 && *cycles->value[3] == 0);
}
ROW(init_fixed_counter) {
    struct fixed_counter own;
    init_fixed_counter(NULL);
    init_fixed_counter(&own);
    EXPECT(own.enable[3] == 0 && own.pmi[3] == 0 && *own.value[3] == 0);
    own.enable[3] = 1;
    own.ring_level[3] = 2;
    set_fixed_counter_ctrl(NULL, &own, NULL);
    work(3, 2);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && *own.value[3] == 320);
}
ROW(get_fixed_counter_ctrl) {
    struct fixed_counter first, third;
    init_fixed_counter(&first);
    init_fixed_counter(&third);
    counting_user_instructions_and_cycles();
    get_fixed_counter_ctrl(&first, NULL, &third);
    EXPECT(first.enable[2] == 1 && first.ring_level[2] == 2 && first.anyThread[2] == 0 && first.pmi[2] == 0);
    EXPECT(third.enable[2] == 0);
}
ROW(set_fixed_counter_ctrl) {
    counting_user_instructions_and_cycles();
    work(0, 7);
    cycles->ring_level[0] = 1;
    set_fixed_counter_ctrl(instructions, cycles, reference);
    work(0, 1);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && *instructions->value[0] == 80 && *cycles->value[0] == 21);
}
ROW(get_fixed_counter_config) {
    struct fixed_counter_config config;
    get_fixed_counter_config(NULL);
    get_fixed_counter_config(&config);
    EXPECT(config.num_counters == 3 && config.width == 48);
}
ROW(enable_fixed_counters) {
    fixed_counter_storage(&instructions, &cycles, &reference);
    enable_fixed_counters();
    work(2, 1);
    EXPECT(reference->enable[2] == 1 && reference->ring_level[2] == 3);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && *instructions->value[2] == 91 && *reference->value[2] == 271);
}
ROW(disable_fixed_counters) {
    counting_user_instructions_and_cycles();
    work(2, 1);
    disable_fixed_counters();
    work(2, 1);
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == 0 && *instructions->value[2] == 80 && instructions->enable[2] == 0);
    cycles->enable[0] = cycles->pmi[0] = 1;
    set_fixed_counter_ctrl(instructions, cycles, reference);
    disable_fixed_counters();
    EXPECT(read_batch(FIXED_COUNTERS_DATA) == -1 && *cycles->value[0] == UINT64_MAX);
}
ROW(dump_fixed_counter_data_terse) {
    counting_user_instructions_and_cycles();
    work(1, 1);
    DUMPS(dump_fixed_counter_data_terse, "0 0 0 80 160 0 0 0 0 0 0 0 ");
}
ROW(dump_fixed_counter_data_terse_label) {
    DUMPS(dump_fixed_counter_data_terse_label, "IR00 UCC00 URC00 IR01 UCC01 URC01 IR02 UCC02 URC02 IR03 UCC03 URC03 ");
}
ROW(dump_fixed_counter_data_readable) {
    counting_user_instructions_and_cycles();
    work(0, 1);
    const char* text = dumped(dump_fixed_counter_data_readable);
    EXPECT(strstr(text, "IR00: 80 UCC00:160 URC00:0\nIR01: 0 UCC01:0 URC01:0\n") == text);
}
