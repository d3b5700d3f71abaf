/* Decides, once for a capture, which events to open on each CPU. */
#pragma once

#include "daemon/perf/probe.h"
#include "protocol/options.h"

enum {
    GV_NO_TYPE = -1,
};

struct gv_planned {
    struct perf_event_attr attr;
    const char *name;
    size_t leader; /* its group's first event, which may be itself */
    int type;      /* its place in the attrs, or GV_NO_TYPE */
};

/* It does not change once made, so workers may read it. */
struct gv_plan {
    GV_VECTOR(struct gv_planned) events; /* the first owns the ring and carries the side-band */
    Gv__Attrs *attrs;
    struct gv_abilities abilities;
    pid_t pid;        /* the process that the events follow, or -1 for whole CPUs */
    size_t ring_size; /* a power of two */
    bool ring_chosen; /* by the user, so no smaller one will do */
    bool mappings;    /* samples have addresses */
    int switch_type;  /* of sched_switch, or GV_NO_TYPE */
    uint32_t next_tid_offset;
    const Gv__Problem *switch_note; /* why a whole board has no sched_switch */
    /* Closing a tracepoint's last event takes the kernel tens of milliseconds, so the ones that
     * were opened as a trial stay open while the capture lasts. */
    GV_VECTOR(int) trials;
    struct gv_arena arena;
};

/* `command` is the capture's command, or 0. Both functions may block. */
struct gv_plan *gv_plan_new(const struct gv_options *options, pid_t command,
                            struct gv_error *error);
void gv_plan_free(struct gv_plan *plan);
GV_DEFINE_AUTO(struct gv_plan, gv_plan_free)
