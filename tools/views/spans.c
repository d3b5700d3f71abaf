/* gavial spans. docs/spans.md lists the keys. */
#include "tools/analysis/span_table.h"
#include "tools/formats/span_values.h"
#include "tools/views/histogram_text.h"
#include "tools/views/ledger_output.h"

#define U64 gv_json_u64

enum {
    ROWS_ON_TERMINAL = 30,
    DEFAULT_SLOWEST = 5,
    MOST_SLOWEST = 100000,
    ROWS_IN_DETAIL = 3,
};

struct spans_view {
    struct gv_run run;
    size_t limit;
    size_t slowest;
    const char *only;
    struct gv_span_table table;
    struct gv_span_values values;
};

static int set_slowest(void *field, const char *value, struct gv_error *error)
{
    uint64_t count;
    if (gv_parse_number(value, 1, MOST_SLOWEST, &count, error) < 0)
        return -1;
    *(size_t *)field = (size_t)count;
    return 0;
}

#define FIELD(name) offsetof(struct spans_view, name)

static const struct gv_option options[] = {
    {"span", 0, "NAME", "only spans of this name or glob", gv_set_string, FIELD(only)},
    {"slowest", 0, "N", "list the N slowest of each name (5)", set_slowest, FIELD(slowest)},
    {"limit", 'n', "N", "rows of names (30 on a terminal; 0 for all)", gv_set_limit, FIELD(limit)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct gv_run *run = state;
    if (!run->starts_capture)
        return 0;
    return gv_options_default(run->capture, "wakeups", NULL, error)
               ?: gv_options_default(run->capture, "frequency", "0", error);
}

static int begin(void *state, struct gv_error *error)
{
    struct spans_view *view = state;
    view->values.naming = view->run.reading.naming;
    gv_span_table_init(&view->table, &view->run.reading.query, view->only,
                       view->slowest ?: DEFAULT_SLOWEST);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    gv_span_table_finish(&((struct spans_view *)state)->table);
    return 0;
}

static uint64_t blocked_ns(const uint64_t state_ns[GV_THREAD_STATES])
{
    return state_ns[GV_THREAD_SLEEPING] + state_ns[GV_THREAD_UNINTERRUPTIBLE];
}

static json_t *split(const uint64_t state_ns[GV_THREAD_STATES])
{
    return json_pack("{s:o,s:o,s:o,s:o}", "running_ns", U64(state_ns[GV_THREAD_RUNNING]),
                     "runnable_ns", U64(state_ns[GV_THREAD_RUNNABLE]), "blocked_ns",
                     U64(blocked_ns(state_ns)), "unknown_ns", U64(state_ns[GV_THREAD_UNKNOWN]));
}

static json_t *one_span(struct spans_view *view, const struct gv_span *span)
{
    json_t *object = json_pack("{s:o,s:o,s:b}", "from", U64(span->from), "to", U64(span->to),
                               "unfinished", gv_span_is_unfinished(span));
    object = gv_json_merge(object, gv_json_task(span->task, gv_task_comm(span->task, span->from)));
    return gv_json_merge(gv_json_merge(object, gv_json_span_values(&view->values, span)),
                         split(span->state_ns));
}

static void write_row(struct spans_view *view, const struct gv_span_row *row,
                      struct gv_json_writer *out)
{
    const struct gv_histogram *lengths = &row->lengths;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer declaration = {0};
    gv_span_declaration_print(&view->values, row->begin_type, &declaration);
    gv_json_put_members(
        out,
        json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:b}", "name",
                  gv_json_text(row->name), "declaration",
                  declaration.size ? gv_json_text((char *)declaration.data) : json_null(), "count",
                  U64(gv_span_row_finished(row)), "unfinished", U64(gv_span_row_unfinished(row)),
                  "unsure", U64(row->unsure), "without_begin", U64(row->without_begin), "errors",
                  U64(row->errors), "total_ns", U64(lengths->sum), "p50_ns",
                  U64(gv_histogram_percentile(lengths, 500)), "p99_ns",
                  U64(gv_histogram_percentile(lengths, 990)), "max_ns", U64(lengths->max),
                  "max_unfinished", gv_histogram_max_is_unfinished(lengths)));
    gv_json_put_members(out, split(row->state_ns));
    gv_json_put(out, "histogram", gv_json_octaves(lengths));
    GV_JSON_LIST (out, "slowest")
        GV_EACH (span, &row->slowest)
            gv_json_put(out, NULL, one_span(view, *span));
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct spans_view *view = state;
    GV_JSON_LIST (out, "spans")
        GV_EACH (row, &view->table.rows)
            GV_JSON_OBJECT (out, NULL)
                write_row(view, *row, out);
}

static void print_rows(const struct gv_span_table *spans, size_t limit)
{
    static const struct gv_table_column columns[] = {
        {"Span", true}, {"Count"},   {"Total"},    {"p50"},     {"p99"},
        {"Max"},        {"Running"}, {"Runnable"}, {"Blocked"}, {0}};
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(spans->rows.count, limit); i++) {
            const struct gv_span_row *row = spans->rows.items[i];
            bool any = row->lengths.count;
            uint64_t whole =
                row->state_ns[GV_THREAD_UNKNOWN] < row->lengths.sum ? row->lengths.sum : 0;
            gv_table_cell(&table, "%s", row->name);
            gv_table_count(&table, gv_span_row_finished(row));
            gv_table_time(&table, row->lengths.sum);
            gv_table_time(&table, gv_histogram_percentile(&row->lengths, 500));
            gv_table_time(&table, gv_histogram_percentile(&row->lengths, 990));
            if (any)
                gv_table_longest(&table, &row->lengths);
            else
                gv_table_time(&table, 0);
            gv_table_share(&table, row->state_ns[GV_THREAD_RUNNING], whole);
            gv_table_share(&table, row->state_ns[GV_THREAD_RUNNABLE], whole);
            gv_table_share(&table, blocked_ns(row->state_ns), whole);
        }
    gv_print_rest(spans->rows.count, limit);
}

static void print_remarks(const struct gv_span_row *row)
{
    const struct {
        uint64_t count;
        const char *text;
    } remarks[] = {
        {row->errors, "failed"},
        {row->lengths.unfinished, "unfinished, counted with the time so far (>)"},
        {row->left, "unfinished, with no end seen and so no time"},
        {row->unsure, "unsure, for touching a gap"},
        {row->without_begin, "with no begin in the capture"},
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer line = {0};
    for (size_t i = 0; i < GV_LENGTH(remarks); i++)
        if (remarks[i].count)
            gv_buffer_printf(&line, "%s%s %s", line.size ? "; " : "",
                             gv_format_count(remarks[i].count).text, remarks[i].text);
    if (line.size)
        gv_print_line("%s: %s.", row->name, (const char *)line.data);
}

static void print_detail(struct spans_view *view, const struct gv_span_row *row)
{
    static const struct gv_table_column columns[] = {{"Slowest"},
                                                     {"At"},
                                                     {"Thread", true},
                                                     {"Running"},
                                                     {"Runnable"},
                                                     {"Blocked"},
                                                     {"Arguments and result", true},
                                                     {0}};
    uint64_t start = view->table.query->model->start_time;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_span_declaration_print(&view->values, row->begin_type, &text);
    gv_print_heading(text.size ? (const char *)text.data : row->name);
    gv_print_octaves(&row->lengths, "Count");
    putchar('\n');
    GV_TABLE (table, columns)
        GV_EACH (item, &row->slowest) {
            const struct gv_span *span = *item;
            gv_table_cell(&table, "%s%s", gv_span_is_unfinished(span) ? ">" : "",
                          gv_format_time(span->to - span->from).text);
            gv_table_cell(&table, "+%.6fs", (double)(span->from - GV_MIN(start, span->from)) / 1e9);
            gv_table_cell(&table, "%s (%d)", gv_task_comm(span->task, span->from),
                          span->task ? span->task->tid : 0);
            const uint64_t *ns = span->state_ns;
            const uint64_t parts[] = {ns[GV_THREAD_RUNNING], ns[GV_THREAD_RUNNABLE],
                                      blocked_ns(ns)};
            for (size_t i = 0; i < GV_LENGTH(parts); i++) {
                if (ns[GV_THREAD_UNKNOWN] < span->to - span->from)
                    gv_table_time(&table, parts[i]);
                else
                    gv_table_cell(&table, "-");
            }
            text.size = 0;
            gv_span_values_print(&view->values, span, &text);
            gv_table_cell(&table, "%s", (const char *)text.data);
        }
}

static void print(void *state)
{
    struct spans_view *view = state;
    const struct gv_span_table *table = &view->table;
    size_t limit = gv_run_limit(&view->run, view->limit, ROWS_ON_TERMINAL);
    size_t detailed = view->only ? limit : GV_MIN(limit, ROWS_IN_DETAIL), timed = 0;
    if (table->rows.count)
        print_rows(table, limit);
    else
        puts("There is no span in what is selected. --probe, --pair and markers make them.");
    for (size_t i = 0; i < GV_MIN(table->rows.count, limit); i++)
        print_remarks(table->rows.items[i]);
    GV_EACH (row, &table->rows)
        if ((*row)->lengths.count && timed++ < detailed)
            print_detail(view, *row);
    if (timed > detailed && !view->only)
        puts("\n--span NAME shows the histogram and the slowest of another.");
}

static void clear(void *state)
{
    struct spans_view *view = state;
    gv_span_values_clear(&view->values);
    gv_span_table_clear(&view->table);
}

const struct gv_view gv_spans_view = {
    .name = "spans",
    .summary = "Time functions, system calls and other spans, and show the slowest",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial spans my-board --probe /usr/bin/camera:encode_frame -d 10s\n"
                "  gavial spans local --probe syscall:fsync -- ./my-program\n"
                "  gavial spans run.gav --span fsync --slowest 20\n",
    .capture_options = "duration probe pair",
    .names = true,
    .size = sizeof(struct spans_view),
    .options = options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
