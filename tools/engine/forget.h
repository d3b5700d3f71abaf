/*
 * Keeps a query small that follows a board without end and never looks back. Each turn replaces the
 * model's tables with what the events still to come can need:
 *
 * - the tasks that run or wait, and those of which there is later news. Any other is made up again,
 * with its name, by its next switch;
 * - the gaps, epochs and descriptions of CPUs that have not been passed.
 *
 * Firings, processes, mappings and names of addresses all go, so such a model can name no stack.
 * Tasks and gaps get new places and indexes, and the gaps that stay are given to subscribers again.
 */
#pragma once

#include "tools/engine/query.h"

/* All zeroes, at first. From its first turn on it must outlive the source. */
struct gv_forgetter {
    struct gv_arena opening; /* what the model held at the first turn, with its summary and attrs */

    struct gv_model *model;
    uint64_t time;
    struct gv_tasks old;
    GV_VECTOR(struct gv_task *) kept; /* by old index */
};

void gv_forgetter_clear(struct gv_forgetter *forgetter);

/* Between two steps: tells all time up to the horizon, and forgets it. CPUs and waits go on
 * unbroken. */
void gv_query_forget(struct gv_query *query, struct gv_forgetter *forgetter);

/* Roughly the bytes in those tables. */
size_t gv_model_footprint(const struct gv_model *model);
