/*
 * The threads and the crossings of an index, as varints. A time is given by its distance from
 * `base`, the time of the checkpoint. Records may come from a disk, so a number that the model
 * lacks makes the cursor fail.
 */
#pragma once

#include "tools/engine/states.h"

/* Threads come in the order of their tasks. `skipped` is how many were left out before this one. */
void gv_put_thread(struct gv_buffer *out, uint64_t base, size_t skipped,
                   const struct gv_thread_states *thread);
/* Returns `skipped`. */
size_t gv_take_thread(struct gv_cursor *cursor, uint64_t base, const struct gv_model *model,
                      struct gv_thread_states *thread);

/* A slice or an interval. A task or a gap is its index plus one, or 0 for none. */
struct gv_crossing {
    uint64_t from;
    uint64_t to;
    uint32_t task;
    uint32_t gap;
    uint32_t cpu;
    uint32_t kind; /* an interval's state, or one of these */
};

enum {
    GV_CROSSING_SLICE = GV_THREAD_STATES,
    GV_CROSSING_BROKEN_SLICE,
};

void gv_put_crossing(struct gv_buffer *out, uint64_t base, const struct gv_crossing *crossing);
/* It needs no model, so check the result with gv_crossing_fits before using its numbers. */
struct gv_crossing gv_take_crossing(struct gv_cursor *cursor, uint64_t base);
bool gv_crossing_fits(const struct gv_crossing *crossing, const struct gv_model *model);
