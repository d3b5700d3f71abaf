#include "tools/model/merge.h"

struct gv_merge_batch {
    struct gv_batch batch;
    size_t runs;
};

static void free_batch(struct gv_merge_batch *batch)
{
    gv_batch_clear(&batch->batch);
    free(batch);
}

void gv_merge_clear(struct gv_merge *merge)
{
    GV_EACH (batch, &merge->batches)
        free_batch(*batch);
    GV_RELEASE(&merge->batches);
    GV_RELEASE(&merge->heap);
    *merge = (struct gv_merge){0};
}

struct gv_batch *gv_merge_batch(struct gv_merge *merge)
{
    struct gv_merge_batch *spare = NULL;
    size_t kept = 0;
    GV_EACH (batch, &merge->batches) {
        if (!(*batch)->runs && spare) {
            free_batch(*batch);
            continue;
        }
        spare = (*batch)->runs ? spare : *batch;
        merge->batches.items[kept++] = *batch;
    }
    merge->batches.count = kept;
    if (!spare) {
        spare = calloc(1, sizeof(*spare));
        if (!spare || !GV_PUSH(&merge->batches, spare)) {
            free(spare);
            return NULL;
        }
    }
    gv_batch_reset(&spare->batch);
    return &spare->batch;
}

static inline bool before(const struct gv_merge_run *a, const struct gv_merge_run *b)
{
    return a->time < b->time || (a->time == b->time && a->arrival < b->arrival);
}

static bool push(struct gv_merge *merge, struct gv_merge_run run)
{
    if (!GV_PUSH(&merge->heap, run))
        return false;
    struct gv_merge_run *heap = merge->heap.items;
    size_t at = merge->heap.count - 1;
    for (; at && before(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
    merge->rival = 0;
    if (run.batch->runs++ == 0)
        merge->size += gv_batch_size(&run.batch->batch);
    return true;
}

bool gv_merge_add(struct gv_merge *merge, struct gv_batch *batch)
{
    const struct gv_sample *samples = batch->samples.items;
    if (merge->arrived)
        merge->arrived(merge->context, batch);
    for (size_t first = 0, end; first < batch->samples.count; first = end) {
        for (end = first + 1; end < batch->samples.count &&
                              samples[end].cpu == samples[first].cpu &&
                              samples[end].time >= samples[end - 1].time;)
            end++;
        /* A sample at time 0 must wait for the first release too. */
        if (!push(merge, (struct gv_merge_run){GV_MAX(samples[first].time, 1), merge->arrivals++,
                                               samples + first, samples + end,
                                               GV_CONTAINER(batch, struct gv_merge_batch, batch)}))
            return false;
    }
    return true;
}

void gv_merge_reorder(struct gv_merge *merge)
{
    struct gv_merge_run *heap = merge->heap.items, run = heap[0];
    if (GV_LIKELY(run.next < run.end)) {
        run.time = run.next->time;
    } else {
        if (--run.batch->runs == 0)
            merge->size -= gv_batch_size(&run.batch->batch);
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
    merge->rival =
        GV_MIN(count > 1 ? heap[1].time : UINT64_MAX, count > 2 ? heap[2].time : UINT64_MAX);
}
