/* Which tasks moved between CPUs, and how far they went from their caches. */
#pragma once

#include "tools/analysis/caches.h"
#include "tools/engine/query.h"

/* A share is `same` out of `known`, and is not known if that is 0. */
struct gv_stayed {
    uint64_t same;
    uint64_t known;
};

struct gv_migration_counts {
    uint64_t total;
    struct gv_stayed l2;
    struct gv_stayed llc; /* or cluster: see the basis */
};

struct gv_migration {
    uint64_t time;
    const struct gv_task *task; /* who was moved; the event's own task is who moved it */
    struct gv_comm comm;
    uint32_t from_cpu;
    uint32_t to_cpu;
    struct gv_sharing sharing;
};

/* Reads the time, the task and the CPUs of any event. False if it is no move between two CPUs. */
bool gv_migration_read(struct gv_migration *migration, const struct gv_event *event);

struct gv_migrate_options {
    uint64_t interval;
    /* These are optional. `wants` is asked of each migration event first. */
    bool (*wants)(void *context, const struct gv_event *event);
    void (*take)(void *context, const struct gv_event *event,
                 const struct gv_migration *migration); /* each that counts */
    void *context;
};

struct gv_migration_interval {
    uint64_t from;
    uint64_t to;
    struct gv_migration_counts counts;
    bool has_gap; /* so there may have been more */
};

struct gv_migration_task {
    const struct gv_task *task;
    struct gv_migration_counts counts;
};

struct gv_migration_pair {
    uint32_t from_cpu;
    uint32_t to_cpu;
    uint64_t count;
};

struct gv_migrate {
    struct gv_model *model;
    const struct gv_selection *selection;
    const struct gv_event_type *type;
    struct gv_migrate_options options;
    struct gv_caches caches;
    struct gv_map pair_of;
    struct gv_arena arena;

    /* The result. Intervals grow with time, and are empty where nothing moved; `interval` doubles
     * if there would be too many. The rest is in order once it is finished. */
    uint64_t from;
    uint64_t to;
    uint64_t interval;
    struct gv_migration_counts counts;
    GV_VECTOR(struct gv_migration_interval) intervals;
    GV_VECTOR(struct gv_migration_task) tasks;   /* most moved first */
    GV_VECTOR(struct gv_migration_pair *) pairs; /* by CPUs; none is empty */
};

/*
 * Subscribes it to a query, so it must stay where it is. A migration is selected by the task that
 * moved, and by either CPU. A CPU that comes online is described a moment after tasks first move to
 * it, so the query of a stream needs a `delay`. Fails, and says how to record them, if the capture
 * has no migrations. Clear it in any case.
 */
int gv_migrate_init(struct gv_migrate *migrate, struct gv_query *query,
                    struct gv_migrate_options options, struct gv_error *error);
void gv_migrate_clear(struct gv_migrate *migrate);
/* Makes the intervals that end by `time` whole, and returns how many those are. */
size_t gv_migrate_advance(struct gv_migrate *migrate, uint64_t time);
void gv_migrate_finish(struct gv_migrate *migrate);

/* How many went from one CPU to another. */
uint64_t gv_migrate_between(const struct gv_migrate *migrate, uint32_t from_cpu, uint32_t to_cpu);
