#include "tools/ui/summary/timeline.h"

/* Exact lanes of a file up to this size are made in a moment. */
#define LARGEST_EXACT (8 * GV_MIB)

enum {
    /* A view of more than these would take too long to read again. */
    MOST_EVENTS = 4 << 20,
    MOST_SEGMENTS = 256,
    /* A lane whose merged stretches are wider than this many pixels looks blurred. */
    SHARP_PIXELS = 2,

    /* A merged stretch spans at most this part of the capture, so a view of all of it is sharp, */
    LEAST_STRETCHES = 2048,
    /* and the time of at most so many pieces: a few pixels of a view that is not read again. */
    MOST_PIECES_IN_GRAIN = MOST_EVENTS / 256,
    PIECES_IN_PACE = 4096,
};

static const struct {
    size_t tenths;   /* of the budget */
    uint64_t pieces; /* that an average lane merges into one stretch */
} kinds[GV_LANE_KINDS] = {
    [GV_LANE_CPU] = {.tenths = 1, .pieces = 64},
    [GV_LANE_THREAD] = {.tenths = 5, .pieces = 8},
    [GV_LANE_PROCESS] = {.tenths = 1, .pieces = 48},
};

void gv_timeline_init(struct gv_timeline *timeline, const struct gv_query *query, size_t budget)
{
    const struct gv_model *model = query->model;
    *timeline = (struct gv_timeline){
        .query = query,
        .details = {.source = query->source, .budget = budget},
        .paced_since = model->start_time,
    };
    for (int kind = 0; kind < GV_LANE_KINDS; kind++) {
        timeline->whole.kinds[kind].budget = budget / 10 * kinds[kind].tenths;
        timeline->details.budget -= timeline->whole.kinds[kind].budget;
    }
    if (model->finished && model->size > LARGEST_EXACT)
        timeline->coarsest_grain = (model->end_time - model->start_time) / LEAST_STRETCHES;
}

void gv_timeline_clear(struct gv_timeline *timeline)
{
    gv_pieces_clear(&timeline->pieces);
    gv_sketch_clear(&timeline->whole);
    gv_sketch_clear(&timeline->tail);
    gv_details_clear(&timeline->details);
}

static void set_grains(struct gv_timeline *timeline, uint64_t now)
{
    uint64_t pace = (now - GV_MIN(now, timeline->paced_since)) / timeline->pieces_since;
    for (int kind = 0; kind < GV_LANE_KINDS; kind++) {
        struct gv_lanes *lanes = &timeline->whole.kinds[kind];
        uint64_t pieces = GV_MIN(kinds[kind].pieces * lanes->list.count, MOST_PIECES_IN_GRAIN);
        lanes->grain = GV_MIN(pace * pieces, timeline->coarsest_grain);
    }
    timeline->paced_since = now;
    timeline->pieces_since = 0;
}

static void take_pieces(void *context, const struct gv_piece *pieces, size_t count)
{
    struct gv_timeline *timeline = context;
    for (size_t part; count; pieces += part, count -= part) {
        part = GV_MIN(count, PIECES_IN_PACE - timeline->pieces_since);
        gv_sketch_add(&timeline->whole, pieces, part);
        timeline->pieces_since += part;
        if (timeline->pieces_since == PIECES_IN_PACE)
            set_grains(timeline, pieces[part - 1].to);
    }
}

void gv_timeline_subscribe(struct gv_timeline *timeline, struct gv_query *query)
{
    timeline->pieces = (struct gv_pieces){
        .take = take_pieces, .context = timeline, .threaded = query->source->threads > 0};
    gv_query_subscribe(query, &gv_pieces_handlers, &timeline->pieces);
}

void gv_timeline_finish(struct gv_timeline *timeline)
{
    gv_pieces_settle(&timeline->pieces);
    gv_pieces_clear(&timeline->pieces);
}

static const struct gv_sketch *tail_of(struct gv_timeline *timeline)
{
    const struct gv_query *query = timeline->query;
    if (query->done || query->events != timeline->tail_events ||
        query->horizon != timeline->tail_horizon) {
        gv_sketch_clear(&timeline->tail);
        GV_SCOPED(gv_pieces_clear)
        struct gv_pieces pieces = {.take = gv_sketch_add, .context = &timeline->tail};
        gv_query_peek(query, &gv_pieces_handlers, &pieces);
        gv_pieces_settle(&pieces);
    }
    timeline->tail_events = query->events;
    timeline->tail_horizon = query->horizon;
    return &timeline->tail;
}

/* What one track shows. */
struct subject {
    enum gv_lane_kind kind;
    uint32_t id;
    GV_VECTOR(uint32_t) threads; /* of a process */
};

static void subject_clear(struct subject *subject)
{
    GV_RELEASE(&subject->threads);
}

static void paint(const struct gv_sketch *sketch, const struct subject *subject,
                  struct gv_raster *raster, uint64_t from, uint64_t to)
{
    from = GV_MAX(from, raster->window.from);
    to = GV_MIN(to, raster->window.to);
    const struct gv_sketch_lane *own = gv_sketch_find(sketch, subject->kind, subject->id);
    if (own)
        gv_lane_paint(&own->lane, raster, from, to);
    GV_EACH (index, &subject->threads) {
        const struct gv_sketch_lane *thread = gv_sketch_find(sketch, GV_LANE_THREAD, *index);
        if (thread && !thread->process_place)
            gv_lane_paint(&thread->lane, raster, from, to);
    }
}

static bool is_blurred(const struct gv_sketch *sketch, const struct subject *subject,
                       const struct gv_raster *raster)
{
    const struct gv_sketch_lane *own = gv_sketch_find(sketch, subject->kind, subject->id);
    uint64_t blur = own ? gv_lane_blur(&own->lane, raster->window) : 0;
    GV_EACH (index, &subject->threads) {
        const struct gv_sketch_lane *thread = gv_sketch_find(sketch, GV_LANE_THREAD, *index);
        if (thread && !thread->process_place)
            blur = GV_MAX(blur, gv_lane_blur(&thread->lane, raster->window));
    }
    return (double)blur * raster->scale > SHARP_PIXELS;
}

/* More segments than the cache holds would be read again for every lane. */
static bool are_few(const struct gv_timeline *timeline, size_t first, size_t last)
{
    const struct gv_details *details = &timeline->details;
    const struct gv_checkpoint *checkpoints = details->source->index.checkpoints.items;
    return last - first <
               GV_MIN(GV_MAX(details->budget / (details->largest + 1), 1), (size_t)MOST_SEGMENTS) &&
           checkpoints[last].events - checkpoints[first].events <= MOST_EVENTS;
}

int gv_timeline_paint(struct gv_timeline *timeline, enum gv_lane_kind kind, uint32_t id,
                      struct gv_raster *raster, struct gv_effort *effort, struct gv_error *error)
{
    GV_SCOPED(subject_clear) struct subject subject = {.kind = kind, .id = id};
    if (kind == GV_LANE_PROCESS)
        GV_EACH (task, &timeline->query->model->tasks.all)
            if ((*task)->process && (*task)->process->index == id)
                GV_PUSH(&subject.threads, (*task)->index);
    gv_pieces_settle(&timeline->pieces);
    paint(tail_of(timeline), &subject, raster, 0, UINT64_MAX);
    struct gv_details *details = &timeline->details;
    uint64_t horizon = timeline->query->horizon;
    bool blurred = effort && is_blurred(&timeline->whole, &subject, raster);
    size_t first = blurred ? gv_segment_at(details, raster->window.from + 1) : 0;
    size_t last = blurred ? gv_segment_at(details, GV_MIN(raster->window.to, horizon)) : 0;
    if (!blurred || !are_few(timeline, first, last)) {
        paint(&timeline->whole, &subject, raster, 0, UINT64_MAX);
        return 0;
    }
    for (size_t number = first; number <= last; number++) {
        struct gv_segment segment = gv_segment(details, number, horizon);
        const struct gv_sketch *sketch;
        if (gv_details_find(details, segment, effort, &sketch, error) < 0)
            return -1;
        paint(sketch ?: &timeline->whole, &subject, raster, segment.from, segment.to);
    }
    return 0;
}

uint64_t gv_timeline_run_ns(struct gv_timeline *timeline, const struct gv_task *task)
{
    gv_pieces_settle(&timeline->pieces);
    const struct gv_sketch_lane *ended =
        gv_sketch_find(&timeline->whole, GV_LANE_THREAD, task->index);
    const struct gv_sketch_lane *open =
        gv_sketch_find(tail_of(timeline), GV_LANE_THREAD, task->index);
    return (ended ? gv_lane_run_ns(&ended->lane) : 0) + (open ? gv_lane_run_ns(&open->lane) : 0);
}
