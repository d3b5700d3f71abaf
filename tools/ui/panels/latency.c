/* The wakeup latencies that end in the range, as `gavial report` has them. */
#include "tools/formats/results_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    gv_report_init(inquiry->state, &inquiry->query);
    return 0;
}

static json_t *thread_of(const struct gv_thread_row *row)
{
    const struct gv_task *task = row->task;
    return gv_json_merge(gv_json_task(task, gv_task_comm(task, UINT64_MAX)),
                         json_pack("{s:i,s:b,s:o}", "process",
                                   task->process ? (int)task->process->index : -1, "kernel",
                                   task->kernel, "latency", gv_json_histogram(row->latency)));
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_report *report = inquiry->state;
    gv_report_finish(report);
    json_t *threads = json_array();
    GV_EACH (row, &report->threads)
        if (row->latency->count)
            threads = gv_json_append(threads, thread_of(row));
    return json_pack("{s:o,s:o}", "latency", gv_json_histogram(&report->latency), "threads",
                     threads);
}

static void clear(void *report)
{
    gv_report_clear(report);
}

const struct gv_panel gv_latency_panel = {"latency", sizeof(struct gv_report), finish, begin,
                                          clear};
