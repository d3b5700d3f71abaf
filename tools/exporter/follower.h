/* Follows one board on a thread of its own, capture after capture, until it is abandoned. */
#pragma once

#include "tools/exporter/boards.h"
#include "tools/exporter/series.h"
#include "tools/http/errand.h"

struct gv_follower {
    struct gv_errand errand;
    const struct gv_board *board;
    struct gv_series_table table;

    /* The rest is its thread's alone. */
    uint64_t last_heard; /* by this host's clock; 0 before the first capture */
    uint64_t boot;       /* a hash of the board's boot id */
    uint64_t told;       /* and of the last problem that was logged */
    uint64_t told_of_recorder;
};

/* It must stay where it is. Clear it, even if this fails, once the errands have ended. */
int gv_follower_start(struct gv_follower *follower, const struct gv_board *board,
                      struct gv_errands *errands, struct gv_error *error);
void gv_follower_clear(struct gv_follower *follower);
