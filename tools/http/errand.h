/*
 * Work that blocks, such as talking to a board, on a thread of its own. An errand shares nothing
 * with the model, which belongs to the server's loop alone.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/error.h"
#include "common/vector.h"

/* Set the first two fields. */
struct gv_errand {
    void (*run)(struct gv_errand *errand);  /* on its thread */
    void (*done)(struct gv_errand *errand); /* then on the loop; it may free the errand */

    int wake_fd; /* an eventfd that is written to ask it to stop */
    int news_fd;
    atomic_bool abandoned; /* nobody waits for it any more */
    atomic_bool finished;
    pthread_t thread;
};

struct gv_errands {
    int news_fd; /* an eventfd that is written whenever an errand has news; borrowed */
    GV_VECTOR(struct gv_errand *) running;
};

/* If this fails, neither of the errand's functions is called. */
int gv_errand_start(struct gv_errands *errands, struct gv_errand *errand, struct gv_error *error);
void gv_errand_stop(struct gv_errand *errand);
void gv_errand_abandon(struct gv_errand *errand);

/* Calls `done` for those that have finished. */
void gv_errands_reap(struct gv_errands *errands);
/* Abandons them all, and waits. */
void gv_errands_clear(struct gv_errands *errands);
