// libmsr's questions about the CPU.
#include <cpuid.h>
#include <msr_counters.h>

#include <array>
#include <bit>

#include "client/api/msr/session.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

enum Result : std::size_t { eax, ebx, ecx, edx };

std::array<unsigned, 4> leaf_of(std::uint64_t leaf, std::uint64_t subleaf = 0) {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(static_cast<unsigned>(leaf), static_cast<unsigned>(subleaf), &words[eax], &words[ebx],
                      &words[ecx], &words[edx]);
    return words;
}

bool has_bit(std::uint64_t leaf, Result word, int bit) { return field(leaf_of(leaf)[word], bit, bit) == 1; }
int pmu_version() { return field(leaf_of(0xA)[eax], 7, 0); }

fixed_counter_config fixed_config() {
    fixed_counter_config config{};
    get_fixed_counter_config(&config);
    return config;
}

}  // namespace

void cpuid_detect_core_conf(uint64_t* coresPerSocket, uint64_t* hyperThreads, uint64_t* sockets, int* HTenabled) {
    core_config(coresPerSocket, hyperThreads, sockets, HTenabled);
}

void cpuid_get_model(uint64_t* model) {
    give(model, guarded<uint64_t>(0, [] { return MsrSession::get().node().identity.model; }));
}

int cpuid_num_pmc() {
    return guarded(0, [] { return static_cast<int>(MsrSession::get().general.counts.columns()); });
}

int cpuid_num_perfevtsel() { return cpuid_num_pmc(); }
int cpuid_num_fixed_counters() { return fixed_config().num_counters; }
int cpuid_width_fixed_counters() { return fixed_config().width; }

void cpuidInput_rax_rcx(uint64_t leafa, uint64_t leafc, uint64_t* rax, uint64_t* rbx, uint64_t* rcx, uint64_t* rdx) {
    // The compiler's call knows only the basic and the extended range, and a hypervisor has leaves between them.
    constexpr std::uint64_t hypervisor_range = 0x4000'0000;
    std::array<unsigned, 4> words = leaf_of(leafa, leafc);
    if (leafa / hypervisor_range == 1 && has_bit(1, ecx, 31))
        __cpuid_count(static_cast<unsigned>(leafa), static_cast<unsigned>(leafc), words[eax], words[ebx], words[ecx],
                      words[edx]);
    give(rax, words[eax]);
    give(rbx, words[ebx]);
    give(rcx, words[ecx]);
    give(rdx, words[edx]);
}

void cpuid(uint64_t leaf, uint64_t* rax, uint64_t* rbx, uint64_t* rcx, uint64_t* rdx) {
    cpuidInput_rax_rcx(leaf, 0, rax, rbx, rcx, rdx);
}

uint64_t cpuid_MaxLeaf() { return leaf_of(0)[eax]; }

void cpuid_printVendorID() {
    const auto words = leaf_of(0);
    const auto name = std::bit_cast<std::array<char, 12>>(std::array{words[ebx], words[edx], words[ecx]});
    status([&] { print(stdout, std::string(name.begin(), name.end()) + '\n'); });
}

int cpuid_pkg_MaxPhysicalProcessorCores() {
    // AMD leaves leaf 4 empty, and counts a package's threads and a core's in leaves of its own.
    if (const unsigned cache = leaf_of(4)[eax]) return field(cache, 31, 26) + 1;
    return (field(leaf_of(0x8000'0008)[ecx], 7, 0) + 1) / (field(leaf_of(0x8000'001E)[ebx], 15, 8) + 1);
}

int cpuid_pkg_MaxLogicalProcessors() { return field(leaf_of(1)[ebx], 23, 16); }

bool cpuid_mperf_and_aperf_avail() { return has_bit(6, ecx, 0); }
bool cpuid_timestamp_counter_avail() { return has_bit(1, edx, 4); }
bool cpuid_perf_global_ctrl_EN_PMC() { return pmu_version() > 0; }
bool cpuid_perf_global_ctrl_EN_FIXED_CTRnum() { return pmu_version() > 1; }
bool cpuid_misc_enable_TurboModeDisable() { return has_bit(6, eax, 1); }
bool cpuid_misc_enable_xTPRMessageDisable() { return has_bit(1, ecx, 14); }
bool cpuid_misc_enable_XDbitDisable() { return has_bit(0x8000'0001, edx, 20); }
bool cpuid_enable_ExtendedClockMod() { return has_bit(6, eax, 5); }
bool cpuid_therm_status_enable_ThermalThresholds() { return has_bit(1, ecx, 8); }
bool cpuid_therm_status_enable_PowerLimitNotify() { return has_bit(6, eax, 4); }
bool cpuid_therm_status_enable_DigitalReadout() { return has_bit(6, eax, 0); }
bool cpuid_therm_interrupt_enable_PowerLimitNotify() { return has_bit(6, eax, 4); }
bool cpuid_pkg_therm_enable_status_and_interrupt() { return has_bit(6, eax, 6); }
