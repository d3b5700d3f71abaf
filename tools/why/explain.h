/* Divides a delay's time among its causes, following each sleep to whoever ended it. */
#pragma once

#include "tools/why/usual.h"

/* What else was found on the way. All zeroes is an empty one, and one can be used again. */
struct gv_trail {
    /* The stretches that are mostly part of the delay. */
    GV_VECTOR(struct gv_passed {
        struct gv_stretch *stretch;
        bool in_chain;
    })
    passed;
    uint64_t shared_ns;          /* in which a thread waited its fair turn on a CPU */
    uint64_t shared_with_kin_ns; /* of that, behind threads of its own process or name */
    size_t steps;                /* a measure of the work that it took */
};

/* Fills in the causes and the legs. `usual` may be NULL. Nothing is known of the time after `now`.
 */
void gv_explain(struct gv_history *history, struct gv_delay *delay, const struct gv_usual *usual,
                uint64_t now, struct gv_trail *trail);
