/* The ledger of a capture that is written anew. */
#pragma once

#include "tools/export/private.h"

/* Set `export`, and leave the rest zeroes. */
struct gv_tally {
    const struct gv_export *export;
    GV_VECTOR(struct gv_tally_lane) lanes; /* by CPU, plus one */
    struct gv_arena arena;
};

void gv_tally_clear(struct gv_tally *tally);

/* Counts a sample as written. */
void gv_tally_add(struct gv_tally *tally, const struct gv_sample *sample);
/* It lasts until the next call, and is settled only if nothing was left out. */
Gv__Ledger *gv_tally_ledger(struct gv_tally *tally, uint64_t time, bool last);
