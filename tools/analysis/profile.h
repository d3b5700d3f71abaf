/*
 * Which stacks each thread was seen in, and how much. hotspots.h makes a table of it, call_tree.h
 * a flame graph. Its size follows the number of different stacks, not that of samples.
 */
#pragma once

#include "tools/engine/query.h"
#include "tools/model/naming.h"

/* The frame that stands for the missing callers of a cut stack. */
#define GV_CUT_FRAME "[cut short]"

struct gv_amount {
    uint64_t samples;
    uint64_t weight; /* the sum of their periods, or of blocked time */
};

/* A thread under one of its names. All but `task` and `comm` is set by gv_profile_finish. */
struct gv_profile_thread {
    const struct gv_task *task; /* or NULL */
    const char *comm;           /* when it was sampled */
    uint32_t comm_id;           /* the same for equal names; likewise the next two */
    uint32_t id;
    uint32_t process_id;
    int32_t pid; /* -1 if it is not known */
    int32_t tid;
    const char *last_comm;
    const char *process_comm;
    uint32_t index;
};

struct gv_profile_entry {
    const struct gv_stack *stack;
    const struct gv_profile_thread *thread;
    struct gv_amount amount;
};

struct gv_profile_options {
    const char *event; /* NULL for the timer, or failing that the first event with addresses */
    bool off_cpu;      /* the time from each switch out to wait, until the thread ran again */
};

struct gv_profile {
    struct gv_naming *naming;
    const struct gv_selection *selection;
    const char *event;
    bool off_cpu;
    bool has_stacks;     /* else each stack is one frame */
    bool weight_is_time; /* in nanoseconds */

    /* The result, once it is finished. */
    uint64_t from;
    uint64_t to;
    uint64_t wall_time; /* of `from`, since 1970; or 0 */
    struct gv_amount total;
    uint64_t cut[GV_CUT_COUNT]; /* samples, by why their stacks are cut short */
    GV_VECTOR(struct gv_profile_entry) entries;

    size_t latest;          /* the entry that was last added to */
    GV_VECTOR(bool) wanted; /* by event type */
    GV_VECTOR(struct gv_profile_task) tasks;
    GV_VECTOR(struct gv_profile_thread *) threads;
    struct gv_map places; /* of the entries, by thread and stack */
    struct gv_arena arena;
    size_t next_gap;
};

/* It borrows both, which must be bound. Fails if the capture lacks such events; clear it anyway. */
int gv_profile_init(struct gv_profile *profile, struct gv_naming *naming,
                    const struct gv_selection *selection, struct gv_profile_options options,
                    struct gv_error *error);
void gv_profile_clear(struct gv_profile *profile);

/* Subscribes it to a query, so it must then stay where it is. Or else give it chosen events, in
 * time order. */
void gv_profile_subscribe(struct gv_profile *profile, struct gv_query *query);
void gv_profile_add(struct gv_profile *profile, const struct gv_event *event);
/* More events may follow, and it may be finished again. */
void gv_profile_finish(struct gv_profile *profile);

static inline void gv_amount_add(struct gv_amount *sum, struct gv_amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

/* The one number for a picture: a timer's samples, blocked nanoseconds, or a count of events. */
static inline uint64_t gv_profile_value(const struct gv_profile *profile, struct gv_amount amount)
{
    return profile->weight_is_time && !profile->off_cpu ? amount.samples : amount.weight;
}

/* What that number counts: "samples", "ns" or "events". */
const char *gv_profile_unit(const struct gv_profile *profile);

struct gv_sources {
    const struct gv_source_line *items;
    size_t count;
};

/* A location's frames, innermost first. Without `inlined` it is one, kept in `own`, with no line.
 */
struct gv_sources gv_profile_sources(const struct gv_profile *profile, struct gv_location *location,
                                     bool inlined, struct gv_source_line *own);

/* What kept names or callers from some samples, and its cure. */
struct gv_profile_hint {
    uint64_t samples;
    struct gv_error problem;
};

/* All zeroes is empty. */
struct gv_profile_hints {
    GV_VECTOR(struct gv_profile_hint) list; /* those about most samples first */
};

void gv_profile_hints_make(struct gv_profile_hints *hints, const struct gv_profile *profile);
void gv_profile_hints_clear(struct gv_profile_hints *hints);
