#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "client/api/guard.hpp"
#include "client/api/pfm/include/perfmon/pfmlib.h"
#include "client/backends/backend.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// Programs have the numbers compiled in, so they cannot follow the order of the descriptions.
struct PmuType {
    int number;
    std::string_view family;
};
constexpr auto family_types = std::to_array<PmuType>({
    {PFMLIB_HSX_PMU, "hsx"},   {PFMLIB_BDX_PMU, "bdx"},   {PFMLIB_SKL_PMU, "skl"},   {PFMLIB_SKX_PMU, "skx"},
    {PFMLIB_CLX_PMU, "clx"},   {PFMLIB_ICX_PMU, "icx"},   {PFMLIB_SPR_PMU, "spr"},   {PFMLIB_EMR_PMU, "emr"},
    {PFMLIB_GNR_PMU, "gnr"},   {PFMLIB_ADL_PMU, "adl"},   {PFMLIB_ICL_PMU, "icl"},   {PFMLIB_TGL_PMU, "tgl"},
    {PFMLIB_RKL_PMU, "rkl"},   {PFMLIB_MTL_PMU, "mtl"},   {PFMLIB_LNL_PMU, "lnl"},   {PFMLIB_ARL_PMU, "arl"},
    {PFMLIB_SRF_PMU, "srf"},   {PFMLIB_CWF_PMU, "cwf"},   {PFMLIB_ZEN2_PMU, "zen2"}, {PFMLIB_ZEN3_PMU, "zen3"},
    {PFMLIB_ZEN4_PMU, "zen4"}, {PFMLIB_ZEN5_PMU, "zen5"},
});

constexpr int undetected = -1;
std::atomic<int> type_in_use{undetected};

bool is_itanium(int type) { return type == PFMLIB_ITANIUM_PMU || type == PFMLIB_ITANIUM2_PMU; }

/// Empty if there is no such type.
std::string_view name_of_type(int type) {
    if (type == PFMLIB_GENERIC_PMU) return "generic";
    if (is_itanium(type)) return type == PFMLIB_ITANIUM_PMU ? "itanium" : "itanium2";
    const auto* found = std::ranges::find(family_types, type, &PmuType::number);
    return found != family_types.end() ? find_family(found->family)->title : "";
}

int host_type() {
    return guarded(undetected, [] {
        const auto* found =
            std::ranges::find(family_types, backends::node_for_listing().family->name, &PmuType::family);
        return found != family_types.end() ? found->number : PFMLIB_GENERIC_PMU;
    });
}

}  // namespace

int pfm_initialize() {
    // libpfm4 has a function of this name, so a library such as PAPI comes here when it means that one.
    if (void* shadowed = ::dlsym(RTLD_NEXT, "pfm_initialize")) reinterpret_cast<decltype(&pfm_initialize)>(shadowed)();
    if (int unset = undetected; type_in_use == unset) type_in_use.compare_exchange_strong(unset, host_type());
    return type_in_use != undetected ? PFMLIB_SUCCESS : PFMLIB_ERR_NOTSUPP;
}

const char* pfm_strerror(int code) {
    // By code, from PFMLIB_SUCCESS down to PFMLIB_ERR_NOINIT.
    constexpr std::array texts{"success", "not supported by the library or the host", "invalid argument",
                               "not initialized; call pfm_initialize first"};
    if (code <= PFMLIB_SUCCESS && code >= PFMLIB_ERR_NOINIT) return texts[static_cast<std::size_t>(-code)];
    void* shadowed = ::dlsym(RTLD_NEXT, "pfm_strerror");
    return shadowed != nullptr ? reinterpret_cast<decltype(&pfm_strerror)>(shadowed)(code) : "unknown error code";
}

int pfm_get_pmu_name(char* name, int maxlen) {
    const int type = type_in_use;
    return type == undetected ? PFMLIB_ERR_NOINIT : pfm_get_pmu_name_bytype(type, name, maxlen);
}

int pfm_get_pmu_type(int* type) {
    if (type_in_use == undetected) return PFMLIB_ERR_NOINIT;
    if (type == nullptr) return PFMLIB_ERR_INVAL;
    *type = type_in_use;
    return PFMLIB_SUCCESS;
}

int pfm_get_pmu_name_bytype(int type, char* name, int maxlen) {
    const std::string_view known = name_of_type(type);
    if (name == nullptr || maxlen < 1 || known.empty()) return PFMLIB_ERR_INVAL;
    name[known.copy(name, static_cast<std::size_t>(maxlen) - 1)] = '\0';
    return PFMLIB_SUCCESS;
}

int pfm_pmu_is_supported(int type) {
    if (name_of_type(type).empty()) return PFMLIB_ERR_INVAL;
    return is_itanium(type) ? PFMLIB_ERR_NOTSUPP : PFMLIB_SUCCESS;
}

int pfm_force_pmu(int type) {
    if (const int verdict = pfm_pmu_is_supported(type); verdict != PFMLIB_SUCCESS) return verdict;
    if (type != PFMLIB_GENERIC_PMU && type != host_type()) return PFMLIB_ERR_NOTSUPP;
    type_in_use = type;
    return PFMLIB_SUCCESS;
}

int pfm_list_supported_pmus(int (*pf)(const char* fmt, ...)) {
    if (pf == nullptr) return PFMLIB_ERR_INVAL;
    const auto print_name = [&](const char* format, std::string_view name) {
        pf(format, static_cast<int>(name.size()), name.data());
    };
    print_name("supported PMU models: [%.*s] ", name_of_type(PFMLIB_GENERIC_PMU));
    for (const PmuType& type : family_types) print_name("[%.*s] ", name_of_type(type.number));
    const int type = type_in_use, host = type == undetected ? undetected : host_type();
    print_name("\ndetected host PMU: %.*s\n", host == undetected ? "none yet" : name_of_type(host));
    if (type != host) print_name("PMU in use: %.*s\n", name_of_type(type));
    return PFMLIB_SUCCESS;
}
