/* What the QEMU plugin needs of the PMU model. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hooks.h"
#include "totals.h"

/* A straight run of guest instructions, and what one pass through it counts. */
struct block {
    bool in_kernel;
    uint32_t counts[KINDS];
};

/* Adds one x86-64 instruction to a block. */
void decode(const uint8_t* bytes, size_t size, struct block* block);

/* Takes the arguments pmu=clx|spr|lnl|zen3|zen4 and cpi=N. NULL, after a message, if they or `cpu_count` will not do.
 */
const struct pmu_model* create_model(int cpu_count, int count, char** arguments);

/* Counts one pass of a CPU through a `struct block`. */
void run_block(unsigned cpu, void* block);
