#include "tools/analysis/warnings.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/units.h"

enum {
    SHORTFALLS_NAMED = 6
};

static void warn_of_shortfalls(const struct gv_ledger_view *ledger, gv_warning_taker *take,
                               void *context)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    size_t count = 0;
    gv_buffer_printf(&text, "the ledger does not balance: the kernel counted events that it "
                            "neither delivered nor reported lost");
    GV_EACH (row, &ledger->rows) {
        int64_t shortfall = gv_ledger_row_shortfall(row);
        if (shortfall && count++ < SHORTFALLS_NAMED)
            gv_buffer_printf(&text, "%s%" PRId64 " %s on CPU %u", count == 1 ? " (" : ", ",
                             shortfall, row->type->name, row->cpu);
    }
    if (count > SHORTFALLS_NAMED)
        gv_buffer_printf(&text, ", and %zu more that gavial check lists", count - SHORTFALLS_NAMED);
    gv_buffer_printf(&text, "%s", count ? ")" : "");
    take(context, (const char *)text.data, "");
}

static void warn_of_end(const struct gv_model *model, const char *name, gv_warning_taker *take,
                        void *context)
{
    char cause[512];
    const char *why = gv_cut_short(model);
    struct gv_label length = gv_format_time(model->end_time - model->start_time);
    if (!why)
        return;
    if (model->end)
        snprintf(cause, sizeof(cause), "%.300s is cut short after %s: %s", name, length.text, why);
    else
        snprintf(
            cause, sizeof(cause),
            "%.300s is truncated: it is cut short after %s, and this is everything up to there",
            name, model->end_time > model->start_time ? length.text : "its opening");
    take(context, cause, "");
    if (model->end && model->end->problem)
        take(context, model->end->problem->cause, model->end->problem->cure);
}

static void warn_of_next_capture(const struct gv_model *model, const char *name,
                                 gv_warning_taker *take, void *context)
{
    char cause[512], cure[128];
    snprintf(cause, sizeof(cause),
             "%.300s holds more than one capture, and only the first was read", name);
    snprintf(cure, sizeof(cure), "tail -c +%" PRIu64 " FILE >next.gav takes out the rest",
             model->next_capture + 1);
    take(context, cause, cure);
}

void gv_capture_warnings(const struct gv_model *model, const struct gv_ledger_view *ledger,
                         const char *name, gv_warning_taker *take, void *context)
{
    warn_of_end(model, name, take, context);
    if (model->next_capture)
        warn_of_next_capture(model, name, take, context);
    if (model->tasks_partial)
        take(context,
             "gaviald ran out of descriptors, or of room for tasks and mappings; some lack their "
             "process",
             "");
    if (!ledger->balanced)
        warn_of_shortfalls(ledger, take, context);
}
