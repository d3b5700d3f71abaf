#include "tools/cli/event_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/named_event.h"
#include "tools/formats/results_json.h"

/* A gap is listed where it ends, since only then is it known whole. */
static void print_gap(void *context, const struct gv_gap *gap)
{
    struct gv_reading *reading = context;
    struct gv_query *query = &reading->query;
    if (!gv_selection_has_gap(&reading->selection, gap))
        return;
    if (!reading->json) {
        gv_print_line("%s [%s] %32s gap: %s for %s%s%s", gv_format_timestamp(gap->to).text,
                      gv_cpu_label((uint32_t)gap->cpu).text, "", gv_gap_reason(gap).text,
                      gv_format_time(gap->to - gap->from).text, *gap->detail ? ": " : "",
                      gap->detail);
        return;
    }
    json_t *line = json_pack("{s:o,s:o,s:s,s:n,s:n,s:n,s:o,s:[]}", "time", gv_json_u64(gap->to),
                             "cpu", gv_json_cpu((uint32_t)gap->cpu), "event", "gap", "pid", "tid",
                             "comm", "fields", gv_json_gap(gap), "stack");
    query->failed |= gv_json_write(stdout, line, JSON_COMPACT, &query->error) < 0;
}

static void print_event(void *context, const struct gv_event *event)
{
    struct gv_reading *reading = context;
    struct gv_query *query = &reading->query;
    if (gv_selection_has_event(&reading->selection, event))
        query->failed |=
            (reading->json ? gv_json_write(stdout, gv_json_named_event(&reading->naming, event),
                                           JSON_COMPACT, &query->error)
                           : gv_print_event(&reading->naming, event, &query->error)) < 0;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    GV_SCOPED(gv_reading_clear) struct gv_reading reading;
    int result = gv_reading_parse(&reading, command, argv, (struct gv_option_group){0}, error);
    if (result <= 0)
        return result;
    if (gv_reading_open(&reading, error) < 0)
        return -1;
    gv_query_subscribe(&reading.query,
                       &(struct gv_handlers){.event = print_event, .gap_end = print_gap}, &reading);
    /* What is live shows at once, through a pipe too. */
    do {
        result = gv_query_step(&reading.query, -1, error);
        fflush(stdout);
    } while (result > 0);
    return result < 0 ? -1 : gv_reading_finish(&reading, error);
}

const struct gv_command gv_dump_command = {
    .name = "dump",
    .summary = "Print every event and gap, in time order",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial dump run.gav --cpu 0 | less\n"
                "  gavial dump my-board --json --comm audio\n",
    .names = true,
    .run = run,
};
