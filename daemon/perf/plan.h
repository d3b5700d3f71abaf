/* Decides, once for a capture, which events to open on each CPU. */
#pragma once

#include "daemon/bpf/switch_rings.h"
#include "daemon/perf/abilities.h"
#include "daemon/perf/scope.h"
#include "daemon/probes/targets.h"
#include "protocol/options.h"

enum {
    GV_NO_TYPE = -1,
};

enum gv_use {
    GV_USE_SIDE_BAND, /* these go on through a pause, and on CPUs that are left out */
    GV_USE_SAMPLES,
    GV_USE_STACKS, /* takes a CPU-wide tracepoint's stacks, within the scope */
    GV_USE_COUNTER,
    GV_USE_SWITCH_READER, /* leads the counters, and samples them all at each switch */
    GV_USE_STOPWATCH,     /* times the followed tasks on a CPU, to scale their counters by */
    GV_USE_SWITCH_GATE,   /* these two serve the BPF program; see gv_switch_maps */
    GV_USE_SWITCH_BELL,
};

enum gv_reach {
    GV_REACH_CPU,
    GV_REACH_CGROUP,
    GV_REACH_TASKS,  /* it is opened for each thread of the scope, and is inherited */
    GV_REACH_DAEMON, /* holds a ring where a whole CPU may not be watched */
};

struct gv_planned {
    struct perf_event_attr attr;
    const char *name;
    enum gv_use use;
    enum gv_reach reach;
    size_t leader;      /* its group's first event, which may be itself */
    int type;           /* its place in the attrs, or GV_NO_TYPE */
    size_t counter;     /* of a GV_USE_COUNTER: its place among the attrs' counters */
    const char *filter; /* or NULL */
    const char *cpus;   /* those of its PMU, or NULL for all */
    bool judged;        /* the triggers must see its samples, also if it has no type */
    uint64_t fires;     /* the set of triggers that each of them fires */
    size_t stack_event; /* the GV_USE_STACKS event that has its stacks, or 0 */
    /* The kernel gives a task's event also the hits that name the task, such as its wakeups, with
     * the registers of whichever thread was running. Set on a GV_USE_STACKS event that may get
     * such. */
    bool serves_target;
    bool mappings_only;               /* its task records repeat those of another event */
    struct gv_breakpoint *breakpoint; /* of a probe that patches code; or NULL */
};

/* It does not change once its groups are being opened, so workers may read it. */
struct gv_plan {
    GV_VECTOR(struct gv_planned) events; /* the first owns the ring */
    Gv__Attrs *attrs;
    struct gv_abilities abilities;
    struct gv_scope scope;
    struct gv_cpuset cpus; /* empty for all */
    pid_t pid;             /* the only process that can be seen, or -1 */
    size_t ring_size;      /* a power of two */
    bool ring_chosen;      /* by the user, so no smaller one will do */
    bool follows_command;
    bool mappings;    /* samples have addresses */
    int switch_type;  /* of sched_switch, or GV_NO_TYPE */
    int reading_type; /* of the counters' readings at intervals, or GV_NO_TYPE */
    uint32_t next_tid_offset;
    uint32_t moved_pid_offset; /* these two are in a record of cgroup_attach_task, or 0 */
    uint32_t moved_path_offset;
    const Gv__Problem *switch_note;       /* why a whole board has no sched_switch */
    struct gv_switch_rings *switch_rings; /* NULL if switches are perf samples */
    struct gv_error why_not_bpf;
    /* Closing a tracepoint's last event takes the kernel tens of milliseconds, so the ones that
     * were opened as a trial stay open while the capture lasts. */
    GV_VECTOR(int) trials;
    struct gv_targets *targets; /* or NULL; the loop changes only what workers do not read */
    struct gv_arena arena;
};

/* `command` is the capture's command, or 0. Both functions may block. */
struct gv_plan *gv_plan_new(const struct gv_options *options, pid_t command,
                            struct gv_error *error);
void gv_plan_free(struct gv_plan *plan);
GV_DEFINE_AUTO(struct gv_plan, gv_plan_free)

/* Adds a note to the attrs, which readers show as a warning. Only while no worker has the plan. */
int gv_plan_note(struct gv_plan *plan, const struct gv_error *note, struct gv_error *error);

static inline bool gv_plan_has_cpu(const struct gv_plan *plan, uint32_t cpu)
{
    return !plan->cpus.words.count || gv_cpuset_has(&plan->cpus, cpu);
}

/* Whether a counter needs a place on a PMU, and may have to wait for one. */
static inline bool gv_counter_takes_turns(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

/* Whether an event belongs on a CPU. */
bool gv_plan_places(const struct gv_plan *plan, const struct gv_planned *planned, uint32_t cpu);
/* Opens an event with its filter, and returns its descriptor. `tid` is for GV_REACH_TASKS. */
int gv_plan_open(const struct gv_plan *plan, const struct gv_planned *planned, pid_t tid, int cpu,
                 int leader, struct gv_error *error);
