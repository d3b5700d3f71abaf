/* gavial dump. It prints as it reads. */
#include <inttypes.h>
#include <strings.h>

#include "common/text.h"
#include "common/units.h"
#include "tools/formats/named_event.h"
#include "tools/formats/table.h"
#include "tools/views/event_text.h"
#include "tools/views/ledger_output.h"

/* An --event, --filter or --only. A filter is for the event before it, so their order is kept. */
struct choice {
    const char *option; /* the capture option that it is on a TARGET, or NULL */
    const char *value;
};

struct dump_view {
    struct gv_run run;
    GV_VECTOR(struct choice) choices;
    uint64_t skip;
    size_t limit;

    GV_VECTOR(bool) chosen; /* by event type; empty for all */
    uint64_t lines;         /* so far, with those that were skipped */
    bool cut;
};

static int set_event(void *state, const char *value, struct gv_error *error)
{
    GV_PUSH(&((struct dump_view *)state)->choices, (struct choice){"event", value});
    return 0;
}

static int set_filter(void *state, const char *value, struct gv_error *error)
{
    GV_PUSH(&((struct dump_view *)state)->choices, (struct choice){"filter", value});
    return 0;
}

static int set_only(void *state, const char *value, struct gv_error *error)
{
    GV_PUSH(&((struct dump_view *)state)->choices, (struct choice){NULL, value});
    return 0;
}

static int set_skip(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, INT64_MAX, field, error);
}

#define FIELD(name) offsetof(struct dump_view, name)

static const struct gv_option options[] = {
    {"event", 'e', "EVENTS", "only these events, and the gaps; a TARGET records them", set_event},
    {"only", 0, "EVENTS", "the same, without asking a TARGET for them", set_only},
    {"skip", 0, "N", "leave out the first N events and gaps", set_skip, FIELD(skip)},
    {"limit", 'n', "N", "stop after N of them (0 for all)", gv_set_limit, FIELD(limit)},
    {0},
};

static const struct gv_option command_options[] = {
    {"filter", 0, "TEST", "on a TARGET, a kernel filter for the tracepoints of -e", set_filter},
    {0},
};

static bool is_filter(const struct choice *choice)
{
    return choice->option && !strcmp(choice->option, "filter");
}

static int prepare(void *state, struct gv_error *error)
{
    struct dump_view *view = state;
    GV_EACH (choice, &view->choices) {
        if (view->run.starts_capture && choice->option &&
            gv_options_set(view->run.capture, choice->option, choice->value, error) < 0)
            return -1;
        if (!view->run.starts_capture && is_filter(choice)) {
            gv_fail_usage(error, "--filter is for a capture that this command starts on a TARGET");
            return gv_cure(error, "gavial sql selects the events of a file by their fields");
        }
    }
    return 0;
}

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
    if ((view->chosen.count && !view->chosen.items[event->type->index]) ||
        !gv_selection_has_event(&reading->selection, event) || !takes_line(view))
        return;
    if (view->run.json)
        gv_json_put(&view->run.out, NULL, gv_json_named_event(reading->naming, event));
    else
        gv_print_event(reading->naming, event);
    check_output(view);
}

/* Returns whether the capture has such an event. A counter stands for the readings that hold it. */
static bool choose_named(struct dump_view *view, const char *name)
{
    const struct gv_model *model = view->run.reading.query.model;
    bool any = false;
    GV_EXTEND(&view->chosen, model->types.count);
    GV_EACH (type, &model->types) {
        bool matches = gv_event_type_matches(type, name);
        for (size_t i = 0; type->counters && i < type->counters->n_counters; i++)
            matches |= !strcasecmp(type->counters->counters[i]->name, name);
        view->chosen.items[type->index] |= matches;
        any |= matches;
    }
    return any;
}

static int choose(struct dump_view *view, const struct choice *choice, struct gv_error *error)
{
    GV_SCOPED(gv_event_options_clear) struct gv_event_options parsed = {0};
    GV_VECTOR(const char *) names = {0};
    /* A name from a perf.data need not be one that gavial could record. */
    if (!gv_model_type(view->run.reading.query.model, choice->value) &&
        gv_set_events(&parsed, choice->value, &(struct gv_error){0}) == 0) {
        GV_EACH (spec, &parsed.specs)
            GV_PUSH(&names, spec->name);
    } else {
        for (char *rest = gv_arena_string(&parsed.arena, choice->value), *name;
             (name = strsep(&rest, ","));)
            GV_PUSH(&names, gv_text_trim(name));
    }
    int result = 0;
    /* A board that lacks an event has said so itself. */
    GV_EACH (name, &names)
        if (!choose_named(view, *name) && !(choice->option && view->run.starts_capture))
            result = gv_fail_usage(error, "the capture has no event %s", *name);
    GV_RELEASE(&names);
    return result < 0 ? gv_cure(error, "gavial info lists its events") : 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct dump_view *view = state;
    struct gv_query *query = &view->run.reading.query;
    GV_EACH (choice, &view->choices)
        if (!is_filter(choice) && choose(view, choice, error) < 0)
            return -1;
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

static void clear(void *state)
{
    struct dump_view *view = state;
    GV_RELEASE(&view->choices);
    GV_RELEASE(&view->chosen);
}

const struct gv_view gv_dump_view = {
    .name = "dump",
    .summary = "Print every event and gap, in time order",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial dump run.gav --cpu 0 | less\n"
                "  gavial dump run.gav -e sched_waking,'irq:*'\n"
                "  gavial dump my-board --json --comm audio\n",
    .names = true,
    .json_form = GV_JSON_LINES,
    .json_flags = JSON_COMPACT,
    .defaults = &(const struct dump_view){.run.shows_tasks_early = true, .limit = SIZE_MAX},
    .size = sizeof(struct dump_view),
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .clear = clear,
};
