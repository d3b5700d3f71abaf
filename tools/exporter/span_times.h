/* A histogram of the lengths of each name of span. */
#pragma once

#include "tools/engine/query.h"
#include "tools/exporter/latency.h"

struct gv_span_times {
    const struct gv_board *board;
    struct gv_series_table *table;
    struct gv_map by_name;
    struct gv_arena arena;
};

/* Subscribes to the query, if the board has probes, pairs or `spans`. It must stay where it is. */
void gv_span_times_init(struct gv_span_times *times, const struct gv_board *board,
                        struct gv_query *query, struct gv_series_table *table);
/* Shows how long the spans that are under way at the query's horizon have lasted. */
void gv_span_times_update(struct gv_span_times *times, const struct gv_query *query);
void gv_span_times_clear(struct gv_span_times *times);
