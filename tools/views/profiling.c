#include "tools/views/profiling.h"

#include "common/units.h"

enum {
    MOST_WARNINGS = 3,
};

void gv_profiling_clear(struct gv_profiling *profiling)
{
    GV_RELEASE(&profiling->filters);
    gv_profile_hints_clear(&profiling->hints);
    gv_profile_clear(&profiling->profile);
}

int gv_set_profiling_filter(void *field, const char *value, struct gv_error *error)
{
    struct gv_profiling *profiling = field;
    /* With no event before it, the capture options have the words for what is wrong. */
    if (!profiling->options.event)
        return gv_options_set(profiling->run.capture, "filter", value, error);
    GV_PUSH(&profiling->filters, value);
    return 0;
}

/* The value that a capture option was last given, or NULL. */
static const char *given(const struct gv_options *options, const char *name)
{
    for (size_t i = options->given.n_options; i-- > 0;)
        if (strcmp(options->given.options[i]->name, name) == 0)
            return options->given.options[i]->value;
    return NULL;
}

/* Adds the term for stacks, unless the event's own terms settle that. */
static int ask_for_event(struct gv_options *options, const char *event, const char *method,
                         struct gv_error *error)
{
    GV_SCOPED(gv_event_options_clear) struct gv_event_options parsed = {0};
    if (gv_set_events(&parsed, event, error) < 0)
        return -1;
    if (parsed.specs.count > 1) {
        gv_fail_usage(error, "a profile is of one event, and '%s' is a list", event);
        return gv_cure(error, "gavial record takes several; then choose one from its file");
    }
    if (parsed.specs.items->call_graph != GV_CALL_GRAPH_UNSET || parsed.specs.items->count)
        return gv_options_set(options, "event", event, error);
    const char *terms = strchr(event, '/');
    const char *text = gv_arena_printf(&parsed.arena, "%.*s/call-graph=%.*s%s%s",
                                       (int)strcspn(event, "/"), event, (int)strcspn(method, ","),
                                       method, terms ? "," : "/", terms ? terms + 1 : "");
    return gv_options_set(options, "event", text, error);
}

static int ask_board(struct gv_profiling *profiling, bool stacks, struct gv_error *error)
{
    struct gv_options *options = profiling->run.capture;
    const char *method = given(options, "call-graph");
    const char *event =
        profiling->options.off_cpu ? "sched:sched_switch" : profiling->options.event;
    if (!event)
        return stacks && !method ? gv_options_set(options, "call-graph", "fp", error) : 0;
    if ((profiling->without_stacks ? gv_options_set(options, "event", event, error)
                                   : ask_for_event(options, event, method ?: "fp", error)) < 0)
        return -1;
    GV_EACH (filter, &profiling->filters)
        if (gv_options_set(options, "filter", *filter, error) < 0)
            return -1;
    return 0;
}

int gv_profiling_prepare(struct gv_profiling *profiling, bool stacks, struct gv_error *error)
{
    if (profiling->options.event && profiling->options.off_cpu)
        return gv_fail_usage(error, "--off-cpu is about switches, and takes no --event");
    bool starts = profiling->run.starts_capture;
    if (!starts && profiling->filters.count) {
        gv_fail_usage(error, "--filter is for a capture that this command starts on a TARGET");
        return gv_cure(error, "give it to gavial record, after the -e");
    }
    return starts ? ask_board(profiling, stacks, error) : 0;
}

int gv_profiling_begin(void *state, struct gv_error *error)
{
    struct gv_profiling *profiling = state;
    struct gv_reading *reading = &profiling->run.reading;
    if (gv_profile_init(&profiling->profile, reading->naming, &reading->selection,
                        profiling->options, error) < 0)
        return -1;
    gv_profile_subscribe(&profiling->profile, &reading->query);
    return 0;
}

void gv_profiling_finish(struct gv_profiling *profiling)
{
    gv_profile_finish(&profiling->profile);
    gv_profile_hints_make(&profiling->hints, &profiling->profile);
}

void gv_warn_of_hints(struct gv_warnings *warnings, const struct gv_profile *profile,
                      const struct gv_profile_hints *hints)
{
    size_t shown = 0;
    GV_EACH (hint, &hints->list) {
        if (shown == MOST_WARNINGS || (shown && hint->samples * 100 < profile->total.samples))
            break;
        bool repeats = shown && strcmp(hint->problem.cure, hint[-1].problem.cure) == 0;
        gv_warn(warnings, repeats ? "" : hint->problem.cure, "%s (%.1f%% of samples)",
                hint->problem.cause,
                100.0 * (double)hint->samples / (double)profile->total.samples);
        shown++;
    }
    if (shown < hints->list.count)
        gv_warn(warnings, "", "more such hints: %zu; gavial top --json lists all",
                hints->list.count - shown);
}

void gv_describe_profile(const struct gv_profile *profile, struct gv_buffer *out)
{
    struct gv_label samples = gv_format_count(profile->total.samples);
    if (profile->off_cpu)
        gv_buffer_printf(out, "%s waits, for %s in all,", samples.text,
                         gv_format_time(profile->total.weight).text);
    else
        gv_buffer_printf(out, "%s samples of %s", samples.text, profile->event);
    gv_buffer_printf(out, " in %s on %s", gv_format_time(profile->to - profile->from).text,
                     profile->naming->model->summary->hostname);
}
