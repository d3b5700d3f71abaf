/* Gathers the pieces of one delay into its causes. */
#pragma once

#include "tools/why/history.h"

/* Set the first two fields, and leave the rest zeroes. */
struct gv_causes {
    struct gv_history *history;
    struct gv_delay *delay;
    GV_VECTOR(struct gv_evidence) evidence; /* by cause */
    struct gv_map places;                   /* of causes, by what their pieces share */
    struct gv_map members;                  /* the time of each thread within a cause */
    struct gv_arena arena;
};

void gv_causes_clear(struct gv_causes *causes);

/*
 * Adds a piece to the cause that is like it, where threads of one name count as one. Returns its
 * place, or SIZE_MAX if it has no time.
 */
size_t gv_causes_add(struct gv_causes *causes, struct gv_cause piece);
/* Notes the samples of `task` between two times, for the cause at that place. */
void gv_causes_sample(struct gv_causes *causes, size_t place, const struct gv_task *task,
                      uint64_t from, uint64_t to);
/* Notes which CPUs but the cause's own were idle between two times. */
void gv_causes_look_around(struct gv_causes *causes, size_t place, uint64_t from, uint64_t to);

/* Gives each cause its function and its idle CPU, and sorts them. */
void gv_causes_finish(struct gv_causes *causes);

/* For a hop's `likeness`. */
uint64_t gv_hash_name(const struct gv_task *task, uint64_t time, uint64_t seed);
