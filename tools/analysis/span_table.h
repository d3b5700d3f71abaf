/* How long each kind of span took, and its slowest: the table behind `gavial spans`. */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/engine/query.h"

struct gv_span_row {
    const char *name; /* not escaped */
    /* Of those that ended, and of those that were still under way, with their time so far. */
    struct gv_histogram lengths;
    uint64_t state_ns[GV_THREAD_STATES];
    uint64_t left;                          /* unfinished, and of no known length */
    uint64_t unsure;                        /* they touch a gap */
    uint64_t without_begin;                 /* as when it lies before the capture */
    uint64_t errors;                        /* system calls that failed */
    const struct gv_event_type *begin_type; /* of the first that had a begin, or NULL */
    GV_VECTOR(struct gv_span *) slowest;    /* once it is finished, the slowest first */
    bool is_cut;                            /* some have been taken off that list */
};

static inline uint64_t gv_span_row_finished(const struct gv_span_row *row)
{
    return row->lengths.count - row->lengths.unfinished;
}

static inline uint64_t gv_span_row_unfinished(const struct gv_span_row *row)
{
    return row->lengths.unfinished + row->left;
}

struct gv_span_table {
    const struct gv_query *query;
    const char *glob; /* or NULL for all */
    size_t most_slowest;
    GV_VECTOR(struct gv_span_row *) rows; /* once it is finished, by their total time */
    struct gv_map by_name;
    struct gv_arena arena;
};

/* Subscribes to the query. The table must stay where it is. */
void gv_span_table_init(struct gv_span_table *table, struct gv_query *query, const char *glob,
                        size_t most_slowest);
void gv_span_table_finish(struct gv_span_table *table);
void gv_span_table_clear(struct gv_span_table *table);

/* Whether any of its time is selected, with the thread and the CPU on which it began. */
bool gv_selection_has_span(const struct gv_selection *selection, const struct gv_span *span);
