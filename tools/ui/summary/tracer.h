/* Turns events into pieces of time: each CPU's slices, and the waits of threads between them. */
#pragma once

#include "tools/analysis/states.h"
#include "tools/ui/summary/raster.h"

struct gv_piece {
    uint64_t from;
    uint64_t to;
    struct gv_task *task; /* as in a slice */
    uint32_t cpu;
    enum gv_doing doing; /* running for every slice, whoever has it */
};

struct gv_tracer {
    struct gv_states states;
    void (*take)(void *context, const struct gv_piece *piece);
    void *context;
};

/* It must stay where it is. The functions that return bool are false when out of memory. */
bool gv_tracer_init(struct gv_tracer *tracer, struct gv_model *model, uint64_t from,
                    void (*take)(void *context, const struct gv_piece *piece), void *context);
void gv_tracer_clear(struct gv_tracer *tracer);

bool gv_tracer_add(struct gv_tracer *tracer, const struct gv_event *event);
/* Tells `take` of the pieces that have not ended, as if they did at `time`. It changes nothing. */
bool gv_tracer_peek(const struct gv_tracer *tracer, uint64_t time,
                    void (*take)(void *context, const struct gv_piece *piece), void *context);
