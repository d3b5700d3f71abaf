/*
 * Follows the threads that triggers watch, and tells when one waits or works for too long. It is
 * given their switches and wakeups in time order, and knows nothing of rings or records.
 *
 * A wait lasts from a wakeup or a preemption until the thread runs. A cycle lasts from a wakeup
 * until the thread sleeps again. Two kinds of sleep lie within a cycle: an uninterruptible one, and
 * one that is ended by another task than whatever paces the thread: interrupts, or one task at a
 * steady period. A thread with a steady period
 * that sleeps through the whole of its next one is taken to be stuck in its cycle. A cycle that
 * is unfinished when its thread ends counts with its time so far.
 */
#pragma once

#include "common/map.h"
#include "protocol/sample.h"
#include "protocol/task_state.h"
#include "protocol/triggers.h"

enum {
    GV_INTERVALS_KEPT = 16,
};

enum gv_move_kind {
    GV_MOVE_WOKEN,
    GV_MOVE_BORN,
    GV_MOVE_IN,
    GV_MOVE_OUT,
    GV_MOVE_GONE, /* it has exited, or no longer has a name that is watched */
    /* These are of no thread. From the first to the second, moves may be missing. */
    GV_MOVE_BLIND,
    GV_MOVE_SIGHT,
    GV_MOVE_FORGET, /* both at once */
};

struct gv_move {
    uint64_t time;
    uint64_t triggers; /* those that watch the thread */
    uint32_t order;    /* among moves of one time */
    int32_t tid;
    uint8_t kind;
    uint8_t state;     /* OUT: a gv_task_state */
    bool by_interrupt; /* WOKEN */
    int32_t waker;     /* WOKEN: who was running */
    char comm[GV_COMM_SIZE];
};

struct gv_watched {
    int32_t tid;
    char comm[GV_COMM_SIZE];
    uint64_t triggers;
    uint64_t fired; /* for the wait and the cycle that are under way */
    enum {
        GV_WATCHED_UNKNOWN,
        GV_WATCHED_RUNNING,
        GV_WATCHED_WAITING,
        GV_WATCHED_ASLEEP,
        GV_WATCHED_BLOCKED,
    } standing;
    uint64_t since;
    uint64_t woken_running; /* when it was last woken before it had left its CPU */
    bool woken_by_interrupt;
    int32_t woken_by;
    int32_t pacer; /* the task that began its last cycles, and how many */
    uint32_t paced;
    uint64_t cycle;   /* when its latest began, or 0 */
    uint64_t resumed; /* when a task last ended a sleep within that cycle, or 0 */
    uint16_t wakers;  /* a bit for each of its last sleeps: an interrupt ended it */
    uint64_t intervals[GV_INTERVALS_KEPT];
    size_t cycles;
};

/* Set the first three fields, and leave the rest zeroes. */
struct gv_threads {
    const struct gv_triggers *triggers;
    /* The firing has all but `trigger` and `count`, and is only lent. */
    void (*fire)(void *context, const Gv__Firing *firing);
    void *context;

    struct gv_map watched; /* by tid */
    size_t blind;
    bool left_out; /* memory ran out for some thread */
};

void gv_threads_clear(struct gv_threads *threads);
void gv_threads_take(struct gv_threads *threads, const struct gv_move *move);
/* Once every move up to `time` is taken: fires for the threads that are still stuck. */
void gv_threads_review(struct gv_threads *threads, uint64_t time);
