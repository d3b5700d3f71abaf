/* A job that finds names in a worker, of which each finder has one at a time. */
#pragma once

#include "daemon/log/journal.h"
#include "daemon/system/workers.h"
#include "protocol/names.pb-c.h"

struct gv_errand_owner {
    struct gv_workers *workers;
    struct gv_journal *journal;
    void (*progressed)(void *context); /* a job has ended, and may have written frames */
    void (*delivered)(void *context);  /* the same, but it starts no round */
    void *context;
};

struct gv_errand {
    const struct gv_errand_owner *owner;
    struct gv_job job;
    bool running;
};

static inline void gv_errand_start(struct gv_errand *errand, struct gv_job job)
{
    errand->job = job;
    errand->running = true;
    gv_workers_submit_bulk(errand->owner->workers, &errand->job);
}

static inline void gv_errand_report(const struct gv_errand *errand)
{
    errand->owner->progressed(errand->owner->context);
}

/* For jobs that follow from a round's mappings: reporting starts a round, which would start
 * another such job, as fast as the board runs programs. */
static inline void gv_errand_deliver(const struct gv_errand *errand)
{
    errand->owner->delivered(errand->owner->context);
}
