/* Groups the sleeps of a thread, and finds the group that recurs at a steady interval. */
#pragma once

#include "tools/why/rests.h"

/* Sleeps of a group are in one place. These say what else they share. */
enum gv_grouping {
    GV_BY_FUTEX = 1 << 0,
    GV_BY_WAKER = 1 << 1,
    GV_BY_TIMER = 1 << 2, /* whether one ended them, and of which kind */
};

struct gv_sleep_group {
    const struct gv_sleep *like; /* its first */
    size_t count;
    size_t asked;      /* those that were ended by whom the thread had just woken */
    size_t conditions; /* those on a futex that was no lock */
};

/* All zeroes is none. They hold until the thread's sleeps change. */
struct gv_sleep_groups {
    const struct gv_thread_history *thread;
    GV_VECTOR(struct gv_sleep_group) all;
    GV_VECTOR(uint32_t) members; /* each sleep's group */
};

void gv_sleep_groups_make(struct gv_sleep_groups *groups, const struct gv_thread_history *thread,
                          unsigned grouping);
void gv_sleep_groups_clear(struct gv_sleep_groups *groups);

static inline const struct gv_sleep_group *gv_sleep_group_of(const struct gv_sleep_groups *groups,
                                                             const struct gv_sleep *sleep)
{
    return &groups->all.items[groups->members.items[sleep - groups->thread->sleeps.items]];
}

static inline bool gv_sleep_may_pace(const struct gv_sleep *sleep)
{
    return sleep->wakeup.time && !sleep->wakeup.overdue && !gv_sleep_is_for_lock(sleep) &&
           !gv_sleep_is_stop(sleep);
}

/* The group in which a thread waits for its period. All zeroes is none. */
struct gv_pacing {
    struct gv_sleep_groups groups; /* of which it is one; its owner clears them */
    const struct gv_sleep *like;
    size_t count;
    uint64_t period;
    bool one_futex;
    bool timed; /* a timer or an interrupt sets the pace, and no thread */
    bool firm;  /* as in gv_rhythm */
};

void gv_pacing_find(struct gv_pacing *pacing, struct gv_history *history,
                    const struct gv_thread_history *thread, struct gv_expectation expected);
