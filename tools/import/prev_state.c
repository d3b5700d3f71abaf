#include "tools/import/prev_state.h"

enum {
    /* A running task and a zombie, as a shifted kernel records them. */
    SHIFTED_RUNNING = 0x01,
    SHIFTED_ZOMBIE = 0x40,
    /* The priority of a workqueue's rescuer, which is named after its workqueue. */
    RESCUER_PRIORITY = 100,
};

/* Returns the task that leaves the CPU, or NULL if no side-band record is known to tell of it. */
static const struct gv_task *outgoing(const struct gv_model *model,
                                      const struct gv_event_type *type,
                                      const struct gv_sample *sample)
{
    uint32_t tid = gv_load_u32(sample->raw.data + type->sched.prev_tid);
    const struct gv_task *task =
        model->summary->pid_namespace ? NULL : gv_tasks_latest(&model->tasks, (int32_t)tid, false);
    while (task && task->birth > sample->time)
        task = task->earlier;
    return task;
}

/* The idle task never sleeps, and a task that has exited is not parked. */
static bool proves_shift(const struct gv_model *model, const struct gv_event_type *type,
                         const struct gv_sample *sample, uint32_t state)
{
    if (state == SHIFTED_RUNNING)
        return gv_load_u32(sample->raw.data + type->sched.prev_tid) == 0;
    const struct gv_task *task = state == SHIFTED_ZOMBIE ? outgoing(model, type, sample) : NULL;
    return task && task->exit && task->exit <= sample->time;
}

static Gv__StateEncoding examine(const struct gv_model *model, const struct gv_event_type *type,
                                 const struct gv_merge *merge)
{
    bool shifted = false;
    GV_EACH (run, &merge->heap) {
        for (const struct gv_entry *entry = run->next;
             !run->block->states_examined && entry < run->end; entry++) {
            struct gv_sample_room room;
            if (gv_block_type(run->block, entry->form) != type->index)
                continue;
            const struct gv_sample *sample = gv_block_sample(run->block, entry, &room);
            if (sample->raw.size < type->least_size)
                continue;
            uint32_t state = gv_load_u32(sample->raw.data + type->sched.prev_state);
            /* A shifted kernel sets one bit in every state. */
            if (state == 0)
                return GV__STATE_ENCODING__STATE_FLAGS;
            shifted = shifted || proves_shift(model, type, sample, state);
        }
    }
    return shifted ? GV__STATE_ENCODING__STATE_SHIFTED : GV__STATE_ENCODING__STATE_UNTESTED;
}

static bool may_idle(const struct gv_model *model, const struct gv_event_type *type,
                     const struct gv_sample *sample)
{
    if (gv_comm_may_idle((const char *)sample->raw.data + type->sched.prev_comm))
        return true;
    const struct gv_task *task = outgoing(model, type, sample);
    const struct tep_format_field *priority =
        task && task->kernel ? tep_find_field(type->format, "prev_prio") : NULL;
    return priority &&
           gv_field_number(gv_field_bytes(priority, sample->raw), true) == RESCUER_PRIORITY;
}

static void correct(const struct gv_model *model, const struct gv_event_type *type,
                    const struct gv_merge_run *run)
{
    for (struct gv_entry *entry = run->next; entry < run->end; entry++) {
        if (gv_block_type(run->block, entry->form) != type->index)
            continue;
        const struct gv_sample *sample = gv_block_own_sample(run->block, entry);
        if (sample->raw.size < type->least_size)
            continue;
        /* Each sample has a record of its own, in its batch's memory. */
        uint8_t *field = (uint8_t *)sample->raw.data + type->sched.prev_state;
        uint32_t flags =
            gv_state_flags(type->sched.encoding, gv_load_u32(field), may_idle(model, type, sample));
        memcpy(field, &flags, sizeof(flags));
    }
}

/* The encoding is the kernel's, so one type of switches speaks for all. */
static void decide(struct gv_model *model, struct gv_merge *merge)
{
    Gv__StateEncoding found = GV__STATE_ENCODING__STATE_UNTESTED;
    GV_EACH (type, &model->types)
        if (!found && !type->sched.encoding)
            found = examine(model, type, merge);
    GV_EACH (type, &model->types)
        type->sched.encoding = type->sched.encoding ?: found;
    GV_EACH (run, &merge->heap)
        run->block->states_examined = true;
}

void gv_prev_state_correct(struct gv_model *model, struct gv_merge *merge)
{
    decide(model, merge);
    bool any = false;
    GV_EACH (type, &model->types) {
        if (type->sched.encoding <= GV__STATE_ENCODING__STATE_FLAGS)
            continue;
        any = true;
        GV_EACH (run, &merge->heap)
            if (!run->block->states_corrected)
                correct(model, type, run);
    }
    GV_EACH (run, &merge->heap)
        run->block->states_corrected = any;
}
