#include "tools/views/sql_run.h"

#include <math.h>
#include <signal.h>

void gv_sql_run_clear(struct gv_sql_run *sql_run)
{
    gv_sql_free(sql_run->sql);
    *sql_run = (struct gv_sql_run){0};
}

int gv_sql_run_begin(struct gv_sql_run *sql_run, struct gv_run *run, const char *text,
                     struct gv_error *error)
{
    struct gv_reading *reading = &run->reading;
    sql_run->sql = gv_sql_new(&(struct gv_sql_setup){reading->source, &reading->selection,
                                                     reading->naming, &run->interrupter});
    if (text && !(sql_run->statement = gv_sql_prepare(sql_run->sql, text, error)))
        return -1;
    gv_sql_subscribe(sql_run->sql, &reading->query);
    return 0;
}

int gv_sql_run_step(struct gv_sql_run *sql_run, struct gv_run *run, struct gv_error *error)
{
    /* Ctrl-C was for ending a capture. That is over, so the next one ends the command. */
    if (run->capture && !sqlite3_stmt_busy(sql_run->statement)) {
        static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
        for (size_t i = 0; i < GV_LENGTH(numbers); i++)
            if (signal(numbers[i], SIG_DFL) == SIG_IGN)
                signal(numbers[i], SIG_IGN);
    }
    return gv_sql_step(sql_run->sql, sql_run->statement, error);
}

json_t *gv_json_sql_cell(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return json_real(sqlite3_column_double(statement, column));
    if (type == SQLITE_TEXT)
        return gv_json_text((const char *)sqlite3_column_text(statement, column));
    if (type != SQLITE_BLOB)
        return json_null();
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    const uint8_t *bytes = sqlite3_column_blob(statement, column);
    gv_buffer_printf(&text, "%s", "");
    for (int i = 0; i < sqlite3_column_bytes(statement, column); i++)
        gv_buffer_printf(&text, "%02x", bytes[i]);
    return json_string((const char *)text.data);
}

json_t *gv_json_sql_columns(sqlite3_stmt *statement)
{
    GV_AUTO(json_decref) json_t *taken = json_object();
    json_t *names = json_array();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        json_t *name = gv_json_text(sqlite3_column_name(statement, i));
        while (json_object_get(taken, json_string_value(name))) {
            GV_AUTO(json_decref) json_t *repeated = name;
            name = json_sprintf("%s:%d", json_string_value(repeated), i + 1);
        }
        json_object_set(taken, json_string_value(name), name);
        names = gv_json_append(names, name);
    }
    return names;
}
