/* What SQL lacks for traces. docs/sql.md lists the functions. */
#include <math.h>

#include "common/memory.h"
#include "tools/sql/private.h"

struct percentile {
    GV_VECTOR(double) values;
    double percent;
    bool has_fraction;
};

static bool is_number(sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void add_to_percentile(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct percentile *state = gv_must_exist(sqlite3_aggregate_context(context, sizeof(*state)));
    double percent = count == 1 ? 50 : is_number(values[1]) ? sqlite3_value_double(values[1]) : -1;
    if (percent < 0 || percent > 100 || (state->values.count && percent != state->percent)) {
        sqlite3_result_error(context, "percentile(X, P) needs one P from 0 to 100", -1);
    } else if (is_number(values[0])) {
        state->percent = percent;
        state->has_fraction |= sqlite3_value_type(values[0]) == SQLITE_FLOAT;
        GV_PUSH(&state->values, sqlite3_value_double(values[0]));
    } else if (sqlite3_value_type(values[0]) != SQLITE_NULL) {
        sqlite3_result_error(context, "a percentile is of numbers, and was given text", -1);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    return GV_COMPARE(*(const double *)left, *(const double *)right);
}

/* By nearest rank, so it is one of the values. */
static void end_percentile(sqlite3_context *context)
{
    struct percentile *state = sqlite3_aggregate_context(context, 0);
    if (!state || !state->values.count)
        return;
    GV_SORT(&state->values, compare_numbers);
    /* 99.9 is a little more as a double, which must not make 999 of 1,000 the next rank. */
    double exact = state->percent * (double)state->values.count / 100 * (1 - 1e-14);
    size_t rank = (size_t)exact + ((double)(size_t)exact < exact);
    double value = state->values.items[GV_MAX(rank, 1) - 1];
    if (state->has_fraction || fabs(value) >= 0x1p63)
        sqlite3_result_double(context, value);
    else
        sqlite3_result_int64(context, (int64_t)value);
    GV_RELEASE(&state->values);
}

static void overlap(sqlite3_context *context, int count, sqlite3_value **values)
{
    int64_t from = INT64_MIN, to = INT64_MAX, end, length = 0;
    for (int i = 0; i < count; i += 2) {
        if (!is_number(values[i]) || !is_number(values[i + 1]) ||
            __builtin_add_overflow(sqlite3_value_int64(values[i]),
                                   sqlite3_value_int64(values[i + 1]), &end))
            return;
        from = GV_MAX(from, sqlite3_value_int64(values[i]));
        to = GV_MIN(to, end);
    }
    if (to <= from || !__builtin_sub_overflow(to, from, &length))
        sqlite3_result_int64(context, length);
}

static void capture_start(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct gv_sql *sql = sqlite3_user_data(context);
    sqlite3_result_int64(context, (int64_t)sql->setup.source->model.start_time);
}

static void capture_end(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct gv_sql *sql = sqlite3_user_data(context);
    sqlite3_result_int64(context, (int64_t)sql->setup.source->model.end_time);
}

/* A statement keeps its plan's indexed copy, so each is prepared once. NULL is for a mistake. */
static sqlite3_stmt *statement_for(struct gv_sql *sql, const char *text)
{
    sqlite3_stmt *statement;
    GV_EACH (earlier, &sql->statements)
        if (!strcmp(sqlite3_sql(*earlier), text))
            return *earlier;
    if (sqlite3_prepare_v2(sql->db, text, -1, &statement, NULL) != SQLITE_OK)
        return NULL;
    GV_PUSH(&sql->statements, statement);
    return statement;
}

static void quote_value(sqlite3_value *value, struct gv_buffer *out)
{
    gv_sql_quote((const char *)sqlite3_value_text(value) ?: "", out);
}

static void next_ts(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct gv_sql *sql = sqlite3_user_data(context);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (count < 2 || count % 2) {
        sqlite3_result_error(context, "write next_ts('TABLE', TS [, 'COLUMN', VALUE]...)", -1);
        return;
    }
    gv_buffer_printf(&text, "SELECT ts FROM ");
    quote_value(values[0], &text);
    gv_buffer_printf(&text, " WHERE ts > ?");
    for (int i = 2; i < count; i += 2) {
        gv_buffer_printf(&text, " AND ");
        quote_value(values[i], &text);
        gv_buffer_printf(&text, " = ?");
    }
    gv_buffer_printf(&text, " ORDER BY ts LIMIT 1");
    sqlite3_stmt *statement = statement_for(sql, (const char *)text.data);
    for (int i = 1; statement && i < count; i += 2)
        sqlite3_bind_value(statement, (i + 1) / 2, values[i]);
    int result = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    if (result == SQLITE_ROW) {
        sqlite3_result_value(context, sqlite3_column_value(statement, 0));
    } else if (result != SQLITE_DONE) {
        sqlite3_result_error(context, sqlite3_errmsg(sql->db), -1);
        sqlite3_result_error_code(context, result);
    }
    sqlite3_reset(statement);
}

void gv_sql_add_functions(struct gv_sql *sql)
{
    static const struct {
        const char *name;
        int arguments;
        void (*call)(sqlite3_context *context, int count, sqlite3_value **values);
    } all[] = {{"percentile", 2},        {"median", 1},
               {"overlap", 4, overlap},  {"capture_start", 0, capture_start},
               {"next_ts", -1, next_ts}, {"capture_end", 0, capture_end}};
    for (size_t i = 0; i < GV_LENGTH(all); i++)
        if (sqlite3_create_function(sql->db, all[i].name, all[i].arguments,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, sql, all[i].call,
                                    all[i].call ? NULL : add_to_percentile,
                                    all[i].call ? NULL : end_percentile))
            gv_out_of_memory();
}
