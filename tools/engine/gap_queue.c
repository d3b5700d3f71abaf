#include "tools/engine/gap_queue.h"

void gv_gap_queue_clear(struct gv_gap_queue *queue)
{
    GV_RELEASE(&queue->ahead);
    GV_RELEASE(&queue->begun);
    queue->seen = 0;
}

static int latest_start_first(const void *left, const void *right)
{
    const struct gv_gap *a = *(void *const *)left, *b = *(void *const *)right;
    return GV_COMPARE(b->from, a->from) ?: GV_COMPARE(b->index, a->index);
}

static int latest_end_first(const void *left, const void *right)
{
    const struct gv_gap *a = *(void *const *)left, *b = *(void *const *)right;
    return GV_COMPARE(b->to, a->to) ?: GV_COMPARE(b->index, a->index);
}

const struct gv_gap *gv_gap_queue_begin(struct gv_gap_queue *queue, uint64_t time)
{
    if (queue->seen < queue->model->gaps.count) {
        while (queue->seen < queue->model->gaps.count)
            GV_PUSH(&queue->ahead, queue->model->gaps.items[queue->seen++]);
        GV_SORT(&queue->ahead, latest_start_first);
    }
    if (!queue->ahead.count || GV_LAST(&queue->ahead)->from > time)
        return NULL;
    const struct gv_gap *gap = queue->ahead.items[--queue->ahead.count];
    GV_PUSH(&queue->begun, gap);
    return gap;
}

void gv_gap_queue_sort(struct gv_gap_queue *queue)
{
    GV_SORT(&queue->begun, latest_end_first);
}

const struct gv_gap *gv_gap_queue_end(struct gv_gap_queue *queue, uint64_t time)
{
    return queue->begun.count && GV_LAST(&queue->begun)->to <= time
               ? queue->begun.items[--queue->begun.count]
               : NULL;
}
