#include "protocol/window.h"

#include "common/macros.h"

static void deduct(uint64_t *total, uint64_t before)
{
    *total -= GV_MIN(*total, before);
}

static uint64_t place_of(const Gv__Account *account)
{
    return (uint64_t)account->cpu << 32 | account->event;
}

/* Both ledgers list their lines by CPU and then by event. */
static void rebase_lines(const Gv__Ledger *before, Gv__Ledger *ledger)
{
    for (size_t i = 0, j = 0; i < ledger->n_accounts && j < before->n_accounts;) {
        Gv__Account *line = ledger->accounts[i];
        const Gv__Account *earlier = before->accounts[j];
        int order = GV_COMPARE(place_of(line), place_of(earlier));
        i += order <= 0;
        j += order >= 0;
        if (order)
            continue;
        deduct(&line->written, earlier->written);
        deduct(&line->lost, earlier->lost);
        deduct(&line->counted, earlier->written + earlier->lost);
    }
    for (size_t i = 0, j = 0; i < ledger->n_ring_losses && j < before->n_ring_losses;) {
        int order = GV_COMPARE(ledger->ring_losses[i]->cpu, before->ring_losses[j]->cpu);
        if (!order)
            deduct(&ledger->ring_losses[i]->records, before->ring_losses[j]->records);
        i += order <= 0;
        j += order >= 0;
    }
}

void gv_window_rebase(const Gv__Window *window, Gv__Ledger *ledger)
{
    const Gv__Ledger *before = window ? window->before : NULL;
    if (!before || !ledger)
        return;
    rebase_lines(before, ledger);
    if (!ledger->cost || !before->cost)
        return;
    deduct(&ledger->cost->user_ns, before->cost->user_ns);
    deduct(&ledger->cost->system_ns, before->cost->system_ns);
    deduct(&ledger->cost->rounds, before->cost->rounds);
}
