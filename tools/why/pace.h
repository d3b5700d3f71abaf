/*
 * Finds a periodic thread's cycles. Its sleeps are grouped by where it slept and what woke it, and
 * the group that recurs steadily and sleeps longest is its sleep for the period. Any other sleep
 * lies within a cycle.
 */
#pragma once

#include "tools/why/history.h"

struct gv_cycle {
    uint64_t from; /* when it was due */
    uint64_t to;
    bool ongoing; /* it is unfinished at `to` */
    bool died;    /* its thread was killed then */
    bool unsure;  /* an event is missing, so `from` is reckoned from the cycle before */
};

/* All zeroes is a thread with no period. */
struct gv_pace {
    uint64_t period;
    GV_VECTOR(struct gv_cycle) cycles;
};

void gv_pace_clear(struct gv_pace *pace);

/* The longest time between `from` and `to` in which nothing but a lock's release woke a thread. */
struct gv_stall gv_longest_stall(const struct gv_thread_history *thread, uint64_t from,
                                 uint64_t to);

/*
 * `period` is 0 to find it. With `insist`, a thread is given that period even if its sleeps do not
 * show it. An unfinished cycle is listed only if it is overdue at `now`, or was when its thread was
 * killed.
 */
void gv_pace_find(struct gv_pace *pace, const struct gv_thread_history *thread,
                  const struct gv_task *task, uint64_t period, bool insist, uint64_t now);
