/*
 * Tells a thread's rests, in which it has no work, from the sleeps that lie within its work. A rest
 * is never a delay.
 *
 * A periodic thread waits for its next cycle in the same place each time. So sleeps are grouped by
 * where the thread slept and what woke it, and the group that recurs steadily and sleeps longest is
 * that wait. In any other thread a sleep is a rest, unless it is uninterruptible, a stop, a wait
 * for a lock, or a wait for the reply of a thread that was at work meanwhile.
 */
#pragma once

#include "tools/why/history.h"

/* What the user has said of a thread. All zeroes is nothing. */
struct gv_expectation {
    uint64_t period;
    bool insist;   /* it has that period, even if its sleeps do not show it */
    bool periodic; /* it is meant to keep its pace, so no other sleep is taken for a rest */
};

/* All zeroes is a thread with no period. */
struct gv_rhythm {
    uint64_t period;
    bool firm; /* it keeps the period so well that a longer cycle misses a deadline */
};

/* Sets the last part of each of the thread's sleeps. */
struct gv_rhythm gv_rests_mark(struct gv_history *history, const struct gv_task *task,
                               struct gv_expectation expected, uint64_t now);

/* When the hard interrupt came that a wakeup's relay passed on; or else the wakeup's own time. */
uint64_t gv_wakeup_interrupt(struct gv_history *history, const struct gv_wakeup *wakeup);
/* When the work that a sleep's end began was due: its timer's expiry, or else that time. */
uint64_t gv_sleep_due(struct gv_history *history, const struct gv_sleep *sleep);

/* Whether nothing but the signal that killed its thread ended a sleep. */
bool gv_sleep_ended_in_death(const struct gv_thread_history *thread, const struct gv_task *task,
                             const struct gv_sleep *sleep);

static inline bool gv_sleep_is_for_lock(const struct gv_sleep *sleep)
{
    return gv_blocker_is_lock(sleep->blocker);
}

static inline bool gv_sleep_is_stop(const struct gv_sleep *sleep)
{
    return gv_blocker_is_stop(sleep->blocker);
}
