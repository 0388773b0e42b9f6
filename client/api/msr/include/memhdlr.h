/* pmugate's stand-in for libmsr's allocator, whose blocks are all freed by finalize_msr. See docs/libmsr.md. */
#ifndef PMUGATE_MEMHDLR_H
#define PMUGATE_MEMHDLR_H

#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum libmsr_mem_mgmt_e { LIBMSR_FREE, LIBMSR_MALLOC, LIBMSR_CALLOC, LIBMSR_REALLOC, LIBMSR_FINALIZE };

/* As the C library's. They return NULL if there is no memory. */
void* libmsr_malloc(size_t size);
void* libmsr_calloc(size_t num, size_t size);
void* libmsr_realloc(void* addr, size_t size);
/* These two return NULL. The first leaves a block alone that is not on the list, and the second frees all that are. */
void* libmsr_free(void* addr);
void* memhdlr_finalize(void);
/* Keeps the list: it adds `address`, puts it in the place of `oldaddr`, frees `oldaddr`, or frees all. */
int memory_handler(void* address, void* oldaddr, int type);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
