#include "tools/ui/summary/tracer.h"

struct gv_tracer_thread {
    uint64_t since; /* of its wait, or 0 */
    enum gv_doing doing;
    bool on_cpu;
};

int gv_woken_offset(const struct gv_event_type *type)
{
    bool wakes = !strcmp(type->name, "sched:sched_waking") ||
                 !strcmp(type->name, "sched:sched_wakeup") ||
                 !strcmp(type->name, "sched:sched_wakeup_new");
    const struct tep_format_field *field =
        wakes && type->format ? tep_find_field(type->format, "pid") : NULL;
    return field && field->size == sizeof(int32_t) ? field->offset : -1;
}

struct gv_task *gv_event_woken(struct gv_model *model, const struct gv_event *event, int offset)
{
    struct gv_bytes raw = event->sample->raw;
    if (offset < 0 || raw.size < (size_t)offset + sizeof(int32_t))
        return NULL;
    return gv_model_raw_task(model, (int32_t)gv_load_u32(raw.data + offset), event->time);
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct gv_tracer *tracer = context;
    tracer->take(tracer->context,
                 &(struct gv_piece){slice->from, slice->to, slice->task, slice->cpu});
}

bool gv_tracer_init(struct gv_tracer *tracer, struct gv_model *model, uint64_t from,
                    void (*take)(void *context, const struct gv_piece *piece), void *context)
{
    *tracer = (struct gv_tracer){{model, from, take_slice, tracer}, take, context};
    GV_EACH (type, &model->types)
        if (!GV_PUSH(&tracer->woken_offsets, gv_woken_offset(type)))
            return false;
    return true;
}

void gv_tracer_clear(struct gv_tracer *tracer)
{
    gv_slicer_clear(&tracer->slicer);
    GV_RELEASE(&tracer->threads);
    GV_RELEASE(&tracer->woken_offsets);
}

static inline void change(struct gv_tracer *tracer, struct gv_task *task, uint64_t time,
                          struct gv_tracer_thread next)
{
    struct gv_tracer_thread *thread = &tracer->threads.items[task->index];
    if (thread->since && thread->since < time)
        tracer->take(tracer->context,
                     &(struct gv_piece){thread->since, time, task, 0, thread->doing});
    *thread = next;
}

static void take_wakeup(struct gv_tracer *tracer, struct gv_task *task, uint64_t time)
{
    const struct gv_tracer_thread *thread = &tracer->threads.items[task->index];
    if (!thread->on_cpu && !(thread->since && thread->doing == GV_DOING_RUNNABLE))
        change(tracer, task, time, (struct gv_tracer_thread){time, GV_DOING_RUNNABLE});
}

bool gv_tracer_add(struct gv_tracer *tracer, const struct gv_event *event)
{
    struct gv_model *model = tracer->slicer.model;
    struct gv_task *woken =
        event->is_switch
            ? NULL
            : gv_event_woken(model, event, tracer->woken_offsets.items[event->type->index]);
    if (!gv_slicer_add(&tracer->slicer, event) ||
        !GV_EXTEND(&tracer->threads, model->tasks.all.count))
        return false;
    if (woken && woken->tid)
        take_wakeup(tracer, woken, event->time);
    if (!event->is_switch)
        return true;
    if (event->task && event->task->tid) {
        bool runnable = event->state == GV_STATE_RUNNABLE;
        bool waits = runnable || event->state == GV_STATE_UNINTERRUPTIBLE;
        tracer->threads.items[event->task->index] = (struct gv_tracer_thread){
            waits ? event->time : 0, runnable ? GV_DOING_RUNNABLE : GV_DOING_BLOCKED};
    }
    if (event->next && event->next->tid)
        change(tracer, event->next, event->time, (struct gv_tracer_thread){.on_cpu = true});
    return true;
}

bool gv_tracer_peek(const struct gv_tracer *tracer, uint64_t time,
                    void (*take)(void *context, const struct gv_piece *piece), void *context)
{
    const struct gv_slicer *slicer = &tracer->slicer;
    GV_SCOPED(gv_tracer_clear)
    struct gv_tracer twin = {
        {slicer->model, slicer->from, take_slice, &twin, .gaps_seen = slicer->gaps_seen},
        take,
        context};
    GV_EACH (cpu, &slicer->cpus) {
        if (!GV_PUSH(&twin.slicer.cpus,
                     (struct gv_slicer_cpu){cpu->since, cpu->task, cpu->switched_in}))
            return false;
        GV_EACH (gap, &cpu->gaps)
            if (!GV_PUSH(&GV_LAST(&twin.slicer.cpus).gaps, *gap))
                return false;
    }
    if (!gv_slicer_flush(&twin.slicer, time))
        return false;
    for (size_t i = 0; i < tracer->threads.count; i++) {
        const struct gv_tracer_thread *thread = &tracer->threads.items[i];
        struct gv_task *task = slicer->model->tasks.all.items[i];
        /* Its last switch may have been lost. */
        uint64_t to = thread->since && task->exit ? GV_MIN(task->exit, time) : time;
        if (thread->since && thread->since < to)
            take(context, &(struct gv_piece){thread->since, to, task, 0, thread->doing});
    }
    return true;
}
