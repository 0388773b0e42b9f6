/* pmugate's stand-in for the PMU queries of libpfm 3. See docs/libpfm.md. */
#ifndef PMUGATE_PFMLIB_H
#define PMUGATE_PFMLIB_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define PFMLIB_SUCCESS 0
#define PFMLIB_ERR_NOTSUPP (-1) /* the library or the host cannot use that PMU */
#define PFMLIB_ERR_INVAL (-2)   /* a null pointer, a length below 1, or a type that does not exist */
#define PFMLIB_ERR_NOINIT (-3)  /* neither pfm_initialize nor pfm_force_pmu has succeeded */

/* The counters and events that the host's vendor keeps the same in every model. */
#define PFMLIB_GENERIC_PMU 0
/* These two are never supported. */
#define PFMLIB_ITANIUM_PMU 1
#define PFMLIB_ITANIUM2_PMU 2

/* One type for each CPU family that pmugate describes. */
#define PFMLIB_HSX_PMU 100
#define PFMLIB_BDX_PMU 101
#define PFMLIB_SKL_PMU 102
#define PFMLIB_SKX_PMU 103
#define PFMLIB_CLX_PMU 104
#define PFMLIB_ICX_PMU 105
#define PFMLIB_SPR_PMU 106
#define PFMLIB_EMR_PMU 107
#define PFMLIB_GNR_PMU 108
#define PFMLIB_ADL_PMU 109
#define PFMLIB_ICL_PMU 110
#define PFMLIB_TGL_PMU 111
#define PFMLIB_RKL_PMU 112
#define PFMLIB_MTL_PMU 113
#define PFMLIB_LNL_PMU 114
#define PFMLIB_ARL_PMU 115
#define PFMLIB_SRF_PMU 116
#define PFMLIB_CWF_PMU 117
#define PFMLIB_ZEN2_PMU 200
#define PFMLIB_ZEN3_PMU 201
#define PFMLIB_ZEN4_PMU 202
#define PFMLIB_ZEN5_PMU 203

/* Room for any name and its terminator. */
#define PFMLIB_MAX_PMU_NAME_LEN 64

/* Detects the host's PMU. A PMU that was forced stays. */
int pfm_initialize(void);
/* Never NULL. */
const char* pfm_strerror(int code);

/* The PMU in use. A name is cut to maxlen - 1 characters, and always terminated. */
int pfm_get_pmu_name(char* name, int maxlen);
int pfm_get_pmu_type(int* type);

/* These three need no initialisation. */
int pfm_get_pmu_name_bytype(int type, char* name, int maxlen);
/* Whether the library supports it, whatever the host. */
int pfm_pmu_is_supported(int type);
int pfm_list_supported_pmus(int (*pf)(const char* fmt, ...));

/* Takes the host's own type or the generic one, and initialises the library. While the type is generic, pmugate's other
 * interfaces in this process accept only architectural events. */
int pfm_force_pmu(int type);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
