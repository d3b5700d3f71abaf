#include "tools/analysis/ledger.h"

#include "common/units.h"
#include "tools/model/signals.h"

static void add_row(struct gv_ledger_view *view, struct gv_ledger_row *total,
                    const struct gv_cpu *cpu, uint32_t number)
{
    struct gv_ledger_row row = {total->type, number, .has_count = total->has_count};
    if (total->type->index < cpu->accounts.count)
        row.account = cpu->accounts.items[total->type->index];
    const struct gv_account *account = &row.account;
    total->account.counted += account->counted;
    total->account.delivered += account->delivered;
    total->account.lost += account->lost;
    total->account.dropped += account->dropped;
    if (gv_ledger_row_shortfall(&row))
        view->balanced = false;
    if (number != GV_NO_CPU)
        GV_PUSH(&view->rows, row);
}

static void add_type(struct gv_ledger_view *view, const struct gv_model *model,
                     const struct gv_selection *selection, const struct gv_event_type *type)
{
    struct gv_ledger_row total = {
        type, GV_NO_CPU,
        .has_count = model->settled && type->message->counting == GV__EVENT_TYPE__COUNTING__HITS};
    bool has_cpus = gv_type_has_cpus(type);
    for (uint32_t cpu = 0; has_cpus && cpu < model->cpus.count; cpu++)
        if (model->cpus.items[cpu].exists && gv_selection_has_cpu(selection, cpu))
            add_row(view, &total, &model->cpus.items[cpu], cpu);
    add_row(view, &total, &model->board, GV_NO_CPU);
    GV_PUSH(&view->totals, total);
}

static int by_start(const void *left, const void *right)
{
    const struct gv_gap *a = left, *b = right;
    return GV_COMPARE(a->from, b->from) ?: GV_COMPARE(a->cpu, b->cpu) ?: GV_COMPARE(a->to, b->to);
}

void gv_ledger_view_init(struct gv_ledger_view *view, const struct gv_model *model,
                         const struct gv_selection *selection)
{
    *view = (struct gv_ledger_view){.ring_lost = model->board.ring_lost, .balanced = true};
    GV_EACH (type, &model->types)
        add_type(view, model, selection, type);
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++)
        view->ring_lost +=
            gv_selection_has_cpu(selection, cpu) ? model->cpus.items[cpu].ring_lost : 0;
    GV_EACH (item, &model->gaps) {
        struct gv_gap gap = **item;
        if (gap.to == GV_STILL_OPEN)
            gap.to = GV_MAX(model->end_time, gap.from);
        if (gv_selection_has_gap(selection, &gap))
            GV_PUSH(&view->gaps, gap);
    }
    GV_SORT(&view->gaps, by_start);
}

void gv_ledger_view_of_source(struct gv_ledger_view *view, const struct gv_source *source,
                              const struct gv_selection *selection)
{
    gv_ledger_view_init(view, &source->model, selection);
    if (!source->seekable || source->index.complete)
        return;
    view->balanced = true;
    GV_EACH (row, &view->totals)
        row->has_count = false;
    GV_EACH (row, &view->rows)
        row->has_count = false;
}

void gv_ledger_view_clear(struct gv_ledger_view *view)
{
    GV_RELEASE(&view->totals);
    GV_RELEASE(&view->rows);
    GV_RELEASE(&view->gaps);
}

static bool ended_before_duration(const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    uint64_t duration = 0;
    for (size_t i = 0; i < summary->n_options; i++)
        if (!strcmp(summary->options[i]->name, "duration"))
            gv_parse_time(summary->options[i]->value, &duration, &(struct gv_error){0});
    return model->end_time - model->start_time < duration;
}

const char *gv_cut_short(const struct gv_model *model)
{
    const Gv__End *end = model->end;
    if (!end)
        return model->finished ? "its file or link ends early" : NULL;
    switch (end->reason) {
    case GV__END__REASON__ERROR:
        return "it ended in an error";
    case GV__END__REASON__OWNER_LEFT:
        return "the client that started it left";
    case GV__END__REASON__RECOVERED:
        return "gaviald died";
    case GV__END__REASON__SIGNAL:
        return end->cut_short || ended_before_duration(model) ? "gaviald was told to stop" : NULL;
    case GV__END__REASON__REQUESTED:
        /* Only an exported part ends by request without the kernel's counts. */
        return end->cut_short || (model->settled && ended_before_duration(model))
                   ? "it was stopped before its --duration had passed"
                   : NULL;
    default:
        /* A reader that joined has no duration of its own, so its Ctrl-C is a planned end too. */
        return end->cut_short ? "it is an export of one that stopped early" : NULL;
    }
}

struct gv_name gv_stop_reason(const struct gv_model *model)
{
    if (!model->end)
        return (struct gv_name){"truncated"};
    return gv_enum_name(&gv__end__reason__descriptor, (int)model->end->reason);
}

struct gv_name gv_gap_reason(const struct gv_gap *gap)
{
    return gv_enum_name(&gv__gap__reason__descriptor, (int)gap->reason);
}
