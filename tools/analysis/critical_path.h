/*
 * The critical path: the chain of running and waiting that set the time at which a process ended.
 * It is found backwards from that end, by these rules:
 *
 * - A wait that a descendant ended is replaced by the descendant's own path, back to its fork.
 * - A wait that any other thread ended is replaced by that thread's path, for as long as it lasted.
 * - Any other state, unknown ones too, is a step of the path.
 * - Before its birth, the path of a thread is that of the thread which created it.
 *
 * The steps cover the path's time exactly, unless some are left out for their number.
 */
#pragma once

#include "tools/analysis/process_tree.h"

enum {
    GV_MOST_PATH_STEPS = 100000,
};

struct gv_path_step {
    const struct gv_task *task;
    uint64_t from;
    uint64_t to;
    enum gv_thread_state state;
};

/* All zeroes is an empty path. */
struct gv_critical_path {
    const struct gv_process_node *goal; /* with which it ends; NULL if there is no path */
    uint64_t from;
    uint64_t to;
    uint64_t state_ns[GV_THREAD_STATES];
    GV_VECTOR(struct gv_path_step) steps; /* in order of time */
    uint64_t omitted;                     /* the shortest steps; every sum includes them */
};

/* Call it once for a finished tree. It also fills in the `critical_` fields of the nodes. */
int gv_critical_path_find(struct gv_critical_path *path, struct gv_process_tree *tree,
                          struct gv_error *error);
void gv_critical_path_clear(struct gv_critical_path *path);

/* In path_goal.c: sets `goal`, `from` and `to`. */
void gv_critical_path_choose_goal(struct gv_critical_path *path,
                                  const struct gv_process_tree *tree);
