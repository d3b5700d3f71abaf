#include "tools/analysis/warnings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "protocol/outcome.h"
#include "tools/model/signals.h"

enum {
    SHORTFALLS_NAMED = 6
};

void gv_warnings_clear(struct gv_warnings *warnings)
{
    GV_RELEASE(&warnings->list);
    gv_arena_clear(&warnings->arena);
}

void gv_warn(struct gv_warnings *warnings, const char *cure, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    struct gv_warning warning = {.cause = gv_arena_printf(&warnings->arena, "%s%s%s",
                                                          warnings->subject ?: "",
                                                          warnings->subject ? ": " : "", cause),
                                 .cure = gv_arena_string(&warnings->arena, cure)};
    GV_PUSH(&warnings->list, warning);
}

static void add(void *warnings, const char *cause, const char *cure)
{
    gv_warn(warnings, cure, "%s", cause);
}

void gv_warn_of_opening(struct gv_warnings *warnings, const struct gv_model *model)
{
    for (size_t i = 0; i < model->attrs->n_notes; i++)
        add(warnings, model->attrs->notes[i]->cause, model->attrs->notes[i]->cure);
}

static void warn_of_shortfalls(struct gv_warnings *warnings, const struct gv_ledger_view *ledger)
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
    gv_warn(warnings, "", "%s", (const char *)text.data);
}

static void warn_of_end(struct gv_warnings *warnings, const struct gv_source *source)
{
    const struct gv_model *model = &source->model;
    const char *why = gv_cut_short(model);
    struct gv_label length = gv_format_time(model->end_time - model->start_time);
    if (!model->end && source->link && *source->link->trouble.cause)
        add(warnings, source->link->trouble.cause, source->link->trouble.cure);
    if (why && model->end)
        gv_warn(warnings, "", "the capture is cut short after %s: %s", length.text, why);
    else if (why)
        gv_warn(warnings, "",
                "the capture is truncated: it is cut short after %s, and this is everything up to "
                "there",
                model->end_time > model->start_time ? length.text : "its opening");
    if (why && model->end && model->end->problem)
        add(warnings, model->end->problem->cause, model->end->problem->cure);
    if (model->next_capture) {
        char cure[128];
        snprintf(cure, sizeof(cure), "tail -c +%" PRIu64 " FILE >next.gav takes out the rest",
                 model->next_capture + 1);
        add(warnings, "the source holds more than one capture, and only the first was read", cure);
    }
}

static void warn_of_loss(struct gv_warnings *warnings, const struct gv_model *model,
                         const struct gv_ledger_view *ledger)
{
    uint64_t lost = 0, lost_markers = 0;
    GV_EACH (total, &ledger->totals)
        *(gv_type_is_marker(total->type) ? &lost_markers : &lost) += total->account.lost;
    uint32_t reasons = 0;
    GV_EACH (gap, &model->gaps) {
        reasons |= gv_reason_bit((*gap)->reason);
        if ((*gap)->reason == GV__GAP__REASON__TOO_HOT)
            gv_warn(warnings, GV_TOO_HOT_CURE, "%s", (*gap)->detail);
    }
    gv_describe_loss(GV_MAX(lost, ledger->ring_lost), lost_markers, reasons, add, warnings);
}

void gv_warn_of_capture(struct gv_warnings *warnings, const struct gv_source *source,
                        const struct gv_ledger_view *ledger)
{
    const struct gv_model *model = &source->model;
    if (*model->first_damage.cause)
        gv_warn(warnings, "", "the capture is damaged %s; what could not be read is a gap",
                model->first_damage.cause);
    warn_of_end(warnings, source);
    if (model->tasks_partial)
        gv_warn(
            warnings, "",
            "gaviald ran out of descriptors, or of room for tasks and mappings; some lack their "
            "process");
    if (!ledger->balanced)
        warn_of_shortfalls(warnings, ledger);
    warn_of_loss(warnings, model, ledger);
}

void gv_warn_of_selection(struct gv_warnings *warnings, const struct gv_selection *selection,
                          const struct gv_model *model)
{
    uint64_t duration = model->end_time - model->start_time;
    if (selection->from > model->end_time)
        gv_warn(warnings, "", "--from lies after the capture, which runs from %s to %s",
                gv_format_timestamp(model->start_time).text,
                gv_format_timestamp(model->end_time).text);
    const struct gv_moment *moments[] = {&selection->given_from, &selection->given_to};
    for (size_t i = 0; i < GV_LENGTH(moments); i++)
        if (moments[i]->given && !moments[i]->relative && moments[i]->value >= model->start_time &&
            moments[i]->value <= duration)
            gv_warn(warnings, "",
                    "--%s was read as a timestamp; write +TIME for a time into the capture",
                    i ? "to" : "from");
    GV_EACH_CPU (cpu, &selection->cpus) {
        if ((size_t)cpu >= model->cpus.count || !model->cpus.items[cpu].exists) {
            gv_warn(warnings, "", "--cpu: the board has no CPU %d", cpu);
            break;
        }
    }
}
