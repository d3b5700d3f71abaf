/* Holds a capture to limits on threads, spans and queries. What cannot be shown to hold, fails. */
#pragma once

#include "tools/analysis/report.h"
#include "tools/why/latency.h"
#include "tools/why/why.h"

enum gv_limit_kind {
    GV_LIMIT_P99_LATENCY,
    GV_LIMIT_MAX_LATENCY,
    GV_LIMIT_MISSED_DEADLINES,
    GV_LIMIT_CPU_SHARE,
    GV_LIMIT_SWITCH_RATE,
    GV_LIMIT_MAX, /* these two are on a query, and whoever runs that sets what was found */
    GV_LIMIT_MIN,
    GV_LIMIT_KINDS,
};

/* A section of the file. */
struct gv_budgeted {
    const char *name; /* or a glob */
    bool is_span;
    int line;
    bool is_query;
    const char *sql; /* of a query */
    uint64_t period;
    uint64_t deadline;
    struct gv_selection selection; /* borrows all that it points to */
};

struct gv_limit {
    struct gv_budgeted *subject;
    enum gv_limit_kind kind;
    int line;
    bool is_time;   /* a query's limit was written as one */
    double allowed; /* in nanoseconds, a count, per cent of a CPU, or a count in a second */

    double found;
    bool unfinished;            /* `found` is the time so far of something that had not ended */
    const char *doubt;          /* why it cannot be judged, or NULL */
    const struct gv_delay *why; /* the worst delay behind a breach, or NULL */
};

/* All zeroes is an empty one. */
struct gv_budget {
    GV_VECTOR(struct gv_limit) limits;
    struct gv_arena arena;

    struct gv_report report;
    struct gv_why why;
    struct gv_latency_table latencies;
    GV_VECTOR(struct gv_question) questions; /* one for each limit */
};

void gv_budget_clear(struct gv_budget *budget);
int gv_budget_read(struct gv_budget *budget, const char *path, struct gv_error *error);

/* Subscribes it to a query, so it must then stay where it is. `naming` may be NULL. */
void gv_budget_begin(struct gv_budget *budget, struct gv_query *query, struct gv_naming *naming);
void gv_budget_finish(struct gv_budget *budget);

static inline bool gv_limit_passed(const struct gv_limit *limit)
{
    return !limit->doubt && (limit->kind == GV_LIMIT_MIN ? limit->found >= limit->allowed
                                                         : limit->found <= limit->allowed);
}

static inline const char *gv_budgeted_kind(const struct gv_budgeted *subject)
{
    return subject->is_query ? "query" : subject->is_span ? "span" : "thread";
}

size_t gv_budget_breaches(const struct gv_budget *budget);
/* As the file spells it. */
const char *gv_limit_name(enum gv_limit_kind kind);
/* Such as "thread audio: max-latency is 7.1 ms, over its limit of 1 ms". Not escaped. */
void gv_limit_describe(const struct gv_limit *limit, struct gv_buffer *out);
