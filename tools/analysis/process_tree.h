/* Processes by parent, with their times: the table behind `gavial tree`. */
#pragma once

#include "tools/analysis/state_log.h"

struct gv_process_node {
    const struct gv_process *process;
    const struct gv_task *last_thread; /* the last to exit, or else the leader; may be NULL */
    struct gv_process_node *parent;
    struct gv_process_node *first_child; /* children are in order of birth */
    struct gv_process_node *next_sibling;
    size_t place;       /* in gv_process_tree.order */
    size_t descendants; /* they follow it there */

    uint64_t birth; /* 0 if it is not known */
    uint64_t exit;  /* 0 if that was not seen */
    /* When it first woke its parent, which then started another process: so a service tells that
     * it is ready. 0 if it never did. */
    uint64_t ready;
    uint64_t from; /* its life within the selected time */
    uint64_t to;
    uint64_t run_ns;
    uint64_t unknown_ns;                    /* in which one of its threads may have run too */
    uint64_t critical_ns[GV_THREAD_STATES]; /* its time on the critical path */
    uint64_t critical_from;                 /* when it is first on that path */

    const char *cgroup;        /* its last, or NULL */
    const char *unit;          /* systemd's, by that cgroup; or NULL */
    struct gv_bytes arguments; /* as in gv_process_detail */

    bool named;    /* the selection names it, or it is the command that the tree is about */
    bool selected; /* it or an ancestor is named, or none is */
    bool listed;   /* it is selected, and it or a descendant did something in the selected time */
};

struct gv_tree_thread {
    uint64_t run_ns;
    uint64_t unknown_ns;
    uint64_t ready;                   /* as of a node */
    const struct gv_task *last_waker; /* or NULL */
};

struct gv_process_tree {
    struct gv_query *query;
    bool whole_board;                         /* a recorded command does not narrow it */
    GV_VECTOR(struct gv_tree_thread) threads; /* by a task's index */
    struct gv_state_log log;

    /* The result. */
    uint64_t from;
    uint64_t to;
    bool narrowed;                           /* only the named processes and theirs are selected */
    GV_VECTOR(struct gv_process_node) nodes; /* by a process's index */
    GV_VECTOR(struct gv_process_node *) order; /* each before its descendants */
    struct gv_arena arena;
};

/* Subscribes to the query. The tree must stay where it is. */
void gv_process_tree_init(struct gv_process_tree *tree, struct gv_query *query, bool whole_board);
/* Once the query has ended. */
void gv_process_tree_finish(struct gv_process_tree *tree);
void gv_process_tree_clear(struct gv_process_tree *tree);

/* In process_details.c: gives the nodes their cgroups, units and arguments. */
void gv_process_tree_add_details(struct gv_process_tree *tree);

/* NULL for a task whose process is not known. */
static inline struct gv_process_node *gv_process_tree_node(const struct gv_process_tree *tree,
                                                           const struct gv_task *task)
{
    return task && task->process ? &tree->nodes.items[task->process->index] : NULL;
}

static inline bool gv_process_node_descends(const struct gv_process_node *node,
                                            const struct gv_process_node *ancestor)
{
    return node->place > ancestor->place && node->place - ancestor->place <= ancestor->descendants;
}

/* Its last name, which is "" if that is not known. */
static inline const char *gv_process_node_comm(const struct gv_process_node *node)
{
    return gv_task_comm(gv_task_namer(node->last_thread), UINT64_MAX);
}

/* The sum of a figure that is kept by state. */
static inline uint64_t gv_sum_of_states(const uint64_t by_state[GV_THREAD_STATES])
{
    uint64_t sum = 0;
    for (int state = 0; state < GV_THREAD_STATES; state++)
        sum += by_state[state];
    return sum;
}
