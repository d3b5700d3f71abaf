/*
 * Reads from /proc what perf does not tell of a process: its cgroup and, if they were asked for, its
 * arguments. A process is read when a scan finds it and after each exec, unless it is gone by then.
 */
#pragma once

#include "daemon/names/errand.h"
#include "daemon/perf/scope.h"

/* Set `errand.owner` and `arguments`, and leave the rest zero. */
struct gv_details {
    struct gv_errand errand;
    const struct gv_scope *arguments; /* whose arguments are recorded, or NULL for nobody's */
    struct gv_tids waiting;           /* in no order */

    /* The worker's, while it runs. */
    struct gv_tids working;
    struct gv_buffer packed; /* a SideBand message */
};

void gv_details_clear(struct gv_details *details);
/* Has a process read soon. Without an owner it does nothing. */
void gv_details_add(struct gv_details *details, pid_t pid);
