/* What the files that make a plan share. */
#pragma once

#include <sys/utsname.h>

#include "daemon/perf/plan.h"
#include "daemon/perf/pmu.h"
#include "protocol/sched_events.h"
#include "protocol/tracepoint.h"

/* A glob can fail for hundreds of events at once. */
#define GV_MAX_FAILURES_NOTED 20

/* An event to record: a spec with its glob expanded, and the capture's options applied. */
struct gv_wish {
    struct gv_event_spec spec;
    bool asked;  /* by -e */
    bool needed; /* by a probe or a pair, so the capture fails without it */
};

struct gv_planner {
    struct gv_plan *plan;
    const struct gv_event_options *options;
    const struct gv_span_options *spans;
    struct utsname system;
    struct gv_cpuset online;
    struct gv_tids threads; /* of the scope */
    int tracefs;            /* or -1 */
    struct gv_error tracefs_error;

    GV_VECTOR(struct gv_wish) wishes;
    bool has_timer;
    enum gv_call_graph timer_call_graph;
    size_t switch_leader; /* the event of switches, or 0 */
    size_t switch_trial;  /* the place of its trial in the plan, or SIZE_MAX */
    size_t switch_reader; /* the event that leads the counters, or 0 */
    size_t failures;      /* of the events that were asked for */
    size_t successes;
    struct gv_error first_failure;
};

/* planner.c */

/* Records that an event that was asked for cannot be had. Fails only for want of memory. */
int gv_planner_failed(struct gv_planner *planner, const struct gv_event_spec *spec,
                      const struct gv_error *why, struct gv_error *error);
/* The reach of an event that keeps to the scope, and of one that would rather not. */
enum gv_reach gv_planner_scoped(const struct gv_planner *planner);
enum gv_reach gv_planner_widest(const struct gv_planner *planner);

/* A `leader` of 0 makes it lead a group of its own. */
int gv_planner_add(struct gv_planner *planner, struct gv_planned planned, struct gv_error *error);
/* The same, if it opens in a trial. */
int gv_planner_try(struct gv_planner *planner, struct gv_planned planned, struct gv_error *error);
/* Adds a type for the events from `first` on, if there are any. NULL when out of memory. */
Gv__EventType *gv_planner_type(struct gv_planner *planner, size_t first, const char *name,
                               Gv__EventType__Kind kind, struct gv_error *error);
int gv_planner_want_stacks(struct gv_planner *planner, enum gv_call_graph mode,
                           struct perf_event_attr *attr, struct gv_error *error);

/* wishes.c */

int gv_planner_gather(struct gv_planner *planner, struct gv_error *error);
/* Says that the board has no such event, and which it has that are spelled nearly so. */
int gv_planner_fail_unknown(const struct gv_planner *planner, const struct gv_event_spec *spec,
                            struct gv_error *error);

/* trigger_events.c */

/* After all the events that were asked for. */
int gv_planner_add_triggers(struct gv_planner *planner, const struct gv_triggers *triggers,
                            struct gv_error *error);

/* probe_events.c */

/* The type of the uprobe or the kprobe PMU, or -1. */
int gv_probe_pmu(bool of_kernel, struct gv_error *error);
int gv_planner_add_probes(struct gv_planner *planner, const struct gv_options *options,
                          struct gv_error *error);

/* switches_by_bpf.c */

/* Last of all. Where it cannot, it leaves the reason in the plan and does not fail. */
int gv_planner_take_switches_by_bpf(struct gv_planner *planner, struct gv_error *error);

/* process_events.c */

/* What the board lacks of these is left out in silence. */
void gv_planner_add_process_events(struct gv_planner *planner, bool arguments);

/* confine.c; both after the triggers' events */

/* Under a scope, leaves no CPU-wide event with stacks. */
int gv_planner_confine_stacks(struct gv_planner *planner, struct gv_error *error);
/* Has the scope's mappings reported, if any sample has addresses. */
int gv_planner_add_mappings(struct gv_planner *planner, struct gv_error *error);

/* grant.c */

int gv_planner_grant(struct gv_planner *planner, const struct gv_event_spec *spec,
                     struct gv_error *error);
Gv__Counter *gv_planner_counter(struct gv_planner *planner, const struct gv_event_spec *spec);
/* Before the first counter is granted, and after the last. */
int gv_planner_begin_counters(struct gv_planner *planner, struct gv_error *error);
int gv_planner_end_counters(struct gv_planner *planner, struct gv_error *error);
