/*
 * Takes a CPU's switches from the BPF program's ring. The drain calls these between the records of
 * the perf ring, so that the two come out as one, in time order.
 */
#pragma once

#include "daemon/capture/watch.h"

/* Takes those up to `time`. */
void gv_switches_take(struct gv_watch *watch, uint64_t time);
/* Gives the slots that were taken back to the program. */
void gv_switches_release(struct gv_watch *watch);

/* The time of the next that waits, or UINT64_MAX. */
static inline uint64_t gv_switches_next_time(const struct gv_group *group)
{
    const struct gv_switch_reader *reader = &group->switches;
    if (!reader->ring ||
        (uint32_t)reader->tail == __atomic_load_n(&reader->ring->head, __ATOMIC_ACQUIRE))
        return UINT64_MAX;
    return reader->ring->slots[reader->tail & reader->mask].time;
}

static inline void gv_switches_catch_up(struct gv_watch *watch, uint64_t time)
{
    if (gv_switches_next_time(watch->group) <= time)
        gv_switches_take(watch, time);
}
