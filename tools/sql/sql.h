/*
 * SQLite over the tables of a source. Its user does this: gv_sql_new; gv_sql_prepare for each
 * statement; gv_sql_subscribe, to a query that it then reads to the end; gv_sql_step.
 *
 * - A seekable source is read again for each scan of a table, from the checkpoints around the time
 *   that the statement asks for. Of any other source, the tables in use wait in a temporary file.
 * - A table that is scanned over and over, as in a join, is copied into an indexed one.
 * - A statement can change nothing, and can open no file.
 */
#pragma once

#include "common/interrupter.h"
#include "tools/analysis/ledger.h"
#include "tools/sql/tables.h"

/* All are borrowed, and bound. */
struct gv_sql_setup {
    struct gv_source *source;
    const struct gv_selection *selection;
    struct gv_naming *naming;
    const struct gv_interrupter *interrupter; /* or NULL */
    bool keeps_all; /* every table is kept in the one reading, even of a seekable source */
};

struct gv_sql *gv_sql_new(const struct gv_sql_setup *setup);
void gv_sql_free(struct gv_sql *sql);
GV_DEFINE_AUTO(struct gv_sql, gv_sql_free)

const struct gv_sql_tables *gv_sql_tables(const struct gv_sql *sql);

/* One statement, which lasts as `sql` does. A mistake is an error of usage, which says where. */
sqlite3_stmt *gv_sql_prepare(struct gv_sql *sql, const char *text, struct gv_error *error);
void gv_sql_subscribe(struct gv_sql *sql, struct gv_query *query);
/* Returns 1 for a row, 0 after the last, or -1. An interruption is an error with the code EINTR. */
int gv_sql_step(struct gv_sql *sql, sqlite3_stmt *statement, struct gv_error *error);

/* Once the source has been read: runs `insert` for each row of a table, with its cells as the
 * parameters. Returns how many rows there were, or -1. */
int64_t gv_sql_copy(struct gv_sql *sql, const struct gv_sql_table *table, sqlite3_stmt *insert,
                    struct gv_error *error);

/* If the capture was recorded without what one of the statements' tables is made of, says so. */
const char *gv_sql_lack(const struct gv_sql *sql);
/* Why rows may be missing from the statements' tables, or NULL if none can be. */
const char *gv_sql_doubt(const struct gv_sql *sql, const struct gv_ledger_view *ledger);

/* Says why a call on `db` failed. Returns -1. */
int gv_fail_sqlite(struct gv_error *error, sqlite3 *db);
/* Opens a database for one thread, with no journal. "" is a temporary one. NULL is for failure. */
sqlite3 *gv_sqlite_open(const char *path, struct gv_error *error);

static inline void gv_sqlite_close(sqlite3 *db)
{
    sqlite3_close_v2(db);
}
GV_DEFINE_AUTO(sqlite3, gv_sqlite_close)
GV_DEFINE_AUTO(sqlite3_stmt, sqlite3_finalize)
