/*
 * Turns a query's slices and intervals into the pieces that the timeline draws, and hands those on
 * in batches. A piece points at nothing in the model, so another thread may take the batches while
 * the query goes on.
 */
#pragma once

#include <pthread.h>

#include "tools/engine/query.h"
#include "tools/ui/summary/raster.h"

#define GV_PIECE_NOBODY UINT32_MAX

/* A CPU's slice that is not idle, or a thread's wait between slices. */
struct gv_piece {
    uint64_t from;
    uint64_t to;
    uint32_t task;    /* an index; GV_PIECE_NOBODY in a slice whose task is not known */
    uint32_t process; /* an index; GV_PIECE_NOBODY in a wait, or if it is not known */
    uint32_t cpu;
    enum gv_doing doing; /* running for every slice, whoever has it */
};

/* Set `take`, `context` and `threaded`, and leave the rest zeroes. It must stay where it is. */
struct gv_pieces {
    void (*take)(void *context, const struct gv_piece *pieces, size_t count);
    void *context;
    bool threaded; /* `take` may be called on another thread, until gv_pieces_settle */

    GV_VECTOR(struct gv_piece) filling, handed;
    bool started;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    bool busy; /* the thread has `handed` */
    bool stopping;
};

/* What has not been taken is dropped. */
void gv_pieces_clear(struct gv_pieces *pieces);

/* For a query. Their context is a gv_pieces. */
extern const struct gv_handlers gv_pieces_handlers;

/* Returns once all pieces so far have been taken. */
void gv_pieces_settle(struct gv_pieces *pieces);
