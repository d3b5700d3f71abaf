/* How the slice of `task` that fills the range came to begin, and why it ended. */
#include "tools/ui/panels/panel.h"

struct state {
    const struct gv_task *task;
    struct gv_wait
        wait; /* that ends where the slice begins; it has no task if none was seen whole */
    const char *ending;
};

static void on_wait(void *context, const struct gv_wait *wait)
{
    struct gv_inquiry *inquiry = context;
    struct state *state = inquiry->state;
    if (wait->task == state->task && wait->to == inquiry->selection.from && !wait->unfinished)
        state->wait = *wait;
}

static void on_event(void *context, const struct gv_event *event)
{
    static const char *const endings[] = {
        [GV_STATE_RUNNABLE] = "preempted",
        [GV_STATE_SLEEPING] = "sleeping",
        [GV_STATE_UNINTERRUPTIBLE] = "uninterruptible",
        [GV_STATE_DEAD] = "exited",
    };
    struct gv_inquiry *inquiry = context;
    struct state *state = inquiry->state;
    if (!event->is_switch || event->task != state->task || event->time <= inquiry->selection.from ||
        event->time >= inquiry->selection.to)
        return;
    state->ending = endings[event->state];
    gv_query_stop(&inquiry->query);
}

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct state *state = inquiry->state;
    const struct gv_model *model = inquiry->session->model;
    size_t index = (size_t)gv_inquiry_number(inquiry, "task");
    if (index >= model->tasks.all.count)
        return gv_fail_usage(error, "there is no such task");
    state->task = model->tasks.all.items[index];
    /* The switch that ends the slice belongs to the range. */
    inquiry->selection.to += inquiry->selection.to < UINT64_MAX;
    gv_query_subscribe(&inquiry->query, &(struct gv_handlers){.event = on_event, .wait = on_wait},
                       inquiry);
    return 0;
}

static json_t *describe_cause(const struct gv_inquiry *inquiry, const struct gv_wait *wait)
{
    static const char *const contexts[] = {[GV_CONTEXT_THREAD] = "thread",
                                           [GV_CONTEXT_SOFTIRQ] = "softirq",
                                           [GV_CONTEXT_IRQ] = "interrupt"};
    return gv_json_merge(json_pack("{s:s,s:I,s:o,s:i}", "kind",
                                   wait->preempted ? "preempted" : contexts[wait->context], "time",
                                   (json_int_t)gv_session_offset(inquiry->session, wait->from),
                                   "cpu", gv_json_cpu(wait->waker_cpu), "task",
                                   wait->waker ? (int)wait->waker->index : -1),
                         gv_json_task(wait->waker, gv_task_comm(wait->waker, wait->from)));
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    const struct state *state = inquiry->state;
    return json_pack("{s:b,s:o,s:s?}", "has_wakeups", gv_model_has_wakeups(inquiry->session->model),
                     "cause",
                     state->wait.task ? describe_cause(inquiry, &state->wait) : json_null(),
                     "ending", state->ending);
}

const struct gv_panel gv_wakeup_panel = {"wakeup", sizeof(struct state), finish, begin};
