/* Folds a tree's repeats, so that sixty runs of sed by one script are one row. */
#pragma once

#include "tools/analysis/process_tree.h"

/* The processes of one name and cgroup, whose parents are in one group; or those of one unit. */
struct gv_process_group {
    const struct gv_process_node *first; /* to be born */
    struct gv_process_group *parent;     /* NULL for a unit, and at the top of what is listed */
    struct gv_process_group *first_child, *last_child, *next_sibling;
    size_t depth;

    /* Of its listed processes. */
    size_t count;
    uint64_t wall_ns;
    uint64_t run_ns;
    bool run_is_partial;  /* some of their time is unknown */
    bool unfinished;      /* one was alive when the selected time ended */
    bool mixed_arguments; /* they do not all have those of `first` */

    /* Of its processes on the critical path, which need not be listed. */
    size_t critical_count;
    uint64_t critical_ns[GV_THREAD_STATES];
    uint64_t critical_from;

    uint64_t weight; /* its time on a CPU and on the critical path, with that of its descendants */
};

typedef GV_VECTOR(struct gv_process_group *) gv_process_group_list;

/* It borrows from the tree. All zeroes is empty. */
struct gv_process_groups {
    gv_process_group_list listed;   /* each before its descendants */
    gv_process_group_list critical; /* those on the critical path, the longest there first */
    gv_process_group_list units;    /* likewise */
    struct gv_arena arena;
};

/* After the critical path has been found. */
void gv_process_groups_make(struct gv_process_groups *groups, const struct gv_process_tree *tree);
void gv_process_groups_clear(struct gv_process_groups *groups);
