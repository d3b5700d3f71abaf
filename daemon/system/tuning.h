/*
 * The daemon's own standing with the kernel: the work that it watches cannot starve it, and when
 * memory runs out it is killed ahead of that work.
 */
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

/* How one thread is scheduled. */
struct gv_priority {
    int policy;
    struct sched_param parameters;
    int nice;
};

/* Returns the calling thread's. */
struct gv_priority gv_priority_get(void);
/* Does as much as it is allowed to. `tid` is 0 for the calling thread. */
void gv_priority_set(pid_t tid, struct gv_priority priority);
/* Returns one that is above neither `own` nor an ordinary thread's, and preempts nobody. */
struct gv_priority gv_priority_for_bulk(struct gv_priority own);

/* What the daemon was started with, and what a command gets back. */
struct gv_untuned {
    struct gv_priority priority;
    char oom_score_adj[16]; /* as /proc has it; empty if it could not be read */
    struct rlimit files;
    bool has_affinity;
    uint8_t affinity[GV_HIGHEST_CPU / 8 + 1] __attribute__((aligned(8)));
};

/* Call it before any thread starts, so that they all inherit it. */
int gv_tuning_apply(const struct gv_tuning *tuning, struct gv_untuned *before,
                    struct gv_error *error);
/* Safe between fork and exec. */
void gv_tuning_undo(const struct gv_untuned *before);
