/*
 * Puts batches of samples into time order. A batch is cut into runs, each of one CPU and never
 * going back in time, and a heap merges the runs. Samples of equal time keep their order of
 * arrival.
 */
#pragma once

#include "protocol/decoder.h"

struct gv_merge_run {
    uint64_t time; /* of `next` */
    uint64_t arrival;
    const struct gv_sample *next;
    const struct gv_sample *end;
    struct gv_merge_batch *batch;
    bool examined, corrected; /* by gv_prev_state_correct */
};

/* All zeroes is an empty merge, which has released nothing. */
struct gv_merge {
    GV_VECTOR(struct gv_merge_run) heap;
    GV_VECTOR(struct gv_merge_batch *) batches; /* those with no run left are spare */
    uint64_t rival;                             /* no run but the first has a sample before this */
    uint64_t arrivals;
    uint64_t released; /* samples up to this time may come out; raise it as that becomes safe */
    size_t size;       /* bytes in batches that have runs left */
    /* If set, it sees each batch as it comes in, which is the only view of the rings' own order. */
    void (*arrived)(void *context, const struct gv_batch *batch);
    void *context;
};

void gv_merge_clear(struct gv_merge *merge);

/* Returns an empty batch to fill, or NULL. Samples that came out earlier become invalid. */
struct gv_batch *gv_merge_batch(struct gv_merge *merge);
/* Takes in the samples of that batch. False when out of memory. */
bool gv_merge_add(struct gv_merge *merge, struct gv_batch *batch);

/* For gv_merge_next: puts the first run, which has given a sample, in its place. */
void gv_merge_reorder(struct gv_merge *merge);

/* The earliest sample that is released, or NULL. */
static inline const struct gv_sample *gv_merge_next(struct gv_merge *merge)
{
    struct gv_merge_run *first = merge->heap.items;
    if (!merge->heap.count || first->time > merge->released)
        return NULL;
    const struct gv_sample *sample = first->next++;
    /* Another thread decoded them, and the CPUs' turns come too unevenly for a prefetcher. */
    if (first->end - sample > 8) {
        __builtin_prefetch(&sample[8]);
        __builtin_prefetch(sample[4].raw.data);
    }
    if (first->next < first->end && first->next->time < merge->rival)
        first->time = first->next->time;
    else
        gv_merge_reorder(merge);
    return sample;
}
