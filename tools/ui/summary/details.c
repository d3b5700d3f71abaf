#include "tools/ui/summary/details.h"

#include "common/clock.h"
#include "common/memory.h"

struct gv_detail {
    struct gv_segment segment;
    size_t mark;   /* of the index, up to which it has every crossing that it needs */
    bool complete; /* the index was */
    struct gv_sketch sketch;
    size_t size;
    uint64_t used;
};

static void evict(struct gv_details *details, struct gv_detail **place)
{
    details->size -= (*place)->size;
    gv_sketch_clear(&(*place)->sketch);
    free(*place);
    *place = details->list.items[--details->list.count];
}

void gv_details_clear(struct gv_details *details)
{
    while (details->list.count)
        evict(details, details->list.items);
    GV_RELEASE(&details->list);
}

size_t gv_segment_at(const struct gv_details *details, uint64_t time)
{
    return gv_index_start(&details->source->index, time, 0);
}

struct gv_segment gv_segment(const struct gv_details *details, size_t number, uint64_t horizon)
{
    const struct gv_index *index = &details->source->index;
    const struct gv_checkpoint *first = &index->checkpoints.items[number];
    return (struct gv_segment){number, first->latest,
                               number + 1 < index->checkpoints.count ? first[1].latest : horizon};
}

static int read_detail(struct gv_source *source, struct gv_detail *detail, struct gv_error *error)
{
    const struct gv_selection selection = {.from = detail->segment.from + 1,
                                           .to = detail->segment.to};
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &selection);
    query.without_tail = true;
    GV_SCOPED(gv_pieces_clear)
    struct gv_pieces pieces = {.take = gv_sketch_add, .context = &detail->sketch};
    gv_query_subscribe(&query, &gv_pieces_handlers, &pieces);
    int result = gv_query_run(&query, error);
    gv_pieces_settle(&pieces);
    detail->size = gv_sketch_size(&detail->sketch);
    return result;
}

/* While the capture is still being read, a slice or a wait that touches a segment may end at any
 * time. */
static bool is_fresh(struct gv_detail *detail, struct gv_segment segment,
                     const struct gv_index *index)
{
    return detail->segment.to == segment.to &&
           !gv_index_has_crossing(index, &detail->mark, segment.to) &&
           detail->complete >= (index->complete && segment.number + 1 == index->checkpoints.count);
}

static void make_room(struct gv_details *details, size_t size)
{
    while (details->list.count && details->size + size > details->budget) {
        struct gv_detail **oldest = details->list.items;
        GV_EACH (detail, &details->list)
            oldest = (*detail)->used < (*oldest)->used ? detail : oldest;
        evict(details, oldest);
    }
}

int gv_details_find(struct gv_details *details, struct gv_segment segment, struct gv_effort *effort,
                    const struct gv_sketch **found, struct gv_error *error)
{
    const struct gv_index *index = &details->source->index;
    *found = NULL;
    GV_EACH (place, &details->list) {
        if ((*place)->segment.number != segment.number)
            continue;
        if (!is_fresh(*place, segment, index)) {
            evict(details, place);
            break;
        }
        (*place)->used = ++details->uses;
        *found = &(*place)->sketch;
        return 0;
    }
    effort->rough = effort->rough || (effort->segments_read && gv_now() > effort->deadline);
    if (effort->rough)
        return 0;
    effort->segments_read++;
    struct gv_detail *detail = GV_NEW(struct gv_detail);
    *detail = (struct gv_detail){.segment = segment,
                                 .mark = gv_index_mark(index),
                                 .complete = index->complete,
                                 .used = ++details->uses};
    int result = read_detail(details->source, detail, error);
    make_room(details, detail->size);
    GV_PUSH(&details->list, detail);
    details->size += detail->size;
    details->largest = GV_MAX(details->largest, detail->size);
    if (result < 0)
        evict(details, &GV_LAST(&details->list));
    else
        *found = &detail->sketch;
    return result;
}
