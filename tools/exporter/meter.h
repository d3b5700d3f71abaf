/* Turns one capture, however long, into a board's series, in memory that does not grow. */
#pragma once

#include "tools/analysis/migrate.h"
#include "tools/engine/forget.h"
#include "tools/exporter/latency.h"
#include "tools/exporter/polled.h"
#include "tools/exporter/span_times.h"
#include "tools/exporter/totals.h"

struct gv_meter_cpu {
    double *busy; /* NULL until the CPU is known */
    double *idle;
    double *unknown;
    double *switches;
    double *migrations;
};

enum {
    GV_METER_REASONS = GV__GAP__REASON__PAUSED + 1,
};

struct gv_meter {
    struct gv_source *source;
    struct gv_series_table *table;
    struct gv_query query;
    struct gv_forgetter forgetter;
    struct gv_latencies latencies;
    struct gv_span_times spans;
    struct gv_polled polled;
    struct gv_totals totals;

    GV_VECTOR(struct gv_meter_cpu) cpus;
    double *gaps[GV_METER_REASONS];
    double *unseen;
    size_t kept; /* the model's footprint when it last forgot */
};

/*
 * It takes the source over, and must stay where it is. `outage` is how long the board went unseen
 * before this capture.
 */
void gv_meter_init(struct gv_meter *meter, const struct gv_board *board, struct gv_source *source,
                   struct gv_series_table *table, uint64_t outage);
void gv_meter_clear(struct gv_meter *meter);

/* Reads a frame, if one comes in time, and updates the series. Returns as gv_query_step does. */
int gv_meter_update(struct gv_meter *meter, int timeout_ms, struct gv_error *error);
