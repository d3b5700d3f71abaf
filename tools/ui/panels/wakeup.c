/* How the slice of `task` that fills the range came to begin, and why it ended. */
#include "tools/ui/panels/panel.h"

enum {
    /* Of common_flags, which lies at this offset in every raw record. */
    FLAGS_OFFSET = 2,
    IN_HARD_INTERRUPT = 0x08,
    IN_SOFT_INTERRUPT = 0x10,
};

struct state {
    const struct gv_task *task;
    GV_VECTOR(int) woken_offsets; /* by event type */
    bool has_wakeups;

    /* The last wakeup or preemption since the task last ran; at time 0 if there was none. */
    struct gv_event cause;
    uint8_t flags;
    const char *ending;
};

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct state *state = inquiry->state;
    const struct gv_model *model = &inquiry->session->model;
    size_t index = (size_t)gv_inquiry_number(inquiry, "task");
    if (index >= model->tasks.all.count)
        return gv_fail_usage(error, "there is no such task");
    state->task = model->tasks.all.items[index];
    GV_EACH (type, &model->types) {
        if (!GV_PUSH(&state->woken_offsets, gv_woken_offset(type)))
            return gv_fail_memory(error);
        state->has_wakeups |= GV_LAST(&state->woken_offsets) >= 0;
    }
    /* A wait that began in an earlier epoch is among the pieces that were carried. */
    size_t epoch = inquiry->first_epoch;
    GV_EACH (piece, &inquiry->session->timeline.epochs.items[epoch].carried.list)
        if (piece->task == state->task && piece->to == inquiry->selection.from)
            inquiry->first_epoch = GV_MIN(gv_epoch_at(model, piece->from), epoch);
    return 0;
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    static const char *const endings[] = {
        [GV_STATE_RUNNABLE] = "preempted",
        [GV_STATE_SLEEPING] = "sleeping",
        [GV_STATE_UNINTERRUPTIBLE] = "uninterruptible",
        [GV_STATE_DEAD] = "exited",
    };
    struct state *state = inquiry->state;
    bool leaves = event->is_switch && event->task == state->task;
    if (event->time > inquiry->selection.from) {
        inquiry->enough = leaves || event->time > inquiry->selection.to;
        if (leaves && event->time <= inquiry->selection.to)
            state->ending = endings[event->state];
    } else if (leaves) {
        /* A wakeup can come just before its task has left the CPU, and still be the cause. */
        if (event->state == GV_STATE_RUNNABLE)
            state->cause = *event;
    } else if (event->is_switch) {
        if (event->next == state->task && event->time < inquiry->selection.from)
            state->cause.time = 0;
    } else if ((!state->cause.time || state->cause.is_switch ||
                strcmp(event->type->name, "sched:sched_wakeup") != 0) &&
               gv_event_woken(&inquiry->session->model, event,
                              state->woken_offsets.items[event->type->index]) == state->task) {
        state->cause = *event;
        state->flags = event->sample->raw.data[FLAGS_OFFSET];
    }
    return 0;
}

static json_t *describe_cause(const struct gv_inquiry *inquiry)
{
    const struct state *state = inquiry->state;
    const struct gv_event *cause = &state->cause;
    const struct gv_task *other = cause->is_switch ? cause->next : cause->task;
    const char *kind = cause->is_switch                   ? "preempted"
                       : state->flags & IN_HARD_INTERRUPT ? "interrupt"
                       : state->flags & IN_SOFT_INTERRUPT ? "softirq"
                                                          : "thread";
    return gv_json_merge(json_pack("{s:s,s:I,s:o,s:i}", "kind", kind, "time",
                                   (json_int_t)gv_session_offset(inquiry->session, cause->time),
                                   "cpu", gv_json_cpu(cause->cpu), "task",
                                   other ? (int)other->index : -1),
                         gv_json_task(other, gv_task_comm(other, cause->time)));
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    const struct state *state = inquiry->state;
    return json_pack("{s:b,s:o,s:s?}", "has_wakeups", state->has_wakeups, "cause",
                     state->cause.time ? describe_cause(inquiry) : json_null(), "ending",
                     state->ending);
}

static void clear(void *state)
{
    GV_RELEASE(&((struct state *)state)->woken_offsets);
}

const struct gv_panel gv_wakeup_panel = {"wakeup", sizeof(struct state), finish, begin, add, clear};
