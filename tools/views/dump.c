/* gavial dump. It prints as it reads. */
#include <inttypes.h>

#include "common/units.h"
#include "tools/formats/named_event.h"
#include "tools/formats/table.h"
#include "tools/views/event_text.h"
#include "tools/views/ledger_output.h"

struct dump_view {
    struct gv_run run;
    const char *only;
    uint64_t skip;
    size_t limit;

    const struct gv_event_type *type; /* of `only` */
    uint64_t lines;                   /* so far, with those that were skipped */
    bool cut;
};

static int set_skip(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, INT64_MAX, field, error);
}

#define FIELD(name) offsetof(struct dump_view, name)

static const struct gv_option options[] = {
    {"only", 0, "EVENT", "only events of this name, and the gaps", gv_set_string, FIELD(only)},
    {"skip", 0, "N", "leave out the first N events and gaps", set_skip, FIELD(skip)},
    {"limit", 'n', "N", "stop after N of them (0 for all)", gv_set_limit, FIELD(limit)},
    {0},
};

/* Counts an event or a gap, and returns whether it is printed. */
static bool takes_line(struct dump_view *view)
{
    if (view->lines++ < view->skip)
        return false;
    view->cut = view->lines - view->skip > view->limit;
    if (view->cut)
        gv_query_stop(&view->run.reading.query);
    return !view->cut;
}

/* A board is not read on for a reader that has left. */
static void check_output(struct dump_view *view)
{
    struct gv_query *query = &view->run.reading.query;
    if (ferror(view->run.json ? view->run.out.file : stdout))
        query->failed = gv_fail_errno(&query->error, errno, "cannot write the result") < 0;
}

/* A gap is listed where it ends, since only then is it known whole. */
static void take_gap(void *context, const struct gv_gap *gap)
{
    struct dump_view *view = context;
    if (!gv_selection_has_gap(&view->run.reading.selection, gap) || !takes_line(view))
        return;
    if (view->run.json)
        gv_json_put(&view->run.out, NULL,
                    json_pack("{s:o,s:o,s:s,s:n,s:n,s:n,s:o,s:[]}", "time", gv_json_u64(gap->to),
                              "cpu", gv_json_cpu((uint32_t)gap->cpu), "event", "gap", "pid", "tid",
                              "comm", "fields", gv_json_gap(gap), "stack"));
    else
        gv_print_line("%s [%s] %32s gap: %s for %s%s%s", gv_format_timestamp(gap->to).text,
                      gv_cpu_label((uint32_t)gap->cpu).text, "", gv_gap_reason(gap).text,
                      gv_format_time(gap->to - gap->from).text, *gap->detail ? ": " : "",
                      gap->detail);
    check_output(view);
}

static void take_event(void *context, const struct gv_event *event)
{
    struct dump_view *view = context;
    const struct gv_reading *reading = &view->run.reading;
    if ((view->type && strcmp(event->type->name, view->type->name) != 0) ||
        !gv_selection_has_event(&reading->selection, event) || !takes_line(view))
        return;
    if (view->run.json)
        gv_json_put(&view->run.out, NULL, gv_json_named_event(reading->naming, event));
    else
        gv_print_event(reading->naming, event);
    check_output(view);
}

static int begin(void *state, struct gv_error *error)
{
    struct dump_view *view = state;
    struct gv_query *query = &view->run.reading.query;
    view->type = view->only ? gv_model_type(query->model, view->only) : NULL;
    if (view->only && !view->type) {
        gv_fail_usage(error, "--only: the capture has no event %s", view->only);
        return gv_cure(error, "gavial info lists its events");
    }
    gv_query_subscribe(query, &(struct gv_handlers){.event = take_event, .gap_end = take_gap},
                       view);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct dump_view *view = state;
    if (view->cut)
        gv_warn(&view->run.warnings, "", "more events follow; --skip %" PRIu64 " goes on from here",
                view->skip + view->limit);
    return 0;
}

const struct gv_view gv_dump_view = {
    .name = "dump",
    .summary = "Print every event and gap, in time order",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial dump run.gav --cpu 0 | less\n"
                "  gavial dump my-board --json --comm audio\n",
    .names = true,
    .json_form = GV_JSON_LINES,
    .json_flags = JSON_COMPACT,
    .defaults = &(const struct dump_view){.run.shows_tasks_early = true, .limit = SIZE_MAX},
    .size = sizeof(struct dump_view),
    .options = options,
    .begin = begin,
    .finish = finish,
};
