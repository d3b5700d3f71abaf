#include "tools/analysis/ledger.h"

#include "tools/model/signals.h"

static bool add_row(struct gv_ledger_view *view, struct gv_ledger_row *total,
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
    if (row.has_count && account->counted != account->delivered + account->lost + account->dropped)
        view->balanced = false;
    return number == GV_NO_CPU || GV_PUSH(&view->rows, row);
}

static bool add_type(struct gv_ledger_view *view, const struct gv_model *model,
                     const struct gv_selection *selection, const struct gv_event_type *type)
{
    struct gv_ledger_row total = {
        type, GV_NO_CPU,
        .has_count = model->settled && type->message->counting == GV__EVENT_TYPE__COUNTING__HITS};
    bool has_cpus = !gv_type_sensor(type) && !gv_type_is_marker(type) && !gv_type_is_throttle(type);
    for (uint32_t cpu = 0; has_cpus && cpu < model->cpus.count; cpu++)
        if (model->cpus.items[cpu].exists && gv_selection_has_cpu(selection, cpu) &&
            !add_row(view, &total, &model->cpus.items[cpu], cpu))
            return false;
    return add_row(view, &total, &model->board, GV_NO_CPU) && GV_PUSH(&view->totals, total);
}

static int by_start(const void *left, const void *right)
{
    const struct gv_gap *a = left, *b = right;
    return GV_COMPARE(a->from, b->from) ?: GV_COMPARE(a->cpu, b->cpu) ?: GV_COMPARE(a->to, b->to);
}

int gv_ledger_view_init(struct gv_ledger_view *view, const struct gv_model *model,
                        const struct gv_selection *selection, struct gv_error *error)
{
    *view = (struct gv_ledger_view){.ring_lost = model->board.ring_lost, .balanced = true};
    GV_EACH (type, &model->types)
        if (!add_type(view, model, selection, type))
            return gv_fail_memory(error);
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++)
        view->ring_lost +=
            gv_selection_has_cpu(selection, cpu) ? model->cpus.items[cpu].ring_lost : 0;
    GV_EACH (item, &model->gaps) {
        struct gv_gap gap = **item;
        if (gap.to == GV_STILL_OPEN)
            gap.to = GV_MAX(model->end_time, gap.from);
        if (gv_selection_has_gap(selection, &gap) && !GV_PUSH(&view->gaps, gap))
            return gv_fail_memory(error);
    }
    GV_SORT(&view->gaps, by_start);
    return 0;
}

void gv_ledger_view_clear(struct gv_ledger_view *view)
{
    GV_RELEASE(&view->totals);
    GV_RELEASE(&view->rows);
    GV_RELEASE(&view->gaps);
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
