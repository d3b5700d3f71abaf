/*
 * Divides each CPU's time into slices: a task's, idle, or unknown. These always hold:
 *
 * - A CPU's slices come in order, none is empty, and together they cover the time from the
 *   capture's start to its end exactly.
 * - Time in a gap is unknown. So is the time from a switch to the next switch or timer sample, if
 *   that shows another task.
 * - A stretch is told when it ends, since only the switch that ends it says for sure whose it was.
 * - A stretch with no switch at either end goes to the task that a sample or an epoch saw there.
 *   Failing that it is idle if the timer would have sampled anyone else, and otherwise unknown.
 */
#pragma once

#include "tools/engine/intervals.h"

struct gv_slicer_cpu {
    uint64_t since;
    struct gv_task *task;                  /* who has run since then, as far as is known */
    bool switched_in;                      /* that is from a switch, and no mere sighting */
    GV_VECTOR(const struct gv_gap *) gaps; /* those not yet passed, by their start */
};

/* Set `model`, `from`, `take` and `context`, and leave the rest zeroes. */
struct gv_slicer {
    struct gv_model *model;
    uint64_t from; /* the time after which it is given every event */
    void (*take)(void *context, const struct gv_slice *slice);
    void *context;

    GV_VECTOR(struct gv_slicer_cpu) cpus;
    GV_VECTOR(const struct gv_gap *) board_gaps; /* for the CPUs that are still to come */
};

void gv_slicer_clear(struct gv_slicer *slicer);

/* If the event is a switch out of the task that was switched in, with no gap near: its CPU. */
static inline struct gv_slicer_cpu *gv_slicer_plain_cpu(const struct gv_slicer *slicer,
                                                        const struct gv_event *event)
{
    if (!event->is_switch || event->cpu >= slicer->cpus.count ||
        event->time > slicer->model->end_time)
        return NULL;
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[event->cpu];
    bool plain =
        !cpu->gaps.count && event->task && cpu->task == event->task && event->time > cpu->since;
    return plain ? cpu : NULL;
}

/* Takes such a switch as gv_slicer_add would, but returns the slice for the caller to tell. */
static inline struct gv_slice gv_slicer_switch(struct gv_slicer_cpu *cpu,
                                               const struct gv_event *event)
{
    struct gv_slice slice = {event->cpu, cpu->since, event->time, event->task};
    cpu->since = event->time;
    cpu->task = event->next;
    cpu->switched_in = true;
    return slice;
}

/* Give it each gap before any event that is later than the gap's start. */
void gv_slicer_add_gap(struct gv_slicer *slicer, const struct gv_gap *gap);
void gv_slicer_add(struct gv_slicer *slicer, const struct gv_event *event);
/* Tells every CPU's time up to `time`. More events may follow. */
void gv_slicer_flush(struct gv_slicer *slicer, uint64_t time);
