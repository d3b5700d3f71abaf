#include "tools/cli/event_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/named_event.h"
#include "tools/formats/results_json.h"

/* A gap is listed where it ends, since only then is it known whole. */
struct dump {
    struct gv_reading reading;
    GV_VECTOR(const struct gv_gap *) gaps; /* those not yet listed */
    size_t gaps_seen;
};

static void clear(struct dump *dump)
{
    GV_RELEASE(&dump->gaps);
    gv_reading_clear(&dump->reading);
}

static int print_gap(const struct dump *dump, const struct gv_gap *gap, struct gv_error *error)
{
    if (!dump->reading.json) {
        gv_print_line("%s [%s] %32s gap: %s for %s%s%s", gv_format_timestamp(gap->to).text,
                      gv_cpu_label((uint32_t)gap->cpu).text, "", gv_gap_reason(gap).text,
                      gv_format_time(gap->to - gap->from).text, *gap->detail ? ": " : "",
                      gap->detail);
        return 0;
    }
    return gv_json_write(stdout,
                         json_pack("{s:o,s:o,s:s,s:n,s:n,s:n,s:o,s:[]}", "time",
                                   gv_json_u64(gap->to), "cpu", gv_json_cpu((uint32_t)gap->cpu),
                                   "event", "gap", "pid", "tid", "comm", "fields", gv_json_gap(gap),
                                   "stack"),
                         JSON_COMPACT, error);
}

static int print_gaps_until(struct dump *dump, uint64_t time, struct gv_error *error)
{
    const struct gv_model *model = &dump->reading.source->model;
    for (; dump->gaps_seen < model->gaps.count; dump->gaps_seen++)
        if (!GV_PUSH(&dump->gaps, model->gaps.items[dump->gaps_seen]))
            return gv_fail_memory(error);
    for (;;) {
        const struct gv_gap **first = NULL;
        GV_EACH (gap, &dump->gaps)
            if ((*gap)->to <= time && (!first || (*gap)->to < (*first)->to))
                first = gap;
        if (!first)
            return 0;
        if (gv_selection_has_gap(&dump->reading.selection, *first) &&
            print_gap(dump, *first, error) < 0)
            return -1;
        *first = dump->gaps.items[--dump->gaps.count];
    }
}

static int print_event(struct dump *dump, const struct gv_event *event, struct gv_error *error)
{
    struct gv_naming *naming = &dump->reading.naming;
    return dump->reading.json
               ? gv_json_write(stdout, gv_json_named_event(naming, event), JSON_COMPACT, error)
               : gv_print_event(naming, event, error);
}

static int print_all(struct dump *dump, struct gv_error *error)
{
    struct gv_source *source = dump->reading.source;
    for (;;) {
        struct gv_event event;
        int result = gv_source_ready(source, &event, error);
        if (result < 0)
            return -1;
        if (result == 0 && source->drained)
            return print_gaps_until(dump, UINT64_MAX, error);
        if (result == 0) {
            /* What is live shows at once, through a pipe too. */
            fflush(stdout);
            if (gv_source_feed(source, -1, error) < 0)
                return -1;
        } else if (print_gaps_until(dump, event.time, error) < 0 ||
                   (gv_selection_has_event(&dump->reading.selection, &event) &&
                    print_event(dump, &event, error) < 0)) {
            return -1;
        }
    }
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    GV_SCOPED(clear) struct dump dump = {0};
    int result = gv_reading_parse(&dump.reading, command, argv, (struct gv_option_group){0}, error);
    if (result <= 0)
        return result;
    if (gv_reading_open(&dump.reading, error) < 0 || print_all(&dump, error) < 0)
        return -1;
    fflush(stdout);
    return gv_reading_finish(&dump.reading, error);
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
