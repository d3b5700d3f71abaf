/* Threads for whatever can block, so that the loop never does. */
#pragma once

#include <event2/event.h>

#include "common/error.h"

/* Embed it in what the job works on, and leave that alone between submitting and `done`. */
struct gv_job {
    void (*run)(struct gv_job *job);  /* in a worker */
    void (*done)(struct gv_job *job); /* afterwards, in the loop */
    struct gv_job *next;
};

struct gv_workers;

struct gv_workers *gv_workers_new(struct event_base *base, struct gv_error *error);
/* Waits for the jobs that were submitted, and for any that those submit. */
void gv_workers_free(struct gv_workers *workers);

/* Jobs run side by side: each that finds no worker free starts one, up to a limit. */
void gv_workers_submit(struct gv_workers *workers, struct gv_job *job);
/*
 * The same for bulk work, such as reading the kernel's symbols. It runs as an ordinary thread,
 * whatever the daemon's own priority, so that it does not hold up the threads being measured.
 * Only when other work starves it for seconds does it get the daemon's priority for a while.
 */
void gv_workers_submit_bulk(struct gv_workers *workers, struct gv_job *job);

/* Like event_free, but it takes NULL. */
void gv_event_free(struct event *event);
