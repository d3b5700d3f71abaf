/*
 * Picks the watched threads' switches and wakeups out of the rings. Rings are drained one after
 * another, so the moves of a round are gathered, sorted, and only then given to the threads.
 */
#pragma once

#include "daemon/perf/plan.h"
#include "daemon/triggers/threads.h"

struct gv_moves;

/* The plan has the scheduler's events. `threads` has its triggers, and must outlive it. */
struct gv_moves *gv_moves_new(const struct gv_plan *plan, struct gv_threads *threads,
                              struct gv_error *error);
void gv_moves_free(struct gv_moves *moves);

void gv_moves_sample(struct gv_moves *moves, int type, const struct gv_sample *sample);
void gv_moves_task(struct gv_moves *moves, const Gv__TaskRecord *record);
void gv_moves_gap(struct gv_moves *moves, const Gv__Gap *gap);
/* After a round: passes on those up to its time, and reviews the threads. */
void gv_moves_release(struct gv_moves *moves, uint64_t time);
