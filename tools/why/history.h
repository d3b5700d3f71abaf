/*
 * What each thread and each CPU has lately been doing, in a form that can be searched by time.
 * These always hold:
 *
 * - Every list is in order of time, and the stretches of one list do not overlap.
 * - After gv_query_flush, a thread's stretches cover its life from `since` to that time.
 * - Whatever is missing from a list was not seen. Only one thing is inferred: a sleep whose wakeup
 *   is missing was ended by the thread's own timer, if that was due.
 */
#pragma once

#include "common/search.h"
#include "tools/model/naming.h"
#include "tools/why/delay.h"
#include "tools/why/sites.h"

struct gv_stretch {
    uint64_t from;
    uint64_t to;
    const struct gv_gap *gap;
    uint32_t cpu;
    uint8_t state;
    uint8_t listed_as;   /* of gv_listed */
    uint16_t listed_for; /* the last question, counted from 1, that has a delay with it */
};

/* How a stretch is part of a delay that is listed. */
enum gv_listed {
    GV_LISTED_IN_SPAN = 1 << 0,
    GV_LISTED_IN_DELAY = 1 << 1, /* of another kind */
    GV_LISTED_IN_CHAIN = 1 << 2, /* of another thread's delay */
};

struct gv_wakeup {
    uint64_t time; /* 0 if it has not come */
    enum gv_waker waker;
    uint32_t cpu;
    const struct gv_task *task;
    const char *interrupt;
    const struct gv_task
        *relay; /* the kernel's thread that ran the timer or the softirq, or NULL */
    /* Of a timer whose start was seen: the earliest and the latest time that it was set for. */
    uint64_t due;
    uint64_t latest; /* never before it was set */
    bool absolute;
    bool overdue;     /* it was set for a time that had passed */
    bool unseen;      /* the event is missing, and `time` is when the thread was next seen */
    bool maybe_timer; /* an interrupt that may have been a timer's, whose expiry was not seen */
};

/* One that a timer ended before the thread had left its CPU is empty. */
struct gv_sleep {
    uint64_t from;
    struct gv_wakeup wakeup;
    const struct gv_stack *stack;
    const struct gv_task *asked; /* whom the thread had woken just before, or NULL */
    uint64_t futex;
    uint8_t operation; /* on that */
    uint32_t word;     /* the value that it was expected to have */
    bool inherits;
    bool released; /* the thread went on to wake the same futex, as a lock's holder does */
    bool uninterruptible;
    bool stopped;
    bool yielded;        /* see GV_BLOCKER_YIELD. Its stretch is runnable, and not asleep */
    bool before_capture; /* it began then, and `from` is the capture's start */

    /* Set by gv_rests_mark. */
    uint8_t blocker;
    bool rest;      /* the thread had no work. Any other sleep lies within its work */
    bool paces;     /* a rest whose end begins a cycle */
    uint64_t place; /* the same for sleeps on one path through the kernel; 0 if not known */
};

/* The two words of a condition variable or a rwlock lie side by side, and count as one futex. */
static inline uint64_t gv_futex_object(uint64_t address)
{
    return address & ~(uint64_t)7;
}

/* A number that holds from a time on. */
struct gv_change {
    uint64_t from;
    int64_t value;
};

struct gv_changes {
    GV_VECTOR(struct gv_change) list;
};

struct gv_tick {
    uint64_t from;
    const struct gv_stack *stack;
};

struct gv_output {
    uint64_t from;
};

struct gv_timer_kind {
    uint64_t function;
    uint64_t shift; /* from the timer's clock to the capture's */
};

struct gv_thread_history {
    GV_VECTOR(struct gv_stretch) stretches;
    GV_VECTOR(struct gv_sleep) sleeps;
    GV_VECTOR(struct gv_tick) ticks;
    GV_VECTOR(struct gv_output) outputs; /* when it woke a thread that is not the kernel's */
    struct gv_changes priorities;
    struct gv_changes migrations;  /* the CPU that it was moved to */
    uint32_t only_cpu;             /* plus one; UINT32_MAX once it has run on two */
    uint64_t signalled;            /* when a signal was last delivered to it, or 0 */
    const struct gv_task *creator; /* or NULL */
    uint64_t firm_period;          /* as its sleeps were last marked, or 0; see gv_rhythm */
    bool housekeeping;             /* it is one of the kernel's or the recorder's */
    bool has_yielded;
    uint32_t marked; /* the last search in which its sleeps were marked */

    /* The listener's own. */
    struct gv_sleep next;               /* what is known of the one to come */
    struct gv_wakeup early;             /* that came while it was not asleep */
    const struct gv_task *woke;         /* last, since its own wakeup */
    uint64_t woke_futex;                /* on which that one slept */
    const struct gv_stack *timer_stack; /* of the last sleep that a timer ended */
    uint64_t last_expiry;               /* of the last timer that was started while it ran */
    struct gv_timer_kind timer_kind;    /* of the last timer that woke it */
    struct gv_wakeup armed; /* by one of that kind, which it has set since its last wakeup */
};

/* On a CPU: who ran, an interrupt, or an idle state. */
struct gv_turn {
    uint64_t from;
    uint64_t to;
    const struct gv_task *task;
    const char *name;
    uint32_t number; /* of the idle state; for an interrupt, 1 if it is soft */
};

struct gv_turns {
    GV_VECTOR(struct gv_turn) list;
};

enum {
    GV_MAX_NESTING = 4
};

struct gv_cpu_history {
    struct gv_turns slices;
    struct gv_turns interrupts;
    struct gv_turns idle;
    struct gv_changes khz;

    /* The listener's own. */
    struct gv_turn nested[GV_MAX_NESTING];
    size_t depth;
    struct gv_turn idling;
    uint64_t device_interrupt; /* when one last ended, if the running thread was there for that */
    bool sending;              /* NET_RX runs for what the running thread has sent */
    struct gv_wakeup expiring; /* the timer whose function runs, under the task in `task` */
    struct gv_timer_kind expiring_kind;
};

struct gv_throttling {
    uint64_t from; /* it ended between these two polls */
    uint64_t to;
    uint64_t ns;
    uint32_t quota_us;
    uint32_t period_us;
    const char *cgroup;
    int32_t *tids;
    size_t tid_count;
};

struct gv_history {
    struct gv_model *model;
    struct gv_naming *naming; /* or NULL */
    uint64_t since;
    GV_VECTOR(struct gv_thread_history) threads; /* by a task's index */
    GV_VECTOR(struct gv_cpu_history) cpus;
    GV_VECTOR(struct gv_wait) waits; /* the searcher empties it */
    GV_VECTOR(struct gv_throttling) throttlings;
    size_t size; /* in bytes, roughly */
    bool has_timers;
    bool missed_futex_calls;         /* a stack showed a futex wait whose call was not seen */
    uint32_t search;                 /* counted from 1. Names may have come since the last */
    GV_VECTOR(struct gv_site) sites; /* by a stack's id */
    uint32_t stop_bits;              /* of a switch's state */

    /* The listener's own. */
    struct gv_map timers;
    struct gv_map names;
    struct gv_arena arena; /* the names, which outlast any trimming */
};

/* Subscribes it to a query, so it must stay where it is. */
void gv_history_init(struct gv_history *history, struct gv_query *query, struct gv_naming *naming);
void gv_history_clear(struct gv_history *history);
/* Forgets what ended before `time`, but for each thread's last few sleeps. */
void gv_history_trim(struct gv_history *history, uint64_t time);

/* These are NULL for the idle task, and for no task or CPU. */
struct gv_thread_history *gv_history_thread(struct gv_history *history, const struct gv_task *task);
struct gv_cpu_history *gv_history_cpu(struct gv_history *history, uint32_t cpu);

/* GV_NO_PRIORITY if it is not known. */
int gv_history_priority(struct gv_history *history, const struct gv_task *task, uint64_t time);

/* What a stack, which may be NULL, tells. It is worked out once in each search. */
struct gv_site gv_history_site(struct gv_history *history, const struct gv_stack *stack);

/* Whether a task is a thread of gaviald or of gavial. */
bool gv_history_is_recorder(const struct gv_history *history, const struct gv_task *task);

/* The last sleep that began by `time`, or NULL. */
static inline const struct gv_sleep *gv_sleep_at(const struct gv_thread_history *thread,
                                                 uint64_t time)
{
    size_t count = GV_COUNT_UP_TO(&thread->sleeps, from, time);
    return count ? &thread->sleeps.items[count - 1] : NULL;
}

/* The stretch that holds `time`, or NULL. */
static inline const struct gv_stretch *gv_stretch_at(const struct gv_thread_history *thread,
                                                     uint64_t time)
{
    size_t count = GV_COUNT_UP_TO(&thread->stretches, from, time);
    const struct gv_stretch *stretch = count ? &thread->stretches.items[count - 1] : NULL;
    return stretch && time < stretch->to ? stretch : NULL;
}

/* Whether it is known to have been on no CPU, and unwoken, for all of the capture so far. */
static inline bool gv_thread_never_ran(const struct gv_history *history,
                                       const struct gv_thread_history *thread)
{
    return thread && !thread->only_cpu && !thread->stretches.count && !history->model->gaps.count &&
           gv_model_has_switches(history->model);
}

/* The last change up to `time`, or NULL. */
static inline const struct gv_change *gv_change_at(const struct gv_changes *changes, uint64_t time)
{
    size_t count = GV_COUNT_UP_TO(&changes->list, from, time);
    return count ? &changes->list.items[count - 1] : NULL;
}

/* `item` points in turn at each of a list's stretches that overlap the times. */
#define GV_EACH_WITHIN(item, vector, first, last)                                          \
    for (__typeof__(*(vector)->items) *item =                                              \
             (vector)->count ? (vector)->items + GV_COUNT_UP_TO(vector, to, first) : NULL; \
         item && item < (vector)->items + (vector)->count && item->from < (last); item++)

#define GV_OVERLAP(item, first, last) (GV_MIN((item)->to, last) - GV_MAX((item)->from, first))

/* Adds to one of the history's lists. */
#define GV_REMEMBER(history, vector, ...) \
    ((history)->size += GV_ITEM_SIZE(vector), GV_PUSH(vector, __VA_ARGS__))

/* listener.c */

void gv_listener_init(struct gv_history *history);
void gv_listener_clear(struct gv_history *history);
void gv_listener_take(void *history, const struct gv_event *event);
