/* gavial check. docs/check.md lists the keys. */
#include "tools/formats/check_format.h"
#include "tools/formats/table.h"
#include "tools/formats/why_json.h"
#include "tools/views/delay_text.h"
#include "tools/views/event_text.h"
#include "tools/views/query_limits.h"

enum {
    FINDINGS_AS_TEXT = 10,
    FINDINGS_AS_JSON = 1000,
};

struct check_view {
    struct gv_run run;
    size_t limit;
    uint64_t tolerance;
    const char *budget_path;

    struct gv_check check;
    struct gv_budget budget;
    struct gv_query_limits queries;
    size_t printed; /* of the findings */
};

#define FIELD(name) offsetof(struct check_view, name)

static const struct gv_option options[] = {
    {"limit", 'n', "N", "findings of each kind (10; 1000 with --json; 0 for all)", gv_set_limit,
     FIELD(limit)},
    {"tolerance", 0, "TIME", "the largest step back in time that passes (5ms)", gv_set_time,
     FIELD(tolerance)},
    {0},
};

static const struct gv_option command_options[] = {
    {"budget", 0, "FILE", "also hold it to the limits in FILE", gv_set_string, FIELD(budget_path)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct check_view *view = state;
    struct gv_run *run = &view->run;
    run->whole_board = view->budget_path;
    if (view->budget_path &&
        (gv_budget_read(&view->budget, view->budget_path, error) < 0 ||
         (run->starts_capture && gv_options_default(run->capture, "preset", "latency", error) < 0)))
        return -1;
    return run->starts_capture ? gv_options_set(run->capture, "audit", NULL, error) : 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct check_view *view = state;
    struct gv_reading *reading = &view->run.reading;
    gv_check_init(&view->check, &reading->query);
    view->check.tolerance = view->tolerance;
    view->check.limit = view->limit ?: view->run.json ? FINDINGS_AS_JSON : FINDINGS_AS_TEXT;
    view->check.bears_shortfall = view->budget_path;
    if (view->budget_path)
        gv_budget_begin(&view->budget, &reading->query, reading->naming);
    return gv_query_limits_begin(&view->queries, &view->budget, view->budget_path, &view->run,
                                 error);
}

static int finish(void *state, struct gv_error *error)
{
    struct check_view *view = state;
    if (view->budget_path)
        gv_budget_finish(&view->budget);
    if (gv_query_limits_finish(&view->queries, &view->budget, view->budget_path, &view->run,
                               error) < 0)
        return -1;
    gv_check_finish(&view->check, &view->run.reading.ledger);
    gv_naming_settle(view->run.reading.naming);
    if (!gv_check_passed(&view->check) || gv_budget_breaches(&view->budget))
        view->run.exit_status = GV_EXIT_CHECK_FAILED;
    return 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct check_view *view = state;
    gv_json_put(out, "passed", json_boolean(!view->run.exit_status));
    gv_write_check(out, &view->check, view->run.reading.naming);
    if (view->budget.limits.count)
        gv_json_put(out, "budget", gv_json_budget(&view->budget, view->run.reading.naming));
}

static void print_side(const struct gv_reading *reading, const char *label, struct gv_kept *side)
{
    struct gv_event event;
    if (!gv_kept_event(side, &reading->source->model, &event))
        return;
    printf("  %-6s ", label);
    gv_print_event(reading->naming, &event);
}

static void print_finding(const struct gv_reading *reading, struct gv_finding *finding)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (finding->cpu != GV_NO_CPU)
        gv_buffer_printf(&text, "CPU %u: ", finding->cpu);
    gv_finding_describe(finding, &text);
    gv_naming_settle(reading->naming);
    gv_print_line("%s %s %s", finding->fails ? "FAIL" : "note",
                  gv_format_timestamp(finding->from).text, (const char *)text.data);
    print_side(reading, "before", &finding->before);
    print_side(reading, "after", &finding->after);
    putchar('\n');
}

static void print_new_findings(struct check_view *view)
{
    while (view->printed < view->check.findings.count)
        print_finding(&view->run.reading, &view->check.findings.items[view->printed++]);
    fflush(stdout);
}

/* Text shows each finding as soon as it is certain. */
static int follow(void *state, struct gv_error *error)
{
    struct check_view *view = state;
    const struct gv_query *query = &view->run.reading.query;
    if (view->run.json)
        return gv_run_read(&view->run, error);
    int result;
    while ((result = gv_run_step(&view->run, -1, error)) > 0) {
        gv_check_advance(&view->check);
        /* Until events are given out, the names of tasks may still be on their way. */
        if (query->horizon > query->model->start_time)
            print_new_findings(view);
    }
    return result;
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

static void print_summary(const struct gv_check *check)
{
    static const struct gv_table_column columns[] = {{"Finding", true}, {"Fail"}, {"Pass"}, {0}};
    bool left_out = false, audited = false;
    GV_TABLE (table, columns)
        left_out = add_counts(&table, check);
    putchar('\n');
    if (left_out)
        printf("Only the first %zu of each kind are shown; --limit 0 shows all.\n", check->limit);
    GV_EACH (is_audited, &check->audited)
        audited |= *is_audited;
    if (!audited)
        puts("No sample carries a count, so loss is known from the ledger alone; record with "
             "--audit to place it between samples.");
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

static void print_budget(const struct gv_budget *budget)
{
    if (!budget->limits.count)
        return;
    gv_print_heading("Budget");
    GV_EACH (limit, &budget->limits) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
        gv_limit_describe(limit, &text);
        gv_print_line("%s %s", gv_limit_passed(limit) ? "ok  " : "FAIL", (const char *)text.data);
        if (limit->why)
            gv_print_delay(limit->why, false);
    }
    putchar('\n');
}

static void print(void *state)
{
    struct check_view *view = state;
    print_new_findings(view);
    print_summary(&view->check);
    print_budget(&view->budget);
    print_verdict(&view->check, &view->budget, !view->run.exit_status);
}

static void clear(void *state)
{
    struct check_view *view = state;
    gv_check_clear(&view->check);
    gv_query_limits_clear(&view->queries);
    gv_budget_clear(&view->budget);
}

const struct gv_view gv_check_view = {
    .name = "check",
    .summary = "Say whether a capture can be trusted, and keeps to a budget",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial check run.gav\n"
                "  gavial check my-board -d 10s --budget audio.budget\n"
                "  gavial check my-board -e 'irq:*/call-graph=fp/' -m 8\n",
    .names = true,
    .size = sizeof(struct check_view),
    .defaults = &(const struct check_view){.tolerance = GV_CHECK_TOLERANCE},
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = begin,
    .follow = follow,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
