#include "tools/ui/summary/timeline.h"

#include "common/clock.h"

enum {
    MOST_EPOCHS = 48,
    /* A process paints the lanes of all its threads in each. */
    MOST_EPOCHS_FOR_PROCESS = 6,
    /* A lane whose stretches are wider than this many pixels looks blurred. */
    SHARP_PIXELS = 2,
};

/* An epoch, read again. It is stale once the first reading has told more of it. */
struct detail {
    struct gv_sketch sketch;
    const struct gv_timeline *timeline;
    size_t epoch;
    uint64_t start;
    uint64_t end;
    size_t carried;
};

static void free_detail(void *detail)
{
    gv_sketch_clear(&((struct detail *)detail)->sketch);
    free(detail);
}

uint64_t gv_timeline_epoch_start(const struct gv_timeline *timeline, size_t epoch)
{
    const struct gv_model *model = timeline->model;
    return epoch ? GV_MAX(model->epochs.items[epoch].time, model->start_time) : model->start_time;
}

uint64_t gv_timeline_epoch_end(const struct gv_timeline *timeline, size_t epoch)
{
    if (epoch + 1 >= timeline->model->epochs.count)
        return timeline->horizon;
    return GV_MIN(gv_timeline_epoch_start(timeline, epoch + 1), timeline->horizon);
}

uint64_t gv_timeline_epoch_limit(const struct gv_timeline *timeline, size_t epoch)
{
    bool last = timeline->ended && epoch + 1 >= timeline->model->epochs.count;
    return last ? UINT64_MAX : gv_timeline_epoch_end(timeline, epoch);
}

/* Whatever a slicer knew before, a switch leaves it in the same state. */
static inline uint64_t first_switch(const struct gv_timeline *timeline, size_t epoch, uint32_t cpu)
{
    const struct gv_timeline_epoch *known = &timeline->epochs.items[epoch];
    return cpu < known->first_switches.count ? known->first_switches.items[cpu] : 0;
}

static inline bool is_own(const struct gv_timeline *timeline, size_t epoch,
                          const struct gv_piece *piece)
{
    if (piece->doing != GV_DOING_RUNNING)
        return piece->from > gv_timeline_epoch_start(timeline, epoch);
    uint64_t first = first_switch(timeline, epoch, piece->cpu);
    return first && piece->from >= first;
}

bool gv_timeline_is_own(const struct gv_timeline *timeline, size_t epoch,
                        const struct gv_piece *piece)
{
    return is_own(timeline, epoch, piece);
}

static bool carry(struct gv_timeline *timeline, const struct gv_piece *piece)
{
    size_t last = gv_epoch_at(timeline->model, piece->to);
    for (size_t epoch = gv_epoch_at(timeline->model, piece->from + 1); epoch <= last; epoch++)
        if (!GV_PUSH(&timeline->epochs.items[epoch].carried.list, *piece))
            return false;
    return true;
}

static inline bool add_run(struct gv_timeline *timeline, const struct gv_piece *piece)
{
    const struct gv_task *task = piece->task;
    if (!GV_EXTEND(&timeline->threads, (size_t)task->index + 1))
        return false;
    struct gv_timeline_thread *thread = &timeline->threads.items[task->index];
    /* Leaders stay out, so that the many processes of one thread need no cells. */
    if (GV_UNLIKELY(!thread->run_ns))
        thread->in_crowd = task->process && task->process->pid != task->tid;
    thread->run_ns += piece->to - piece->from;
    return !thread->in_crowd ||
           gv_crowds_add(&timeline->crowds, task->process->index, piece->from, piece->to);
}

static void take_piece(void *context, const struct gv_piece *piece)
{
    struct gv_timeline *timeline = context;
    gv_sketch_add(&timeline->whole, piece);
    if (GV_UNLIKELY(!is_own(timeline, timeline->epoch, piece)))
        timeline->failed |= !carry(timeline, piece);
    if (piece->doing == GV_DOING_RUNNING && piece->task && piece->task->tid)
        timeline->failed |= !add_run(timeline, piece);
}

bool gv_timeline_init(struct gv_timeline *timeline, struct gv_model *model, int fd,
                      struct gv_allowance budget)
{
    *timeline = (struct gv_timeline){
        .model = model,
        .fd = fd,
        .whole.kinds = {{.budget = budget.cpus}, {.budget = budget.threads}},
        .crowds = {model->start_time},
        .horizon = model->start_time,
        .cache = {budget.epochs, free_detail},
    };
    return gv_tracer_init(&timeline->tracer, model, model->start_time, take_piece, timeline);
}

void gv_timeline_clear(struct gv_timeline *timeline)
{
    gv_tracer_clear(&timeline->tracer);
    gv_sketch_clear(&timeline->whole);
    gv_sketch_clear(&timeline->tail_sketch);
    gv_crowds_clear(&timeline->crowds);
    gv_epoch_cache_clear(&timeline->cache);
    GV_EACH (epoch, &timeline->epochs) {
        GV_RELEASE(&epoch->carried.list);
        GV_RELEASE(&epoch->first_switches);
    }
    GV_RELEASE(&timeline->epochs);
    GV_RELEASE(&timeline->threads);
    GV_RELEASE(&timeline->tail.list);
}

bool gv_timeline_add(struct gv_timeline *timeline, const struct gv_event *event)
{
    const struct gv_model *model = timeline->model;
    while (timeline->epoch + 1 < model->epochs.count &&
           event->time > model->epochs.items[timeline->epoch + 1].time)
        timeline->epoch++;
    if (!GV_EXTEND(&timeline->epochs, model->epochs.count))
        return false;
    if (event->is_switch && event->cpu != GV_NO_CPU &&
        GV_UNLIKELY(!first_switch(timeline, timeline->epoch, event->cpu))) {
        struct gv_timeline_epoch *epoch = &timeline->epochs.items[timeline->epoch];
        if (!GV_EXTEND(&epoch->first_switches, (size_t)event->cpu + 1))
            return false;
        epoch->first_switches.items[event->cpu] = event->time;
    }
    return gv_tracer_add(&timeline->tracer, event) && !timeline->failed && !timeline->whole.failed;
}

static void take_tail(void *context, const struct gv_piece *piece)
{
    struct gv_timeline *timeline = context;
    timeline->failed |= !GV_PUSH(&timeline->tail.list, *piece);
    gv_sketch_add(&timeline->tail_sketch, piece);
}

bool gv_timeline_reach(struct gv_timeline *timeline, uint64_t horizon)
{
    timeline->horizon = GV_MAX(timeline->horizon, horizon);
    timeline->tail.list.count = 0;
    gv_sketch_clear(&timeline->tail_sketch);
    return GV_EXTEND(&timeline->epochs, timeline->model->epochs.count) &&
           gv_tracer_peek(&timeline->tracer, timeline->horizon, take_tail, timeline) &&
           gv_sketch_settle(&timeline->whole) && gv_sketch_settle(&timeline->tail_sketch) &&
           !timeline->failed;
}

static void take_detail(void *context, const struct gv_piece *piece)
{
    struct detail *detail = context;
    if (is_own(detail->timeline, detail->epoch, piece))
        gv_sketch_add(&detail->sketch, piece);
}

/* Lanes take pieces in order: so those from before the epoch's own, or those from after. */
static void add_carried(struct detail *detail, bool early)
{
    GV_EACH (piece, &detail->timeline->epochs.items[detail->epoch].carried.list)
        if (early != is_own(detail->timeline, detail->epoch, piece))
            gv_sketch_add(&detail->sketch, piece);
}

static int read_epoch(struct gv_timeline *timeline, size_t epoch, struct detail *detail,
                      struct gv_error *error)
{
    add_carried(detail, true);
    GV_SCOPED(gv_seeker_clear) struct gv_seeker seeker;
    GV_SCOPED(gv_tracer_clear) struct gv_tracer tracer = {0};
    if (gv_seeker_init(&seeker, timeline->model, timeline->fd, epoch, error) < 0)
        return -1;
    bool fine = gv_tracer_init(&tracer, timeline->model, detail->start, take_detail, detail);
    uint64_t limit = gv_timeline_epoch_limit(timeline, epoch);
    int result = 0;
    for (struct gv_event event;
         fine && (result = gv_seeker_next(&seeker, &event, error)) > 0 && event.time <= limit;)
        fine = gv_tracer_add(&tracer, &event);
    add_carried(detail, false);
    return fine && gv_sketch_settle(&detail->sketch) ? result : gv_fail_memory(error);
}

/* `*found` is NULL if there is no time to read it. */
static int find_detail(struct gv_timeline *timeline, size_t epoch, struct gv_effort *effort,
                       const struct gv_sketch **found, struct gv_error *error)
{
    struct detail wanted = {.timeline = timeline,
                            .epoch = epoch,
                            .start = gv_timeline_epoch_start(timeline, epoch),
                            .end = gv_timeline_epoch_end(timeline, epoch),
                            .carried = timeline->epochs.items[epoch].carried.list.count};
    struct detail *detail = gv_epoch_cache_get(&timeline->cache, epoch);
    bool fresh = detail && detail->end == wanted.end && detail->carried == wanted.carried;
    *found = fresh ? &detail->sketch : NULL;
    if (fresh)
        return 0;
    effort->rough = effort->rough || (effort->epochs_read && gv_now() > effort->deadline);
    if (effort->rough)
        return 0;
    effort->epochs_read++;
    detail = malloc(sizeof(*detail));
    if (!detail)
        return gv_fail_memory(error);
    *detail = wanted;
    if (read_epoch(timeline, epoch, detail, error) < 0) {
        free_detail(detail);
        return -1;
    }
    size_t size = gv_sketch_size(&detail->sketch);
    timeline->largest_sketch = GV_MAX(timeline->largest_sketch, size);
    if (!gv_epoch_cache_put(&timeline->cache, epoch, detail, size))
        return gv_fail_memory(error);
    *found = &detail->sketch;
    return 0;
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
                      size_t most_epochs, struct gv_raster *raster, struct gv_effort *effort,
                      struct gv_error *error)
{
    const struct gv_lane *lane = gv_sketch_lane(&timeline->whole, kind, id);
    size_t first = 0, count = 0;
    if (lane && (double)lane->grain * raster->scale > SHARP_PIXELS &&
        timeline->model->epochs.count) {
        first = gv_epoch_at(timeline->model, raster->window.from + 1);
        count = gv_epoch_at(timeline->model, raster->window.to) + 1 - first;
    }
    /* More than the cache holds would be read again for every lane. */
    size_t fitting = GV_MAX(timeline->cache.budget / (timeline->largest_sketch + 1), 1);
    if (!count || count > GV_MIN(GV_MIN(most_epochs, MOST_EPOCHS), fitting)) {
        paint(&timeline->whole, kind, id, raster, 0, UINT64_MAX);
        count = 0;
    }
    for (size_t epoch = first; epoch < first + count; epoch++) {
        const struct gv_sketch *sketch;
        if (find_detail(timeline, epoch, effort, &sketch, error) < 0)
            return -1;
        paint(sketch ?: &timeline->whole, kind, id, raster,
              gv_timeline_epoch_start(timeline, epoch), gv_timeline_epoch_end(timeline, epoch));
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
        else if (gv_timeline_paint(timeline, GV_LANE_THREAD, index, MOST_EPOCHS_FOR_PROCESS, raster,
                                   effort, error) < 0)
            return -1;
    }
    return 0;
}
