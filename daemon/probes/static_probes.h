/* The static probes (USDT) that a program's notes list. */
#pragma once

#include "daemon/probes/program.h"

/* The texts are valid only during the call. */
struct gv_static_probe {
    const char *name; /* PROVIDER:NAME */
    const char *operands;
    uint64_t address;
    uint64_t semaphore; /* the address of the count that turns it on, or 0 */
};

void gv_program_static_probes(const struct gv_program *program,
                              void (*take)(void *context, const struct gv_static_probe *probe),
                              void *context);
