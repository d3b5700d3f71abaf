/*
 * The indexed copy of a table, which keeps a join from being quadratic. SQLite makes no index of
 * its own for a virtual table.
 *
 * No one index finds the intervals that overlap a time. So intervals are put into classes by their
 * length, and in each class only those are looked at that begin at most its longest before it.
 */
#include <inttypes.h>

#include "tools/sql/private.h"

enum {
    LENGTH_CLASSES = 33,
    GROWTH = 4, /* of a copy's time, on the side where it fell short */
};

static void drop_copy(struct gv_sql_plan *plan)
{
    sqlite3_finalize(GV_TAKE(plan->lookup));
    gv_sqlite_close(GV_TAKE(plan->copy));
}

void gv_sql_plan_free(struct gv_sql_plan *plan)
{
    drop_copy(plan);
    GV_RELEASE(&plan->terms);
    GV_RELEASE(&plan->order);
    free(plan);
}

void gv_sql_plan_cover(struct gv_sql_plan *plan, struct gv_row_limits limits)
{
    const struct gv_model *model = &plan->state->sql->setup.source->model;
    const struct gv_row_limits old = plan->scans++ ? plan->hull : limits;
    struct gv_row_limits hull = {GV_MIN(old.from, limits.from), GV_MAX(old.to, limits.to),
                                 old.cpu == limits.cpu ? old.cpu : GV_ANY,
                                 old.tid == limits.tid ? old.tid : GV_ANY};
    if (plan->copy && memcmp(&hull, &old, sizeof(hull)) != 0) {
        /* Growing by a factor makes all the copies together cost little more than the last. */
        int64_t length = GV_MIN(hull.to, (int64_t)model->end_time) -
                         GV_MAX(hull.from, (int64_t)model->start_time);
        int64_t more = GROWTH * GV_MIN(GV_MAX(length, (int64_t)GV_MILLISECOND), INT64_MAX / GROWTH);
        if (hull.from < old.from)
            hull.from -= GV_MIN(more, hull.from);
        if (hull.to > old.to)
            hull.to = hull.to > INT64_MAX - more ? INT64_MAX : hull.to + more;
        hull.from = hull.from < (int64_t)model->start_time ? 0 : hull.from;
        hull.to = hull.to > (int64_t)model->end_time ? INT64_MAX : hull.to;
        drop_copy(plan);
    }
    plan->hull = hull;
}

static const char *spell(int operation)
{
    return operation == SQLITE_INDEX_CONSTRAINT_EQ   ? "="
           : operation == SQLITE_INDEX_CONSTRAINT_IS ? "IS"
           : operation == SQLITE_INDEX_CONSTRAINT_GT ? ">"
           : operation == SQLITE_INDEX_CONSTRAINT_GE ? ">="
           : operation == SQLITE_INDEX_CONSTRAINT_LT ? "<"
                                                     : "<=";
}

/* The first term on a column of this kind whose operation begins with `sign`, or NULL. */
static const struct gv_term *find_term(const struct gv_sql_plan *plan, enum gv_column_kind kind,
                                       char sign)
{
    GV_EACH (term, &plan->terms)
        if (plan->state->table->columns[term->column].kind == kind &&
            *spell(term->operation) == sign)
            return term;
    return NULL;
}

static bool seeks_overlaps(const struct gv_sql_plan *plan)
{
    return find_term(plan, GV_COLUMN_TS, '<') && find_term(plan, GV_COLUMN_TS_END, '>') &&
           !find_term(plan, GV_COLUMN_TS, '=');
}

static void write_index(const struct gv_sql_plan *plan, struct gv_buffer *out)
{
    const struct gv_term *range = NULL;
    bool overlaps = seeks_overlaps(plan);
    gv_buffer_printf(out, "CREATE INDEX by_terms ON copy(");
    GV_EACH (term, &plan->terms) {
        if (strchr("<>", *spell(term->operation)))
            range = range ?: term;
        else
            gv_buffer_printf(out, "c%zu, ", term->column);
    }
    range = find_term(plan, GV_COLUMN_TS, '<') ?: find_term(plan, GV_COLUMN_TS, '>') ?: range;
    if (plan->order.count && !plan->grouped && !overlaps)
        gv_buffer_printf(out, "c%zu);", plan->order.items[0]);
    else if (range)
        gv_buffer_printf(out, "%sc%zu);", overlaps ? "class, " : "", range->column);
    else
        gv_buffer_printf(out, "class);");
}

static void write_lookup(const struct gv_sql_plan *plan, struct gv_buffer *out)
{
    if (seeks_overlaps(plan))
        gv_buffer_printf(
            out,
            "SELECT copy.* FROM classes CROSS JOIN copy INDEXED BY by_terms "
            "WHERE copy.class = classes.class AND c%zu >= CAST(?%td AS INTEGER) - longest",
            find_term(plan, GV_COLUMN_TS, '<')->column,
            find_term(plan, GV_COLUMN_TS_END, '>') - plan->terms.items + 1);
    else
        gv_buffer_printf(out, "SELECT * FROM copy WHERE 1");
    GV_EACH (term, &plan->terms)
        gv_buffer_printf(out, " AND c%zu %s ?%td", term->column, spell(term->operation),
                         term - plan->terms.items + 1);
    GV_EACH (column, &plan->order)
        gv_buffer_printf(out, "%s c%zu%s", column == plan->order.items ? " ORDER BY" : ",", *column,
                         plan->descending ? " DESC" : "");
}

static int execute(sqlite3 *db, struct gv_buffer *text, struct gv_error *error)
{
    text->size = 0;
    return sqlite3_exec(db, (const char *)text->data, NULL, NULL, NULL) ? gv_fail_sqlite(error, db)
                                                                        : 0;
}

static int prepare(sqlite3 *db, struct gv_buffer *text, sqlite3_stmt **statement,
                   struct gv_error *error)
{
    text->size = 0;
    return sqlite3_prepare_v2(db, (const char *)text->data, -1, statement, NULL)
               ? gv_fail_sqlite(error, db)
               : 0;
}

/* `insert` takes a row's cells; with `longest`, its class of length and its identity too. */
static int64_t copy_rows(const struct gv_sql_plan *plan, sqlite3_stmt *insert, uint64_t *longest,
                         struct gv_error *error)
{
    const struct gv_sql_table *table = plan->state->table;
    GV_AUTO(gv_scan_free) struct gv_scan *scan = gv_scan_new(plan, plan->hull, false, error);
    const struct gv_row *row;
    int64_t count = 0;
    int result = -1;
    for (; scan && (result = gv_scan_next(scan, &row, error)) > 0; count++) {
        for (size_t i = 0; i < table->column_count; i++)
            if (gv_sql_plan_reads(plan, i))
                gv_cell_bind(gv_cell_read(&plan->state->sql->reader, &table->columns[i], row),
                             insert, (int)i + 1);
        if (longest) {
            int class = (65 - __builtin_clzll(row->dur | 1)) / 2;
            longest[class] = GV_MAX(longest[class], row->dur | 1);
            sqlite3_bind_int(insert, (int)table->column_count + 1, class);
            sqlite3_bind_int64(insert, (int)table->column_count + 2, gv_row_identity(row));
        }
        if (sqlite3_step(insert) != SQLITE_DONE)
            return gv_fail_sqlite(error, sqlite3_db_handle(insert));
        sqlite3_reset(insert);
    }
    return result < 0 ? -1 : count;
}

int64_t gv_sql_copy(struct gv_sql *sql, const struct gv_sql_table *table, sqlite3_stmt *insert,
                    struct gv_error *error)
{
    const struct gv_sql_plan plan = {&sql->states[table - sql->tables.list.items],
                                     .columns = UINT64_MAX, .hull = GV_NO_LIMITS};
    gv_naming_settle(sql->setup.naming);
    return copy_rows(&plan, insert, NULL, error);
}

static int make_copy(struct gv_sql_plan *plan, struct gv_error *error)
{
    const struct gv_sql_table *table = plan->state->table;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    GV_AUTO(sqlite3_finalize) sqlite3_stmt *insert = NULL;
    uint64_t longest[LENGTH_CLASSES] = {0};
    sqlite3 *db = plan->copy = gv_sqlite_open("", error);
    if (!db)
        return -1;
    gv_sql_watch(plan->state->sql, db);
    gv_buffer_printf(&text, "BEGIN; CREATE TABLE classes(class, longest); CREATE TABLE copy(");
    for (size_t i = 0; i < table->column_count; i++)
        gv_buffer_printf(&text, "c%zu %s, ", i, gv_column_type(&table->columns[i]));
    gv_buffer_printf(&text, "class INTEGER, identity INTEGER)");
    if (execute(db, &text, error) < 0)
        return -1;
    gv_buffer_printf(&text, "INSERT INTO copy VALUES(");
    for (size_t i = 0; i <= table->column_count; i++)
        gv_buffer_printf(&text, i < table->column_count ? "?," : "?,?)");
    if (prepare(db, &text, &insert, error) < 0 || copy_rows(plan, insert, longest, error) < 0)
        return -1;
    for (size_t i = 0; i < LENGTH_CLASSES; i++)
        if (longest[i])
            gv_buffer_printf(&text, "INSERT INTO classes VALUES(%zu, %" PRIu64 ");", i, longest[i]);
    write_index(plan, &text);
    if (execute(db, &text, error) < 0)
        return -1;
    write_lookup(plan, &text);
    return prepare(db, &text, &plan->lookup, error);
}

int gv_sql_plan_look_up(struct gv_sql_plan *plan, sqlite3_value **values, struct gv_error *error)
{
    if (!plan->copy && make_copy(plan, error) < 0) {
        drop_copy(plan);
        return -1;
    }
    sqlite3_reset(plan->lookup);
    for (size_t i = 0; i < plan->terms.count; i++)
        sqlite3_bind_value(plan->lookup, (int)i + 1, values[i]);
    return 0;
}
