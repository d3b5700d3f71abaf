/* What the views that run SQL share. */
#pragma once

#include "tools/sql/sql.h"
#include "tools/views/view.h"

/* One statement of a run. All zeroes is none. */
struct gv_sql_run {
    struct gv_sql *sql;
    sqlite3_stmt *statement;
};

void gv_sql_run_clear(struct gv_sql_run *sql_run);
/* For a view's `begin`. With no `text` there are only the tables. */
int gv_sql_run_begin(struct gv_sql_run *sql_run, struct gv_run *run, const char *text,
                     struct gv_error *error);
/* For its `finish`: as gv_sql_step. */
int gv_sql_run_step(struct gv_sql_run *sql_run, struct gv_run *run, struct gv_error *error);

/* A cell of the row at hand. A blob is hexadecimal text. */
json_t *gv_json_sql_cell(sqlite3_stmt *statement, int column);
/* The names of the result's columns. One that repeats gets its place, as in "ts:3". */
json_t *gv_json_sql_columns(sqlite3_stmt *statement);
