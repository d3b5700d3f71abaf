/* What `gavial report` says of the range. */
#include "tools/formats/results_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    gv_report_init(inquiry->state, &inquiry->query);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_report *report = inquiry->state;
    gv_report_finish(report);
    json_t *result = gv_json_report(report);
    const json_t *threads = json_object_get(result, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const struct gv_task *task = report->threads.items[i].task;
        json_object_update_new(json_array_get(threads, i),
                               json_pack("{s:i,s:i,s:b}", "task", (int)task->index, "process",
                                         task->process ? (int)task->process->index : -1, "kernel",
                                         task->kernel));
    }
    return result;
}

static void clear(void *state)
{
    gv_report_clear(state);
}

const struct gv_panel gv_report_panel = {"report", sizeof(struct gv_report), finish, begin, clear};
