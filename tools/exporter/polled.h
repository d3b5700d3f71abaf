/* A capture's polled values and its readings of counters, as series. */
#pragma once

#include "protocol/reading.h"
#include "tools/exporter/series.h"
#include "tools/model/event.h"

struct gv_polled_sensor {
    double *series; /* NULL if the type is no sensor */
    double factor;
};

struct gv_polled {
    const Gv__Attrs *attrs;
    GV_VECTOR(struct gv_polled_sensor) sensors; /* by event type */
    GV_VECTOR(double *) counters;               /* NULL for one that could not be opened */
    GV_VECTOR(struct gv_counter_total) last;    /* by CPU, then by counter */
};

void gv_polled_init(struct gv_polled *polled, const struct gv_model *model,
                    struct gv_series_table *table);
void gv_polled_add(struct gv_polled *polled, const struct gv_event *event);
void gv_polled_clear(struct gv_polled *polled);
