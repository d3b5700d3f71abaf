#include "tools/ui/summary/timeline.h"

enum {
    MOST_SEGMENTS = 48,
    /* A process paints the lanes of all its threads in each. */
    MOST_SEGMENTS_FOR_PROCESS = 6,
    /* A lane whose stretches are wider than this many pixels looks blurred. */
    SHARP_PIXELS = 2,
};

static inline void add_run(struct gv_timeline *timeline, const struct gv_slice *slice)
{
    const struct gv_task *task = slice->task;
    GV_EXTEND(&timeline->threads, (size_t)task->index + 1);
    struct gv_timeline_thread *thread = &timeline->threads.items[task->index];
    /* Leaders stay out, so that the many processes of one thread need no cells. */
    if (GV_UNLIKELY(!thread->run_ns))
        thread->in_crowd = task->process && task->process->pid != task->tid;
    thread->run_ns += slice->to - slice->from;
    if (thread->in_crowd)
        gv_crowds_add(&timeline->crowds, task->process->index, slice->from, slice->to);
}

static void on_slice(void *context, const struct gv_slice *slice)
{
    struct gv_timeline *timeline = context;
    struct gv_piece piece = gv_piece_of_slice(slice);
    gv_sketch_add(&timeline->whole, &piece);
    if (slice->task && slice->task->tid)
        add_run(timeline, slice);
}

static void on_interval(void *context, const struct gv_interval *interval)
{
    struct gv_timeline *timeline = context;
    struct gv_piece piece;
    if (gv_piece_of_interval(&piece, interval))
        gv_sketch_add(&timeline->whole, &piece);
}

void gv_timeline_init(struct gv_timeline *timeline, struct gv_query *query,
                      struct gv_allowance budget)
{
    *timeline = (struct gv_timeline){
        .query = query,
        .model = query->model,
        .whole.kinds = {{.budget = budget.cpus}, {.budget = budget.threads}},
        .crowds = {query->model->start_time},
        .horizon = query->model->start_time,
        .details = {.source = query->source, .budget = budget.details},
    };
    gv_query_subscribe(query, &(struct gv_handlers){.slice = on_slice, .interval = on_interval},
                       timeline);
}

void gv_timeline_clear(struct gv_timeline *timeline)
{
    gv_sketch_clear(&timeline->whole);
    gv_sketch_clear(&timeline->tail_sketch);
    gv_crowds_clear(&timeline->crowds);
    gv_details_clear(&timeline->details);
    GV_RELEASE(&timeline->threads);
    GV_RELEASE(&timeline->tail);
}

static void on_open_slice(void *context, const struct gv_slice *slice)
{
    GV_PUSH(&((struct gv_timeline *)context)->tail, gv_piece_of_slice(slice));
}

static void on_open_interval(void *context, const struct gv_interval *interval)
{
    struct gv_piece piece;
    if (gv_piece_of_interval(&piece, interval))
        GV_PUSH(&((struct gv_timeline *)context)->tail, piece);
}

void gv_timeline_reach(struct gv_timeline *timeline)
{
    timeline->horizon = timeline->query->horizon;
    timeline->tail.count = 0;
    gv_query_peek(timeline->query,
                  &(struct gv_handlers){.slice = on_open_slice, .interval = on_open_interval},
                  timeline);
    gv_sketch_clear(&timeline->tail_sketch);
    GV_EACH (piece, &timeline->tail)
        gv_sketch_add(&timeline->tail_sketch, piece);
    gv_sketch_settle(&timeline->tail_sketch);
    gv_sketch_settle(&timeline->whole);
}

static void paint(const struct gv_sketch *sketch, enum gv_lane_kind kind, uint32_t id,
                  struct gv_raster *raster, uint64_t from, uint64_t to)
{
    const struct gv_lane *lane = gv_sketch_lane(sketch, kind, id);
    if (lane)
        gv_lane_paint(lane, raster, GV_MAX(from, raster->window.from),
                      GV_MIN(to, raster->window.to));
}

int gv_timeline_paint(struct gv_timeline *timeline, enum gv_lane_kind kind, uint32_t id,
                      size_t most_segments, struct gv_raster *raster, struct gv_effort *effort,
                      struct gv_error *error)
{
    const struct gv_lane *lane = gv_sketch_lane(&timeline->whole, kind, id);
    size_t first = 0, count = 0;
    struct gv_details *details = &timeline->details;
    if (lane && (double)lane->grain * raster->scale > SHARP_PIXELS) {
        first = gv_segment_at(details, raster->window.from + 1);
        count = gv_segment_at(details, raster->window.to) + 1 - first;
    }
    /* More than the cache holds would be read again for every lane. */
    size_t fitting = GV_MAX(details->budget / (details->largest + 1), 1);
    if (!count || count > GV_MIN(GV_MIN(most_segments, MOST_SEGMENTS), fitting)) {
        paint(&timeline->whole, kind, id, raster, 0, UINT64_MAX);
        count = 0;
    }
    for (size_t number = first; number < first + count; number++) {
        struct gv_segment segment = gv_segment(details, number, timeline->horizon);
        const struct gv_sketch *sketch;
        if (gv_details_find(details, segment, effort, &sketch, error) < 0)
            return -1;
        paint(sketch ?: &timeline->whole, kind, id, raster, segment.from, segment.to);
    }
    paint(&timeline->tail_sketch, kind, id, raster, 0, UINT64_MAX);
    return raster->failed ? gv_fail_memory(error) : 0;
}

int gv_timeline_paint_process(struct gv_timeline *timeline, const struct gv_process *process,
                              struct gv_raster *raster, struct gv_effort *effort,
                              struct gv_error *error)
{
    bool by_cells = (double)gv_crowds_cell_width(&timeline->crowds) * raster->scale <= SHARP_PIXELS;
    if (by_cells)
        gv_crowds_paint(&timeline->crowds, process->index, raster);
    GV_EACH (item, &timeline->model->tasks.all) {
        uint32_t index = (*item)->index;
        if ((*item)->process != process)
            continue;
        if (by_cells && index < timeline->threads.count && timeline->threads.items[index].in_crowd)
            paint(&timeline->tail_sketch, GV_LANE_THREAD, index, raster, 0, UINT64_MAX);
        else if (gv_timeline_paint(timeline, GV_LANE_THREAD, index, MOST_SEGMENTS_FOR_PROCESS,
                                   raster, effort, error) < 0)
            return -1;
    }
    return 0;
}
