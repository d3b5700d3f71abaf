/* Records the name of each function of the kernel, the first time that a sample hits it. */
#pragma once

#include "common/map.h"
#include "daemon/names/errand.h"
#include "daemon/names/kallsyms.h"
#include "daemon/system/build_id.h"

enum {
    GV_RECENT_ADDRESSES = 1024,
};

struct gv_kernel_range {
    uint64_t start;
    uint64_t end;
};

/* Set `errand.owner`, and leave the rest zero. */
struct gv_kernel_names {
    struct gv_errand errand;
    struct gv_kallsyms list;
    struct gv_kallsyms fresh; /* the worker's */
    Gv__Kernel kernel;        /* likewise */
    struct gv_file_id build_id;
    uint64_t next_reading; /* no sooner than this; 0 before the first */
    uint64_t pause;
    GV_VECTOR(struct gv_kernel_range) told; /* by start */
    struct gv_map strays;                   /* addresses that the list does not have */
    bool new_strays;
    struct gv_buffer packed; /* a Names message that is not yet in a frame */
    uint64_t recent[GV_RECENT_ADDRESSES];
};

void gv_kernel_names_clear(struct gv_kernel_names *names);
void gv_kernel_names_look_up(struct gv_kernel_names *names, uint64_t address);
/* Writes what was found, and reads the list if that is due. */
void gv_kernel_names_flush(struct gv_kernel_names *names, bool last);

static inline void gv_kernel_names_hit(struct gv_kernel_names *names, uint64_t address)
{
    uint64_t *slot = &names->recent[(uint32_t)address * 0x9e3779b1U >> 22];
    if (*slot != address) {
        *slot = address;
        gv_kernel_names_look_up(names, address);
    }
}
