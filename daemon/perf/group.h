/* The open events of one CPU, and the ring that they share. */
#pragma once

#include "daemon/perf/plan.h"
#include "daemon/perf/ring.h"

struct gv_member {
    int fd;      /* -1 for a counter that did not open, or a probe that was removed */
    uint64_t id; /* rises in the order of opening */
    const struct gv_planned *planned;
    bool leads;
    bool awaits_exec; /* the kernel enables it the first time */
};

enum gv_members {
    GV_SIDE_BAND_MEMBERS = 1,
    GV_OTHER_MEMBERS = 2,
    GV_ALL_MEMBERS = 3,
};

/* How far a ring of the BPF program has been read. */
struct gv_switch_reader {
    struct gv_switch_ring *ring; /* or NULL */
    const struct gv_planned *planned;
    uint32_t mask;
    uint64_t first;     /* the ring's head as this group got it */
    uint64_t tail;      /* its lower half is the ring's */
    uint32_t lost_seen; /* of the ring's count */
    uint64_t lost;      /* while this group had it */
    uint64_t last_time; /* before this, all switches were taken or are in a gap */
};

struct gv_group {
    struct gv_ring ring;
    struct gv_switch_reader switches;
    bool before_exec; /* of the command that it follows */
    /* The threads that were born during the last attempt to open it. They may lack its events. */
    struct gv_tids unsure;
    size_t count;
    struct gv_member members[]; /* in the plan's order; one for each thread that it follows */
};

struct gv_count {
    uint64_t value;
    uint64_t time_enabled;
    uint64_t time_running;
    uint64_t lost; /* 0 on kernels that do not count it */
};

/*
 * Opens it, disabled. `at_start` says that the command, if any, is still held before its exec.
 * `error->code` is ENODEV if the CPU is offline. Both may block for long.
 */
struct gv_group *gv_group_new(const struct gv_plan *plan, uint32_t cpu, bool at_start,
                              struct gv_error *error);
void gv_group_free(struct gv_group *group);

int gv_group_enable(struct gv_group *group, enum gv_members which, struct gv_error *error);
void gv_group_disable(struct gv_group *group, enum gv_members which);

/* The member that a record's identifier names, or NULL. */
const struct gv_member *gv_group_find(const struct gv_group *group, uint64_t id);

bool gv_member_read(const struct gv_member *member, struct gv_count *count);
/* What the program has counted, and the part of its loss that has been recorded. */
struct gv_count gv_switch_reader_count(const struct gv_switch_reader *reader);
/* Whether the kernel gave up on a pinned event, for want of room on its PMU. */
bool gv_member_evicted(const struct gv_member *member);

/* Whether an enabled group still runs. Going offline stops a CPU's events for good. */
bool gv_group_alive(const struct gv_group *group);
