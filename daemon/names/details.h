/*
 * Reads from /proc what perf does not tell of a process: its cgroup and, if they were asked for,
 * its arguments. A process is read when a scan finds it and after each exec, unless it is gone by
 * then.
 */
#pragma once

#include "daemon/names/errand.h"
#include "daemon/perf/scope.h"

/* Set `errand.owner` and `arguments`, and leave the rest zero. */
struct gv_detail_reader {
    struct gv_errand errand;
    const struct gv_scope *arguments; /* whose arguments are recorded, or NULL for nobody's */
    struct gv_tids waiting;           /* in no order */

    /* The worker's, while it runs. */
    struct gv_tids working;
    struct gv_buffer packed; /* a SideBand message */
};

void gv_detail_reader_clear(struct gv_detail_reader *details);
/* Has a process read soon. Without an owner it does nothing. */
void gv_detail_reader_add(struct gv_detail_reader *details, pid_t pid);
