/* Divides a thread's work into cycles or requests, by the rests that gv_rests_mark has found. */
#pragma once

#include "tools/why/rests.h"

/* A cycle, a request or a span. */
struct gv_job {
    uint64_t from; /* when it was due */
    uint64_t to;
    bool ongoing; /* it is unfinished at `to` */
    bool died;    /* its thread was killed then */
    bool unsure;  /* an event is missing, so `from` is reckoned from the cycle before */
    bool relaxed; /* a cycle beside which the thread rested for more than a whole period */
};

struct gv_jobs {
    GV_VECTOR(struct gv_job) list;
};

/*
 * An unfinished cycle is listed only if it is overdue at `now`, or was when its thread was killed.
 * Both of these replace what `jobs` had.
 */
void gv_find_cycles(struct gv_jobs *jobs, struct gv_history *history, const struct gv_task *task,
                    uint64_t period, uint64_t now);
/* A request ends with a rest, or with a reply: when the thread wakes another. */
void gv_find_requests(struct gv_jobs *jobs, struct gv_history *history, const struct gv_task *task);

/* The longest time between `from` and `to` in which nothing but a lock's release woke a thread. */
struct gv_stall gv_longest_stall(const struct gv_thread_history *thread, uint64_t from,
                                 uint64_t to);
