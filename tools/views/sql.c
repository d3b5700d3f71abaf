/* gavial sql. docs/sql.md has the tables. */
#include <inttypes.h>

#include "common/file.h"
#include "common/memory.h"
#include "tools/formats/csv_text.h"
#include "tools/formats/table.h"
#include "tools/views/sql_run.h"

enum {
    ROWS_ON_TERMINAL = 100,
    LINE_WIDTH = 76,
};

struct sql_view {
    struct gv_run run;
    const char *query;
    size_t limit;
    bool csv;

    struct gv_sql_run sql;
    json_t *names; /* of the result's columns */
    struct gv_buffer line, scratch;
    /* A table is measured before it is printed, so its cells wait here, each with a NUL. */
    FILE *cells;
    struct gv_table_column columns[GV_TABLE_MOST_COLUMNS + 1];
};

#define FIELD(name) offsetof(struct sql_view, name)

static const struct gv_option options[] = {
    {"query", 0, "QUERY", "the query, if it is not the second argument", gv_set_string,
     FIELD(query)},
    {"limit", 'n', "N", "rows (100 on a terminal; 0 for all)", gv_set_limit, FIELD(limit)},
    {0},
};

static const struct gv_option command_options[] = {
    {"csv", 0, NULL, "print CSV", gv_set_flag, FIELD(csv)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct sql_view *view = state;
    if (view->csv && view->run.json)
        return gv_fail_usage(error, "--csv does not go with --json");
    if (view->csv && !view->query)
        return gv_fail_usage(error, "--csv needs a query");
    view->limit = gv_run_limit(&view->run, view->limit, view->csv ? SIZE_MAX : ROWS_ON_TERMINAL);
    if (!view->run.starts_capture)
        return 0;
    return view->query ? gv_options_default(view->run.capture, "wakeups", NULL, error)
                       : gv_options_default(view->run.capture, "duration", "10ms", error);
}

static int begin(void *state, struct gv_error *error)
{
    struct sql_view *view = state;
    if (gv_sql_run_begin(&view->sql, &view->run, view->query, error) < 0)
        return -1;
    if (!view->query)
        return 0;
    view->names = gv_json_sql_columns(view->sql.statement);
    if (view->csv || view->run.json)
        return 0;
    if (json_array_size(view->names) > GV_TABLE_MOST_COLUMNS) {
        gv_fail_usage(error, "a table has room for %d columns", GV_TABLE_MOST_COLUMNS);
        return gv_cure(error, "select fewer, or add --csv or --json");
    }
    for (size_t i = 0; i < json_array_size(view->names); i++)
        view->columns[i].title = json_string_value(json_array_get(view->names, i));
    int fd = gv_file_temporary(error);
    view->cells = fd < 0 ? NULL : gv_must_exist(fdopen(fd, "w+"));
    return fd < 0 ? -1 : 0;
}

static json_t *describe(const struct gv_sql_table *table)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < table->column_count; i++)
        columns = gv_json_append(columns, json_pack("{s:o,s:s}", "name",
                                                    gv_json_text(table->columns[i].name), "type",
                                                    gv_column_type(&table->columns[i])));
    return json_pack("{s:o,s:o,s:o}", "table", gv_json_text(table->name), "row",
                     gv_json_text(table->summary), "columns", columns);
}

static void print_description(const struct gv_sql_table *table)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer line = {0};
    gv_print_line("%s: %s", table->name, table->summary);
    for (size_t i = 0; i < table->column_count; i++) {
        bool last = i + 1 == table->column_count;
        gv_buffer_printf(&line, " %s%s", table->columns[i].name, last ? "" : ",");
        if (!last && line.size + strlen(table->columns[i + 1].name) < LINE_WIDTH)
            continue;
        gv_print_line(" %s", (const char *)line.data);
        line.size = 0;
    }
}

/* Numbers stand as they are: the quote that keeps text from being a formula would spoil -1. */
static void print_csv(struct sql_view *view, const json_t *row)
{
    view->line.size = 0;
    for (size_t i = 0; i < json_array_size(row); i++) {
        const json_t *cell = json_array_get(row, i);
        gv_buffer_append(&view->line, ",", i > 0);
        if (json_is_string(cell))
            gv_csv_put_text(&view->line, json_string_value(cell), json_string_length(cell),
                            &view->scratch);
        else if (json_is_integer(cell))
            gv_buffer_printf(&view->line, "%" PRId64, (int64_t)json_integer_value(cell));
        else if (json_is_real(cell))
            gv_buffer_printf(&view->line, "%.15g", json_real_value(cell));
    }
    /* Readers skip an empty line. */
    gv_buffer_printf(&view->line, view->line.size ? "\r\n" : "\"\"\r\n");
    fwrite(view->line.data, 1, view->line.size, stdout);
}

static void keep_cells(struct sql_view *view, const json_t *row)
{
    for (size_t i = 0; i < json_array_size(row); i++) {
        const json_t *cell = json_array_get(row, i);
        view->columns[i].left |= json_is_string(cell);
        if (json_is_integer(cell))
            fprintf(view->cells, "%" PRId64, (int64_t)json_integer_value(cell));
        else if (json_is_real(cell))
            fprintf(view->cells, "%.15g", json_real_value(cell));
        else
            fputs(json_string_value(cell) ?: "-", view->cells);
        putc('\0', view->cells);
    }
}

static int take_row(struct sql_view *view, struct gv_error *error)
{
    bool json = view->run.json;
    GV_AUTO(json_decref) json_t *row = json ? json_object() : json_array();
    for (size_t i = 0; i < json_array_size(view->names); i++) {
        json_t *cell = gv_json_sql_cell(view->sql.statement, (int)i);
        row = json ? gv_json_set(row, json_string_value(json_array_get(view->names, i)), cell)
                   : gv_json_append(row, cell);
    }
    if (json)
        gv_json_put(&view->run.out, NULL, GV_TAKE(row));
    else if (view->csv)
        print_csv(view, row);
    else
        keep_cells(view, row);
    return ferror(json ? view->run.out.file : view->cells ?: stdout)
               ? gv_fail_errno(error, errno, "cannot write the result")
               : 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct sql_view *view = state;
    struct gv_run *run = &view->run;
    if (!view->query) {
        GV_EACH (table, &gv_sql_tables(view->sql.sql)->list) {
            if (run->json)
                gv_json_put(&run->out, NULL, describe(table));
            else
                print_description(table);
        }
        return 0;
    }
    if (gv_sql_lack(view->sql.sql))
        gv_warn(&run->warnings, "", "%s", gv_sql_lack(view->sql.sql));
    if (view->csv)
        print_csv(view, view->names);
    int result;
    for (size_t rows = 0;
         (result = gv_sql_run_step(&view->sql, run, error)) > 0 && rows < view->limit; rows++)
        if (take_row(view, error) < 0)
            return -1;
    if (result > 0)
        gv_warn(&run->warnings, "--limit 0 shows all", "more rows follow the first %zu",
                view->limit);
    if (result >= 0 && view->cells && fflush(view->cells) != 0)
        return gv_fail_errno(error, errno, "cannot write a temporary file");
    return GV_MIN(result, 0);
}

static void print(void *state)
{
    struct sql_view *view = state;
    GV_AUTO(free) char *cell = NULL;
    size_t room = 0;
    if (!view->cells)
        return;
    GV_TABLE (table, view->columns)
        for (rewind(view->cells); getdelim(&cell, &room, '\0', view->cells) > 0;)
            gv_table_cell(&table, "%s", cell);
}

static void clear(void *state)
{
    struct sql_view *view = state;
    gv_sql_run_clear(&view->sql);
    json_decref(view->names);
    gv_buffer_clear(&view->line);
    gv_buffer_clear(&view->scratch);
    if (view->cells)
        fclose(view->cells);
}

const struct gv_view gv_sql_view = {
    .name = "sql",
    .summary = "Run an SQL query over a capture, or list its tables",
    .usage = "SOURCE [QUERY] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial sql run.gav\n"
                "  gavial sql run.gav 'select comm, sum(dur) from slice group by comm'\n"
                "  gavial sql my-board -d 5s 'select percentile(dur, 99) from wakeup'\n",
    .operand = "query",
    .names = true,
    .selects_tasks_last = true,
    .json_form = GV_JSON_LINES,
    .json_flags = JSON_COMPACT,
    .size = sizeof(struct sql_view),
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .print = print,
    .clear = clear,
};
