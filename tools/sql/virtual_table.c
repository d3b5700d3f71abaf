/* The tables as SQLite's virtual tables. A plan takes the constraints, and SQLite still tests them.
 */
#include <strings.h>

#include "common/memory.h"
#include "tools/sql/private.h"

enum {
    /* A copy costs as much as several scans, so a short IN list or outer table makes none. */
    SCANS_BEFORE_COPY = 4,
    /* Guesses for SQLite's planner. */
    ROWS_IN_MODEL = 1000,
    ROWS_OF_EVENTS = 1000000,
    COST_OF_COPIED_ROW = 20,
};

struct table {
    sqlite3_vtab base;
    struct gv_table_state *state;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct gv_sql *sql;
    const struct gv_sql_column *columns;
    struct gv_sql_plan *plan;
    struct gv_scan *scan; /* NULL while the rows come from the plan's copy */
    const struct gv_row *row;
    bool ended;
};

static int connect_table(sqlite3 *db, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **made, char **message)
{
    struct gv_table_state *state = context;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_buffer_printf(&text, "CREATE TABLE x");
    gv_sql_table_declare(state->table, &text);
    int result = sqlite3_declare_vtab(db, (const char *)text.data);
    if (result != SQLITE_OK)
        return result;
    struct table *table = GV_NEW(struct table);
    table->state = state;
    *made = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static bool is_time(const struct gv_sql_column *column)
{
    return column->kind == GV_COLUMN_TS || column->kind == GV_COLUMN_TS_END;
}

static bool is_lower_bound(int operation)
{
    return operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE;
}

static bool is_upper_bound(int operation)
{
    return operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool is_of_use(sqlite3_index_info *info, int place)
{
    const struct sqlite3_index_constraint *given = &info->aConstraint[place];
    return given->usable && given->iColumn >= 0 &&
           (given->op == SQLITE_INDEX_CONSTRAINT_EQ || given->op == SQLITE_INDEX_CONSTRAINT_IS ||
            is_lower_bound(given->op) || is_upper_bound(given->op)) &&
           !strcasecmp(sqlite3_vtab_collation(info, place), "BINARY");
}

/* Takes on an order that a grouped scan gives, or one of time for "the next row after" a time. */
static void take_order(struct gv_sql_plan *plan, sqlite3_index_info *info, bool time_varies)
{
    const struct gv_sql_column *columns = plan->state->table->columns;
    bool grouped = info->nOrderBy && sqlite3_vtab_distinct(info) > 0;
    for (int i = 0; i < info->nOrderBy; i++) {
        const struct sqlite3_index_orderby *by = &info->aOrderBy[i];
        if (by->iColumn < 0)
            return;
        grouped &= !by->desc && columns[by->iColumn].kind <= GV_LAST_GROUPING_COLUMN;
    }
    if (!grouped &&
        !(time_varies && info->nOrderBy == 1 && is_time(&columns[info->aOrderBy->iColumn])))
        return;
    for (int i = 0; i < info->nOrderBy; i++)
        GV_PUSH(&plan->order, (size_t)info->aOrderBy[i].iColumn);
    plan->grouped = grouped;
    plan->descending = info->aOrderBy->desc;
    info->orderByConsumed = true;
}

static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct gv_table_state *state = ((struct table *)base)->state;
    struct gv_sql_plan *plan = GV_NEW(struct gv_sql_plan);
    *plan = (struct gv_sql_plan){state, .columns = info->colUsed};
    bool small = gv_sql_table_is_in_model(state->table);
    bool varies = false, time_varies = false, from = false, to = false;
    double rows = small ? ROWS_IN_MODEL : ROWS_OF_EVENTS;
    for (int i = 0; i < info->nConstraint; i++) {
        if (!is_of_use(info, i))
            continue;
        const struct gv_term term = {(size_t)info->aConstraint[i].iColumn, info->aConstraint[i].op};
        const struct gv_sql_column *column = &state->table->columns[term.column];
        sqlite3_value *literal;
        bool is_literal = sqlite3_vtab_rhs_value(info, i, &literal) == SQLITE_OK;
        bool lower = is_lower_bound(term.operation), upper = is_upper_bound(term.operation);
        GV_PUSH(&plan->terms, term);
        info->aConstraintUsage[i].argvIndex = (int)plan->terms.count;
        varies |= !is_literal;
        if (is_time(column) && !is_literal) {
            time_varies = true;
            from |= !upper;
            to |= !lower;
        }
        rows /= lower || upper ? 2 : column->kind == GV_COLUMN_CPU ? 4 : 100;
    }
    rows = GV_MAX(from && to ? rows / 1000 : rows, 1);
    take_order(plan, info, time_varies);
    info->estimatedRows = (int64_t)rows;
    info->estimatedCost = varies && !small ? rows * COST_OF_COPIED_ROW / 8 + 8 : rows + 2;
    info->idxNum = (int)state->sql->plans.count;
    GV_PUSH(&state->sql->plans, plan);
    state->used = true;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    const struct gv_table_state *state = ((struct table *)base)->state;
    struct cursor *cursor = GV_NEW(struct cursor);
    *cursor = (struct cursor){.sql = state->sql, .columns = state->table->columns};
    *made = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    gv_scan_free(((struct cursor *)base)->scan);
    free(base);
    return SQLITE_OK;
}

static struct gv_row_limits limits_of(const struct gv_sql_plan *plan, sqlite3_value **values)
{
    struct gv_row_limits limits = GV_NO_LIMITS;
    GV_EACH (term, &plan->terms) {
        sqlite3_value *value = values[term - plan->terms.items];
        const struct gv_sql_column *column = &plan->state->table->columns[term->column];
        int type = sqlite3_value_type(value);
        if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
            continue;
        /* A fraction is dropped, which leaves out no integer since the limits are inclusive. */
        int64_t number = sqlite3_value_int64(value);
        bool lower = is_lower_bound(term->operation), upper = is_upper_bound(term->operation);
        if (is_time(column) && !upper)
            limits.from = GV_MAX(limits.from, number);
        if (is_time(column) && !lower)
            limits.to = GV_MIN(limits.to, GV_MAX(number, 0));
        if (column->kind == GV_COLUMN_CPU && !lower && !upper)
            limits.cpu = number;
        if (column->kind == GV_COLUMN_TID && !lower && !upper)
            limits.tid = number;
    }
    return limits;
}

/* Nothing equals NULL, or is more or less than it. */
static bool matches_nothing(const struct gv_sql_plan *plan, sqlite3_value **values)
{
    GV_EACH (term, &plan->terms)
        if (term->operation != SQLITE_INDEX_CONSTRAINT_IS &&
            sqlite3_value_type(values[term - plan->terms.items]) == SQLITE_NULL)
            return true;
    return false;
}

static int fail(struct cursor *cursor)
{
    cursor->sql->failed = true;
    return SQLITE_ERROR;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->scan) {
        int result = gv_scan_next(cursor->scan, &cursor->row, &cursor->sql->error);
        cursor->ended = result <= 0;
        return result < 0 ? fail(cursor) : SQLITE_OK;
    }
    int result = sqlite3_step(cursor->plan->lookup);
    cursor->ended = result != SQLITE_ROW;
    if (result == SQLITE_ROW || result == SQLITE_DONE)
        return SQLITE_OK;
    gv_fail_sqlite(&cursor->sql->error, cursor->plan->copy);
    return fail(cursor);
}

static int begin_scan(sqlite3_vtab_cursor *base, int number, const char *text, int count,
                      sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    struct gv_sql_plan *plan = cursor->plan = cursor->sql->plans.items[number];
    struct gv_error *error = &cursor->sql->error;
    gv_scan_free(GV_TAKE(cursor->scan));
    cursor->ended = true;
    if (matches_nothing(plan, values))
        return SQLITE_OK;
    struct gv_row_limits limits = limits_of(plan, values);
    gv_sql_plan_cover(plan, limits);
    if (plan->scans > SCANS_BEFORE_COPY || (plan->order.count && !plan->grouped))
        return gv_sql_plan_look_up(plan, values, error) < 0 ? fail(cursor) : next_row(base);
    cursor->scan = gv_scan_new(plan, limits, plan->grouped, error);
    return cursor->scan ? next_row(base) : fail(cursor);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->ended;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    if (!cursor->scan) {
        sqlite3_result_value(context, sqlite3_column_value(cursor->plan->lookup, column));
        return SQLITE_OK;
    }
    struct gv_cell cell = gv_cell_read(&cursor->sql->reader, &cursor->columns[column], cursor->row);
    if (cell.type == SQLITE_INTEGER)
        sqlite3_result_int64(context, cell.integer);
    else if (cell.type == SQLITE_FLOAT)
        sqlite3_result_double(context, cell.real);
    else if (cell.type == SQLITE_TEXT)
        sqlite3_result_text(context, cell.text, cell.size, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

/* SQLite asks for it to tell whether two scans gave the same row, as for an OR or a RIGHT JOIN. */
static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    struct cursor *cursor = (struct cursor *)base;
    *rowid = cursor->scan ? gv_row_identity(cursor->row)
                          : sqlite3_column_int64(cursor->plan->lookup,
                                                 (int)cursor->plan->state->table->column_count + 1);
    return SQLITE_OK;
}

void gv_sql_add_tables(struct gv_sql *sql)
{
    /* With no xCreate, a table exists under its module's name. */
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan_scan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = begin_scan,
        .xNext = next_row,
        .xEof = has_ended,
        .xColumn = read_column,
        .xRowid = read_rowid,
    };
    for (size_t i = 0; i < sql->tables.list.count; i++)
        if (sqlite3_create_module(sql->db, sql->states[i].table->name, &module, &sql->states[i]))
            gv_out_of_memory();
}
