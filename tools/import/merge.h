/*
 * Puts blocks into one time order. Samples of equal time keep their order of arrival. An importer
 * adds blocks and raises `released`; the query admits each block that was added, and takes the
 * entries.
 */
#pragma once

#include "tools/import/block.h"

/* What is left of one block. */
struct gv_merge_run {
    uint64_t time; /* of `next` */
    uint64_t arrival;
    struct gv_entry *next;
    struct gv_entry *end;
    struct gv_block *block;
};

/* All zeroes is an empty merge, which has released nothing. */
struct gv_merge {
    GV_VECTOR(struct gv_block *) added; /* and not yet admitted */
    GV_VECTOR(struct gv_merge_run) heap;
    GV_VECTOR(struct gv_block *) spent;
    uint64_t arrivals;
    uint64_t released; /* samples up to this time may come out; raise it as that becomes safe */
    size_t size;       /* bytes of the samples that wait */
};

void gv_merge_clear(struct gv_merge *merge);

/* Returns an empty block, to fill and then add or free. Entries that came out earlier become
 * invalid. */
struct gv_block *gv_merge_block(struct gv_merge *merge);
/* Takes the block over. */
void gv_merge_add(struct gv_merge *merge, struct gv_block *block);
/* Lets the entries of the added blocks come out. Each must have been prepared. */
void gv_merge_admit(struct gv_merge *merge);
/* Whether so much waits that order must give way to memory. */
bool gv_merge_is_full(const struct gv_merge *merge);
/* The oldest epoch of which a sample waits, or SIZE_MAX. */
size_t gv_merge_oldest_epoch(const struct gv_merge *merge);

/* Whether an entry of `limit` or earlier waits. */
static inline bool gv_merge_has(const struct gv_merge *merge, uint64_t limit)
{
    return merge->heap.count && merge->heap.items->time <= limit;
}

/* Entries of one block that come next. */
struct gv_merge_part {
    struct gv_block *block;
    const struct gv_entry *first;
    const struct gv_entry *end;
};

/* Takes from 1 to `most` entries of `limit` or earlier, of which there must be one. */
struct gv_merge_part gv_merge_take(struct gv_merge *merge, uint64_t limit, uint64_t most);
