/* Takes one snapshot: waits for the time after, and has a worker copy the window out of the log. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/flight/shelf.h"

struct gv_taken {
    int fd;           /* take it with gv_take_fd, or it is closed */
    const char *name; /* empty if it was not saved */
    uint64_t size;
};

struct gv_taking_setup {
    struct event_base *base;
    struct gv_workers *workers;
    struct gv_capture *capture; /* which has begun to run */
    const Gv__Firing *cause;
    Gv__Clocks clocks; /* read when the cause came */
    uint64_t before;   /* 0 for all */
    uint64_t after;
    const struct gv_shelf *shelf; /* or NULL, to hold it in memory */
    /* Called once, from the loop, with one of the two. The taking is gone afterwards. */
    void (*done)(void *context, struct gv_taken *taken, const struct gv_error *error);
    void *context;
};

struct gv_taking;

struct gv_taking *gv_taking_new(const struct gv_taking_setup *setup, struct gv_error *error);
/* Whether its window has been chosen, so that it will not hold what happens from now on. */
bool gv_taking_is_cut(const struct gv_taking *taking);
/* `done` is not called after this. One that is for the shelf is still saved. */
void gv_taking_abandon(struct gv_taking *taking);
