/* The wakeup latencies that end in the range, as `gavial report` has them. */
#include "tools/formats/results_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_session *session = inquiry->session;
    /* A wait that began in an earlier epoch is among the pieces that were carried. */
    GV_EACH (piece, &session->timeline.epochs.items[inquiry->first_epoch].carried.list)
        if (piece->doing == GV_DOING_RUNNABLE)
            inquiry->first_epoch =
                GV_MIN(gv_epoch_at(&session->model, piece->from), inquiry->first_epoch);
    /* What a wakeup means depends on the switch before it. */
    inquiry->first_epoch -= inquiry->first_epoch > 0;
    gv_report_init(inquiry->state, &session->model, &inquiry->selection,
                   gv_timeline_epoch_start(&session->timeline, inquiry->first_epoch));
    return 0;
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    gv_report_add(inquiry->state, event);
    return 0;
}

static json_t *thread_of(const struct gv_thread_row *row)
{
    const struct gv_task *task = row->task;
    return gv_json_merge(gv_json_task(task, gv_task_comm(task, UINT64_MAX)),
                         json_pack("{s:i,s:b,s:o}", "process",
                                   task->process ? (int)task->process->index : -1, "kernel",
                                   task->kernel, "latency", gv_json_histogram(&row->latency)));
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_report *report = inquiry->state;
    if (gv_report_finish(report, error) < 0)
        return NULL;
    json_t *threads = json_array();
    GV_EACH (row, &report->threads)
        if (row->latency.count)
            threads = gv_json_append(threads, thread_of(row));
    return json_pack("{s:o,s:o}", "latency", gv_json_histogram(&report->latency), "threads",
                     threads);
}

static void clear(void *report)
{
    gv_report_clear(report);
}

const struct gv_panel gv_latency_panel = {"latency", sizeof(struct gv_report), finish, begin, add,
                                          clear};
