/*
 * What every CPU and thread did, ready to be painted at any zoom. These always hold:
 *
 * - `whole` has every piece that has ended, within a budget: a lane is exact until it must be
 *   coarsened. `tail` has the pieces that have not, up to `horizon`.
 * - Where a lane is coarser than a pixel, the epochs in view are read again into exact sketches,
 *   which a bounded cache keeps.
 * - Reading an epoch again gives the very pieces of the first reading. Those that depend on what
 *   came before the epoch could not be found so, and are carried: kept with each that they touch.
 */
#pragma once

#include "tools/model/seek.h"
#include "tools/ui/summary/crowd.h"
#include "tools/ui/summary/sketch.h"

struct gv_allowance {
    size_t cpus;
    size_t threads;
    size_t epochs;
};

struct gv_pieces {
    GV_VECTOR(struct gv_piece) list;
};

struct gv_timeline_epoch {
    struct gv_pieces carried;
    GV_VECTOR(uint64_t) first_switches; /* by CPU; 0 if it had none */
};

struct gv_timeline_thread {
    uint64_t run_ns; /* in `whole` */
    bool in_crowd;
};

struct gv_timeline {
    struct gv_model *model;
    int fd; /* of the capture; borrowed */
    struct gv_tracer tracer;
    struct gv_sketch whole;
    struct gv_crowds crowds;
    GV_VECTOR(struct gv_timeline_thread) threads; /* by a task's index */

    size_t epoch; /* of the last event */
    GV_VECTOR(struct gv_timeline_epoch) epochs;
    uint64_t horizon;      /* every event up to here has been added */
    struct gv_pieces tail; /* as of the last gv_timeline_reach */
    struct gv_sketch tail_sketch;
    struct gv_epoch_cache cache;
    size_t largest_sketch; /* of an epoch */
    bool ended;            /* no more events will come; set it before the last reach */
    bool failed;
};

/* It must stay where it is. The functions that return bool are false when out of memory. */
bool gv_timeline_init(struct gv_timeline *timeline, struct gv_model *model, int fd,
                      struct gv_allowance budget);
void gv_timeline_clear(struct gv_timeline *timeline);

bool gv_timeline_add(struct gv_timeline *timeline, const struct gv_event *event);
/* Call it after adding events, and before painting. */
bool gv_timeline_reach(struct gv_timeline *timeline, uint64_t horizon);

/* Whether a piece that is told in an epoch follows from that epoch's events alone. */
bool gv_timeline_is_own(const struct gv_timeline *timeline, size_t epoch,
                        const struct gv_piece *piece);

uint64_t gv_timeline_epoch_start(const struct gv_timeline *timeline, size_t epoch);
uint64_t gv_timeline_epoch_end(const struct gv_timeline *timeline, size_t epoch);
/* The time of its last event, at the latest. A few come after a capture's end. */
uint64_t gv_timeline_epoch_limit(const struct gv_timeline *timeline, size_t epoch);

/* What painting may spend on reading epochs, and how that went. */
struct gv_effort {
    uint64_t deadline; /* by gv_now; one epoch is read in any case */
    size_t epochs_read;
    bool rough; /* time ran out, and asking again will give a finer picture */
};

/* The epochs in view are read only if there are at most `most_epochs`. */
int gv_timeline_paint(struct gv_timeline *timeline, enum gv_lane_kind kind, uint32_t id,
                      size_t most_epochs, struct gv_raster *raster, struct gv_effort *effort,
                      struct gv_error *error);
/* The sum of a process's threads; only its running shares mean anything. */
int gv_timeline_paint_process(struct gv_timeline *timeline, const struct gv_process *process,
                              struct gv_raster *raster, struct gv_effort *effort,
                              struct gv_error *error);
