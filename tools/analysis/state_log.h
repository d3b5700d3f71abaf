/*
 * Keeps the states of every thread, and who ended each wait, so that they can be read backwards in
 * time. It takes 24 bytes for each state. Only the last 6 MiB are in memory, and the rest is in a
 * temporary file.
 */
#pragma once

#include "tools/engine/query.h"

/* A thread was in `state` from `from` until its next entry began. */
struct gv_state_entry {
    uint64_t from;
    uint64_t previous; /* the place of the thread's entry before this, plus one; or 0 */
    uint32_t waker;    /* the index of the thread that ended it, plus one; or 0 */
    uint32_t state;    /* a gv_thread_state */
};

struct gv_logged_thread {
    struct gv_state_entry entry; /* its newest, or the one that was last looked up */
    uint64_t to;                 /* of `entry`; 0 if the thread has none */
};

/* All zeroes is an empty log. */
struct gv_state_log {
    GV_VECTOR(struct gv_logged_thread) threads; /* by a task's index */
    GV_VECTOR(struct gv_state_entry) newest;
    uint64_t spilled; /* how many entries precede those, in the file */
    int file;         /* open if `spilled` is not 0 */
    struct gv_state_page *pages;
};

void gv_state_log_clear(struct gv_state_log *log);

/* Each thread's intervals must come in order. Fails if the temporary file cannot be written. */
int gv_state_log_add(struct gv_state_log *log, const struct gv_interval *interval,
                     struct gv_error *error);
/* Notes who woke a thread. It counts only if the thread's last interval ended at `time`. */
void gv_state_log_wake(struct gv_state_log *log, const struct gv_task *task, uint64_t time,
                       const struct gv_task *waker);

/*
 * Finds the last entry of a thread that began before `time`, and returns 1; or 0 if it has none,
 * or -1. For each thread `time` must never grow, and nothing may be added after the first call.
 */
int gv_state_log_before(struct gv_state_log *log, const struct gv_task *task, uint64_t time,
                        const struct gv_logged_thread **found, struct gv_error *error);
