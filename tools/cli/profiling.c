#include "tools/cli/profiling.h"

#include "common/log.h"

enum {
    MOST_WARNINGS = 3,
};

void gv_profiling_clear(struct gv_profiling *profiling)
{
    gv_profile_hints_clear(&profiling->hints);
    gv_profile_clear(&profiling->profile);
    gv_reading_clear(&profiling->reading);
}

/* The value that a capture option was last given, or NULL. */
static const char *given(const struct gv_options *options, const char *name)
{
    for (size_t i = options->given.n_options; i-- > 0;)
        if (strcmp(options->given.options[i]->name, name) == 0)
            return options->given.options[i]->value;
    return NULL;
}

static int ask_board(struct gv_profiling *profiling, bool stacks, struct gv_error *error)
{
    struct gv_options *options = &profiling->reading.aim.options;
    const char *method = given(options, "call-graph");
    const char *event =
        profiling->options.off_cpu ? "sched:sched_switch" : profiling->options.event;
    if (!event)
        return stacks && !method ? gv_options_set(options, "call-graph", "fp", error) : 0;
    /* An event with terms of its own is taken as it stands. */
    char text[512];
    int length = method ? (int)strcspn(method, ",") : 2;
    if (strchr(event, '/'))
        snprintf(text, sizeof(text), "%s", event);
    else
        snprintf(text, sizeof(text), "%s/call-graph=%.*s/", event, length, method ?: "fp");
    return gv_options_set(options, "event", text, error);
}

int gv_profiling_open(struct gv_profiling *profiling, bool stacks, struct gv_error *error)
{
    struct gv_reading *reading = &profiling->reading;
    if (profiling->options.event && profiling->options.off_cpu)
        return gv_fail_usage(error, "--off-cpu is about switches, and takes no --event");
    bool starts = gv_source_is_target(reading->args.operands.items[0]) && !reading->aim.join;
    if ((starts && ask_board(profiling, stacks, error) < 0) || gv_reading_open(reading, error) < 0)
        return -1;
    return gv_profile_init(&profiling->profile, &reading->naming, &reading->selection,
                           profiling->options, error);
}

int gv_profiling_finish(struct gv_profiling *profiling, struct gv_error *error)
{
    struct gv_event event;
    int result;
    while ((result = gv_source_next(profiling->reading.source, &event, error)) > 0)
        gv_profile_add(&profiling->profile, &event);
    if (result < 0 || gv_profile_finish(&profiling->profile, error) < 0 ||
        gv_reading_finish(&profiling->reading, error) < 0)
        return -1;
    return gv_profile_hints_make(&profiling->hints, &profiling->profile, error);
}

void gv_warn_of_hints(const struct gv_profile *profile, const struct gv_profile_hints *hints)
{
    size_t shown = 0;
    GV_EACH (hint, &hints->list) {
        if (shown == MOST_WARNINGS || (shown && hint->samples * 100 < profile->total.samples))
            break;
        char cause[sizeof(hint->problem.cause) + 32];
        snprintf(cause, sizeof(cause), "%s (%.1f%% of samples)", hint->problem.cause,
                 100.0 * (double)hint->samples / (double)profile->total.samples);
        bool repeats = shown && strcmp(hint->problem.cure, hint[-1].problem.cure) == 0;
        gv_log_problem(GV_LOG_WARNING, cause, repeats ? NULL : hint->problem.cure);
        shown++;
    }
    if (shown < hints->list.count)
        gv_log(GV_LOG_WARNING, "more such hints: %zu; gavial top --json lists all",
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
