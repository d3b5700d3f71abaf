/* What the board adds up itself, as series: the ledger, the daemon's cost, and triggers' firings.
 */
#pragma once

#include "tools/exporter/boards.h"
#include "tools/exporter/series.h"

/* Carries a total that starts anew with each capture over into a counter that does not. */
struct gv_total {
    double *series;
    uint64_t last;
};

struct gv_totals {
    struct gv_series_table *table;
    GV_VECTOR(struct gv_total) ledger; /* by event type, then by outcome */
    struct gv_total ring_lost;
    struct gv_total daemon_cpu;
    GV_VECTOR(struct gv_total) triggers; /* of this capture */
    GV_VECTOR(double *) recorder;        /* those of the board's flight recorder, as last asked */
};

void gv_totals_init(struct gv_totals *totals, const struct gv_board *board,
                    const struct gv_model *model, struct gv_series_table *table);
/* It uses up the model's firings. */
void gv_totals_update(struct gv_totals *totals, struct gv_model *model);
/* `recorder` is NULL if the board has none running. */
void gv_totals_take_recorder(struct gv_totals *totals, const Gv__CaptureStatus *recorder);
void gv_totals_clear(struct gv_totals *totals);
