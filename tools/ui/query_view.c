/* The rows of gavial sql as one document, with the gaps and the warnings that a panel shows. */
#include "tools/ui/inquiry.h"
#include "tools/views/sql_run.h"

enum {
    MOST_ROWS = 100000,
};

struct query_view {
    struct gv_run run;
    const char *query;
    struct gv_sql_run sql;
    bool cut;
};

static const struct gv_option options[] = {
    {"query", 0, "QUERY", "", gv_set_string, offsetof(struct query_view, query)},
    {0},
};

static int begin(void *state, struct gv_error *error)
{
    struct query_view *view = state;
    return gv_sql_run_begin(&view->sql, &view->run, view->query ?: "", error);
}

static int finish(void *state, struct gv_error *error)
{
    struct query_view *view = state;
    struct gv_run *run = &view->run;
    if (gv_sql_lack(view->sql.sql))
        gv_warn(&run->warnings, "", "%s", gv_sql_lack(view->sql.sql));
    int result;
    for (size_t rows = 0;
         (result = gv_sql_run_step(&view->sql, run, error)) > 0 && rows < MOST_ROWS; rows++) {
        json_t *row = json_array();
        for (int i = 0; i < sqlite3_column_count(view->sql.statement); i++) {
            json_t *cell = gv_json_sql_cell(view->sql.statement, i);
            /* JavaScript would round it. A time bears that, but an address does not. */
            if (json_integer_value(cell) < -(1LL << 53) || json_integer_value(cell) > 1LL << 62) {
                json_decref(cell);
                cell = gv_json_text((const char *)sqlite3_column_text(view->sql.statement, i));
            }
            row = gv_json_append(row, cell);
        }
        gv_json_put(gv_run_items(run, "rows"), NULL, row);
    }
    view->cut = result > 0;
    return GV_MIN(result, 0);
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct query_view *view = state;
    gv_run_end_items(&view->run, "rows");
    gv_json_put(out, "columns", gv_json_sql_columns(view->sql.statement));
    gv_json_put(out, "cut", json_boolean(view->cut));
}

static void clear(void *state)
{
    gv_sql_run_clear(&((struct query_view *)state)->sql);
}

const struct gv_view gv_query_view = {
    .name = "query",
    .names = true,
    .selects_tasks_last = true,
    .size = sizeof(struct query_view),
    .options = options,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .clear = clear,
};
