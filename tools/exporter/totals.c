#include "tools/exporter/totals.h"

#include <math.h>

#include "tools/analysis/ledger.h"
#include "tools/model/signals.h"

static const char *const outcomes[] = {"delivered", "lost", "dropped"};

void gv_totals_clear(struct gv_totals *totals)
{
    GV_RELEASE(&totals->ledger);
    GV_RELEASE(&totals->triggers);
    GV_RELEASE(&totals->recorder);
}

static void advance(struct gv_total *total, uint64_t value)
{
    if (value <= total->last)
        return;
    *total->series += (double)(value - total->last);
    total->last = value;
}

void gv_totals_init(struct gv_totals *totals, const struct gv_board *board,
                    const struct gv_model *model, struct gv_series_table *table)
{
    *totals = (struct gv_totals){
        table,
        .ring_lost.series = GV_SERIES(table, GV_METRIC_RING_LOST, NULL),
        .daemon_cpu.series = GV_SERIES(table, GV_METRIC_DAEMON_CPU, NULL),
    };
    const Gv__StartRequest *given = &board->capture.given;
    for (size_t i = 0; i < given->n_options; i++) {
        if (strcmp(given->options[i]->name, "trigger") != 0)
            continue;
        double *series = GV_SERIES(table, GV_METRIC_TRIGGERS, "capture", "exporter", "trigger",
                                   given->options[i]->value);
        GV_PUSH(&totals->triggers, (struct gv_total){series});
    }
    GV_EACH (type, &model->types) {
        for (size_t i = 0; i < GV_LENGTH(outcomes); i++) {
            double *series = GV_SERIES(table, GV_METRIC_EVENTS, "event",
                                       gv_type_sensor(type) ? "polled values" : type->name,
                                       "outcome", outcomes[i]);
            GV_PUSH(&totals->ledger, (struct gv_total){series});
        }
    }
}

void gv_totals_update(struct gv_totals *totals, struct gv_model *model)
{
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view view = {0};
    gv_ledger_view_init(&view, model, &(struct gv_selection){0});
    GV_EACH (row, &view.totals) {
        const uint64_t values[] = {row->account.delivered, row->account.lost, row->account.dropped};
        for (size_t i = 0; i < GV_LENGTH(outcomes); i++)
            advance(&totals->ledger.items[row->type->index * GV_LENGTH(outcomes) + i], values[i]);
    }
    advance(&totals->ring_lost, view.ring_lost);
    advance(&totals->daemon_cpu, model->cost.user_ns + model->cost.system_ns);
    GV_EACH (firing, &model->firings)
        if (*(*firing)->trigger && (*firing)->index < totals->triggers.count)
            advance(&totals->triggers.items[(*firing)->index], (*firing)->count);
    model->firings.count = 0;
}

/* A recorder's counts are passed on as they are, and start from 0 when the recorder does. */
void gv_totals_take_recorder(struct gv_totals *totals, const Gv__CaptureStatus *recorder)
{
    GV_EACH (series, &totals->recorder) {
        **series = NAN;
        totals->table->left_out -= *series == &totals->table->spill;
    }
    totals->recorder.count = 0;
    for (size_t i = 0; recorder && i < recorder->n_triggers; i++) {
        double *series = GV_SERIES(totals->table, GV_METRIC_TRIGGERS, "capture", "flight",
                                   "trigger", recorder->triggers[i]->text);
        *series = (double)recorder->triggers[i]->fired;
        GV_PUSH(&totals->recorder, series);
    }
}
