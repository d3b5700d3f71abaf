/*
 * Keeps a model small for a reader that follows a board without end and never looks back. Each
 * turn replaces the tables with what the events still to come can need:
 *
 * - the tasks that someone asks to keep, and those of which there is later news. Any other is made
 *   up again, with its name, by its next switch;
 * - the gaps, epochs and descriptions of CPUs that have not been passed.
 *
 * Firings, processes, mappings and names of addresses all go, so such a model can name no stack.
 * Tasks get new places and indexes, and gaps new places.
 */
#pragma once

#include "tools/model/source.h"

/* All zeroes, at first. From its first turn on it must outlive the source. */
struct gv_forgetter {
    struct gv_arena opening; /* what the model held at the first turn, with its summary and attrs */
    struct gv_source *source;
    uint64_t time;
    struct gv_tasks old;
    GV_VECTOR(struct gv_task *) kept; /* by old index */
};

void gv_forgetter_clear(struct gv_forgetter *forgetter);

/* Begins a turn, once every event up to `time` has been taken. Until its end, only keep tasks. */
void gv_forgetter_begin(struct gv_forgetter *forgetter, struct gv_source *source, uint64_t time);
/* Returns the task's new self; NULL for NULL, or when out of memory. */
struct gv_task *gv_forgetter_keep(struct gv_forgetter *forgetter, const struct gv_task *task);
/* If this fails, the source is only fit to be freed. */
int gv_forgetter_end(struct gv_forgetter *forgetter, struct gv_error *error);

/* Roughly the bytes in those tables. */
size_t gv_model_footprint(const struct gv_model *model);
