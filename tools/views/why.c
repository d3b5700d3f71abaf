/* gavial why. docs/why.md lists the keys. */
#include <strings.h>

#include "tools/formats/table.h"
#include "tools/formats/why_json.h"
#include "tools/views/delay_text.h"
#include "tools/views/histogram_text.h"
#include "tools/views/view.h"

enum {
    DEFAULT_LIMIT = 5,
    DEFAULT_PER_THREAD = 2,
    MOST_SERIES = 8,
};

struct why_view {
    struct gv_run run;
    struct gv_question question;
    struct gv_moment at;
    bool whole;
    struct gv_why why;
};

static int set_kind(void *field, const char *value, struct gv_error *error)
{
    for (unsigned kind = GV_DELAY_WAIT; kind <= GV_DELAY_REQUEST; kind <<= 1) {
        if (!strcasecmp(value, gv_delay_kind_name(kind))) {
            *(unsigned *)field |= kind;
            return 0;
        }
    }
    return gv_fail_usage(error, "'%s' is none of wait, span and cycle, nor stall or request",
                         value);
}

#define FIELD(name) offsetof(struct why_view, name)

static const struct gv_option options[] = {
    {"limit", 'n', "N", "delays to explain (5; 0 for all, one by one)", gv_set_limit,
     FIELD(question.limit)},
    {"per-thread", 0, "N", "at most N of one thread (2 unless limited or selected)", gv_set_limit,
     FIELD(question.limit_per_thread)},
    {"at", 0, "TIME", "what was under way at this time", gv_set_moment, FIELD(at)},
    {"kind", 0, "KIND", "only wait, span, cycle, stall or request; may repeat", set_kind,
     FIELD(question.kinds)},
    {"span", 0, "NAME", "only spans of this name or glob", gv_set_string, FIELD(question.span)},
    {"period", 0, "TIME", "the thread's period, if it is not found", gv_set_time,
     FIELD(question.period)},
    {"deadline", 0, "TIME", "for a cycle or a span (the period)", gv_set_time,
     FIELD(question.deadline)},
    {"verbose", 'v', NULL, "every cause, with its stack", gv_set_flag, FIELD(whole)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct why_view *view = state;
    struct gv_question *question = &view->question;
    struct gv_selection *selection = &view->run.reading.selection;
    if (view->at.given && (selection->given_from.given || selection->given_to.given))
        return gv_fail_usage(error, "give --at, or --from and --to, and not both");
    if (view->at.given) {
        selection->given_from = selection->given_to = view->at;
        selection->given_to.value++;
    }
    question->selection = selection;
    question->with_trigger = true;
    question->kinds |= question->span ? GV_DELAY_SPAN : 0;
    /* So that one thread's troubles do not fill the list of a whole board. */
    if (!question->limit && !selection->pids.count && !selection->comms.count && !question->span)
        question->limit_per_thread = question->limit_per_thread ?: DEFAULT_PER_THREAD;
    question->limit = question->limit ?: DEFAULT_LIMIT;
    /* The chain may lead anywhere, so the selection is no scope for a capture. */
    view->run.whole_board = true;
    return view->run.starts_capture
               ? gv_options_default(view->run.capture, "preset", "latency", error)
               : 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct why_view *view = state;
    gv_why_init(&view->why, &view->run.reading.query, view->run.reading.naming, &view->question, 1);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    gv_why_finish(&((struct why_view *)state)->why);
    return 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct why_view *view = state;
    gv_write_why(out, &view->why, &view->question, view->run.reading.naming, view->whole);
}

static int by_trouble(const void *left, const void *right)
{
    const struct gv_delay_series *a = left, *b = right;
    return GV_COMPARE(a->housekeeping, b->housekeeping) ?: GV_COMPARE(b->missed, a->missed) ?: GV_COMPARE(b->lengths.max, a->lengths.max);
}

static void print_series(struct gv_question *question)
{
    static const struct gv_table_column columns[] = {
        {"Of", true}, {"Period"}, {"Count"}, {"Usual"}, {"p99"}, {"Longest"}, {"Missed"}, {0}};
    GV_SORT(&question->series, by_trouble);
    uint64_t unsure = 0, unfinished = 0;
    for (size_t i = 0; i < GV_MIN(question->series.count, MOST_SERIES); i++) {
        unsure += question->series.items[i].unsure;
        unfinished += question->series.items[i].lengths.unfinished;
    }
    gv_print_heading("Cycles and spans");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(question->series.count, MOST_SERIES); i++) {
            const struct gv_delay_series *series = &question->series.items[i];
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
            gv_table_cell(&table, "%s",
                          series->deadline ? gv_format_count(series->missed).text : "-");
        }
    if (question->series.count > MOST_SERIES)
        printf("and %s more; --json lists all\n",
               gv_format_count(question->series.count - MOST_SERIES).text);
    gv_print_unfinished(unfinished);
    if (unsure)
        printf("%s more are left out, since an end of each was not seen.\n",
               gv_format_count(unsure).text);
}

static void print(void *state)
{
    struct why_view *view = state;
    struct gv_question *question = &view->question;
    gv_print_summary(question);
    GV_EACH (delay, &question->delays) {
        if (!delay->notable && (delay == question->delays.items || delay[-1].notable))
            gv_print_heading(delay == question->delays.items
                                 ? "Ordinary delays"
                                 : "Other delays, which do not stand out");
        else
            putchar('\n');
        gv_print_delay(delay, view->whole);
    }
    if (question->more_notable)
        printf("\nMore faults stand out: %s. -n lists them.\n",
               gv_format_count(question->more_notable).text);
    if (question->unexamined)
        printf("\nToo many delays looked like faults, so the %s shortest of those were not "
               "examined.\n",
               gv_format_count(question->unexamined).text);
    if (question->series.count)
        print_series(question);
    gv_print_lacks(view->why.lacks);
    size_t gaps = view->run.reading.ledger.gaps.count;
    if (gaps)
        printf("\nGaps, which may hide worse delays: %s. gavial info lists them.\n",
               gv_format_count(gaps).text);
}

static void clear(void *state)
{
    gv_why_clear(&((struct why_view *)state)->why);
}

const struct gv_view gv_why_view = {
    .name = "why",
    .summary = "List the worst delays, and say what caused each",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial why run.gav --comm audio\n"
                "  gavial why run.gav --comm audio --at +2.5s\n"
                "  gavial why my-board --snapshot last\n",
    .names = true,
    .size = sizeof(struct why_view),
    .options = options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
