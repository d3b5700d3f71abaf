#include "tools/model/event.h"

#include "protocol/perf_record.h"

struct gv_bytes gv_event_bytes(const struct gv_event *event, enum gv_field field)
{
    const struct tep_format_field *format = event->type->fields[field];
    return format ? gv_field_bytes(format, event->sample->raw) : (struct gv_bytes){0};
}

uint64_t gv_event_number(const struct gv_event *event, enum gv_field field)
{
    return gv_field_number(gv_event_bytes(event, field), false);
}

enum gv_context gv_event_context(const struct gv_event *event)
{
    return gv_context_of_flags(gv_event_number(event, GV_FIELD_FLAGS));
}

void gv_resolver_clear(struct gv_resolver *resolver)
{
    GV_RELEASE(&resolver->running);
}

static inline struct gv_task *find_raw(struct gv_model *model, const uint8_t *tid, uint64_t time)
{
    return gv_tasks_find(&model->tasks, (int32_t)gv_load_u32(tid), time,
                         model->summary->pid_namespace);
}

struct gv_task *gv_model_raw_task(struct gv_model *model, int32_t tid, uint64_t time)
{
    return gv_task_real(gv_tasks_find(&model->tasks, tid, time, model->summary->pid_namespace),
                        time);
}

/* Perf's own ids are -1 for a task that is reaped, and 0 for one outside our PID namespace. */
static struct gv_task *find_by_ids(struct gv_model *model, int32_t pid, int32_t tid, uint64_t time)
{
    if (tid < 0 || (tid == 0 && model->summary->pid_namespace))
        return NULL;
    struct gv_task *task = gv_tasks_find(&model->tasks, tid, time, false);
    if (!task->process && pid > 0)
        gv_tasks_infer(&model->tasks, &(struct gv_inference){.kind = GV_INFERRED_PROCESS,
                                                             .task = task->index,
                                                             .id = pid,
                                                             .time = time});
    return task;
}

static bool is_exiting(const struct gv_task *task, uint64_t time)
{
    return task && task->exit && task->exit <= time &&
           (!task->last_switch || time <= task->last_switch);
}

/* Linux 4.9 gives a reaped task the ids 0, like the idle task, where later kernels give it -1. */
static bool is_reaped(const struct gv_sample *sample, struct gv_task *running)
{
    return sample->tid < 0 ||
           (sample->tid == 0 && is_exiting(gv_task_real(running, sample->time), sample->time));
}

/* Notes that an outermost id is `inner`, or nobody of our namespace. Returns the task of that id.
 */
static struct gv_task *link_inner(struct gv_model *model, struct gv_task *outer,
                                  const struct gv_task *inner, uint64_t time)
{
    if (outer->inner && time <= outer->inner_since)
        return outer;
    if (outer->inner) {
        struct gv_task *known = gv_tasks_find(&model->tasks, outer->tid, time, true);
        outer = known != outer ? known
                               : gv_tasks_infer(&model->tasks,
                                                &(struct gv_inference){.kind = GV_INFERRED_REUSE,
                                                                       .id = outer->tid,
                                                                       .time = time});
    }
    if (inner && !outer->inner)
        gv_tasks_infer(&model->tasks, &(struct gv_inference){.kind = GV_INFERRED_INNER,
                                                             .task = outer->index,
                                                             .id = (int32_t)inner->index,
                                                             .time = time});
    return outer;
}

/* `outer` is who ran by the raw fields or the last switch, or NULL. Where the sample has ids too,
 * they are one task. */
static struct gv_task *identify(struct gv_model *model, const struct gv_event *event,
                                struct gv_task *outer)
{
    const struct gv_sample *sample = event->sample;
    if (!(event->type->message->parts & GV_PART_IDS) || is_reaped(sample, outer))
        return gv_task_real(outer, event->time);
    /* Raw fields need no exit record to tell a reaped task from the idle task. */
    if (sample->tid == 0 && event->type->format && outer && !outer->outside)
        return outer;
    struct gv_task *task = find_by_ids(model, sample->pid, sample->tid, sample->time);
    if (outer && outer->outside && outer->inner != task)
        outer = link_inner(model, outer, task, event->time);
    return task ?: gv_task_real(outer, event->time);
}

static inline void name_if_unknown(struct gv_model *model, struct gv_task *task, uint64_t time,
                                   const uint8_t *comm)
{
    /* No record tells of the renaming of a task outside our namespace. */
    if (task && GV_UNLIKELY(time < task->named_since || task->outside) && task->tid)
        gv_tasks_infer_name(&model->tasks, task, time, comm, GV_COMM_SIZE);
}

static inline void resolve_switch(struct gv_model *model, struct gv_event *event,
                                  struct gv_task **running)
{
    const struct gv_event_type *type = event->type;
    const uint8_t *raw = event->sample->raw.data;
    event->is_switch = true;
    event->state = gv_event_type_state(type, gv_load_u32(raw + type->sched.prev_state));
    event->task = identify(model, event, find_raw(model, raw + type->sched.prev_tid, event->time));
    if (event->task && event->state == GV_STATE_DEAD && !event->task->last_switch)
        event->task->last_switch = event->time;
    *running = find_raw(model, raw + type->sched.next_tid, event->time);
    event->next = gv_task_real(*running, event->time);
    name_if_unknown(model, event->task, event->time, raw + type->sched.prev_comm);
    name_if_unknown(model, event->next, event->time, raw + type->sched.next_comm);
}

/* A whole CPU gives a record for each side of a switch, and the one for the way out says it all.
 * Following a command gives its own ways in and out, with no word of the other side. */
static void resolve_switch_record(struct gv_model *model, struct gv_event *event,
                                  struct gv_task **running)
{
    const struct gv_sample *sample = event->sample;
    bool whole_cpu = sample->raw.size >= 8;
    event->task = identify(model, event, is_reaped(sample, *running) ? *running : NULL);
    if (sample->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        event->is_switch = true;
        event->state =
            sample->misc & GV_PERF_MISC_SWITCH_OUT_PREEMPT ? GV_STATE_RUNNABLE : GV_STATE_SLEEPING;
        if (whole_cpu)
            event->next = find_by_ids(model, (int32_t)gv_load_u32(sample->raw.data),
                                      (int32_t)gv_load_u32(sample->raw.data + 4), event->time);
        *running = event->next;
    } else if (!whole_cpu) {
        event->is_switch = true;
        *running = event->next = GV_TAKE(event->task);
    }
}

static void resolve_target(struct gv_model *model, struct gv_event *event)
{
    event->target =
        gv_model_raw_task(model, (int32_t)gv_event_number(event, GV_FIELD_TID), event->time);
    if (event->role != GV_ROLE_MIGRATION || event->time >= event->target->named_since)
        return;
    struct gv_bytes comm = gv_event_bytes(event, GV_FIELD_COMM);
    if (comm.data)
        gv_tasks_infer_name(&model->tasks, event->target, event->time, comm.data, comm.size);
}

void gv_resolve(struct gv_resolver *resolver, const struct gv_sample *sample,
                struct gv_event *event)
{
    struct gv_model *model = resolver->model;
    const struct gv_event_type *type = &model->types.items[sample->event];
    size_t lane = (uint32_t)(sample->cpu + 1);
    GV_EXTEND(&resolver->running, lane + 1);
    struct gv_task **running = &resolver->running.items[lane];
    bool has_fields = sample->raw.size >= type->least_size;
    *event = (struct gv_event){.time = sample->time,
                               .cpu = sample->cpu,
                               .type = type,
                               .sample = sample,
                               .role = has_fields ? type->role : GV_ROLE_OTHER};
    if (event->role == GV_ROLE_SWITCH)
        resolve_switch(model, event, running);
    else if (event->role == GV_ROLE_SWITCH_RECORD)
        resolve_switch_record(model, event, running);
    else if (type->running_offset >= 0 && has_fields)
        event->task = identify(
            model, event, find_raw(model, sample->raw.data + type->running_offset, event->time));
    else
        event->task = identify(model, event, *running);
    if (event->role == GV_ROLE_WAKEUP || event->role == GV_ROLE_MIGRATION)
        resolve_target(model, event);
    if (event->role == GV_ROLE_WAKEUP)
        event->context = gv_event_context(event);
}

const struct gv_task *gv_event_subject(const struct gv_event *event)
{
    bool way_in = event->type->role == GV_ROLE_SWITCH_RECORD && event->is_switch &&
                  !(event->sample->misc & PERF_RECORD_MISC_SWITCH_OUT);
    return way_in ? event->next : event->task;
}

struct gv_comm gv_event_comm(const struct gv_event *event)
{
    struct gv_comm comm = {0};
    const char *text = event->is_switch && event->type->role == GV_ROLE_SWITCH
                           ? (const char *)event->sample->raw.data + event->type->sched.prev_comm
                           : gv_task_comm(gv_event_subject(event), event->time);
    memcpy(comm.text, text, strnlen(text, GV_COMM_SIZE));
    return comm;
}
