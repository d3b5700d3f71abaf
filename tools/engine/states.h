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

#include "common/clock.h"
#include "tools/engine/slices.h"

/*
 * A wakeup can find its thread still on its way off the CPU. It then counts for the sleep that
 * follows within this time, unless another wakeup ends that sleep.
 */
#define GV_EARLY_WAKEUP (200 * GV_MICROSECOND)

struct gv_thread_states {
    uint64_t since; /* all before this was told; 0 until the thread is first seen */
    uint64_t woken; /* when it became runnable, or was woken while still on its CPU; or 0 */
    uint32_t waker; /* a task's index plus one, or 0; with the next two, as in gv_wait */
    uint32_t waker_cpu;
    uint8_t context;
    uint8_t state;
    uint8_t preempted; /* these two are true or false */
    uint8_t dead;
    uint32_t cpu;
};

struct gv_states {
    struct gv_slicer slicer;
    struct gv_subscribers *to;
    bool has_wakeups;
    GV_VECTOR(struct gv_thread_states) threads; /* by a task's index */

    GV_VECTOR(struct gv_blind_time) blind; /* closed gaps, merged and in order */
    GV_VECTOR(const struct gv_gap *) open_gaps;
    const struct gv_gap *excluded; /* of a CPU outside the scope */
    uint64_t clear_from;           /* no gap lies after this */
};

/* It must stay where it is. */
void gv_states_init(struct gv_states *states, struct gv_model *model, struct gv_subscribers *to);
void gv_states_clear(struct gv_states *states);

/* Give it each gap before any event that is later than the gap's start. */
void gv_states_add_gap(struct gv_states *states, const struct gv_gap *gap);
void gv_states_add(struct gv_states *states, const struct gv_event *events, size_t count);
/* Tells all time up to `time`, of CPUs and threads. More events may follow. */
void gv_states_flush(struct gv_states *states, uint64_t time);
/*
 * Gives each wait that is under way at `time`, as unfinished, to those in `to` who take waits. No
 * event later than `time` may have been added. The waits go on, and are told again when they end.
 */
void gv_states_tell_unfinished(struct gv_states *states, uint64_t time,
                               const struct gv_subscribers *to);
/* Gives `to` what a flush would tell, and changes nothing. */
void gv_states_peek(const struct gv_states *states, uint64_t time, struct gv_subscribers *to);
/* Forgets every gap, so that those which still matter can be added again. */
void gv_states_forget_gaps(struct gv_states *states);

/* Whether the waits of a capture can be known. */
bool gv_model_has_wakeups(const struct gv_model *model);
/* Whether a thread could have run, or been woken, unseen in a gap. */
bool gv_gap_hides_states(const struct gv_gap *gap, const struct gv_model *model);
