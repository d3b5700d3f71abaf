/*
 * Decides when a flight recorder's firings are saved. Each cause (see retention.h) has a rate of
 * its own: one snapshot in the shelf's interval. A firing that comes sooner waits for its turn, and
 * its snapshot then holds the later firings of that cause too. A waiting firing is saved early if
 * the history is about to lose it, which uses up the cause's next turn, or if the recorder stops.
 */
#pragma once

#include "daemon/flight/taking.h"

/* The snapshots that a daemon failed to save. */
struct gv_unsaved {
    uint64_t count;
    struct gv_error last;
};

void gv_unsaved_add(struct gv_unsaved *unsaved, const struct gv_error *error);

/* All that it points to must outlive the schedule. */
struct gv_schedule_setup {
    struct event_base *base;
    struct gv_workers *workers;
    struct gv_capture *capture;
    const struct gv_shelf *shelf;
    struct gv_unsaved *unsaved;
};

struct gv_schedule;

struct gv_schedule *gv_schedule_new(const struct gv_schedule_setup *setup, struct gv_error *error);
/* Begins to save every firing that waits, and frees the schedule. Those saves go on without it. */
void gv_schedule_finish(struct gv_schedule *schedule);

/* `firing` is copied. */
void gv_schedule_add(struct gv_schedule *schedule, const Gv__Firing *firing);
/* Begins the saves that are due. Call it after each round, since the history has then grown. */
void gv_schedule_review(struct gv_schedule *schedule);
/* How many snapshots are still to be saved. */
uint32_t gv_schedule_pending(const struct gv_schedule *schedule);
