/*
 * Follows what each thread is doing, from switches and wakeups. These always hold:
 *
 * - A thread's intervals come in order, none is empty, and together they cover its life in the
 *   capture exactly. An interval is told when it ends. The idle task has none.
 * - It runs in its slices. It is runnable from a wakeup or a preemption until it is switched in.
 *   In a capture without wakeups, a sleep lasts until then.
 * - A thread that is on no CPU when a gap begins may run unseen, so its state is unknown from
 *   there. Only a plain sleep is taken up again afterwards, and only if its end is seen.
 * - Whatever lies between two events that do not fit together is unknown.
 * - A wait is told only if its start, and all that follows, were seen. One that is still under way
 *   is told by gv_states_tell_unfinished.
 */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/analysis/slices.h"

enum gv_thread_state {
    GV_THREAD_UNKNOWN,
    GV_THREAD_RUNNING,
    GV_THREAD_RUNNABLE,
    GV_THREAD_SLEEPING,
    GV_THREAD_UNINTERRUPTIBLE,
    GV_THREAD_STATES,
};

struct gv_interval {
    struct gv_task *task;
    uint64_t from;
    uint64_t to;
    enum gv_thread_state state;
    uint32_t cpu;             /* where it ran, or last ran; GV_NO_CPU if it has not */
    const struct gv_gap *gap; /* what made it unknown, or NULL */
};

/* A wait for a CPU. One that a wakeup began is the thread's wakeup latency. */
struct gv_wait {
    struct gv_task *task;
    uint64_t from;
    uint64_t to;
    uint32_t cpu; /* the one that it got; if it is unfinished, its last one or GV_NO_CPU */
    bool preempted;
    bool unfinished; /* the thread was still waiting at `to` */
};

/* Adds a wait's length to a histogram. False when out of memory. */
static inline bool gv_wait_add_to(const struct gv_wait *wait, struct gv_histogram *histogram)
{
    return wait->unfinished ? gv_histogram_add_unfinished(histogram, wait->to - wait->from)
                            : gv_histogram_add(histogram, wait->to - wait->from);
}

struct gv_thread_states {
    /* Of the time in the window, as far as it was told. */
    uint64_t totals[GV_THREAD_STATES];

    uint64_t since; /* all before this was told; 0 until the thread is first seen */
    uint64_t woken; /* when it became runnable, or was woken while still on its CPU; or 0 */
    uint32_t cpu;
    uint8_t state;
    bool preempted;
    bool dead;
};

struct gv_states {
    struct gv_slicer slicer;

    /* Set these after gv_states_init, as far as they are wanted. */
    void (*take_slice)(void *context, const struct gv_slice *slice);
    void (*take_interval)(void *context, const struct gv_interval *interval);
    void (*take_wait)(void *context, const struct gv_wait *wait);
    void *context;
    uint64_t window_from; /* bounds the totals */
    uint64_t window_to;   /* the same; the waits that go on past it are told as unfinished there */

    bool has_wakeups;
    GV_VECTOR(struct gv_thread_states) threads; /* by a task's index */

    GV_VECTOR(struct gv_waker_type) types;
    GV_VECTOR(struct gv_blind_time) blind; /* closed gaps, merged and in order */
    GV_VECTOR(const struct gv_gap *) open_gaps;
    const struct gv_gap *excluded; /* of a CPU outside the scope */
    size_t gaps_seen;
    uint64_t clear_from; /* no gap lies after this */
    bool failed;
};

/*
 * It must stay where it is. `from` is the time after which it will be given every event. The
 * functions that return bool are false when out of memory; clear it even then.
 */
bool gv_states_init(struct gv_states *states, struct gv_model *model, uint64_t from);
void gv_states_clear(struct gv_states *states);

bool gv_states_add(struct gv_states *states, const struct gv_event *event);
/* Tells all time up to `time`, of CPUs and threads. More events may follow. */
bool gv_states_flush(struct gv_states *states, uint64_t time);
/*
 * Gives `take_wait` each wait that is under way at `time`, as unfinished. No event later than
 * `time` may have been added. The waits go on, and are told again when they end.
 */
void gv_states_tell_unfinished(struct gv_states *states, uint64_t time);
/* After the last event: flushes, and tells the waits that are left as unfinished. */
bool gv_states_finish(struct gv_states *states, uint64_t time);
/* Makes a twin with the same callbacks, which can be flushed without changing the original. */
bool gv_states_copy(struct gv_states *twin, const struct gv_states *states);

/* Whether a thread could have run, or been woken, unseen in a gap. */
bool gv_states_blinded_by(const struct gv_states *states, const struct gv_gap *gap);

/* Where a type's raw record has the id of the thread that it wakes, or -1 if it is no wakeup; and
 * whom an event wakes, given that offset, or NULL. */
int gv_woken_offset(const struct gv_event_type *type);
struct gv_task *gv_event_woken(struct gv_model *model, const struct gv_event *event, int offset);
