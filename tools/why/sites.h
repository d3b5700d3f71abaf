/* What the stack of a sleep or a sample tells, going by the names of its functions. */
#pragma once

#include "tools/why/delay.h"

struct gv_site {
    /* The same for one path through the kernel from one instruction; 0 without a kernel stack. */
    uint64_t place;
    uint8_t blocker;
    uint8_t library; /* that made the system call */
    uint32_t search; /* the history's own */
};

enum gv_library {
    GV_LIBRARY_UNKNOWN,
    GV_LIBRARY_GLIBC, /* its own code, and not `syscall` on behalf of another */
    GV_LIBRARY_MUSL,
    GV_LIBRARY_GLIB,
};

struct gv_site gv_site_of(const struct gv_stack *stack);
