#pragma once

#include "tools/sql/rows.h"
#include "tools/sql/spool.h"
#include "tools/sql/sql.h"

/* What a connection has for each table. */
struct gv_table_state {
    struct gv_sql *sql;
    const struct gv_sql_table *table;
    bool used; /* by a statement */
    /* Where the source is read only once. The maker's rows are the last of them. */
    bool kept;
    struct gv_row_maker maker;
    struct gv_row_list list;
};

struct gv_term {
    size_t column;
    int operation; /* one of SQLite's SQLITE_INDEX_CONSTRAINT_ */
};

/* How one place in a statement reads a table. */
struct gv_sql_plan {
    struct gv_table_state *state;
    GV_VECTOR(struct gv_term) terms; /* each has a value in every scan */
    GV_VECTOR(size_t) order;         /* the columns by which the rows must come */
    bool descending;
    bool grouped;     /* the order's columns have few values */
    uint64_t columns; /* a bit for each that is read; the last stands for all after it too */

    size_t scans;
    struct gv_row_limits hull; /* holds the limits of every scan so far */
    /* The indexed copy of the rows within `hull`, and what finds those of one scan; or NULL. */
    sqlite3 *copy;
    sqlite3_stmt *lookup;
};

static inline bool gv_sql_plan_reads(const struct gv_sql_plan *plan, size_t column)
{
    return plan->columns >> GV_MIN(column, 63) & 1;
}

struct gv_sql {
    struct gv_sql_setup setup;
    struct gv_sql_tables tables;
    struct gv_table_state *states; /* by table */
    struct gv_cell_reader reader;
    struct gv_spool spool;
    struct gv_query *query; /* that the kept tables are subscribed to */

    sqlite3 *db;
    GV_VECTOR(struct gv_sql_plan *) plans;
    GV_VECTOR(sqlite3_stmt *) statements; /* the user's, and those of next_ts */
    bool calls_next_ts;

    /* What failed beneath SQLite. */
    bool failed;
    struct gv_error error;
};

/* Fails if the interrupter says so. */
int gv_sql_check_interrupt(struct gv_sql *sql, struct gv_error *error);
/* Has the long statements of `db` do that check. */
void gv_sql_watch(struct gv_sql *sql, sqlite3 *db);

/* Goes through the rows of a table that are within limits; by the plan's order if that is grouped.
 */
struct gv_scan *gv_scan_new(const struct gv_sql_plan *plan, struct gv_row_limits limits,
                            bool grouped, struct gv_error *error);
void gv_scan_free(struct gv_scan *scan);
GV_DEFINE_AUTO(struct gv_scan, gv_scan_free)
/* Returns 1 and a row that lasts until the next call, 0 after the last, or -1. */
int gv_scan_next(struct gv_scan *scan, const struct gv_row **row, struct gv_error *error);

/* Takes a scan's limits into the plan's hull, and drops a copy that lacks some of its rows. */
void gv_sql_plan_cover(struct gv_sql_plan *plan, struct gv_row_limits limits);
/* Readies `lookup` for the terms' values, after making the copy if there is none. */
int gv_sql_plan_look_up(struct gv_sql_plan *plan, sqlite3_value **values, struct gv_error *error);
void gv_sql_plan_free(struct gv_sql_plan *plan);

void gv_sql_add_tables(struct gv_sql *sql);
void gv_sql_add_functions(struct gv_sql *sql);

/* Says what SQLite found wrong in `text`, and where. Returns -1. */
int gv_sql_fail_mistake(const struct gv_sql *sql, const char *text, struct gv_error *error);
int gv_sql_fail_to_write(struct gv_error *error);
/* Fails with a cause that is about the byte at `offset`. */
int gv_sql_fail_at(const char *text, size_t offset, const char *cause, struct gv_error *error);
