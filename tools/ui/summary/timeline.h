/*
 * What every CPU and thread did, ready to be painted at any zoom. These always hold:
 *
 * - `whole` has every piece that has ended, within a budget: a lane is exact until it must be
 *   coarsened. `tail` has the pieces that have not, up to `horizon`.
 * - Where a lane is coarser than a pixel, the segments in view are queried into exact sketches,
 * which a bounded cache keeps. A segment is the time between two checkpoints of the index.
 */
#pragma once

#include "tools/engine/query.h"
#include "tools/ui/summary/crowd.h"
#include "tools/ui/summary/details.h"

struct gv_allowance {
    size_t cpus;
    size_t threads;
    size_t details;
};

struct gv_timeline_thread {
    uint64_t run_ns; /* in `whole` */
    bool in_crowd;
};

struct gv_timeline {
    const struct gv_query *query;
    struct gv_model *model;
    struct gv_sketch whole;
    struct gv_crowds crowds;
    GV_VECTOR(struct gv_timeline_thread) threads; /* by a task's index */

    /* As of the last gv_timeline_reach. */
    uint64_t horizon;
    GV_VECTOR(struct gv_piece) tail;
    struct gv_sketch tail_sketch;

    struct gv_details details;
};

/* Subscribes it to a query of a whole seekable source, so it must stay where it is. */
void gv_timeline_init(struct gv_timeline *timeline, struct gv_query *query,
                      struct gv_allowance budget);
void gv_timeline_clear(struct gv_timeline *timeline);
/* Call it after steps of the query, and before painting. */
void gv_timeline_reach(struct gv_timeline *timeline);

/* The segments in view are read only if there are at most `most_segments`. */
int gv_timeline_paint(struct gv_timeline *timeline, enum gv_lane_kind kind, uint32_t id,
                      size_t most_segments, struct gv_raster *raster, struct gv_effort *effort,
                      struct gv_error *error);
/* The sum of a process's threads; only its running shares mean anything. */
int gv_timeline_paint_process(struct gv_timeline *timeline, const struct gv_process *process,
                              struct gv_raster *raster, struct gv_effort *effort,
                              struct gv_error *error);
