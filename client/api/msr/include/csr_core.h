/* libmsr's access to PCI registers is not provided; count memory traffic with the LIKWID or C++ API. This header and
 * csr_imc.h exist because libmsr's programs include them whether they use them or not. */
#ifndef PMUGATE_CSR_CORE_H
#define PMUGATE_CSR_CORE_H

#include "msr_core.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Both fail. */
int init_csr(void);
int finalize_csr(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
