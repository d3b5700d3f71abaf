/*
 * Reads from /proc the mappings of a scope's processes, and of no others.
 *
 * A process is *known* while the capture has all its mappings: they were read, or it was forked
 * from a known process, and it has mapped nothing outside the scope since. One that is sampled in
 * the scope and is not known, as after it was moved into the cgroup, has its mappings read.
 */
#pragma once

#include "common/map.h"
#include "daemon/names/errand.h"
#include "daemon/perf/scope.h"

/* The process had this id at this time. */
struct gv_sighting {
    pid_t pid;
    uint64_t time;
};

struct gv_sightings {
    GV_VECTOR(struct gv_sighting) list;
    struct gv_map pids; /* the set of those that were added to the list */
    uint64_t since; /* the earliest time that they are needed for; 0 if there is nothing to read */
    bool all;       /* every process of the scope is to be added */
};

/* Set `errand.owner` and `scope`, and leave the rest zero. */
struct gv_scoped_mappings {
    struct gv_errand errand;
    const struct gv_scope *scope; /* NULL in a capture of the whole board */
    GV_VECTOR(uint8_t) known;     /* a bit for each process id */
    struct gv_sightings waiting;

    /* The worker's, while it runs. */
    struct gv_sightings working;
    GV_VECTOR(struct gv_buffer) messages; /* each a packed SideBand */
    bool failed;                          /* for lack of memory */
};

void gv_scoped_mappings_clear(struct gv_scoped_mappings *scoped);

static inline bool gv_scoped_mappings_knows(const struct gv_scoped_mappings *scoped, pid_t pid)
{
    size_t byte = (uint32_t)pid / 8;
    return byte < scoped->known.count && scoped->known.items[byte] >> (uint32_t)pid % 8 & 1;
}

/* Forgets every process and reads the whole scope: at the start, and after records were lost. */
void gv_scoped_mappings_restart(struct gv_scoped_mappings *scoped);
/* For each sample with addresses that the kernel took in the scope. */
void gv_scoped_mappings_sampled(struct gv_scoped_mappings *scoped, pid_t pid, uint64_t time);
/* For each task record of the board. */
void gv_scoped_mappings_task(struct gv_scoped_mappings *scoped, const Gv__TaskRecord *task);
/* The process has mapped something while it was outside the scope. */
void gv_scoped_mappings_forget(struct gv_scoped_mappings *scoped, pid_t pid);
/* Hands what is waiting to a worker. */
void gv_scoped_mappings_flush(struct gv_scoped_mappings *scoped);
