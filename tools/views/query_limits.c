#include "tools/views/query_limits.h"

#include <math.h>

void gv_query_limits_clear(struct gv_query_limits *limits)
{
    GV_EACH (sql, &limits->runs)
        gv_sql_run_clear(sql);
    GV_RELEASE(&limits->runs);
}

static int fail_in(const struct gv_limit *limit, const char *path, struct gv_error *error)
{
    return gv_context(error, "%s:%d: the query %s", path, limit->subject->line,
                      limit->subject->name);
}

int gv_query_limits_begin(struct gv_query_limits *limits, const struct gv_budget *budget,
                          const char *path, struct gv_run *run, struct gv_error *error)
{
    GV_EXTEND(&limits->runs, budget->limits.count);
    GV_EACH (limit, &budget->limits) {
        struct gv_sql_run *sql = &limits->runs.items[limit - budget->limits.items];
        if (!limit->subject->is_query)
            continue;
        if (gv_sql_run_begin(sql, run, limit->subject->sql, error) < 0)
            return fail_in(limit, path, error);
        if (sqlite3_column_count(sql->statement) == 1)
            continue;
        gv_fail_usage(error, "it has %d columns", sqlite3_column_count(sql->statement));
        gv_cure(error, "select only the number that the limit is on");
        return fail_in(limit, path, error);
    }
    return 0;
}

/* The limit is held against the worst row. */
static int measure(struct gv_limit *limit, struct gv_sql_run *sql, struct gv_run *run,
                   struct gv_error *error)
{
    bool any = false, unknown = false;
    int result;
    while ((result = gv_sql_run_step(sql, run, error)) > 0) {
        int type = sqlite3_column_type(sql->statement, 0);
        if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
            gv_fail_usage(error, "its result is text");
            return gv_cure(error, "select a number, such as count(*) or max(dur)");
        }
        double found = sqlite3_column_double(sql->statement, 0);
        if (type == SQLITE_NULL || !isfinite(found)) {
            unknown = true;
            continue;
        }
        if (!any || (limit->kind == GV_LIMIT_MIN ? found < limit->found : found > limit->found))
            limit->found = found;
        any = true;
    }
    if (!any || gv_limit_passed(limit))
        limit->doubt = gv_sql_doubt(sql->sql, &run->reading.ledger)
                           ?: unknown ? "its result is NULL"
                          : !any      ? "its result has no row"
                                      : NULL;
    return result;
}

int gv_query_limits_finish(struct gv_query_limits *limits, struct gv_budget *budget,
                           const char *path, struct gv_run *run, struct gv_error *error)
{
    GV_EACH (limit, &budget->limits)
        if (limit->subject->is_query &&
            measure(limit, &limits->runs.items[limit - budget->limits.items], run, error) < 0)
            return fail_in(limit, path, error);
    return 0;
}
