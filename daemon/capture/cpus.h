/* Keeps a group open on every online CPU of a capture, as CPUs come and go. */
#pragma once

#include "daemon/capture/watch.h"
#include "daemon/system/workers.h"

struct gv_cpus_owner {
    void *context;
    void (*opened)(void *context);  /* the first groups are all open, or have failed */
    void (*wake)(void *context);    /* a round is due */
    void (*changed)(void *context); /* a CPU came or went */
    void (*settled)(void *context); /* gv_cpus_busy may have become false */
};

struct gv_cpus;

/* Begins to open the groups, side by side. */
struct gv_cpus *gv_cpus_new(struct event_base *base, struct gv_workers *workers,
                            const struct gv_plan *plan, struct gv_journal *journal,
                            struct gv_names *names, struct gv_cpus_owner owner,
                            struct gv_error *error);
/* Only once it has been stopped and is no longer busy. */
void gv_cpus_free(struct gv_cpus *cpus);
/* Whether workers are opening or closing groups. */
bool gv_cpus_busy(const struct gv_cpus *cpus);

/* After `opened`. Fails if no CPU has a group. */
int gv_cpus_enable(struct gv_cpus *cpus, struct gv_error *error);
/* Then adds a note to the plan's attrs for each CPU whose events some threads may lack. */
int gv_cpus_note_unsure(const struct gv_cpus *cpus, struct gv_plan *plan, struct gv_error *error);
/* Once the journal has an epoch: records the CPUs that are missing from the start. */
void gv_cpus_begin(struct gv_cpus *cpus, uint64_t start_time);

/* `read_counters` adds a reading of them. */
void gv_cpus_drain(struct gv_cpus *cpus, bool read_counters);
/* Drains as gv_drain_and_count does, and returns whether every count is of use. */
bool gv_cpus_count(struct gv_cpus *cpus);
/* Stops or restarts all events but the side-band. */
void gv_cpus_pause(struct gv_cpus *cpus, bool paused);
/* It is open during a pause. */
const Gv__Gap *gv_cpus_pause_gap(const struct gv_cpus *cpus);
/* Compares with sysfs. `hint` is a CPU that a uevent named; -1 looks at every silent one. */
void gv_cpus_review(struct gv_cpus *cpus, int hint);
/* Disables, drains, settles and closes everything. Returns the time up to which all was seen. */
uint64_t gv_cpus_stop(struct gv_cpus *cpus);

/* Returns each CPU's watch in turn, then NULL; `*position` starts at 0. */
struct gv_watch *gv_cpus_next(struct gv_cpus *cpus, size_t *position);
