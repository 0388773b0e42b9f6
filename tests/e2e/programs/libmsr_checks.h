/* What the programs that check the libmsr interface on the simulator share. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "rows.h"

void simulator_work(uint64_t units) __attribute__((weak));

static void work(int cpu, uint64_t units) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    EXPECT(sched_setaffinity(0, sizeof only, &only) == 0);
    simulator_work(units);
}

static const char* dumped(void (*dump)(FILE*)) {
    static char text[8192];
    text[0] = 0;
    FILE* stream = fmemopen(text, sizeof text, "w");
    dump(stream);
    fclose(stream);
    printf("%s\n", text);
    return text;
}
#define DUMPS(dump, expected) EXPECT(strcmp(dumped(dump), expected) == 0)
