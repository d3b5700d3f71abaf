/* Finds the tasks and mappings that were there before the side-band records began. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/vector.h"

struct gv_scan {
    pid_t only; /* the one process to read, or 0 for all */
    bool mappings;
    GV_VECTOR(struct gv_buffer) messages; /* the result: packed SideBand messages */
};

/* It blocks. Tasks that vanish meanwhile, or may not be read, are left out. */
int gv_scan_run(struct gv_scan *scan, struct gv_error *error);
void gv_scan_clear(struct gv_scan *scan);

/* Whether /proc is that of the daemon's PID namespace. */
bool gv_procfs_shows_our_ids(void);
/* Whether /proc shows all tasks, under the ids that perf gives us. */
int gv_scan_check(struct gv_error *error);
