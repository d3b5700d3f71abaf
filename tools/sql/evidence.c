/* Whether the tables that were read can be taken to be whole. */
#include "tools/model/signals.h"
#include "tools/sql/private.h"

static bool takes_any(const struct gv_sql_table *table, const struct gv_model *model)
{
    GV_EACH (type, &model->types)
        if (gv_sql_table_takes(table, model, type))
            return true;
    return false;
}

const char *gv_sql_lack(const struct gv_sql *sql)
{
    static const char *const lacks[GV_TABLE_TRACEPOINT + 1] = {
        [GV_TABLE_SLICE] = "the capture has no switches; record without --no-sched",
        [GV_TABLE_STATE] = "the capture has no switches; record without --no-sched",
        [GV_TABLE_WAKEUP] = "the capture has no wakeups; record with --wakeups or --preset latency",
        [GV_TABLE_SPAN] = "the capture has no spans; record with --probe, --pair or markers",
        [GV_TABLE_SAMPLE] = "the capture has no samples; record with the timer on (no -F 0)",
        [GV_TABLE_FRAME] = "the capture has no stacks; record with -g",
        [GV_TABLE_VALUE] = "the capture has no sensors, counters or markers",
        [GV_TABLE_MARKER] = "the capture has no markers",
    };
    const struct gv_model *model = &sql->setup.source->model;
    for (size_t i = 0; i < sql->tables.list.count; i++) {
        const struct gv_sql_table *table = sql->states[i].table;
        bool has =
            table->kind == GV_TABLE_WAKEUP ? gv_model_has_wakeups(model) : takes_any(table, model);
        if (sql->states[i].used && !has && lacks[table->kind])
            return lacks[table->kind];
    }
    return NULL;
}

static bool reads(const struct gv_sql *sql, const struct gv_event_type *type)
{
    for (size_t i = 0; i < sql->tables.list.count; i++)
        if (sql->states[i].used &&
            gv_sql_table_takes(sql->states[i].table, &sql->setup.source->model, type))
            return true;
    return false;
}

static bool hides(const struct gv_gap *gap, const struct gv_event_type *type)
{
    if (gv_type_is_marker(type) || gv_type_sensor(type))
        return gv_gap_hides_markers(gap) || gap->reason == GV__GAP__REASON__JOINED;
    return gap->reason != GV__GAP__REASON__OFFLINE && gv_gap_hides(gap, type);
}

const char *gv_sql_doubt(const struct gv_sql *sql, const struct gv_ledger_view *ledger)
{
    const struct gv_model *model = &sql->setup.source->model;
    if (gv_cut_short(model))
        return "the capture did not reach its planned end";
    GV_EACH (type, &model->types)
        if (reads(sql, type))
            GV_EACH (gap, &ledger->gaps)
                if (hides(gap, type))
                    return "some of its rows may lie in a gap";
    GV_EACH (row, &ledger->totals)
        if (reads(sql, row->type) && (gv_ledger_row_shortfall(row) > 0 ||
                                      (gv_type_is_marker(row->type) && row->account.lost)))
            return "some of the events that it reads were not written";
    return gv_sql_lack(sql);
}
