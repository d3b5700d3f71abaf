/* The capture options that say which events to record, and of whom. */
#pragma once

#include "common/arena.h"
#include "common/clock.h"
#include "common/cpuset.h"

enum {
    GV_MAX_EVENT_SPECS = 1024,
    GV_MAX_SCOPE_PIDS = 256,
    GV_DEFAULT_STACK_SIZE = 8192,
};

#define GV_DEFAULT_READ_EVERY (100 * GV_MILLISECOND)

enum gv_call_graph {
    GV_CALL_GRAPH_UNSET,
    GV_CALL_GRAPH_NONE,
    GV_CALL_GRAPH_FP,
    GV_CALL_GRAPH_DWARF,
};

/* One event as it was asked for: HEAD[/TERM,.../][:MODIFIERS]. */
struct gv_event_spec {
    const char *name;      /* what results call it */
    const char *head;      /* an event, a glob of tracepoints, or a PMU if there are `pmu_terms` */
    const char *pmu_terms; /* or NULL */
    const char *filter;    /* or NULL */
    uint64_t period;       /* or 0 */
    enum gv_call_graph call_graph;
    bool count; /* it is a counter, even if it is a tracepoint */
    bool user;  /* with neither of these two, both are meant */
    bool kernel;
    bool unscoped; /* it belongs to no process */
    uint8_t precise;
};

/* All zeroes asks for the default group, on the whole board. */
struct gv_event_options {
    GV_VECTOR(struct gv_event_spec) specs;
    size_t last_list; /* where the specs of the last -e begin */
    uint64_t period;
    enum gv_call_graph call_graph;
    uint32_t stack_size; /* or 0 */
    bool no_sched;
    bool wakeups;
    bool latency; /* the preset */
    bool sample_idle;
    bool audit;
    bool count_only;
    bool read_at_switch;
    uint64_t read_every; /* or 0 */

    struct gv_cpuset cpus; /* empty for all */
    GV_VECTOR(int32_t) pids;
    const char *cgroup; /* or NULL */
    bool command_only;
    struct gv_arena arena;
};

void gv_event_options_clear(struct gv_event_options *options);
/* Refuses options that do not go together. */
int gv_event_options_check(const struct gv_event_options *options, bool has_command,
                           struct gv_error *error);

bool gv_event_spec_is_tracepoint(const struct gv_event_spec *spec);
/* Joins two filters with && or ||; `first` may be NULL. Returns NULL if that is too long. */
const char *gv_filters_join(const char *first, const char *joint, const char *second,
                            struct gv_arena *arena, struct gv_error *error);

/* Setters for an option table. `field` is a gv_event_options. */
int gv_set_events(void *field, const char *value, struct gv_error *error);
int gv_set_event_filter(void *field, const char *value, struct gv_error *error);
int gv_set_event_period(void *field, const char *value, struct gv_error *error);
int gv_set_stacks(void *field, const char *value, struct gv_error *error);
int gv_set_call_graph(void *field, const char *value, struct gv_error *error);
int gv_set_preset(void *field, const char *value, struct gv_error *error);
int gv_set_read_every(void *field, const char *value, struct gv_error *error);
int gv_set_scope_pids(void *field, const char *value, struct gv_error *error);
int gv_set_scope_cgroup(void *field, const char *value, struct gv_error *error);
