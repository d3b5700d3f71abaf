#include "common/memory.h"
#include "common/typed.h"
#include "tools/sql/private.h"

#define KEPT_PIECE (64 * GV_KIB)

enum {
    INSTRUCTIONS_BETWEEN_CHECKS = 100000,
};

static int fail_interrupted(struct gv_error *error)
{
    gv_fail(error, "the query was interrupted");
    error->code = EINTR;
    return -1;
}

int gv_fail_sqlite(struct gv_error *error, sqlite3 *db)
{
    int code = sqlite3_errcode(db);
    if (code == SQLITE_NOMEM)
        gv_out_of_memory();
    if (code == SQLITE_INTERRUPT)
        return fail_interrupted(error);
    if (code != SQLITE_FULL && code != SQLITE_IOERR && code != SQLITE_CANTOPEN)
        return gv_fail_usage(error, "the query failed: %s", sqlite3_errmsg(db));
    gv_fail(error, "cannot write a temporary file: %s", sqlite3_errmsg(db));
    return gv_cure(error, "set TMPDIR to a folder with more room, or select less");
}

sqlite3 *gv_sqlite_open(const char *path, struct gv_error *error)
{
    GV_AUTO(gv_sqlite_close) sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) ||
        sqlite3_exec(db,
                     "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
                     "PRAGMA temp_store = FILE; PRAGMA cache_size = -8192",
                     NULL, NULL, NULL)) {
        gv_fail_sqlite(error, db);
        return NULL;
    }
    return GV_TAKE(db);
}

static int is_interrupted(void *context)
{
    const struct gv_interrupter *interrupter = ((struct gv_sql *)context)->setup.interrupter;
    return interrupter && interrupter->is_due && interrupter->is_due(interrupter->context);
}

int gv_sql_check_interrupt(struct gv_sql *sql, struct gv_error *error)
{
    return is_interrupted(sql) ? fail_interrupted(error) : 0;
}

void gv_sql_watch(struct gv_sql *sql, sqlite3 *db)
{
    sqlite3_progress_handler(db, INSTRUCTIONS_BETWEEN_CHECKS, is_interrupted, sql);
}

/* These are what sqlite3_stmt_readonly lets pass. A pragma can take effect as it is prepared. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    struct gv_sql *sql = context;
    sql->calls_next_ts |= action == SQLITE_FUNCTION && !sqlite3_stricmp(second, "next_ts");
    return action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_PRAGMA ||
                   action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

struct gv_sql *gv_sql_new(const struct gv_sql_setup *setup)
{
    struct gv_sql *sql = GV_NEW(struct gv_sql);
    *sql = (struct gv_sql){*setup, .reader = {setup->naming}};
    gv_sql_tables_init(&sql->tables, &setup->source->model);
    sql->states = gv_zalloc(sql->tables.list.count, sizeof(*sql->states));
    for (size_t i = 0; i < sql->tables.list.count; i++)
        sql->states[i] = (struct gv_table_state){sql, &sql->tables.list.items[i], setup->keeps_all};
    sql->db = gv_must_exist(gv_sqlite_open(":memory:", &sql->error));
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    /* Or a misspelt "name" would be taken for a string. */
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_set_authorizer(sql->db, authorize, sql);
    gv_sql_watch(sql, sql->db);
    gv_sql_add_tables(sql);
    gv_sql_add_functions(sql);
    return sql;
}

void gv_sql_free(struct gv_sql *sql)
{
    if (!sql)
        return;
    GV_EACH (statement, &sql->statements)
        sqlite3_finalize(*statement);
    GV_RELEASE(&sql->statements);
    gv_sqlite_close(sql->db);
    GV_EACH (plan, &sql->plans)
        gv_sql_plan_free(*plan);
    GV_RELEASE(&sql->plans);
    for (size_t i = 0; i < sql->tables.list.count; i++) {
        gv_row_maker_clear(&sql->states[i].maker);
        gv_row_list_clear(&sql->states[i].list);
    }
    free(sql->states);
    gv_spool_clear(&sql->spool);
    gv_cell_reader_clear(&sql->reader);
    gv_sql_tables_clear(&sql->tables);
    free(sql);
}

const struct gv_sql_tables *gv_sql_tables(const struct gv_sql *sql)
{
    return &sql->tables;
}

static sqlite3_stmt *prepare(struct gv_sql *sql, const char *text, struct gv_error *error)
{
    GV_AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    GV_AUTO(sqlite3_finalize) sqlite3_stmt *second = NULL;
    const char *rest;
    if (sqlite3_prepare_v2(sql->db, text, -1, &statement, &rest) != SQLITE_OK) {
        gv_sql_fail_mistake(sql, text, error);
    } else if (!statement) {
        gv_fail_usage(error, "the query is empty");
        gv_cure(error, "write one such as: select * from thread");
    } else if (!sqlite3_stmt_readonly(statement) || !sqlite3_column_count(statement)) {
        gv_sql_fail_to_write(error);
    } else if (sqlite3_prepare_v2(sql->db, rest, -1, &second, NULL) != SQLITE_OK || second) {
        gv_sql_fail_at(text, (size_t)(rest - text) + strspn(rest, " \t\r\n"),
                       "a second statement follows", error);
        gv_cure(error, "give one at a time; WITH names the parts of a long one");
    } else if (sqlite3_bind_parameter_count(statement)) {
        gv_fail_usage(error, "the query has a parameter, %s, which nothing sets",
                      sqlite3_bind_parameter_name(statement, 1) ?: "?");
        gv_cure(error, "write its value there");
    } else {
        return GV_TAKE(statement);
    }
    return NULL;
}

sqlite3_stmt *gv_sql_prepare(struct gv_sql *sql, const char *text, struct gv_error *error)
{
    /* Cleaning would also change a string, so only a query that fails as it was pasted is cleaned.
     */
    GV_AUTO(free) char *cleaned = gv_strdup(text);
    sqlite3_stmt *statement = prepare(sql, text, error);
    if (!statement && gv_typed_clean(cleaned))
        statement = prepare(sql, cleaned, error);
    if (!statement)
        return NULL;
    GV_PUSH(&sql->statements, statement);
    /* That function is given its table as a string, which SQLite does not look into. */
    for (size_t i = 0; sql->calls_next_ts && i < sql->tables.list.count; i++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer quoted = {0};
        gv_buffer_printf(&quoted, "'%s'", sql->states[i].table->name);
        sql->states[i].used |= strcasestr(text, (const char *)quoted.data) != NULL;
    }
    return statement;
}

static void spill_kept(void *context, const struct gv_batch *batch)
{
    struct gv_sql *sql = context;
    struct gv_query *query = sql->query;
    for (size_t i = 0; i < sql->tables.list.count && !query->failed; i++) {
        struct gv_table_state *state = &sql->states[i];
        if (state->maker.rows.size < KEPT_PIECE)
            continue;
        query->failed = gv_spool_write(&sql->spool, &state->list,
                                       gv_buffer_bytes(&state->maker.rows), &query->error) < 0;
        state->maker.rows.size = 0;
    }
}

void gv_sql_subscribe(struct gv_sql *sql, struct gv_query *query)
{
    if (query->source->seekable && !sql->setup.keeps_all)
        return;
    sql->query = query;
    for (size_t i = 0; i < sql->tables.list.count; i++) {
        struct gv_table_state *state = &sql->states[i];
        state->kept = state->used && !gv_sql_table_is_in_model(state->table);
        if (!state->kept)
            continue;
        bool names_stacks = false;
        for (size_t column = 0; column < state->table->column_count; column++)
            names_stacks |= gv_column_needs_stack(&state->table->columns[column]);
        state->maker = (struct gv_row_maker){state->table,      query->model, sql->setup.selection,
                                             sql->setup.naming, GV_NO_LIMITS, names_stacks};
        gv_row_maker_subscribe(&state->maker, query, true);
    }
    gv_query_subscribe(query, &(struct gv_handlers){.batch = spill_kept}, sql);
}

int gv_sql_step(struct gv_sql *sql, sqlite3_stmt *statement, struct gv_error *error)
{
    if (!sqlite3_stmt_busy(statement))
        gv_naming_settle(sql->setup.naming);
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW || result == SQLITE_DONE)
        return result == SQLITE_ROW;
    if (!sql->failed)
        return gv_fail_sqlite(error, sql->db);
    *error = sql->error;
    return -1;
}
