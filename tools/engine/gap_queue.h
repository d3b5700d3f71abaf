/*
 * Gives a query the model's gaps in step with its events: each as it begins, and again as it ends.
 * So a reader of a file, who knows every gap from the start, sees them as a reader of a link does.
 */
#pragma once

#include "tools/model/model.h"

/* Set `model`, and leave the rest zeroes. */
struct gv_gap_queue {
    const struct gv_model *model;
    size_t seen; /* of the model's gaps */
    GV_VECTOR(const struct gv_gap *)
    ahead; /* those that have not begun; the first to begin is last */
    GV_VECTOR(const struct gv_gap *)
    begun; /* and not ended; once it is sorted, the first to end is last */
};

void gv_gap_queue_clear(struct gv_gap_queue *queue);

/* Returns the next gap that begins by `time`, or NULL. */
const struct gv_gap *gv_gap_queue_begin(struct gv_gap_queue *queue, uint64_t time);
/* Call it after gaps have begun or the model has closed some, and before the next two. */
void gv_gap_queue_sort(struct gv_gap_queue *queue);
/* Returns the next gap that ends by `time`, or NULL. */
const struct gv_gap *gv_gap_queue_end(struct gv_gap_queue *queue, uint64_t time);

static inline uint64_t gv_gap_queue_next_end(const struct gv_gap_queue *queue)
{
    return queue->begun.count ? GV_LAST(&queue->begun)->to : UINT64_MAX;
}
