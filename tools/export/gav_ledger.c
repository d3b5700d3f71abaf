#include "tools/export/gav_ledger.h"

#include "protocol/message.h"

struct gv_tally_lane {
    GV_VECTOR(uint64_t) written; /* by event type */
};

void gv_tally_clear(struct gv_tally *tally)
{
    GV_EACH (lane, &tally->lanes)
        GV_RELEASE(&lane->written);
    GV_RELEASE(&tally->lanes);
    gv_arena_clear(&tally->arena);
}

void gv_tally_add(struct gv_tally *tally, const struct gv_sample *sample)
{
    size_t place = (uint32_t)(sample->cpu + 1);
    GV_EXTEND(&tally->lanes, place + 1);
    GV_EXTEND(&tally->lanes.items[place].written, (size_t)sample->event + 1);
    tally->lanes.items[place].written.items[sample->event]++;
}

/* Loss is counted for the whole capture, so a part keeps the counts of the CPUs that lost in it. */
static bool keeps_losses(const struct gv_tally *tally, uint32_t cpu)
{
    const struct gv_selection *selection = tally->export->selection;
    if (gv_export_is_whole(tally->export))
        return cpu == GV_NO_CPU || gv_selection_has_cpu(selection, cpu);
    GV_EACH (gap, &tally->export->source->model.gaps)
        if ((*gap)->reason == GV__GAP__REASON__LOST && (uint32_t)(*gap)->cpu == cpu &&
            gv_selection_has_gap(selection, *gap))
            return true;
    return false;
}

static void add_accounts(struct gv_tally *tally, Gv__Ledger *ledger, uint32_t number, bool last)
{
    const struct gv_model *model = &tally->export->source->model;
    const struct gv_cpu *cpu = number == GV_NO_CPU ? &model->board : &model->cpus.items[number];
    const struct gv_tally_lane *lane = &tally->lanes.items[(uint32_t)(number + 1)];
    bool losses = last && keeps_losses(tally, number);
    for (uint32_t event = 0; event < cpu->accounts.count; event++) {
        const struct gv_account *known = &cpu->accounts.items[event];
        Gv__Account *line =
            GV_MESSAGE_ADD(ledger, accounts, &gv__account__descriptor, &tally->arena);
        line->cpu = number;
        line->event = event;
        line->written = event < lane->written.count ? lane->written.items[event] : 0;
        line->lost = losses ? known->lost : 0;
        line->counted = last ? known->counted : 0;
        ledger->settled &= line->written == known->delivered && !known->dropped;
    }
    if (!losses || !cpu->ring_lost)
        return;
    Gv__RingLoss *loss =
        GV_MESSAGE_ADD(ledger, ring_losses, &gv__ring_loss__descriptor, &tally->arena);
    loss->cpu = number;
    loss->records = cpu->ring_lost;
}

Gv__Ledger *gv_tally_ledger(struct gv_tally *tally, uint64_t time, bool last)
{
    struct gv_model *model = &tally->export->source->model;
    gv_arena_reset(&tally->arena);
    Gv__Ledger *ledger = gv_message_new(&gv__ledger__descriptor, &tally->arena);
    GV_EXTEND(&tally->lanes, model->cpus.count + 1);
    ledger->time = time;
    ledger->settled = last && model->settled && gv_export_is_whole(tally->export);
    ledger->cost = last && model->cost.base.descriptor && gv_export_is_whole(tally->export)
                       ? &model->cost
                       : NULL;
    for (size_t lane = 0; lane <= model->cpus.count; lane++)
        add_accounts(tally, ledger, (uint32_t)lane - 1, last);
    for (size_t i = 0; !ledger->settled && i < ledger->n_accounts; i++)
        ledger->accounts[i]->counted = 0;
    ledger->lost_derived = ledger->settled && model->lost_derived;
    return ledger;
}
