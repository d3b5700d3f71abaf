/*
 * What `gavial report` says of the range, to the nanosecond. A slicer that starts in the middle
 * cannot tell the slices at the edges of epochs, so those come from the timeline.
 */
#include "tools/formats/results_json.h"
#include "tools/ui/panels/panel.h"

struct state {
    struct gv_report report;
    void (*original)(void *report, const struct gv_slice *slice);
    const struct gv_inquiry *inquiry;
    bool finishing;
};

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct state *state = context;
    const struct gv_inquiry *inquiry = state->inquiry;
    struct gv_piece piece = {slice->from, slice->to, slice->task, slice->cpu};
    if (!state->finishing &&
        gv_timeline_is_own(&inquiry->session->timeline, inquiry->epoch, &piece))
        state->original(&state->report, slice);
}

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct state *state = inquiry->state;
    gv_report_init(&state->report, &inquiry->session->model, &inquiry->selection,
                   gv_timeline_epoch_start(&inquiry->session->timeline, inquiry->first_epoch));
    state->inquiry = inquiry;
    state->original = state->report.states.take_slice;
    state->report.states.take_slice = take_slice;
    state->report.states.take_wait = NULL;
    state->report.states.context = state;
    return 0;
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    gv_report_add(&((struct state *)inquiry->state)->report, event);
    return 0;
}

static void add_pieces(struct state *state, const struct gv_pieces *pieces, uint64_t from,
                       uint64_t to)
{
    GV_EACH (piece, &pieces->list)
        if (piece->doing == GV_DOING_RUNNING)
            state->original(&state->report,
                            &(struct gv_slice){piece->cpu, GV_MAX(piece->from, from),
                                               GV_MIN(piece->to, to), piece->task});
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct state *state = inquiry->state;
    const struct gv_timeline *timeline = &inquiry->session->timeline;
    for (size_t epoch = inquiry->first_epoch; epoch <= inquiry->last_epoch; epoch++)
        add_pieces(state, &timeline->epochs.items[epoch].carried,
                   gv_timeline_epoch_start(timeline, epoch),
                   gv_timeline_epoch_end(timeline, epoch));
    add_pieces(state, &timeline->tail, 0, UINT64_MAX);
    state->finishing = true;
    if (gv_report_finish(&state->report, error) < 0)
        return NULL;
    json_t *result = gv_json_report(&state->report);
    /* It would count those in the rest of the epochs too. */
    json_object_del(result, "broken_chains");
    const json_t *threads = json_object_get(result, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const struct gv_task *task = state->report.threads.items[i].task;
        json_object_update_new(json_array_get(threads, i),
                               json_pack("{s:i,s:i,s:b}", "task", (int)task->index, "process",
                                         task->process ? (int)task->process->index : -1, "kernel",
                                         task->kernel));
    }
    return result;
}

static void clear(void *state)
{
    gv_report_clear(&((struct state *)state)->report);
}

const struct gv_panel gv_report_panel = {"report", sizeof(struct state), finish, begin, add, clear};
