/* The tables of gavial sql, as a database. SQLite writes only to a file of its own, so that is made
 * first and then copied. */
#include "common/file.h"
#include "tools/export/private.h"
#include "tools/sql/sql.h"

static bool has_column(const struct gv_sql_table *table, enum gv_column_kind kind, size_t *place)
{
    for (*place = 0; *place < table->column_count; ++*place)
        if (table->columns[*place].kind == kind)
            return true;
    return false;
}

/* Each is by a column and then by time, as far as the table has those. */
static void write_indexes(const struct gv_sql_table *table, struct gv_buffer *out)
{
    static const enum gv_column_kind keys[] = {GV_COLUMN_TS, GV_COLUMN_CPU, GV_COLUMN_TID,
                                               GV_COLUMN_PROCESS_ID, GV_COLUMN_STACK_ID};
    for (size_t i = 0, key, time; i < GV_LENGTH(keys); i++) {
        if (!has_column(table, keys[i], &key))
            continue;
        GV_SCOPED(gv_buffer_clear) struct gv_buffer name = {0};
        gv_buffer_printf(&name, "%s by %s", table->name, table->columns[key].name);
        gv_buffer_printf(out, "CREATE INDEX ");
        gv_sql_quote((const char *)name.data, out);
        gv_buffer_printf(out, " ON ");
        gv_sql_quote(table->name, out);
        gv_buffer_printf(out, "(%s", table->columns[key].name);
        if (has_column(table, GV_COLUMN_TS, &time) && time != key)
            gv_buffer_printf(out, ", %s", table->columns[time].name);
        gv_buffer_printf(out, ");");
    }
}

static int64_t write_table(struct gv_sql *sql, const struct gv_sql_table *table, sqlite3 *db,
                           struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer create = {0}, add = {0}, indexes = {0};
    GV_AUTO(sqlite3_finalize) sqlite3_stmt *insert = NULL;
    gv_buffer_printf(&create, "BEGIN; CREATE TABLE ");
    gv_sql_quote(table->name, &create);
    gv_sql_table_declare(table, &create);
    gv_buffer_printf(&add, "INSERT INTO ");
    gv_sql_quote(table->name, &add);
    for (size_t i = 0; i < table->column_count; i++)
        gv_buffer_printf(&add, i ? ", ?" : " VALUES(?");
    gv_buffer_printf(&add, ")");
    write_indexes(table, &indexes);
    gv_buffer_printf(&indexes, "COMMIT");
    if (sqlite3_exec(db, (const char *)create.data, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(db, (const char *)add.data, -1, &insert, NULL))
        return gv_fail_sqlite(error, db);
    int64_t rows = gv_sql_copy(sql, table, insert, error);
    if (rows >= 0 && sqlite3_exec(db, (const char *)indexes.data, NULL, NULL, NULL))
        return gv_fail_sqlite(error, db);
    return rows;
}

/* The file loses its name at once, so that nothing is left however the program ends. */
static sqlite3 *open_draft(int *fd, struct gv_error *error)
{
    char path[PATH_MAX];
    if ((*fd = gv_file_named_temporary(path, error)) < 0)
        return NULL;
    sqlite3 *db = gv_sqlite_open(path, error);
    unlink(path);
    return db;
}

int gv_export_sqlite(struct gv_export *export, struct gv_error *error)
{
    GV_SCOPED(gv_close) int fd = -1;
    GV_AUTO(gv_sqlite_close) sqlite3 *db = open_draft(&fd, error);
    if (!db)
        return -1;
    GV_AUTO(gv_sql_free)
    struct gv_sql *sql = gv_sql_new(&(struct gv_sql_setup){export->source, export->selection,
                                                           export->naming, .keeps_all = true});
    gv_query_init(&export->query, export->source, export->selection);
    gv_sql_subscribe(sql, &export->query);
    if (gv_query_run(&export->query, error) < 0)
        return -1;
    GV_EACH (table, &gv_sql_tables(sql)->list) {
        int64_t rows = write_table(sql, table, db, error);
        if (rows < 0)
            return -1;
        bool of_events = table->kind >= GV_TABLE_SAMPLE && table->kind != GV_TABLE_FRAME;
        export->events += of_events ? (uint64_t)rows : 0;
    }
    return gv_export_copy(export, fd, error);
}
