#include "tools/engine/index.h"

#include "common/search.h"

/* A checkpoint takes some 70 bytes for each thread, and a capture 1 to 3 for each event. */
#define EVENTS_PER_THREAD 32

void gv_index_clear(struct gv_index *index)
{
    GV_RELEASE(&index->checkpoints);
    GV_RELEASE(&index->epochs);
    GV_RELEASE(&index->lanes);
    GV_RELEASE(&index->threads);
    GV_RELEASE(&index->crossings);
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

static void keep_slice(void *context, const struct gv_slice *slice)
{
    struct gv_index *index = context;
    GV_PUSH(&index->crossings, (struct gv_crossing){.from = slice->from,
                                                    .to = slice->to,
                                                    .task = task_number(slice->task),
                                                    .gap = slice->gap ? slice->gap->index + 1 : 0,
                                                    .cpu = slice->cpu,
                                                    .kind = slice->broken ? GV_CROSSING_BROKEN_SLICE
                                                                          : GV_CROSSING_SLICE});
}

static void keep_interval(void *context, const struct gv_interval *interval)
{
    struct gv_index *index = context;
    GV_PUSH(&index->crossings,
            (struct gv_crossing){.from = interval->from,
                                 .to = interval->to,
                                 .task = task_number(interval->task),
                                 .gap = interval->gap ? interval->gap->index + 1 : 0,
                                 .cpu = interval->cpu,
                                 .kind = interval->state});
}

void gv_index_begin(struct gv_index *index, struct gv_subscribers *subscribers)
{
    gv_index_clear(index);
    GV_PUSH(&index->checkpoints, (struct gv_checkpoint){.earliest_after = UINT64_MAX});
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

bool gv_index_offer(struct gv_index *index, struct gv_checkpoint place,
                    const struct gv_resolver *resolver, const struct gv_states *states)
{
    const struct gv_checkpoint *last = &GV_LAST(&index->checkpoints);
    if (place.epoch <= last->epoch ||
        place.events - last->events <= EVENTS_PER_THREAD * states->threads.count)
        return false;
    place.earliest_after = UINT64_MAX;
    place.first_lane = index->lanes.count;
    place.first_thread = index->threads.count;
    place.first_crossing = index->crossings.count;
    for (size_t role = 0; role < GV_ROLES; role++) {
        place.look_back[role] = index->checkpoints.count;
        for (size_t i = role; i < index->last_seen.count; i += GV_ROLES)
            place.look_back[role] = GV_MIN(place.look_back[role], index->last_seen.items[i] - 1);
    }
    GV_PUSH(&index->checkpoints, place);
    save_lanes(index, resolver, &states->slicer);
    for (size_t i = 0; i < states->threads.count; i++) {
        const struct gv_thread_states *thread = &states->threads.items[i];
        const struct gv_task *task = resolver->model->tasks.all.items[i];
        bool implied = thread->dead && thread->since == task->last_switch &&
                       thread->state == GV_THREAD_UNKNOWN;
        if (thread->since && !implied)
            GV_PUSH(&index->threads,
                    (struct gv_saved_thread){.states = *thread, .task = task_number(task)});
    }
    return true;
}

void gv_index_drop_checkpoints(struct gv_index *index)
{
    index->checkpoints.count = 1;
    index->lanes.count = index->threads.count = index->crossings.count = 0;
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
    for (uint64_t i = place->first_thread;
         i < (is_last ? index->threads.count : place[1].first_thread); i++)
        states->threads.items[index->threads.items[i].task - 1] = index->threads.items[i].states;
}

void gv_index_tell_crossings(const struct gv_index *index, size_t checkpoint, uint64_t before,
                             const struct gv_model *model, struct gv_subscribers *to)
{
    for (uint64_t i = index->checkpoints.items[checkpoint].first_crossing;
         i < index->crossings.count; i++) {
        const struct gv_crossing *crossing = &index->crossings.items[i];
        if (crossing->from >= before)
            continue;
        struct gv_task *task = task_of(model, crossing->task);
        const struct gv_gap *gap = crossing->gap ? model->gaps.items[crossing->gap - 1] : NULL;
        if (crossing->kind >= GV_CROSSING_SLICE)
            gv_publish_slice(
                to, (struct gv_slice){.cpu = crossing->cpu,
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
}
