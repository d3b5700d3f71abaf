/* Measures the limits of a budget that are on queries. */
#pragma once

#include "tools/views/sql_run.h"
#include "tools/why/budget.h"

/* All zeroes until it begins. */
struct gv_query_limits {
    GV_VECTOR(struct gv_sql_run) runs; /* by limit; only those on queries have begun */
};

void gv_query_limits_clear(struct gv_query_limits *limits);
/* Parts of a view's functions. `path` is the budget's file, for messages. */
int gv_query_limits_begin(struct gv_query_limits *limits, const struct gv_budget *budget,
                          const char *path, struct gv_run *run, struct gv_error *error);
int gv_query_limits_finish(struct gv_query_limits *limits, struct gv_budget *budget,
                           const char *path, struct gv_run *run, struct gv_error *error);
