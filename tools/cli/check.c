#include "tools/cli/event_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/check_format.h"
#include "tools/formats/results_json.h"

enum {
    FINDINGS_AS_TEXT = 10,
    FINDINGS_AS_JSON = 1000,
};

struct settings {
    size_t limit; /* 0 until it is given */
    uint64_t tolerance;
};

static int print_side(struct gv_reading *reading, const char *label, struct gv_kept *side,
                      struct gv_error *error)
{
    struct gv_event event;
    if (!gv_kept_event(side, &reading->source->model, &event))
        return 0;
    printf("  %-6s ", label);
    return gv_print_event(&reading->naming, &event, error);
}

static int print_finding(struct gv_reading *reading, struct gv_finding *finding,
                         struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (finding->cpu != GV_NO_CPU)
        gv_buffer_printf(&text, "CPU %u: ", finding->cpu);
    gv_finding_describe(finding, &text);
    if (text.failed || !gv_naming_settle(&reading->naming))
        return gv_fail_memory(error);
    gv_print_line("%s %s %s", finding->fails ? "FAIL" : "note",
                  gv_format_timestamp(finding->from).text, (const char *)text.data);
    if (print_side(reading, "before", &finding->before, error) < 0 ||
        print_side(reading, "after", &finding->after, error) < 0)
        return -1;
    putchar('\n');
    return 0;
}

static int print_findings(struct gv_reading *reading, const struct gv_check *check, size_t *printed,
                          struct gv_error *error)
{
    for (; !reading->json && *printed < check->findings.count; ++*printed)
        if (print_finding(reading, &check->findings.items[*printed], error) < 0)
            return -1;
    fflush(stdout);
    return 0;
}

/* Returns whether some findings were left out. */
static bool add_counts(struct gv_table *table, const struct gv_check *check)
{
    static const char *const titles[GV_FINDING_KINDS] = {
        [GV_FINDING_LOST] = "Losses between samples",
        [GV_FINDING_GAP] = "Gaps",
        [GV_FINDING_THROTTLED] = "Throttling",
        [GV_FINDING_UNACCOUNTED] = "Unbalanced ledger",
        [GV_FINDING_RING_ORDER] = "Backwards in a ring",
        [GV_FINDING_MERGED_ORDER] = "Backwards when merged",
        [GV_FINDING_BROKEN_CHAIN] = "Broken switch chains",
        [GV_FINDING_TRUNCATED] = "Truncation",
    };
    uint64_t total = 0;
    for (size_t kind = 0; kind < GV_FINDING_KINDS; kind++) {
        const struct gv_finding_count *count = &check->counts[kind];
        total += count->failing + count->passing;
        gv_table_cell(table, "%s", titles[kind]);
        gv_table_count(table, count->failing);
        gv_table_count(table, count->passing);
    }
    return total > check->findings.count;
}

static int print_summary(const struct gv_check *check, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {{"Finding", true}, {"Fail"}, {"Pass"}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    bool left_out = add_counts(&table, check), audited = false;
    if (gv_table_print(&table, error) < 0)
        return -1;
    putchar('\n');
    if (left_out)
        printf("Only the first %zu of each kind are shown; --limit 0 shows all.\n", check->limit);
    GV_EACH (is_audited, &check->audited)
        audited |= *is_audited;
    if (!audited)
        puts("No sample carries a count, so loss is known from the ledger alone; record with "
             "--audit to place it between samples.");
    printf("%s: %s events checked, %s lost, %s out of order",
           gv_check_passed(check) ? "Passed" : "Failed", gv_format_count(check->events).text,
           gv_format_count(check->lost).text, gv_format_count(gv_check_out_of_order(check)).text);
    if (check->largest_step)
        printf(" (by up to %s)", gv_format_time(check->largest_step).text);
    puts(".");
    return 0;
}

static int read_all(struct gv_reading *reading, struct gv_check *check, size_t *printed,
                    struct gv_error *error)
{
    struct gv_source *source = reading->source;
    for (;;) {
        struct gv_event event;
        int result;
        while ((result = gv_source_ready(source, &event, error)) > 0)
            gv_check_add(check, &event);
        if (result < 0 || source->drained)
            return result;
        gv_check_advance(check);
        /* Until the merge gives out events, the names of tasks may still be on their way. */
        if ((source->merge.released && print_findings(reading, check, printed, error) < 0) ||
            gv_source_feed(source, -1, error) < 0)
            return -1;
    }
}

static int report(struct gv_reading *reading, struct settings settings, struct gv_error *error)
{
    struct gv_model *model = &reading->source->model;
    GV_SCOPED(gv_check_clear) struct gv_check check;
    gv_check_init(&check, model, &reading->source->merge, &reading->selection, model->start_time);
    check.tolerance = settings.tolerance;
    check.limit = settings.limit ?: reading->json ? FINDINGS_AS_JSON : FINDINGS_AS_TEXT;
    size_t printed = 0;
    if (read_all(reading, &check, &printed, error) < 0 || gv_reading_finish(reading, error) < 0 ||
        gv_check_finish(&check, &reading->ledger, error) < 0 ||
        print_findings(reading, &check, &printed, error) < 0)
        return -1;
    if (!gv_naming_settle(&reading->naming))
        return gv_fail_memory(error);
    int result = reading->json
                     ? gv_json_write(stdout,
                                     gv_json_merge(gv_json_check(&check, &reading->naming),
                                                   gv_json_ledger(model, &reading->ledger)),
                                     JSON_INDENT(2), error)
                     : print_summary(&check, error);
    return result < 0 ? -1 : gv_check_passed(&check) ? GV_EXIT_DONE : GV_EXIT_CHECK_FAILED;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"limit", 'n', "N", "findings of each kind (10; 1000 with --json; 0 for all)", gv_set_limit,
         offsetof(struct settings, limit)},
        {"tolerance", 0, "TIME", "the largest step back in time that passes (5ms)", gv_set_time,
         offsetof(struct settings, tolerance)},
        {0},
    };
    struct settings settings = {.tolerance = GV_CHECK_TOLERANCE};
    GV_SCOPED(gv_reading_clear) struct gv_reading reading;
    int result = gv_reading_parse(&reading, command, argv,
                                  (struct gv_option_group){options, &settings}, error);
    if (result <= 0)
        return result;
    bool starts = gv_reading_starts_capture(&reading);
    if ((starts && gv_options_set(&reading.aim.options, "audit", NULL, error) < 0) ||
        gv_reading_open(&reading, error) < 0)
        return -1;
    return report(&reading, settings, error);
}

const struct gv_command gv_check_command = {
    .name = "check",
    .summary = "Say whether a capture can be trusted: loss, throttling and order",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial check run.gav\n"
                "  gavial check my-board -d 10s --wakeups\n"
                "  gavial check my-board -e 'irq:*/call-graph=fp/' -m 8\n",
    .names = true,
    .run = run,
};
