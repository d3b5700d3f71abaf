#include "tools/cli/delay_text.h"
#include "tools/cli/event_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/check_format.h"
#include "tools/formats/results_json.h"
#include "tools/formats/why_json.h"

enum {
    FINDINGS_AS_TEXT = 10,
    FINDINGS_AS_JSON = 1000,
};

struct settings {
    size_t limit; /* 0 until it is given */
    uint64_t tolerance;
    const char *budget;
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
    if (reading->json || *printed == check->findings.count)
        return 0;
    for (; *printed < check->findings.count; ++*printed)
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
        [GV_FINDING_TRUNCATED] = "Cut short",
        [GV_FINDING_CONCATENATED] = "Unread captures",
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
    return 0;
}

static void print_limits_verdict(const struct gv_budget *budget)
{
    size_t count = budget->limits.count, unjudged = 0;
    GV_EACH (limit, &budget->limits)
        unjudged += limit->doubt != NULL;
    size_t exceeded = gv_budget_breaches(budget) - unjudged;
    if (exceeded)
        printf("%zu of %zu limits exceeded; ", exceeded, count);
    if (unjudged)
        printf("%zu of %zu limits cannot be judged; ", unjudged, count);
    if (count && !exceeded && !unjudged)
        printf("%zu of %zu limits hold; ", count, count);
}

/* The last line, and the only one that says "Passed" or "Failed". */
static void print_verdict(const struct gv_check *check, const struct gv_budget *budget, bool passed)
{
    printf("%s: ", passed ? "Passed" : "Failed");
    if (check->counts[GV_FINDING_TRUNCATED].failing)
        printf("the capture is cut short; ");
    else if (check->counts[GV_FINDING_CONCATENATED].failing)
        printf("only the first of several captures was read; ");
    else if (!gv_check_passed(check) && (budget->limits.count || !check->lost))
        printf("the capture cannot be trusted; ");
    print_limits_verdict(budget);
    printf("%s events checked, %s lost, %s out of order", gv_format_count(check->events).text,
           gv_format_count(check->lost).text, gv_format_count(gv_check_out_of_order(check)).text);
    if (check->largest_step)
        printf(" (by up to %s)", gv_format_time(check->largest_step).text);
    puts(".");
}

static int print_budget(const struct gv_budget *budget, struct gv_error *error)
{
    if (!budget->limits.count)
        return 0;
    gv_print_heading("Budget");
    GV_EACH (limit, &budget->limits) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
        gv_limit_describe(limit, &text);
        if (text.failed)
            return gv_fail_memory(error);
        gv_print_line("%s %s", gv_limit_passed(limit) ? "ok  " : "FAIL", (const char *)text.data);
        if (limit->why && gv_print_delay(limit->why, false, error) < 0)
            return -1;
    }
    putchar('\n');
    return 0;
}

static int read_all(struct gv_reading *reading, struct gv_check *check, size_t *printed,
                    struct gv_error *error)
{
    int result;
    while ((result = gv_query_step(&reading->query, -1, error)) > 0) {
        gv_check_advance(check);
        /* Until events are given out, the names of tasks may still be on their way. */
        if (reading->query.horizon > check->model->start_time &&
            print_findings(reading, check, printed, error) < 0)
            return -1;
    }
    return result;
}

static int print_json(struct gv_reading *reading, const struct gv_check *check,
                      const struct gv_budget *budget, bool passed, struct gv_error *error)
{
    json_t *object = gv_json_merge(gv_json_check(check, &reading->naming),
                                   gv_json_ledger(&reading->source->model, &reading->ledger));
    if (budget->limits.count)
        object = gv_json_set(gv_json_set(object, "passed", json_boolean(passed)), "budget",
                             gv_json_budget(budget, &reading->naming));
    return gv_json_write(stdout, object, JSON_INDENT(2), error);
}

static int report(struct gv_reading *reading, struct gv_budget *budget, struct settings settings,
                  struct gv_error *error)
{
    GV_SCOPED(gv_check_clear) struct gv_check check;
    gv_check_init(&check, &reading->query);
    check.tolerance = settings.tolerance;
    check.limit = settings.limit ?: reading->json ? FINDINGS_AS_JSON : FINDINGS_AS_TEXT;
    check.bears_shortfall = settings.budget;
    size_t printed = 0;
    if (settings.budget)
        gv_budget_begin(budget, &reading->query, &reading->naming);
    if (read_all(reading, &check, &printed, error) < 0 || gv_reading_finish(reading, error) < 0)
        return -1;
    if (settings.budget)
        gv_budget_finish(budget);
    gv_check_finish(&check, &reading->ledger);
    if (print_findings(reading, &check, &printed, error) < 0)
        return -1;
    if (!gv_naming_settle(&reading->naming))
        return gv_fail_memory(error);
    bool passed = gv_check_passed(&check) && !gv_budget_breaches(budget);
    if (reading->json ? print_json(reading, &check, budget, passed, error) < 0
                      : print_summary(&check, error) < 0 || print_budget(budget, error) < 0)
        return -1;
    if (!reading->json)
        print_verdict(&check, budget, passed);
    return passed ? GV_EXIT_DONE : GV_EXIT_CHECK_FAILED;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"budget", 0, "FILE", "also hold it to the limits in FILE", gv_set_string,
         offsetof(struct settings, budget)},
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
    GV_SCOPED(gv_budget_clear) struct gv_budget budget = {0};
    reading.whole_board = settings.budget;
    if (settings.budget &&
        (gv_budget_read(&budget, settings.budget, error) < 0 ||
         (starts && gv_options_default(&reading.aim.options, "preset", "latency", error) < 0)))
        return -1;
    if ((starts && gv_options_set(&reading.aim.options, "audit", NULL, error) < 0) ||
        gv_reading_open(&reading, error) < 0)
        return -1;
    return report(&reading, &budget, settings, error);
}

const struct gv_command gv_check_command = {
    .name = "check",
    .summary = "Say whether a capture can be trusted, and keeps to a budget",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial check run.gav\n"
                "  gavial check my-board -d 10s --budget audio.budget\n"
                "  gavial check my-board -e 'irq:*/call-graph=fp/' -m 8\n",
    .names = true,
    .run = run,
};
