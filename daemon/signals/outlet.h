/* Where samples that have no CPU go, and what the ledger is to say of them. */
#pragma once

#include "daemon/log/journal.h"

struct gv_outlet {
    struct gv_journal *journal;
    /* Readers may have given out every event up to here, so no sample may be earlier. */
    uint64_t floor;
    struct gv_outlet_tally {
        uint64_t written;
        uint64_t lost;
    } * tallies; /* by event type */
};

static inline void gv_outlet_write(struct gv_outlet *outlet, struct gv_sample sample)
{
    sample.cpu = GV_NO_CPU;
    outlet->tallies[sample.event].written++;
    gv_journal_sample(outlet->journal, &sample);
}
