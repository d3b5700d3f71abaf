#include "tools/engine/forget.h"

#include "protocol/message.h"

/* A wait that is older has an end that was missed. */
#define LONGEST_WAIT (600 * GV_SECOND)

void gv_forgetter_clear(struct gv_forgetter *forgetter)
{
    gv_arena_clear(&forgetter->opening);
    GV_RELEASE(&forgetter->kept);
}

size_t gv_model_footprint(const struct gv_model *model)
{
    return model->arena.size + model->tasks.arena.size +
           model->epochs.count * GV_ITEM_SIZE(&model->epochs) +
           model->tasks.all.count * sizeof(struct gv_map_slot) +
           model->tasks.inferences.count * sizeof(struct gv_inference);
}

/* Its later names, and the one that it has at `time`. */
static void keep_names(struct gv_tasks *tasks, struct gv_task *task, uint64_t time)
{
    for (struct gv_task_name **place = &task->name; *place; place = &(*place)->earlier) {
        *place = gv_arena_copy(&tasks->arena, *place, sizeof(**place));
        (*place)->comm = gv_tasks_keep(tasks, (*place)->comm, strlen((*place)->comm));
        if ((*place)->time <= time)
            (*place)->earlier = NULL;
    }
}

/* Returns the task's new self; NULL for NULL. */
static struct gv_task *keep_task(struct gv_forgetter *forgetter, const struct gv_task *task)
{
    struct gv_tasks *tasks = &forgetter->model->tasks;
    if (!task || forgetter->kept.items[task->index])
        return task ? forgetter->kept.items[task->index] : NULL;
    struct gv_task *copy = forgetter->kept.items[task->index] =
        gv_arena_copy(&tasks->arena, task, sizeof(*task));
    copy->index = (uint32_t)tasks->all.count;
    GV_PUSH(&tasks->all, copy);
    copy->process = NULL;
    copy->inner = keep_task(forgetter, task->inner);
    keep_names(tasks, copy, forgetter->time);
    return copy;
}

static bool is_waiting(const struct gv_thread_states *thread, const struct gv_task *task,
                       uint64_t time)
{
    return thread->woken && thread->woken + LONGEST_WAIT > time &&
           !(task->exit && task->exit < time);
}

static void keep_states(struct gv_forgetter *forgetter, struct gv_states *states)
{
    GV_EACH (cpu, &states->slicer.cpus)
        cpu->task = keep_task(forgetter, cpu->task);
    __typeof__(states->threads) kept = {0};
    for (size_t i = 0; i < states->threads.count; i++) {
        const struct gv_task *old = forgetter->old.all.items[i];
        const struct gv_task *task = is_waiting(&states->threads.items[i], old, forgetter->time)
                                         ? keep_task(forgetter, old)
                                         : forgetter->kept.items[i];
        if (!task)
            continue;
        GV_EXTEND(&kept, (size_t)task->index + 1);
        kept.items[task->index] = states->threads.items[i];
        kept.items[task->index].waker = 0;
    }
    GV_RELEASE(&states->threads);
    states->threads = kept;
    states->slicer.from = forgetter->time;
}

static bool has_news(const struct gv_task *task, uint64_t time)
{
    return task->birth > time || task->exit > time || (task->name && task->name->time > time);
}

static void keep_tasks(struct gv_forgetter *forgetter, struct gv_query *query)
{
    struct gv_tasks *tasks = &forgetter->model->tasks;
    forgetter->old = *tasks;
    *tasks = (struct gv_tasks){0};
    forgetter->kept.count = 0;
    GV_EXTEND(&forgetter->kept, forgetter->old.all.count);
    keep_states(forgetter, &query->states);
    GV_EACH_OPEN (struct gv_open_span, open, &query->spans.open)
        open->span.task = keep_task(forgetter, open->span.task);
    GV_EACH (running, &query->resolver.running)
        *running = keep_task(forgetter, *running);
    GV_EACH (task, &forgetter->old.all)
        if (has_news(*task, forgetter->time))
            keep_task(forgetter, *task);
    /* In their old order, in which the last to have an id mostly comes last. */
    GV_EACH (item, &forgetter->kept) {
        struct gv_task *task = *item;
        if (!task)
            continue;
        bool outer =
            task->outside || (forgetter->model->summary->pid_namespace && gv_task_is_idle(task));
        struct gv_task *latest = gv_tasks_latest(tasks, task->tid, outer), **link = &latest;
        while (*link && (*link)->birth > task->birth)
            link = &(*link)->earlier;
        task->earlier = *link;
        *link = task;
        gv_tasks_set_latest(tasks, latest, outer);
    }
    gv_tasks_clear(&forgetter->old);
}

static void keep_gaps(struct gv_model *model, uint64_t time)
{
    struct gv_arena *arena = &model->arena;
    uint32_t kept = 0;
    model->open_gaps.count = 0;
    GV_EACH (item, &model->gaps) {
        if ((*item)->to <= time)
            continue;
        struct gv_gap *gap = gv_arena_copy(arena, *item, sizeof(**item));
        gap->detail = gv_arena_string(arena, gap->detail);
        gap->events = gv_arena_copy(arena, gap->events, gap->event_count * sizeof(*gap->events));
        gap->index = kept;
        if (gap->to == GV_STILL_OPEN)
            GV_PUSH(&model->open_gaps, gap);
        model->gaps.items[kept++] = gap;
    }
    model->gaps.count = kept;
}

static void keep_epochs(struct gv_model *model, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (epoch, &model->epochs) {
        if (epoch->time < time)
            continue;
        epoch->running = gv_arena_copy(&model->arena, epoch->running,
                                       epoch->running_count * sizeof(*epoch->running));
        model->epochs.items[kept++] = *epoch;
    }
    model->epochs.count = kept;
}

static void keep_descriptions(struct gv_model *model, struct gv_cpu *cpu, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (description, &cpu->descriptions) {
        if (description != &GV_LAST(&cpu->descriptions) && description[1].time <= time)
            continue;
        description->cpu = gv_message_copy(&description->cpu->base, &model->arena);
        cpu->descriptions.items[kept++] = *description;
    }
    cpu->descriptions.count = kept;
}

void gv_query_forget(struct gv_query *query, struct gv_forgetter *forgetter)
{
    struct gv_model *model = forgetter->model = query->model;
    uint64_t time = forgetter->time = query->horizon;
    /* This also gives up each wait that has a gap in it, while the gap is still known. */
    gv_query_flush(query, time);
    gv_spans_pass_gaps(&query->spans, time);
    query->spans.gaps_ahead.count = query->spans.gaps_around.count = 0;
    keep_tasks(forgetter, query);

    GV_SCOPED(gv_arena_clear) struct gv_arena passed = {0};
    *(forgetter->opening.size ? &passed : &forgetter->opening) = model->arena;
    model->arena = (struct gv_arena){0};
    model->names.count = model->clocks.count = model->firings.count = 0;
    keep_gaps(model, time);
    keep_epochs(model, time);
    keep_descriptions(model, &model->board, time);
    GV_EACH (cpu, &model->cpus)
        keep_descriptions(model, cpu, time);
    if (model->end)
        model->end = gv_message_copy(&model->end->base, &model->arena);
    gv_states_forget_gaps(&query->states);
    gv_gap_queue_clear(&query->gaps);
}
