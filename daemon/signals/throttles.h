/*
 * Tells when a cgroup ran into its CPU quota, and which threads were in it. No tracepoint shows
 * that, so a worker polls cpu.stat. Each sample says it all, so a snapshot needs no earlier state.
 */
#pragma once

#include "daemon/signals/outlet.h"
#include "daemon/system/workers.h"

struct gv_throttles;

/* Adds its type to `attrs`. It may block. NULL when out of memory. */
struct gv_throttles *gv_throttles_new(uint64_t period, Gv__Attrs *attrs, struct gv_arena *arena);
/* A poll that is under way ends by itself, and writes nothing. */
void gv_throttles_free(struct gv_throttles *throttles);

/* Begins a poll, unless one is under way or there is nothing to read. */
void gv_throttles_poll(struct gv_throttles *throttles, struct gv_workers *workers,
                       struct gv_outlet *outlet);
