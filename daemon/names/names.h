/* Puts into a capture what only the board can know of its addresses. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/names/details.h"
#include "daemon/names/identify.h"
#include "daemon/names/jit.h"
#include "daemon/names/kernel.h"
#include "daemon/names/scoped_mappings.h"

/* All zeroes is one that was not begun, for a capture with no addresses and no mappings. */
struct gv_names {
    struct gv_errand_owner owner;
    struct gv_kernel_names kernel;
    struct gv_identifier identifier;
    struct gv_jit_maps jit;
    struct gv_scoped_mappings scoped;
    struct gv_mapped_files *files;
    struct gv_detail_reader details; /* every capture has these, and its owner sets them up */
};

/* After the journal's first epoch, in a capture whose samples have addresses. `scope` is in use
 * whenever the names are busy. */
int gv_names_begin(struct gv_names *names, struct gv_errand_owner owner,
                   const struct gv_scope *scope, struct gv_error *error);
/* Only once it is not busy. */
void gv_names_clear(struct gv_names *names);
bool gv_names_busy(const struct gv_names *names);
/* Returns the time of the oldest record that waits for a worker, or UINT64_MAX. */
uint64_t gv_names_oldest_pending(const struct gv_names *names);
/* Writes the task records that wait, though the mappings of their time are not ready. */
void gv_names_release(struct gv_names *names);

/* For each task record and each mapping from a ring. They are written to the journal later. */
void gv_names_task(struct gv_names *names, const Gv__TaskRecord *task);
void gv_names_mapping(struct gv_names *names, const Gv__Mapping *mapping);
/* When a scan of /proc begins. Under a scope it reads no mappings, and this reads the scope's. */
void gv_names_scan(struct gv_names *names);
/* For each packed SideBand message of a scan of /proc. */
void gv_names_scanned(struct gv_names *names, struct gv_bytes packed);
/* After each round's draining, and before its samples are written. */
void gv_names_flush(struct gv_names *names, bool last);

void gv_names_chain(struct gv_names *names, struct gv_words chain);

static inline void gv_names_sample(struct gv_names *names, const struct gv_sample *sample)
{
    if (sample->ip && (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        gv_kernel_names_hit(&names->kernel, sample->ip);
    if (sample->extra)
        gv_names_chain(names, sample->extra->stack);
}
