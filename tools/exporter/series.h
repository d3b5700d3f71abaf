/*
 * One board's time series, and Prometheus's text format. These always hold:
 *
 * - One thread, the board's, finds series and changes their values, and needs no lock for that.
 *   Any other sees only what it last published, and never waits for more than that copying.
 * - A series outlives a capture, so a counter goes on from where it was. One that a whole capture
 *   did not use is dropped.
 * - A board has a limited number of series, and a label a limited length, whatever the board says.
 */
#pragma once

#include <pthread.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/map.h"
#include "common/vector.h"

enum gv_metric {
    GV_METRIC_BOARD,
    GV_METRIC_CAPTURES,
    GV_METRIC_RESUMES,
    GV_METRIC_REBOOTS,
    GV_METRIC_CPU,
    GV_METRIC_UNKNOWN,
    GV_METRIC_SWITCHES,
    GV_METRIC_MIGRATIONS,
    GV_METRIC_LATENCY,
    GV_METRIC_UNFINISHED_WAIT,
    GV_METRIC_SPAN,
    GV_METRIC_UNFINISHED_SPAN,
    GV_METRIC_INCOMPLETE_SPANS,
    GV_METRIC_TRIGGERS,
    GV_METRIC_COUNTER,
    GV_METRIC_FREQUENCY,
    GV_METRIC_TEMPERATURE,
    GV_METRIC_POWER,
    GV_METRIC_MEMORY,
    GV_METRIC_PRESSURE,
    GV_METRIC_SENSOR,
    GV_METRIC_EVENTS,
    GV_METRIC_RING_LOST,
    GV_METRIC_DAEMON_CPU,
    GV_METRIC_LEFT_OUT,
    GV_METRIC_COUNT,
};

/* Set `board`, which is borrowed, and `lock`; leave the rest zeroes. */
struct gv_series_table {
    const char *board;
    pthread_mutex_t lock;

    GV_VECTOR(struct gv_series *) all;
    struct gv_map by_name;
    uint64_t turn;
    uint64_t up_until;
    double spill; /* takes the values of the series for which there is no room */
    size_t left_out;
};

void gv_series_table_clear(struct gv_series_table *table);

/* A new capture begins. Every series is hidden until it is found again, and must be found again. */
void gv_series_turn(struct gv_series_table *table);

/*
 * Returns a series's value, to change: nanoseconds for a time, and NaN to leave it out. `suffix` is
 * a histogram's, or "". `labels` are names and values in turn, up to a NULL; a value is any bytes.
 */
double *gv_series_find(struct gv_series_table *table, enum gv_metric metric, const char *suffix,
                       const char *const *labels);
#define GV_SERIES(table, metric, ...) \
    gv_series_find(table, metric, "", (const char *const[]){__VA_ARGS__, NULL})

/* The link counts as up until that time of gv_now, unless this is called again. */
void gv_series_publish(struct gv_series_table *table, uint64_t up_until);

/* These are for any thread. */
bool gv_series_is_up(struct gv_series_table *table);
void gv_series_write(struct gv_buffer *out, struct gv_series_table *const *tables, size_t count);

/* Refuses a name that Prometheus would, or that the series have already. */
int gv_label_check_name(const char *name, struct gv_error *error);
