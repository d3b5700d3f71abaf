/* Makes a table's rows of what a query gives. */
#pragma once

#include "tools/sql/tables.h"

#define GV_ANY INT64_MIN

/* Which rows a statement can use. It still tests each, so it may be given more. */
struct gv_row_limits {
    int64_t from; /* a row ends no earlier than this */
    int64_t to;   /* and begins no later than this */
    int64_t cpu;  /* or GV_ANY; so is the next */
    int64_t tid;
};

#define GV_NO_LIMITS ((struct gv_row_limits){0, INT64_MAX, GV_ANY, GV_ANY})

static inline bool gv_row_is_within(const struct gv_row *row, const struct gv_row_limits *limits)
{
    return (int64_t)row->ts <= limits->to && (int64_t)(row->ts + row->dur) >= limits->from &&
           (limits->cpu == GV_ANY || limits->cpu == row->cpu) &&
           (limits->tid == GV_ANY || (row->task && limits->tid == row->task->tid));
}

/* The same in every scan for a row, and for any other row with the same content. */
int64_t gv_row_identity(const struct gv_row *row);

/* Set the fields up to `names_stacks`, and leave the rest zeroes. All are borrowed. */
struct gv_row_maker {
    const struct gv_sql_table *table;
    const struct gv_model *model;
    const struct gv_selection *selection; /* its time and CPUs apply here, and its tasks do not */
    struct gv_naming *naming;
    struct gv_row_limits limits;
    bool names_stacks;

    struct gv_buffer rows; /* its owner takes them out */
    GV_VECTOR(bool) takes; /* by event type */
    GV_VECTOR(bool) stacks_seen;
};

void gv_row_maker_clear(struct gv_row_maker *maker);

static inline bool gv_sql_table_is_in_model(const struct gv_sql_table *table)
{
    return table->kind <= GV_TABLE_GAP;
}

/* For such a table: makes all its rows. */
void gv_row_maker_list(struct gv_row_maker *maker);
/* For any other. The maker must then stay where it is. `whole` is as in gv_handlers. */
void gv_row_maker_subscribe(struct gv_row_maker *maker, struct gv_query *query, bool whole);
