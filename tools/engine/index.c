#include "tools/engine/index.h"

#include "common/search.h"
#include "tools/engine/index_records.h"

/* A checkpoint takes some 20 bytes for each thread, and a capture 1 to 4 for each event. */
#define EVENTS_PER_THREAD 64

void gv_index_clear(struct gv_index *index)
{
    GV_RELEASE(&index->checkpoints);
    GV_RELEASE(&index->epochs);
    GV_RELEASE(&index->lanes);
    gv_buffer_clear(&index->records);
    GV_RELEASE(&index->last_seen);
    index->complete = false;
}

static uint32_t task_number(const struct gv_task *task)
{
    return task ? task->index + 1 : 0;
}

static struct gv_task *task_of(const struct gv_model *model, uint64_t number)
{
    return number ? model->tasks.all.items[number - 1] : NULL;
}

static void keep(struct gv_index *index, struct gv_crossing crossing)
{
    struct gv_checkpoint *last = &GV_LAST(&index->checkpoints);
    last->earliest_crossing = GV_MIN(last->earliest_crossing, crossing.from);
    gv_put_crossing(&index->records, last->latest, &crossing);
}

static void keep_slice(void *context, const struct gv_slice *slice)
{
    keep(context, (struct gv_crossing){.from = slice->from,
                                       .to = slice->to,
                                       .task = task_number(slice->task),
                                       .gap = slice->gap ? slice->gap->index + 1 : 0,
                                       .cpu = slice->cpu,
                                       .kind = slice->broken ? GV_CROSSING_BROKEN_SLICE
                                                             : GV_CROSSING_SLICE});
}

static void keep_interval(void *context, const struct gv_interval *interval)
{
    keep(context, (struct gv_crossing){.from = interval->from,
                                       .to = interval->to,
                                       .task = task_number(interval->task),
                                       .gap = interval->gap ? interval->gap->index + 1 : 0,
                                       .cpu = interval->cpu,
                                       .kind = interval->state});
}

void gv_index_begin(struct gv_index *index, struct gv_subscribers *subscribers)
{
    gv_index_clear(index);
    GV_PUSH(&index->checkpoints,
            (struct gv_checkpoint){.earliest_after = UINT64_MAX, .earliest_crossing = UINT64_MAX});
    GV_SUBSCRIBE(&subscribers->crossing_slices, keep_slice, index);
    GV_SUBSCRIBE(&subscribers->crossing_intervals, keep_interval, index);
}

void gv_index_note_event(struct gv_index *index, const struct gv_event *event)
{
    size_t first = (size_t)(uint32_t)(event->cpu + 1) * GV_ROLES;
    GV_EXTEND(&index->last_seen, first + GV_ROLES);
    index->last_seen.items[first + event->role] = index->checkpoints.count;
}

void gv_index_note_late_event(struct gv_index *index, uint64_t time)
{
    struct gv_checkpoint *last = &GV_LAST(&index->checkpoints);
    last->earliest_after = GV_MIN(last->earliest_after, time);
}

/* The model knows when a task died, so a checkpoint leaves out those that were not seen since. */
static struct gv_thread_states dead_thread(const struct gv_task *task)
{
    return (struct gv_thread_states){.since = task->last_switch, .dead = true};
}

static void save_lanes(struct gv_index *index, const struct gv_resolver *resolver,
                       const struct gv_slicer *slicer)
{
    for (size_t lane = 0; lane < GV_MAX(resolver->running.count, slicer->cpus.count + 1); lane++) {
        struct gv_slicer_cpu cpu = lane - 1 < slicer->cpus.count ? slicer->cpus.items[lane - 1]
                                                                 : (struct gv_slicer_cpu){0};
        const struct gv_task *running =
            lane < resolver->running.count ? resolver->running.items[lane] : NULL;
        GV_PUSH(&index->lanes, (struct gv_saved_lane){.since = cpu.since,
                                                      .running = task_number(running),
                                                      .task = task_number(cpu.task),
                                                      .switched_in = cpu.switched_in});
    }
}

static void save_threads(struct gv_index *index, uint64_t time, const struct gv_states *states)
{
    for (size_t i = 0, next = 0; i < states->threads.count; i++) {
        const struct gv_thread_states *thread = &states->threads.items[i];
        const struct gv_task *task = states->slicer.model->tasks.all.items[i];
        bool implied = thread->dead && thread->since == task->last_switch &&
                       thread->state == GV_THREAD_UNKNOWN;
        if (!thread->since || implied)
            continue;
        gv_put_thread(&index->records, time, i - next, thread);
        next = i + 1;
    }
}

bool gv_index_offer(struct gv_index *index, struct gv_checkpoint place,
                    const struct gv_resolver *resolver, const struct gv_states *states)
{
    const struct gv_checkpoint *last = &GV_LAST(&index->checkpoints);
    if (place.epoch <= last->epoch ||
        place.events - last->events <= EVENTS_PER_THREAD * states->threads.count)
        return false;
    place.earliest_after = place.earliest_crossing = UINT64_MAX;
    place.first_lane = index->lanes.count;
    place.threads = index->records.size;
    for (size_t role = 0; role < GV_ROLES; role++) {
        place.look_back[role] = index->checkpoints.count;
        for (size_t i = role; i < index->last_seen.count; i += GV_ROLES)
            place.look_back[role] = GV_MIN(place.look_back[role], index->last_seen.items[i] - 1);
    }
    save_lanes(index, resolver, &states->slicer);
    save_threads(index, place.latest, states);
    place.crossings = index->records.size;
    GV_PUSH(&index->checkpoints, place);
    return true;
}

void gv_index_drop_checkpoints(struct gv_index *index)
{
    index->checkpoints.count = 1;
    index->lanes.count = index->records.size = 0;
}

size_t gv_index_start(const struct gv_index *index, uint64_t from, uint32_t look_back)
{
    if (!from)
        return 0;
    size_t last = GV_COUNT_UP_TO(&index->checkpoints, latest, from - 1) - 1, start = last;
    for (size_t role = 0; role < GV_ROLES; role++)
        if (look_back >> role & 1)
            start = (size_t)GV_MIN(start, index->checkpoints.items[last].look_back[role]);
    return start;
}

size_t gv_index_stop(const struct gv_index *index, uint64_t to)
{
    size_t stop = 0;
    for (size_t i = index->checkpoints.count; --i && index->checkpoints.items[i].latest >= to &&
                                              index->checkpoints.items[i].earliest_after >= to;)
        stop = i;
    return stop;
}

static struct gv_cursor records_in(const struct gv_index *index, uint64_t first, uint64_t end)
{
    return gv_cursor_over(first < end ? index->records.data + first : NULL,
                          first < end ? (size_t)(end - first) : 0);
}

/* Those that were told between a checkpoint and the next, from a place in the records on. */
static struct gv_cursor crossings_of(const struct gv_index *index, size_t checkpoint, size_t first)
{
    const struct gv_checkpoint *place = &index->checkpoints.items[checkpoint];
    return records_in(index, GV_MAX(first, place->crossings),
                      checkpoint + 1 < index->checkpoints.count ? place[1].threads
                                                                : index->records.size);
}

void gv_index_restore(const struct gv_index *index, size_t checkpoint, struct gv_resolver *resolver,
                      struct gv_states *states)
{
    const struct gv_model *model = resolver->model;
    const struct gv_checkpoint *place = &index->checkpoints.items[checkpoint];
    bool is_last = checkpoint + 1 == index->checkpoints.count;
    for (uint64_t i = place->first_lane; i < (is_last ? index->lanes.count : place[1].first_lane);
         i++) {
        const struct gv_saved_lane *lane = &index->lanes.items[i];
        GV_PUSH(&resolver->running, task_of(model, lane->running));
        if (states && lane->since)
            GV_PUSH(&states->slicer.cpus, (struct gv_slicer_cpu){.since = lane->since,
                                                                 .task = task_of(model, lane->task),
                                                                 .switched_in = lane->switched_in});
    }
    if (!states || !checkpoint)
        return;
    GV_EXTEND(&states->threads, model->tasks.all.count);
    GV_EACH (task, &model->tasks.all)
        if ((*task)->last_switch && (*task)->last_switch <= place->latest && (*task)->tid)
            states->threads.items[(*task)->index] = dead_thread(*task);
    struct gv_cursor cursor = records_in(index, place->threads, place->crossings);
    for (size_t i = 0; gv_cursor_left(&cursor); i++) {
        struct gv_thread_states thread;
        i += gv_take_thread(&cursor, place->latest, model, &thread);
        if (cursor.failed || i >= states->threads.count)
            return;
        states->threads.items[i] = thread;
    }
}

static void tell_crossing(const struct gv_crossing *crossing, const struct gv_model *model,
                          struct gv_subscribers *to)
{
    struct gv_task *task = task_of(model, crossing->task);
    const struct gv_gap *gap = crossing->gap ? model->gaps.items[crossing->gap - 1] : NULL;
    if (crossing->kind >= GV_CROSSING_SLICE)
        gv_publish_slice(to,
                         (struct gv_slice){.cpu = crossing->cpu,
                                           .from = crossing->from,
                                           .to = crossing->to,
                                           .task = task,
                                           .gap = gap,
                                           .broken = crossing->kind == GV_CROSSING_BROKEN_SLICE});
    else
        gv_publish_interval(to, (struct gv_interval){.task = task,
                                                     .from = crossing->from,
                                                     .to = crossing->to,
                                                     .state = crossing->kind,
                                                     .cpu = crossing->cpu,
                                                     .gap = gap});
}

void gv_index_tell_crossings(const struct gv_index *index, size_t checkpoint, uint64_t before,
                             const struct gv_model *model, struct gv_subscribers *to)
{
    for (size_t i = checkpoint; i < index->checkpoints.count; i++) {
        const struct gv_checkpoint *place = &index->checkpoints.items[i];
        struct gv_cursor cursor = crossings_of(index, i, 0);
        while (place->earliest_crossing < before && gv_cursor_left(&cursor)) {
            struct gv_crossing crossing = gv_take_crossing(&cursor, place->latest);
            if (crossing.from < before && gv_crossing_fits(&crossing, model))
                tell_crossing(&crossing, model, to);
        }
    }
}

bool gv_index_has_crossing(const struct gv_index *index, size_t *mark, uint64_t before)
{
    size_t after = GV_COUNT_UP_TO(&index->checkpoints, threads, *mark);
    for (size_t i = after - !!after; i < index->checkpoints.count; i++) {
        const struct gv_checkpoint *place = &index->checkpoints.items[i];
        struct gv_cursor cursor = crossings_of(index, i, *mark);
        while (place->earliest_crossing < before && gv_cursor_left(&cursor))
            if (gv_take_crossing(&cursor, place->latest).from < before)
                return true;
    }
    *mark = gv_index_mark(index);
    return false;
}
