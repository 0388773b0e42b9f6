/* Checks of libmsr's energy, clock and thermal calls, on a simulated Cascade Lake of 2 sockets with 2 cores of 2
 * threads. For a unit of work the package counts 3 of 2^-14 J, DRAM 2 of 2^-16 J, APERF 3000 and MPERF 2400. */
#define _GNU_SOURCE
#include <cpuid.h>
#include <csr_imc.h>
#include <errno.h>
#include <libmsr_error.h>
#include <math.h>
#include <memhdlr.h>
#include <msr_clocks.h>
#include <msr_misc.h>
#include <msr_rapl.h>
#include <msr_thermal.h>
#include <msr_turbo.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "libmsr_checks.h"

static struct rapl_data* rapl;
static uint64_t* flags;

/* Lets the test do something to the node. */
static void wait_for_test(void) {
    puts("waiting");
    fflush(stdout);
    EXPECT(getchar() == '\n');
}

static int words_in(const char* text) {
    int count = 0;
    for (; *text != 0; text++) count += *text != ' ' && text[1] == ' ';
    return count;
}

ROW(layouts) {
    EXPECT(sizeof(struct rapl_data) == 160 && offsetof(struct rapl_data, pkg_bits) == 40);
    EXPECT(offsetof(struct rapl_data, pkg_watts) == 88 && offsetof(struct rapl_data, dram_watts) == 144);
    EXPECT(offsetof(struct rapl_limit, watts) == 8 && offsetof(struct rapl_units, watts) == 24);
    EXPECT(offsetof(struct rapl_power_info, dram_therm_power) == 72 && offsetof(struct clock_mod, duty_cycle) == 12);
    EXPECT(offsetof(struct therm_stat, readout) == 104 && sizeof(struct pkg_therm_stat) == 112);
    EXPECT(sizeof(struct therm_interrupt) == 88 && sizeof(struct pkg_therm_interrupt) == 80);
    EXPECT(sizeof(struct misc_enable) == 24 && sizeof(struct turbo_limit_data) == 72);
}

ROW(energy) {
    work(0, 999);
    EXPECT(init_msr() == 0 && rapl_init(&rapl, &flags) == 0 && rapl->pkg_joules[1] == 0);
    EXPECT((*flags & ~(PKG_POWER_LIMIT | DRAM_POWER_LIMIT)) == 0x155);
    work(0, 1 << 14), work(7, 1 << 15);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_delta_joules[0] == 3 && rapl->pkg_delta_joules[1] == 6);
    EXPECT(rapl->dram_delta_joules[0] == 0.5 && rapl->dram_joules[1] == 1 && rapl->old_dram_joules[1] == 0);
    EXPECT(rapl->elapsed > 0 && rapl->pkg_watts[1] == 6 / rapl->elapsed && rapl->dram_watts[1] == 1 / rapl->elapsed);
    EXPECT(rapl->pkg_delta_joules[2] == 0 && rapl->dram_watts[7] == 0);
    const struct timeval then = rapl->now;

    work(1, 1 << 14);
    EXPECT(read_rapl_data() == 0 && rapl->pkg_joules[0] == 6 && rapl->old_pkg_joules[0] == 3);
    EXPECT(*rapl->pkg_bits[0] == 6 << 14 && rapl->old_pkg_bits[0] == 3 << 14 && *rapl->dram_bits[0] == 4 << 14);
    EXPECT(then.tv_sec > 0 && memcmp(&then, &rapl->old_now, sizeof then) == 0 && rapl->pkg_delta_joules[1] == 6);
    EXPECT(delta_rapl_data() == 0 && rapl->pkg_delta_bits[0] == 3 << 14 && rapl->pkg_watts[1] == 0);
    EXPECT(*rapl->pkg_perf_count[0] == UINT64_MAX && *rapl->dram_perf_count[1] == UINT64_MAX);

    struct rapl_data* again;
    EXPECT(rapl_storage(&again, NULL) == 0 && again == rapl && rapl->pkg_joules[0] == 6);
    EXPECT(finalize_msr() == 0 && rapl->pkg_joules[0] == 6);
    EXPECT(rapl_init(NULL, NULL) == 0 && read_batch(RAPL_DATA) == 0 && rapl->pkg_joules[0] == 0);
}

static void rapl_labels(FILE* stream) { EXPECT(dump_rapl_data_terse_label(stream) == 0); }
static void rapl_terse(FILE* stream) { EXPECT(dump_rapl_data_terse(stream) == 0); }
static void rapl_readable(FILE* stream) { EXPECT(dump_rapl_data(stream) == 0); }
static void power_info(FILE* stream) { EXPECT(dump_rapl_power_info(stream) == 0); }

ROW(energy_dumps_without_init) {
    DUMPS(rapl_terse, "  0.0000   0.0000   0.0000   0.0000 ");
    DUMPS(rapl_labels, "pkgW0 dramW0 pkgW1 dramW1 ");
    EXPECT(rapl_storage(&rapl, &flags) == 0);
    work(2, 1000);
    EXPECT(poll_rapl_data() == 0);
    char expected[128];
    sprintf(expected, "\nSocket: 1\npkg_watts = %8.4f   elapsed= %8.5f   timestamp=  0.000000\ndram_watts= %8.4f ",
            rapl->pkg_watts[1], rapl->elapsed, rapl->dram_watts[1]);
    EXPECT(rapl->pkg_watts[1] > 0 && strstr(dumped(rapl_readable), expected));
    *flags &= ~DRAM_ENERGY_STATUS;
    DUMPS(rapl_labels, "pkgW0 pkgW1 ");
    EXPECT(print_available_rapl() == 0);
}

ROW(power_info) {
    struct rapl_units units[2];
    struct rapl_power_info info;
    get_rapl_power_unit(units);
    EXPECT(units[1].msr_rapl_power_unit == 0xA0E03 && read_batch(RAPL_UNIT) == 0);
    EXPECT(units[1].joules == 16384 && units[1].seconds == 1024 && units[1].watts == 0.125);
    EXPECT(get_rapl_power_info(1, &info) == 0 && info.msr_pkg_power_info == 0x2F0C8002800668);
    EXPECT(info.pkg_therm_power == 205 && info.pkg_min_power == 80 && info.pkg_max_power == 400);
    EXPECT(info.dram_therm_power == 32 && info.dram_min_power == 6 && info.dram_max_power == 40);
    EXPECT(info.pkg_max_window == 40 && info.dram_max_window == 1);
    EXPECT(get_rapl_power_info(2, &info) == -1 && isnan(info.pkg_therm_power));
    EXPECT(strstr(dumped(power_info),
                  "Socket: 1\n   pkg_max_power   (W) = 400.0000  pkg_min_power    (W) =  80.0000\n"
                  "   pkg_max_window  (s) =  40.0000  pkg_therm_power  (W) = 205.0000\n"
                  "Socket: 1\n   dram_max_power  (W) =  40.0000  dram_min_power   (W) =   6.0000\n"));
    EXPECT(strstr(dumped(dump_rapl_power_unit),
                  "(W) =   0.1250  energy unit (J^-1) = 16384.0000  time unit (s^-1) = 1024"));
}

static uint64_t ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 2400000000 + (uint64_t)now.tv_nsec * 12 / 5;
}

ROW(clocks) {
    struct clocks_data* clocks;
    work(5, 999);
    const uint64_t before = ticks();
    clocks_storage(&clocks);
    const uint64_t began = ticks();
    work(5, 10);
    const uint64_t inside = ticks() - began;
    EXPECT(read_batch(CLOCKS_DATA) == 0 && *clocks->aperf[5] == 30000 && *clocks->mperf[5] == 24000);
    EXPECT(*clocks->aperf[1] == 0 && *clocks->tsc[5] >= inside && *clocks->tsc[5] <= ticks() - before);
    EXPECT(strstr(dumped(dump_clocks_data_readable),
                  "\naperf05:               30000 mperf05:               24000 tsc05: "));
    EXPECT(words_in(dumped(dump_clocks_data_terse)) == 24 && strstr(dumped(dump_clocks_data_terse), " 30000 "));
    EXPECT(strstr(dumped(dump_clocks_data_terse_label), "tsc06 aperf07 mperf07 tsc07 "));
}

ROW(p_state) {
    struct perf_data* perf;
    perf_storage(&perf);
    EXPECT(*perf->perf_status[1] == UINT64_MAX && read_batch(PERF_DATA) == 0);
    EXPECT(*perf->perf_status[1] == 0x1C0000001E00 && *perf->perf_ctl[1] == UINT64_MAX);
    EXPECT(strstr(dumped(dump_p_state), "Socket 1:\n  bits            = 1c0000001e00\n  current p-state = 3000 MHz\n"));
}

ROW(thermal) {
    struct therm_stat *cores, own;
    struct pkg_therm_stat* packages;
    struct msr_temp_target* target;
    store_therm_stat(&cores), store_pkg_therm_stat(&packages), store_temp_target(&target);
    EXPECT(cores->readout[3] == -1 && packages->readout[1] == -1 && target->temp_target[1] == UINT64_MAX);
    is_init();
    EXPECT(target->temp_target[1] == 100 && *target->raw[1] == 100 << 16);
    get_therm_stat(cores), get_pkg_therm_stat(packages), get_temp_target(target), get_therm_stat(&own);
    EXPECT(*cores->raw[3] == 0x88280002 && own.readout[3] == 40 && cores->readout_valid[3] == 1);
    EXPECT(cores->status[3] == 0 && cores->status_log[3] == 1 && cores->resolution_deg_celsius[3] == 1);
    EXPECT(packages->readout[1] == 35 && packages->power_notification_log[1] == 1 && packages->status_log[1] == 0);
    EXPECT(read_batch(THERM_STAT) == 0 && read_batch(PKG_THERM_STAT) == 0 && read_batch(TEMP_TARGET) == 0);
}

ROW(thermal_dumps) {
    DUMPS(dump_therm_data_terse, "60 60 60 60 ");
    DUMPS(dump_therm_data_terse_label, "TempC_00_00 TempC_00_01 TempC_01_00 TempC_01_01 ");
    EXPECT(strstr(dumped(dump_therm_temp_reading),
                  "socket reading actual TCC\n     1      35     65 100\ncore reading actual valid\n"
                  "   2      40     60     1\n   3      40     60     1\n"));
    EXPECT(words_in(dumped(dump_therm_data_verbose_label)) == 2 * 25 + 4 * 28);
    EXPECT(strstr(dumped(dump_therm_data_verbose_label), " core_readout_01_01 core_TempC_01_01 "));
    EXPECT(words_in(dumped(dump_therm_data_verbose)) == 2 * 25 + 4 * 28);
    EXPECT(strstr(dumped(dump_therm_data_verbose), " 0 1 35 65 nan ") &&
           strstr(dumped(dump_therm_data_verbose), " 40 60 1 1 nan "));
}

ROW(single_registers) {
    uint64_t value, other;
    const unsigned one = 1, two = 2;
    work(7, 1);
    EXPECT(read_msr_by_coord(1, 1, 1, IA32_APERF, &value) == 0 && read_msr_by_idx(7, IA32_APERF, &other) == 0);
    EXPECT(value == other && value > 3000 && read_msr_by_idx(3, MSR_RAPL_POWER_UNIT, &value) == 0 && value == 0xA0E03);
    EXPECT(read_msr_by_idx(0, 0x610, &value) == -1 && value == UINT64_MAX &&
           read_msr_by_idx(8, IA32_APERF, &value) == -1);
    EXPECT(read_msr_by_coord(0, 2, 0, IA32_APERF, &value) == -1 &&
           read_msr_by_coord(0, 0, 2, IA32_APERF, &value) == -1);
    EXPECT(sockets_assert(&one, 1, "") == 0 && cores_assert(&one, 1, "") == 0 && threads_assert(&one, 1, "") == 0);
    EXPECT(sockets_assert(&two, 1, "") == -1 && cores_assert(&two, 1, NULL) == -1 && threads_assert(&two, 1, "") == -1);
}

ROW(changes_are_refused) {
    struct rapl_limit limit = {0, 100, 1};
    struct clock_mod modulation = {0, 1, 4};
    EXPECT(set_pkg_rapl_limit(0, &limit, &limit) == -1 && errno == EPERM && set_dram_rapl_limit(0, &limit) == -1);
    EXPECT(set_clock_mod(0, 0, &modulation) == -1 && write_batch(PERF_CTL) == -1 && write_batch(THERM_STAT) == -1);
    EXPECT(write_msr_by_idx(0, 0x610, 1) == -1 && write_msr_by_idx_and_verify(0, 0x610, 1) == -1);
    EXPECT(write_msr_by_coord(0, 0, 0, 0x186, 1) == -1);
#define REFUSED(call) EXPECT((errno = 0, call, errno == EPERM))
    REFUSED(set_p_state(0, 0x1200));
    REFUSED(set_therm_stat(NULL));
    REFUSED(set_pkg_therm_stat(NULL));
    REFUSED(set_therm_interrupt(NULL));
    REFUSED(set_pkg_therm_interrupt(NULL));
    REFUSED(set_misc_enable(0, NULL));
    REFUSED(enable_turbo());
    REFUSED(disable_turbo());
}

static struct clock_mod modulation;
static void modulation_dump(FILE* stream) { dump_clock_mod(&modulation, stream); }

ROW(what_is_not_read_is_unknown) {
    struct therm_interrupt* cores;
    struct pkg_therm_interrupt* packages;
    struct misc_enable features;
    struct turbo_activation_ratio_data ratio;
    struct turbo_limit_data limits;
    uint64_t* control;
    store_therm_interrupt(&cores), store_pkg_therm_interrupt(&packages);
    get_therm_interrupt(cores), get_pkg_therm_interrupt(packages);
    EXPECT(*cores->raw[3] == UINT64_MAX && cores->thresh2_val[3] == -1 && packages->high_temp_enable[1] == -1);
    EXPECT(therm2_ctl_storage(&control) == 0 && get_pkg_therm2_ctl() == -1 && control[1] == UINT64_MAX);
    get_clock_mod(0, 0, &modulation);
    DUMPS(modulation_dump, "duty_cycle        = nan\npercentage        = nan\nduty_cycle_enable = nan\n");
    get_misc_enable(0, &features), dump_misc_enable(&features);
    EXPECT(features.raw == UINT64_MAX && dump_therm2_ctl(stdout) == -1 && read_batch(THERM_INTERR) == -1);
    EXPECT(get_max_turbo_activation_ratio(0, &ratio) == -1 && isnan(ratio.max_non_turbo_ratio));
    EXPECT(get_turbo_ratio_limit(0, &limits, NULL) == -1 && isnan(limits.max_8c));
    DUMPS(dump_turbo, "");
    EXPECT(init_csr() == -1 && finalize_csr() == -1);
}

ROW(cpuid) {
    unsigned a, b, c, d;
    uint64_t rax, rbx, rcx, rdx, cores, threads, sockets;
    int smt;
    cpuid_get_model(&rax);
    cpuid_detect_core_conf(&cores, &threads, &sockets, &smt);
    EXPECT(rax == 0x55 && cores == 2 && threads == 2 && sockets == 2 && smt == 1);
    EXPECT(cpuid_num_pmc() == 4 && cpuid_num_perfevtsel() == 4);
    EXPECT(cpuid_num_fixed_counters() == 3 && cpuid_width_fixed_counters() == 48);
    EXPECT(MASK_VAL(0xABCD, 11, 4) == 0xBC && MASK_RANGE(63, 0) == UINT64_MAX);

    /* The compiler's header is there too. */
    cpuid(0, &rax, &rbx, NULL, NULL);
    EXPECT(__get_cpuid(0, &a, &b, &c, &d) && rax == a && rbx == b && cpuid_MaxLeaf() == a);
    cpuidInput_rax_rcx(0xD, 1, &rax, &rbx, &rcx, &rdx);
    EXPECT(__get_cpuid_count(0xD, 1, &a, &b, &c, &d) && rax == a && rcx == c && rdx == d);
    EXPECT(__get_cpuid(1, &a, &b, &c, &d) && cpuid_timestamp_counter_avail() && cpuid_misc_enable_XDbitDisable());
    EXPECT(cpuid_pkg_MaxLogicalProcessors() == (b >> 16 & 255) && cpuid_pkg_MaxPhysicalProcessorCores() >= 1);
    EXPECT(cpuid_misc_enable_xTPRMessageDisable() == (c >> 14 & 1) &&
           cpuid_therm_status_enable_ThermalThresholds() == (c >> 8 & 1));
    EXPECT(__get_cpuid(6, &a, &b, &c, &d) && cpuid_mperf_and_aperf_avail() == (c & 1));
    EXPECT(cpuid_therm_status_enable_DigitalReadout() == (a & 1) &&
           cpuid_misc_enable_TurboModeDisable() == (a >> 1 & 1));
    EXPECT(cpuid_therm_status_enable_PowerLimitNotify() == (a >> 4 & 1) &&
           cpuid_enable_ExtendedClockMod() == (a >> 5 & 1));
    EXPECT(cpuid_therm_interrupt_enable_PowerLimitNotify() == (a >> 4 & 1));
    EXPECT(cpuid_pkg_therm_enable_status_and_interrupt() == (a >> 6 & 1));
    EXPECT(__get_cpuid(0xA, &a, &b, &c, &d) && cpuid_perf_global_ctrl_EN_PMC() == ((a & 255) > 0));
    EXPECT(cpuid_perf_global_ctrl_EN_FIXED_CTRnum() == ((a & 255) > 1));
    cpuid_printVendorID();
}

ROW(errors_and_memory) {
    char text[12], *message = get_libmsr_error_message(LIBMSR_ERROR_RAPL_INIT);
    EXPECT(strcmp(message, "<libmsr> cannot start RAPL") == 0);
    free(message);
    libmsr_error_message(ENOENT, text, sizeof text);
    EXPECT(strcmp(text, "<libmsr> No") == 0);
    libmsr_error_handler("100%s", 0, NULL, "main.c", 7);
    libmsr_error_handler(NULL, INT_MIN, NULL, NULL, 0);

    int *numbers = libmsr_calloc(4, sizeof(int)), foreign = 0;
    numbers[3] = 7;
    EXPECT((numbers = libmsr_realloc(numbers, 1 << 20)) && numbers[0] == 0 && numbers[3] == 7);
    EXPECT(libmsr_free(numbers) == NULL && libmsr_free(numbers) == NULL && libmsr_free(&foreign) == NULL);
    EXPECT(libmsr_malloc(8) && libmsr_realloc(NULL, 8) && memory_handler(malloc(1), NULL, LIBMSR_MALLOC) == 0);
    EXPECT(memory_handler(NULL, NULL, 99) == -1 && memhdlr_finalize() == NULL && finalize_msr() == 0);
}

ROW(null_pointers) {
    void (*const dumps[])(FILE*) = {dump_rapl_power_unit, dump_clocks_data_readable, dump_clocks_data_terse_label,
                                    dump_p_state,         dump_therm_temp_reading,   dump_therm_data_verbose};
    for (size_t i = 0; i < sizeof dumps / sizeof *dumps; i++) dumps[i](NULL);
    EXPECT(dump_rapl_data(NULL) == -1 && dump_rapl_data_terse(NULL) == -1 && dump_rapl_power_info(NULL) == -1);
    clocks_storage(NULL), perf_storage(NULL), store_therm_stat(NULL), store_temp_target(NULL), therm2_ctl_storage(NULL);
    get_therm_stat(NULL), get_temp_target(NULL), get_pkg_therm_interrupt(NULL), get_rapl_power_unit(NULL);
    get_clock_mod(0, 0, NULL), dump_clock_mod(NULL, stdout), dump_rapl_limit(NULL, stdout), get_misc_enable(0, NULL);
    get_rapl_power_info(0, NULL), get_pkg_rapl_limit(0, NULL, NULL), get_dram_rapl_limit(0, NULL);
    libmsr_error_message(0, NULL, 8), cpuid_get_model(NULL);
    EXPECT(read_msr_by_idx(0, IA32_APERF, NULL) == -1 && sockets_assert(NULL, 0, NULL) == -1);
}

static void* poll_often(void* failures) {
    struct therm_stat own;
    for (int i = 0; i < 50; i++) {
        *(int*)failures += poll_rapl_data() != 0 || read_batch(CLOCKS_DATA) != 0;
        get_therm_stat(&own);
    }
    return NULL;
}

ROW(threads) {
    pthread_t threads[4];
    int failures[4] = {0};
    EXPECT(rapl_init(&rapl, &flags) == 0);
    for (int i = 0; i < 4; i++) EXPECT(pthread_create(&threads[i], NULL, poll_often, &failures[i]) == 0);
    work(0, 1 << 14);
    for (int i = 0; i < 4; i++) EXPECT(pthread_join(threads[i], NULL) == 0 && failures[i] == 0);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_joules[0] == 3);
}

/* Expects that the energy's lease is gone, and that the library can get a new one. */
static void recover(void) {
    EXPECT(poll_rapl_data() == -1 && isnan(rapl->pkg_watts[0]) && rapl->pkg_delta_bits[0] == UINT64_MAX);
    work(0, 1 << 14);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_delta_joules[0] == 3 && isnan(rapl->pkg_joules[0]));
    DUMPS(dump_therm_data_terse, "60 60 60 60 ");
    EXPECT(rapl_init(NULL, NULL) == 0 && rapl->pkg_joules[0] == 0);
}

static void begin_all(void) {
    EXPECT(rapl_init(&rapl, &flags) == 0 && read_batch(CLOCKS_DATA) == 0 && read_batch(THERM_STAT) == 0);
}

/* A child reads its parent's lease, and leaves it intact. */
ROW(fork) {
    int status;
    begin_all();
    if (fork() == 0) {
        work(0, 1 << 14);
        EXPECT(poll_rapl_data() == 0 && rapl->pkg_joules[0] == 3 && read_batch(CLOCKS_DATA) == 0);
        exit(finalize_msr());
    }
    EXPECT(wait(&status) > 0 && status == 0);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_joules[0] == 3);
}

ROW(child_outlives_the_lease) {
    int status, ends[2];
    char byte;
    begin_all();
    EXPECT(pipe(ends) == 0);
    if (fork() == 0) {
        EXPECT(read(ends[0], &byte, 1) == 1);
        recover();
        exit(0);
    }
    /* This gives the energy's lease back, and has the daemon's answer before it returns. */
    EXPECT(rapl_init(NULL, NULL) == 0 && write(ends[1], "x", 1) == 1 && wait(&status) > 0 && status == 0);
}

ROW(no_daemon_to_return_to) {
    struct therm_stat cores;
    begin_all();
    EXPECT(finalize_msr() == 0 && setenv("PMUGATE_SOCKET", "/nonexistent", 1) == 0 && rapl->pkg_joules[0] == 0);
    get_therm_stat(&cores);
    EXPECT(cores.readout[0] == -1 && poll_rapl_data() == -1 && isnan(rapl->pkg_joules[0]));
}

/* The rows below need something of their test. */

ROW(_lost_daemon) {
    begin_all();
    wait_for_test();
    EXPECT(poll_rapl_data() == -1 && isnan(rapl->pkg_joules[1]) && isnan(rapl->pkg_watts[1]) && isnan(rapl->elapsed));
    DUMPS(dump_therm_data_terse, "nan nan nan nan ");
    wait_for_test();
    recover();
    EXPECT(read_batch(CLOCKS_DATA) == -1 && read_batch(CLOCKS_DATA) == -1);
    EXPECT(finalize_msr() == 0 && read_batch(CLOCKS_DATA) == 0);
}

ROW(_no_energy) {
    struct rapl_power_info info;
    EXPECT(rapl_init(&rapl, &flags) == -1 && *flags == 0 && poll_rapl_data() == -1 && delta_rapl_data() == -1);
    EXPECT(isnan(rapl->pkg_delta_joules[1]) && *rapl->dram_bits[1] == UINT64_MAX && isnan(rapl->elapsed));
    EXPECT(get_rapl_power_info(0, &info) == -1 && isnan(info.pkg_therm_power));
    dump_therm_data_terse(stdout), dump_p_state(stdout), dump_clocks_data_terse(stdout);
}

ROW(_no_daemon) {
    struct clocks_data* clocks;
    struct perf_data* states;
    struct therm_stat* cores;
    struct pkg_therm_stat* packages;
    clocks_storage(&clocks), perf_storage(&states), store_therm_stat(&cores), store_pkg_therm_stat(&packages);
    EXPECT(*clocks->aperf[0] == UINT64_MAX && *clocks->tsc[0] == UINT64_MAX && *states->perf_status[0] == UINT64_MAX);
    EXPECT(cores->readout[0] == -1 && packages->readout[0] == -1);
}

ROW(_wrap) {
    EXPECT(rapl_init(&rapl, &flags) == 0);
    work(0, 1 << 14);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_joules[0] == 3 && rapl->dram_delta_joules[0] == 0.5);
}

ROW(_amd) {
    struct clocks_data* clocks;
    struct rapl_units units;
    EXPECT(rapl_init(&rapl, &flags) == 0 && (*flags & ~PKG_POWER_LIMIT) == PKG_ENERGY_STATUS);
    clocks_storage(&clocks);
    work(1, 1 << 16);
    EXPECT(poll_rapl_data() == 0 && rapl->pkg_delta_joules[0] == 13 && isnan(rapl->dram_joules[0]));
    EXPECT(read_batch(CLOCKS_DATA) == 0 && *clocks->aperf[1] == 3000 << 16 && *clocks->mperf[1] == 2400 << 16);
    get_rapl_power_unit(&units);
    EXPECT(units.joules == 65536 && isnan(units.watts));
    DUMPS(dump_therm_data_terse, "nan nan ");
}

ROW(_limits) {
    struct rapl_limit first, second;
    EXPECT(rapl_init(&rapl, &flags) == 0 && (*flags & PKG_POWER_LIMIT) && (*flags & DRAM_POWER_LIMIT));
    for (unsigned socket = 0; socket < 3; socket++) {
        printf("%d\n", get_pkg_rapl_limit(socket, &first, &second));
        dump_rapl_limit(&first, stdout), dump_rapl_limit(&second, stdout);
        printf("%d\n", get_dram_rapl_limit(socket, &first));
        dump_rapl_limit(&first, stdout);
    }
}
