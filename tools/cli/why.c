#include <strings.h>

#include "tools/cli/delay_text.h"
#include "tools/cli/histogram_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/results_json.h"
#include "tools/formats/why_json.h"

enum {
    DEFAULT_LIMIT = 5,
    MOST_SERIES = 8,
};

struct request {
    struct gv_reading reading;
    struct gv_question question;
    struct gv_why why;
    struct gv_moment at;
    bool whole;
};

static void clear(struct request *request)
{
    gv_why_clear(&request->why);
    gv_reading_clear(&request->reading);
}

static int set_kind(void *field, const char *value, struct gv_error *error)
{
    for (unsigned kind = GV_DELAY_WAIT; kind <= GV_DELAY_CYCLE; kind <<= 1) {
        if (!strcasecmp(value, gv_delay_kind_name(kind))) {
            *(unsigned *)field |= kind;
            return 0;
        }
    }
    return gv_fail_usage(error, "'%s' is none of wait, span and cycle", value);
}

static int by_trouble(const void *left, const void *right)
{
    const struct gv_delay_series *a = left, *b = right;
    return GV_COMPARE(b->missed, a->missed) ?: GV_COMPARE(b->lengths.max, a->lengths.max);
}

static int print_series(struct gv_question *question, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {
        {"Of", true}, {"Period"}, {"Count"}, {"Usual"}, {"p99"}, {"Longest"}, {"Missed"}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    GV_SORT(&question->series, by_trouble);
    uint64_t unsure = 0, unfinished = 0;
    for (size_t i = 0; i < GV_MIN(question->series.count, MOST_SERIES); i++) {
        const struct gv_delay_series *series = &question->series.items[i];
        unsure += series->unsure;
        unfinished += series->lengths.unfinished;
        if (series->task)
            gv_table_cell(&table, "%s (%d)", gv_task_comm(series->task, UINT64_MAX),
                          series->task->tid);
        else
            gv_table_cell(&table, "\"%s\"", series->name);
        gv_table_cell(&table, "%s", series->period ? gv_format_time(series->period).text : "-");
        gv_table_count(&table, series->lengths.count);
        gv_table_time(&table, gv_histogram_percentile(&series->lengths, 500));
        gv_table_time(&table, gv_histogram_percentile(&series->lengths, 990));
        gv_table_longest(&table, &series->lengths);
        gv_table_cell(&table, "%s", series->deadline ? gv_format_count(series->missed).text : "-");
    }
    if (!question->series.count)
        return 0;
    gv_print_heading("Cycles and spans");
    if (gv_table_print(&table, error) < 0)
        return -1;
    if (question->series.count > MOST_SERIES)
        printf("and %s more; --json lists all\n",
               gv_format_count(question->series.count - MOST_SERIES).text);
    gv_print_unfinished(unfinished);
    if (unsure)
        printf("%s more are left out, since an end of each was not seen.\n",
               gv_format_count(unsure).text);
    return 0;
}

static int print_text(struct request *request, struct gv_error *error)
{
    struct gv_question *question = &request->question;
    GV_EACH (delay, &question->delays) {
        if (delay != question->delays.items)
            putchar('\n');
        if (gv_print_delay(delay, request->whole, error) < 0)
            return -1;
    }
    if (!question->delays.count)
        puts("No delay was found. An ordinary sleep is none; --period names a thread's cycle.");
    if (print_series(question, error) < 0)
        return -1;
    gv_print_lacks(request->why.lacks);
    size_t gaps = request->reading.ledger.gaps.count;
    if (gaps)
        printf("\nGaps, which may hide worse delays: %s. gavial info lists them.\n",
               gv_format_count(gaps).text);
    return 0;
}

static int answer(struct request *request, struct gv_error *error)
{
    struct gv_reading *reading = &request->reading;
    struct gv_model *model = &reading->source->model;
    gv_why_init(&request->why, &reading->query, &reading->naming, &request->question, 1);
    if (gv_query_run(&reading->query, error) < 0 || gv_reading_finish(reading, error) < 0)
        return -1;
    gv_why_finish(&request->why);
    if (!reading->json)
        return print_text(request, error);
    json_t *object =
        gv_json_why(&request->why, &request->question, &reading->naming, request->whole);
    return gv_json_write(stdout, gv_json_merge(object, gv_json_ledger(model, &reading->ledger)),
                         JSON_INDENT(2), error);
}

static int settle(struct request *request, struct gv_error *error)
{
    struct gv_question *question = &request->question;
    struct gv_selection *selection = &request->reading.selection;
    if (request->at.given && (selection->given_from.given || selection->given_to.given))
        return gv_fail_usage(error, "give --at, or --from and --to, and not both");
    if (request->at.given) {
        selection->given_from = selection->given_to = request->at;
        selection->given_to.value++;
    }
    question->selection = selection;
    question->with_trigger = true;
    question->kinds |= question->span ? GV_DELAY_SPAN : 0;
    /* So that one thread's troubles do not fill the list of a whole board. */
    if (!question->limit && !selection->pids.count && !selection->comms.count && !question->span)
        question->limit_per_thread = 2;
    question->limit = question->limit ?: DEFAULT_LIMIT;
    if (!gv_reading_starts_capture(&request->reading))
        return 0;
    /* The chain may lead anywhere, so the selection is no scope for the capture. */
    request->reading.whole_board = true;
    return gv_options_default(&request->reading.aim.options, "preset", "latency", error);
}

#define FIELD(name) offsetof(struct request, name)

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"limit", 'n', "N", "delays to explain (5; 0 for all)", gv_set_limit,
         FIELD(question.limit)},
        {"at", 0, "TIME", "the delays that were under way at this time", gv_set_moment, FIELD(at)},
        {"kind", 0, "wait|span|cycle", "only such delays; may repeat", set_kind,
         FIELD(question.kinds)},
        {"span", 0, "NAME", "only spans of this name or glob", gv_set_string, FIELD(question.span)},
        {"period", 0, "TIME", "the thread's period, if it is not found", gv_set_time,
         FIELD(question.period)},
        {"deadline", 0, "TIME", "for a cycle or a span (the period)", gv_set_time,
         FIELD(question.deadline)},
        {"verbose", 'v', NULL, "every cause, with its stack", gv_set_flag, FIELD(whole)},
        {0},
    };
    GV_SCOPED(clear) struct request request = {0};
    int result = gv_reading_parse(&request.reading, command, argv,
                                  (struct gv_option_group){options, &request}, error);
    if (result <= 0)
        return result;
    return settle(&request, error) < 0 || gv_reading_open(&request.reading, error) < 0
               ? -1
               : answer(&request, error);
}

const struct gv_command gv_why_command = {
    .name = "why",
    .summary = "List the worst delays, and say what caused each",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial why run.gav --comm audio\n"
                "  gavial why run.gav --comm audio --at +2.5s\n"
                "  gavial why my-board --snapshot last\n",
    .names = true,
    .run = run,
};
