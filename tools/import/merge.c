#include "tools/import/merge.h"

#define MOST_WAITING (256 * GV_MIB)
#define MOST_WAITING_BLOCKS 4096
#define MOST_SPENT_BLOCKS 4

void gv_merge_clear(struct gv_merge *merge)
{
    GV_EACH (block, &merge->added)
        gv_block_free(*block);
    GV_EACH (run, &merge->heap)
        gv_block_free(run->block);
    GV_EACH (block, &merge->spent)
        gv_block_free(*block);
    GV_RELEASE(&merge->added);
    GV_RELEASE(&merge->heap);
    GV_RELEASE(&merge->spent);
    *merge = (struct gv_merge){0};
}

struct gv_block *gv_merge_block(struct gv_merge *merge)
{
    while (merge->spent.count > MOST_SPENT_BLOCKS)
        gv_block_free(merge->spent.items[--merge->spent.count]);
    return gv_block_recycle(merge->spent.count ? merge->spent.items[--merge->spent.count] : NULL);
}

void gv_merge_add(struct gv_merge *merge, struct gv_block *block)
{
    GV_PUSH(&merge->added, block);
    block->waiting_size = gv_block_size(block);
    merge->size += block->waiting_size;
}

bool gv_merge_is_full(const struct gv_merge *merge)
{
    return merge->size > MOST_WAITING || merge->heap.count > MOST_WAITING_BLOCKS;
}

size_t gv_merge_oldest_epoch(const struct gv_merge *merge)
{
    size_t oldest = SIZE_MAX;
    GV_EACH (run, &merge->heap)
        oldest = GV_MIN(oldest, run->block->epoch);
    return oldest;
}

static void spend(struct gv_merge *merge, struct gv_block *block)
{
    merge->size -= block->waiting_size;
    GV_PUSH(&merge->spent, block);
}

static inline bool before(const struct gv_merge_run *a, const struct gv_merge_run *b)
{
    return a->time < b->time || (a->time == b->time && a->arrival < b->arrival);
}

static void push(struct gv_merge *merge, struct gv_merge_run run)
{
    GV_PUSH(&merge->heap, run);
    struct gv_merge_run *heap = merge->heap.items;
    size_t at = merge->heap.count - 1;
    for (; at && before(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
}

void gv_merge_admit(struct gv_merge *merge)
{
    GV_EACH (item, &merge->added) {
        struct gv_block *block = *item;
        struct gv_entry *entries = block->entries.list.items;
        /* A sample at time 0 must wait for the first release too. */
        if (block->entries.list.count)
            push(merge, (struct gv_merge_run){.time = GV_MAX(entries->time, 1),
                                              .arrival = merge->arrivals++,
                                              .next = entries,
                                              .end = entries + block->entries.list.count,
                                              .block = block});
        else
            spend(merge, block);
    }
    merge->added.count = 0;
}

/* Puts the first run, which has given entries, in its place. */
static void reorder(struct gv_merge *merge)
{
    struct gv_merge_run *heap = merge->heap.items, run = heap[0];
    if (GV_LIKELY(run.next < run.end)) {
        run.time = run.next->time;
    } else {
        spend(merge, run.block);
        run = heap[--merge->heap.count];
    }
    size_t at = 0, count = merge->heap.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

struct gv_merge_part gv_merge_take(struct gv_merge *merge, uint64_t limit, uint64_t most)
{
    struct gv_merge_run *run = merge->heap.items;
    for (size_t rival = 1; rival < GV_MIN(merge->heap.count, 3); rival++)
        limit = GV_MIN(limit, run[rival].time - (run[rival].arrival < run->arrival));
    struct gv_merge_part part = {run->block, run->next++};
    struct gv_entry *end = run->next + GV_MIN((uint64_t)(run->end - run->next), most - 1);
    if (end[-1].time <= limit)
        run->next = end;
    while (run->next < end && run->next->time <= limit)
        run->next++;
    part.end = run->next;
    reorder(merge);
    return part;
}
