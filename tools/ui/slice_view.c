/* How the slice of `task` that fills the selected time came to begin, and why it ended. */
#include "common/units.h"
#include "tools/ui/inquiry.h"

struct slice_view {
    struct gv_run run;
    uint64_t index;

    const struct gv_task *task;
    /* The wait that ends where the slice begins. It has no task if none was seen whole. */
    struct gv_wait wait;
    const char *ending;
};

static int set_index(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, UINT32_MAX, field, error);
}

static const struct gv_option options[] = {
    {"task", 0, "INDEX", "whose slice it is", set_index, offsetof(struct slice_view, index)},
    {0},
};

static void on_wait(void *context, const struct gv_wait *wait)
{
    struct slice_view *view = context;
    if (wait->task == view->task && wait->to == view->run.reading.selection.from &&
        !wait->unfinished)
        view->wait = *wait;
}

static void on_event(void *context, const struct gv_event *event)
{
    static const char *const endings[] = {
        [GV_STATE_RUNNABLE] = "preempted",
        [GV_STATE_SLEEPING] = "sleeping",
        [GV_STATE_UNINTERRUPTIBLE] = "uninterruptible",
        [GV_STATE_DEAD] = "exited",
    };
    struct slice_view *view = context;
    const struct gv_selection *selection = &view->run.reading.selection;
    if (!event->is_switch || event->task != view->task || event->time <= selection->from ||
        event->time >= selection->to)
        return;
    view->ending = endings[event->state];
    gv_query_stop(&view->run.reading.query);
}

static int begin(void *state, struct gv_error *error)
{
    struct slice_view *view = state;
    struct gv_reading *reading = &view->run.reading;
    const struct gv_tasks *tasks = &reading->source->model.tasks;
    if (view->index >= tasks->all.count)
        return gv_fail_usage(error, "there is no such task");
    view->task = tasks->all.items[view->index];
    /* The switch that ends the slice belongs to the range. */
    reading->selection.to += reading->selection.to < UINT64_MAX;
    gv_query_subscribe(&reading->query, &(struct gv_handlers){.event = on_event, .wait = on_wait},
                       view);
    return 0;
}

static json_t *describe_cause(const struct gv_wait *wait)
{
    return gv_json_merge(json_pack("{s:s,s:o,s:o,s:i}", "kind",
                                   wait->preempted ? "preempted" : gv_context_name(wait->context),
                                   "waited_ns", gv_json_u64(wait->to - wait->from), "cpu",
                                   gv_json_cpu(wait->waker_cpu), "task",
                                   wait->waker ? (int)wait->waker->index : -1),
                         gv_json_task(wait->waker, gv_task_comm(wait->waker, wait->from)));
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct slice_view *view = state;
    gv_json_put(out, "has_wakeups",
                json_boolean(gv_model_has_wakeups(&view->run.reading.source->model)));
    gv_json_put(out, "cause", view->wait.task ? describe_cause(&view->wait) : json_null());
    gv_json_put(out, "ending", view->ending ? json_string(view->ending) : json_null());
}

const struct gv_view gv_slice_view = {
    .name = "slice",
    .json_form = GV_JSON_NO_LEDGER,
    .size = sizeof(struct slice_view),
    .options = options,
    .begin = begin,
    .write_json = write_json,
};
