// libmsr's calls that would change the machine, or read a register that the daemon never touches. They all fail.
#include <csr_core.h>
#include <msr_clocks.h>
#include <msr_misc.h>
#include <msr_rapl.h>
#include <msr_thermal.h>
#include <msr_turbo.h>

#include <cstring>

#include "client/api/msr/session.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

int refuse(std::string_view what) { return refuse_tuning(what), -1; }

constexpr std::string_view modulation = "the clock modulation", turbo = "the turbo settings",
                           features = "IA32_MISC_ENABLE", monitor = "the thermal monitor's control",
                           thermal = "the thermal settings and logs", writes = "writing registers by their address";

}  // namespace

int set_pkg_rapl_limit(unsigned /*socket*/, rapl_limit* /*first*/, rapl_limit* /*second*/) {
    return refuse("power limits");
}
int set_dram_rapl_limit(unsigned /*socket*/, rapl_limit* /*limit*/) { return refuse("power limits"); }
void set_p_state(unsigned /*socket*/, uint64_t /*pstate*/) { refuse("the CPU's frequency"); }
int set_clock_mod(int /*socket*/, int /*core*/, clock_mod* /*s*/) { return refuse(modulation); }
void set_therm_stat(therm_stat* /*s*/) { refuse(thermal); }
void set_pkg_therm_stat(pkg_therm_stat* /*s*/) { refuse(thermal); }
void set_therm_interrupt(therm_interrupt* /*s*/) { refuse(thermal); }
void set_pkg_therm_interrupt(pkg_therm_interrupt* /*s*/) { refuse(thermal); }
void set_misc_enable(unsigned /*socket*/, misc_enable* /*s*/) { refuse(features); }
void enable_turbo() { refuse(turbo); }
void disable_turbo() { refuse(turbo); }
int write_msr_by_idx(int /*dev_idx*/, off_t /*msr*/, uint64_t /*val*/) { return refuse(writes); }
int write_msr_by_idx_and_verify(int /*dev_idx*/, off_t /*msr*/, uint64_t /*val*/) { return refuse(writes); }

int write_msr_by_coord(unsigned /*socket*/, unsigned /*core*/, unsigned /*thread*/, off_t /*msr*/, uint64_t /*val*/) {
    return refuse(writes);
}

void get_clock_mod(int /*socket*/, int /*core*/, clock_mod* s) {
    give(s, {missing, -1, -1});
    refuse_reading(modulation);
}

void dump_clock_mod(clock_mod* s, FILE* writedest) {
    status([&] {
        const int eighths = given(s, "the clock modulation")->duty_cycle;
        const double percent = eighths < 0 || eighths > 7 ? unknown : eighths == 0 ? 6.25 : 12.5 * eighths;
        print(writedest, fmt::format("duty_cycle        = {}\npercentage        = {:.2f}\nduty_cycle_enable = {}\n",
                                     field_text(eighths), percent, field_text(s->duty_cycle_enable)));
    });
}

int get_pkg_therm2_ctl() { return refuse_reading(monitor); }
int dump_therm2_ctl(FILE* /*writedest*/) { return refuse_reading(monitor); }

void get_misc_enable(unsigned /*socket*/, misc_enable* s) {
    if (s != nullptr) std::memset(s, 0xFF, sizeof *s);
    refuse_reading(features);
}

void dump_misc_enable(misc_enable* /*s*/) { refuse_reading(features); }

int get_max_turbo_activation_ratio(unsigned /*socket*/, turbo_activation_ratio_data* info) {
    give(info, {missing, unknown});
    return refuse_reading(turbo);
}

int get_turbo_ratio_limit(unsigned /*socket*/, turbo_limit_data* info, turbo_limit_data* info2) {
    for (turbo_limit_data* each : {info, info2})
        give(each, {missing, unknown, unknown, unknown, unknown, unknown, unknown, unknown, unknown});
    return refuse_reading(turbo);
}

void dump_turbo(FILE* /*writedest*/) { refuse_reading(turbo); }

int init_csr() {
    return or_minus_1(
        [] { throw Error(ENOTSUP, "libmsr's CSR calls are not provided; count memory traffic with the group MEM"); });
}

int finalize_csr() { return init_csr(); }
