/* How the daemon itself is scheduled, so that the work it watches cannot starve it. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "common/cpuset.h"

enum {
    GV_PRIORITY_DEFAULT = -1, /* the highest of the normal class, if that is allowed */
    GV_PRIORITY_UNCHANGED = 0,
};

struct gv_tuning {
    int priority; /* one of the above, or a SCHED_FIFO priority */
    struct gv_cpuset affinity;
    bool mlock;
};

/* What the daemon was started with, and what a command gets back. */
struct gv_untuned {
    int policy;
    struct sched_param parameters;
    int nice;
    struct rlimit files;
    bool has_affinity;
    uint8_t affinity[GV_HIGHEST_CPU / 8 + 1] __attribute__((aligned(8)));
};

/* Call it before any thread starts, so that they all inherit it. */
int gv_tuning_apply(const struct gv_tuning *tuning, struct gv_untuned *before,
                    struct gv_error *error);
/* Safe between fork and exec. */
void gv_tuning_undo(const struct gv_untuned *before);
