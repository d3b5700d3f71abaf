/* A histogram of wakeup latency for each of a board's names of threads. */
#pragma once

#include "tools/engine/query.h"
#include "tools/exporter/boards.h"
#include "tools/exporter/series.h"

struct gv_latency_histogram {
    double *buckets[GV_MOST_BUCKETS + 1]; /* each counts all up to its bound; the last has none */
    double *sum;
    double *count;
    double *unfinished; /* the longest wait that is under way */
};

/* Finds the series of a histogram with the board's buckets, whose one label is `label`. */
struct gv_latency_histogram gv_latency_histogram_find(struct gv_series_table *table,
                                                      const struct gv_board *board,
                                                      enum gv_metric metric,
                                                      enum gv_metric unfinished, const char *label,
                                                      const char *value);
void gv_latency_histogram_add(const struct gv_latency_histogram *histogram,
                              const struct gv_board *board, uint64_t ns);

struct gv_latency_match {
    const char *comm;
    uint32_t globs; /* a bit for each that it matches */
};

struct gv_latencies {
    const struct gv_board *board;
    GV_VECTOR(struct gv_latency_histogram) histograms; /* by glob */
    GV_VECTOR(struct gv_latency_match) matches; /* by a task's index: empty it when those change */
    /* The waits that had outlasted every bucket by this time were counted then, up to it. */
    uint64_t counted_to;
    const struct gv_model *model; /* once that is finished, every unfinished wait is counted */
};

void gv_latencies_init(struct gv_latencies *latencies, const struct gv_board *board,
                       const struct gv_model *model, struct gv_series_table *table);
void gv_latencies_add(struct gv_latencies *latencies, const struct gv_wait *wait);
/*
 * Counts the waits that are under way at a query's horizon, so that a thread that never gets its
 * CPU shows. The query's waits must lead to gv_latencies_add.
 */
void gv_latencies_update(struct gv_latencies *latencies, struct gv_query *query);
void gv_latencies_clear(struct gv_latencies *latencies);
