/* Who ran where, and for how long. */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/engine/query.h"

struct gv_usage {
    uint64_t run_ns;
    uint64_t voluntary;   /* switches out to wait for something */
    uint64_t involuntary; /* switches out while still runnable */
    uint64_t samples;     /* of the timer */
};

struct gv_thread_cpu {
    uint32_t cpu;
    uint64_t run_ns;
};

struct gv_thread_row {
    /* Until the report is finished, this is set only for a thread that waited for a selected CPU,
     * or uninterruptibly. */
    const struct gv_task *task;
    struct gv_usage usage;
    struct {
        struct gv_thread_cpu *items; /* by number, in room for a power of two, at least 2 */
        uint32_t count;
        uint32_t last; /* the place of the one that it last ran on */
    } cpus;
    /* These add up to its life in the span, on whichever CPU. */
    uint64_t state_ns[GV_THREAD_STATES];
    struct gv_histogram *latency; /* from a wakeup to the switch in; threads share an empty one */
};

struct gv_process_row {
    const struct gv_process *process; /* NULL for a thread whose process is not known */
    const struct gv_task *task;       /* the one that names it */
    uint32_t threads;
    struct gv_usage usage;
};

/* It is about the whole CPU, whichever tasks are selected. The three times add up to the span. */
struct gv_cpu_row {
    uint32_t cpu;
    struct gv_usage
        busy; /* with every switch, also those out of idle, which count as involuntary */
    uint64_t idle_ns;
    uint64_t unknown_ns;
};

struct gv_report {
    const struct gv_query *query;
    const struct gv_selection *selection;
    bool has_wakeups;

    /* The result, once it is finished. Threads and processes come by run time, without idle. */
    uint64_t from;
    uint64_t to;
    GV_VECTOR(struct gv_thread_row) threads;
    GV_VECTOR(struct gv_process_row) processes;
    GV_VECTOR(struct gv_cpu_row) cpus;
    struct gv_histogram latency; /* of those threads together */
    uint64_t broken_chains; /* stretches that are unknown because the kernel left a switch out */
    struct gv_arena arena;  /* of what the threads point to */
};

/* Subscribes it to a query, so it must stay where it is. Finish it once the query has ended. */
void gv_report_init(struct gv_report *report, struct gv_query *query);
void gv_report_finish(struct gv_report *report);
void gv_report_clear(struct gv_report *report);

static inline uint64_t gv_usage_switches(const struct gv_usage *usage)
{
    return usage->voluntary + usage->involuntary;
}
