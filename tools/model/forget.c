#include "tools/model/forget.h"

#include "protocol/message.h"

void gv_forgetter_clear(struct gv_forgetter *forgetter)
{
    gv_arena_clear(&forgetter->opening);
    gv_tasks_clear(&forgetter->old);
    GV_RELEASE(&forgetter->kept);
}

size_t gv_model_footprint(const struct gv_model *model)
{
    return model->arena.size + model->tasks.arena.size +
           model->epochs.count * GV_ITEM_SIZE(&model->epochs) +
           model->tasks.all.count * sizeof(struct gv_map_slot);
}

void gv_forgetter_begin(struct gv_forgetter *forgetter, struct gv_source *source, uint64_t time)
{
    forgetter->source = source;
    forgetter->time = time;
    forgetter->old = source->model.tasks;
    forgetter->kept.count = 0;
    source->model.tasks =
        (struct gv_tasks){.failed = !GV_EXTEND(&forgetter->kept, forgetter->old.all.count)};
}

/* Its later names, and the one that it has at `time`. */
static void keep_names(struct gv_tasks *tasks, struct gv_task *task, uint64_t time)
{
    for (struct gv_task_name **place = &task->name; *place; place = &(*place)->earlier) {
        *place = gv_arena_copy(&tasks->arena, *place, sizeof(**place));
        tasks->failed |= !*place;
        if (!*place)
            return;
        if ((*place)->time <= time)
            (*place)->earlier = NULL;
    }
}

struct gv_task *gv_forgetter_keep(struct gv_forgetter *forgetter, const struct gv_task *task)
{
    struct gv_tasks *tasks = &forgetter->source->model.tasks;
    if (!task || tasks->failed)
        return NULL;
    if (forgetter->kept.items[task->index])
        return forgetter->kept.items[task->index];
    struct gv_task *copy = gv_arena_copy(&tasks->arena, task, sizeof(*task));
    if (!copy || !GV_PUSH(&tasks->all, copy)) {
        tasks->failed = true;
        return NULL;
    }
    forgetter->kept.items[task->index] = copy;
    copy->index = (uint32_t)tasks->all.count - 1;
    copy->process = NULL;
    copy->inner = gv_forgetter_keep(forgetter, task->inner);
    keep_names(tasks, copy, forgetter->time);
    return copy;
}

static bool has_news(const struct gv_task *task, uint64_t time)
{
    return task->birth > time || task->exit > time || (task->name && task->name->time > time);
}

static bool enter_tasks(struct gv_forgetter *forgetter)
{
    struct gv_tasks *tasks = &forgetter->source->model.tasks;
    GV_EACH (running, &forgetter->source->resolver.running)
        *running = gv_forgetter_keep(forgetter, *running);
    GV_EACH (task, &forgetter->old.all)
        if (has_news(*task, forgetter->time))
            gv_forgetter_keep(forgetter, *task);

    /* In their old order, in which the last to have an id comes last. */
    bool in_namespace = forgetter->source->model.summary->pid_namespace;
    GV_EACH (item, &forgetter->kept) {
        struct gv_task *task = *item;
        if (!task)
            continue;
        bool outer = task->outside || (in_namespace && gv_task_is_idle(task));
        struct gv_map *map = outer ? &tasks->by_outer_tid : &tasks->by_tid;
        task->earlier = gv_map_get(map, (uint32_t)task->tid);
        tasks->failed |= !gv_map_put(map, (uint32_t)task->tid, task);
    }
    return !tasks->failed;
}

static bool keep_gaps(struct gv_model *model, struct gv_loader *loader, uint64_t time)
{
    struct gv_arena *arena = &model->arena;
    size_t kept = 0;
    model->open_gaps.count = 0;
    GV_EACH (item, &model->gaps) {
        bool is_damage = *item == loader->damage;
        if ((*item)->to <= time && !is_damage)
            continue;
        struct gv_gap *gap = gv_arena_copy(arena, *item, sizeof(**item));
        if (!gap)
            return false;
        gap->detail = gv_arena_string(arena, gap->detail);
        gap->events = gv_arena_copy(arena, gap->events, gap->event_count * sizeof(*gap->events));
        if (!gap->detail || !gap->events ||
            (gap->to == GV_STILL_OPEN && !GV_PUSH(&model->open_gaps, gap)))
            return false;
        loader->damage = is_damage ? gap : loader->damage;
        model->gaps.items[kept++] = gap;
    }
    model->gaps.count = kept;
    return true;
}

static bool keep_epochs(struct gv_model *model, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (epoch, &model->epochs) {
        if (epoch->time < time)
            continue;
        epoch->running = gv_arena_copy(&model->arena, epoch->running,
                                       epoch->running_count * sizeof(*epoch->running));
        if (!epoch->running)
            return false;
        model->epochs.items[kept++] = *epoch;
    }
    model->epochs.count = kept;
    return true;
}

static bool keep_descriptions(struct gv_model *model, struct gv_cpu *cpu, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (description, &cpu->descriptions) {
        if (description != &GV_LAST(&cpu->descriptions) && description[1].time <= time)
            continue;
        description->cpu = gv_message_copy(&description->cpu->base, &model->arena);
        if (!description->cpu)
            return false;
        cpu->descriptions.items[kept++] = *description;
    }
    cpu->descriptions.count = kept;
    return true;
}

int gv_forgetter_end(struct gv_forgetter *forgetter, struct gv_error *error)
{
    struct gv_model *model = &forgetter->source->model;
    uint64_t time = forgetter->time;
    bool done = enter_tasks(forgetter);
    gv_tasks_clear(&forgetter->old);

    GV_SCOPED(gv_arena_clear) struct gv_arena passed = {0};
    *(forgetter->opening.size ? &passed : &forgetter->opening) = model->arena;
    model->arena = (struct gv_arena){0};
    model->names.count = model->clocks.count = model->firings.count = 0;
    done = done && keep_gaps(model, &forgetter->source->loader, time) && keep_epochs(model, time) &&
           keep_descriptions(model, &model->board, time);
    GV_EACH (cpu, &model->cpus)
        done = done && keep_descriptions(model, cpu, time);
    if (done && model->end)
        done = (model->end = gv_message_copy(&model->end->base, &model->arena)) != NULL;
    return done ? 0 : gv_fail_memory(error);
}
