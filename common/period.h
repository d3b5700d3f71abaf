/* When a thread is periodic, and when a periodic thread is stuck. Triggers and `why` both ask. */
#pragma once

#include "common/macros.h"

enum {
    GV_PERIOD_LEAST_INTERVALS = 5, /* fewer show no period */
    GV_PERIOD_MOST_INTERVALS = 255,
};

struct gv_period {
    uint64_t median; /* of the intervals, or 0 if there are none */
    bool steady;
};

/*
 * Judges the times between a thread's wakeups, which are given oldest first; of more than
 * GV_PERIOD_MOST_INTERVALS, the rest are ignored. They are steady if two in three lie near their
 * median. A late wakeup makes a long interval and a short one, which both count if they add up.
 * `timed` says that a timer or an interrupt wakes the thread, so that no period is too short.
 */
struct gv_period gv_period_find(const uint64_t *intervals, size_t count, bool timed);

/* Whether an interval is within a quarter of the period. */
bool gv_period_is_near(uint64_t interval, uint64_t period);

/* Whether a thread that has slept for so long has missed the whole of its next period. */
static inline bool gv_period_is_slept_through(uint64_t slept, uint64_t period)
{
    return slept >= 2 * period;
}
