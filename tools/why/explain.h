/* Divides a delay's time among its causes, following each sleep to whoever ended it. */
#pragma once

#include "tools/why/history.h"

enum {
    GV_MOST_PEERS = 31
};

/* Some other cycles or spans of the delay's series, which tell what is usual. */
struct gv_peers {
    struct {
        uint64_t from;
        uint64_t to;
    } all[GV_MOST_PEERS];
    size_t count;
};

/* Fills in the causes and the legs. The stretches that it passes are marked with `question`. */
void gv_explain(struct gv_history *history, struct gv_delay *delay, const struct gv_peers *peers,
                uint16_t question);
