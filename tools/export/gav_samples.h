/* How the samples of a capture change when it is written anew. */
#pragma once

#include "tools/export/private.h"

/* Set `export`, and leave the rest zeroes. */
struct gv_recast {
    struct gv_export *export;
    Gv__Attrs *attrs; /* of the new capture, once it has begun */
    bool names;       /* some samples have addresses, and there is a naming */
    struct gv_arena arena;
    struct gv_map baselines; /* by CPU: the counters' last totals before the selected time */
    const struct gv_event_type *counters; /* the type of such a reading */
    GV_VECTOR(uint64_t) words;
};

void gv_recast_clear(struct gv_recast *recast);

void gv_recast_begin(struct gv_recast *recast);
/* Adds an event's sample to a batch, and has its stack named. */
void gv_recast_keep(struct gv_recast *recast, const struct gv_event *event, struct gv_batch *batch);
/* Takes note of an event from before the selected time. */
void gv_recast_skip(struct gv_recast *recast, const struct gv_event *event);
/* Makes the last such reading of a CPU anew, to open the selected time. False if it has none. */
bool gv_recast_first_reading(const struct gv_recast *recast, struct gv_sample *sample,
                             struct gv_sample_extra *extra);
