/*
 * Finds the worst delays, and explains each. It keeps a bounded history of what threads and CPUs
 * did, and searches that whenever it is full. Any number of questions share one history.
 */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/model/naming.h"
#include "tools/model/selection.h"
#include "tools/why/delay.h"

/* The cycles of one periodic thread, or the spans of one name. */
struct gv_delay_series {
    enum gv_delay_kind kind;
    const struct gv_task *task; /* of cycles */
    const char *name;           /* of spans; not escaped */
    bool housekeeping;          /* as in gv_delay */
    uint64_t period;
    uint64_t deadline; /* or 0 */
    uint64_t missed;
    uint64_t unsure;  /* those left out, since a gap or a lost marker hides one of their ends */
    uint64_t partial; /* the spans that began before the capture, and ended in it */
    uint64_t maybe_missed;         /* those of `unsure` that may be past the deadline */
    struct gv_histogram lengths;   /* with the unfinished ones */
    struct gv_histogram latencies; /* of cycles: from due to running */
};

/* Set the first part, and leave the rest zeroes. What it points to is borrowed. */
struct gv_question {
    const struct gv_selection *selection; /* whose delays, and which times they must touch */
    unsigned kinds;                       /* of gv_delay_kind, or 0 for all */
    const char *span;                     /* a glob of spans' names, or NULL for all */
    uint64_t period;                      /* or 0 to find each thread's */
    uint64_t deadline;                    /* or 0: a cycle's is then its period */
    size_t limit;                         /* how many delays to explain */
    size_t limit_per_thread;              /* or 0 */
    bool with_trigger;                    /* put first the delay that saved a snapshot */
    /*
     * The threads are meant to be periodic, and `stalls` is filled. Waits are wakeup latencies, as
     * latency.h defines them. Delays come longest first, and none is judged.
     */
    bool for_budget;

    /*
     * Faults come first, and one that recurs is listed once unless `limit` is SIZE_MAX. A delay
     * that lies within another of these is not listed again.
     */
    GV_VECTOR(struct gv_delay) delays;
    uint64_t more_notable; /* faults beyond the limit */
    uint64_t unexamined;   /* delays that looked like faults, and were too many to explain */
    GV_VECTOR(struct gv_delay_series) series;
    /* By a task's index, as far as there are any; all zeroes for a thread that has a period. */
    GV_VECTOR(struct gv_stall) stalls;
    /* For a budget on spans that are not made of markers: the type of one of their edges, or NULL;
     * and whether any had no end that was seen. */
    const struct gv_event_type *probed;
    bool lacks_ends;
};

/* What the capture lacks, that would have told more. */
enum gv_lack {
    GV_LACKS_SWITCHES = 1 << 0,
    GV_LACKS_WAKEUPS = 1 << 1,
    GV_LACKS_TIMERS = 1 << 2,
    GV_LACKS_INTERRUPTS = 1 << 3,
    GV_LACKS_FUTEXES = 1 << 4,
    GV_LACKS_STACKS = 1 << 5,
    GV_LACKS_SAMPLES = 1 << 6,
    GV_LACKS_POWER = 1 << 7,
    GV_LACKS_CGROUPS = 1 << 8,
};

struct gv_why {
    struct gv_model *model;
    struct gv_question *questions;
    size_t question_count;
    unsigned lacks;
    size_t budget; /* of the history, in bytes; it may be changed before the first event */
    struct gv_latency_table *latencies; /* if it is set before the first event, it is filled */

    struct gv_search *search;
    uint64_t searched; /* the delays that ended by then have been seen */
};

/*
 * Subscribes it to a query, so it must stay where it is. `naming` is bound, or NULL for no
 * functions and stacks. The answers last until gv_why_clear, which clears the questions too.
 */
void gv_why_init(struct gv_why *why, struct gv_query *query, struct gv_naming *naming,
                 struct gv_question *questions, size_t question_count);
void gv_why_clear(struct gv_why *why);

/* Call it once the query has ended. */
void gv_why_finish(struct gv_why *why);
