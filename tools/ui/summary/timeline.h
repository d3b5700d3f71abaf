/*
 * What every CPU, thread and process did, ready to be painted at any zoom. These always hold:
 *
 * - `whole` has every slice and wait that has ended, within a budget. `tail` has those that have
 *   not, up to the query's horizon.
 * - Of a small or a growing file, a lane of `whole` is exact until the budget makes it coarser. Of
 *   a large one it is merged from the start, to what a view of many segments can show.
 * - Where a lane is coarser than a pixel, the segments in view are queried into exact sketches,
 *   which a bounded cache keeps. A segment is the time between two checkpoints of the index.
 */
#pragma once

#include "tools/ui/summary/details.h"

struct gv_timeline {
    const struct gv_query *query;
    struct gv_pieces pieces; /* its thread has `whole` and the pace, until it is settled */
    struct gv_sketch whole;
    struct gv_details details;

    struct gv_sketch tail;
    uint64_t tail_events; /* the query's count and horizon when it was made */
    uint64_t tail_horizon;

    /* The grain of `whole` follows the pace of the pieces. */
    uint64_t coarsest_grain; /* 0 if it is to be exact */
    uint64_t paced_since;
    size_t pieces_since;
};

/* `query` is of a whole seekable source. `budget` is in bytes. */
void gv_timeline_init(struct gv_timeline *timeline, const struct gv_query *query, size_t budget);
void gv_timeline_clear(struct gv_timeline *timeline);
/* Fills it from that query, so it must stay where it is. */
void gv_timeline_subscribe(struct gv_timeline *timeline, struct gv_query *query);

/* Call it once the query has ended, before `whole` is looked at. */
void gv_timeline_finish(struct gv_timeline *timeline);

/* With no `effort`, no segment is read. */
int gv_timeline_paint(struct gv_timeline *timeline, enum gv_lane_kind kind, uint32_t id,
                      struct gv_raster *raster, struct gv_effort *effort, struct gv_error *error);
/* How long a task has run so far. */
uint64_t gv_timeline_run_ns(struct gv_timeline *timeline, const struct gv_task *task);
