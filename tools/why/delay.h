/* A delay, and what it was made of: the one result behind `why`'s text, its JSON and the GUI. */
#pragma once

#include "tools/engine/query.h"
#include "tools/symbols/symbols.h"

enum gv_delay_kind {
    GV_DELAY_WAIT = 1 << 0,  /* for a CPU, after a wakeup or a preemption */
    GV_DELAY_SPAN = 1 << 1,  /* between two markers */
    GV_DELAY_CYCLE = 1 << 2, /* from when a periodic thread was due until it slept for its period */
    GV_DELAY_STALL = 1 << 3, /* a sleep that is uninterruptible, for a lock, or a stop */
    GV_DELAY_REQUEST = 1 << 4, /* from when a thread had work until it rested or woke another */
    GV_DELAY_STATE = 1 << 5,   /* no delay: what a thread was doing at the moment asked about */
};

enum gv_cause_kind {
    GV_CAUSE_UNKNOWN,
    GV_CAUSE_CPU,
    GV_CAUSE_BLOCKED,
    GV_CAUSE_LOCK,
    GV_CAUSE_INVERSION,
    GV_CAUSE_RUNNING,
    GV_CAUSE_TIMER,
    GV_CAUSE_IRQ,
    GV_CAUSE_POWER,
    GV_CAUSE_THROTTLED,
};

/* What the last thread of a cause's chain was doing. It picks the sentence. */
enum gv_cause_detail {
    GV_DETAIL_RAN,
    GV_DETAIL_RAN_SLOWLY,
    GV_DETAIL_INTERRUPTED,
    GV_DETAIL_SLEPT,      /* the last hop says what ended that */
    GV_DETAIL_DEADLOCKED, /* as that, and `task` was stuck on another lock */
    GV_DETAIL_NOT_BORN,
    GV_DETAIL_NEVER_RAN,
    GV_DETAIL_CPU_HELD,
    GV_DETAIL_CPU_WAKING,
    GV_DETAIL_CPU_STAYED_IDLE,
    GV_DETAIL_DEEP_IDLE,
    GV_DETAIL_TIMER_SLACK,
    GV_DETAIL_TIMER_LATE,
    GV_DETAIL_IRQS_OFF,
    GV_DETAIL_PREEMPTION_OFF,
    GV_DETAIL_REAL_TIME_LIMIT,
    GV_DETAIL_FAIR_SERVER,
    GV_DETAIL_RUNTIME_USED, /* of a SCHED_DEADLINE thread */
    GV_DETAIL_CGROUP_LIMIT,
    GV_DETAIL_GAP,
    GV_DETAIL_UNSEEN,
    GV_DETAIL_OTHERS, /* too many of its kind to tell apart */
};

enum gv_waker {
    GV_WAKER_UNSEEN,
    GV_WAKER_THREAD,
    GV_WAKER_TIMER,
    GV_WAKER_IRQ,
    GV_WAKER_SOFTIRQ,
    GV_WAKER_NONE_YET, /* the capture ends first */
    GV_WAKER_CREATOR,  /* the thread did not exist, until that one started it */
};

/* What a sleep was for, as far as its stack, its state and its futex call tell. */
enum gv_blocker {
    GV_BLOCKER_OTHER,
    GV_BLOCKER_FUTEX,     /* of which nothing more is known */
    GV_BLOCKER_CONDITION, /* a futex that is no lock, such as a semaphore or a join */
    GV_BLOCKER_USER_LOCK,
    GV_BLOCKER_FILE_LOCK,
    GV_BLOCKER_MMAP_LOCK,
    GV_BLOCKER_KERNEL_LOCK,
    GV_BLOCKER_DISK,
    GV_BLOCKER_WRITEBACK,
    GV_BLOCKER_MAJOR_FAULT,
    GV_BLOCKER_RECLAIM,
    GV_BLOCKER_STOP,
    GV_BLOCKER_FREEZE,
    GV_BLOCKER_FULL,    /* room in a pipe, a socket or a terminal */
    GV_BLOCKER_ROUTINE, /* uninterruptible by design, such as vfork or an RCU grace period */
    GV_BLOCKER_YIELD,   /* a SCHED_DEADLINE thread gave up the rest of its period */
};

static inline bool gv_blocker_is_lock(enum gv_blocker blocker)
{
    return blocker >= GV_BLOCKER_USER_LOCK && blocker <= GV_BLOCKER_KERNEL_LOCK;
}

/* The disk, or memory. */
static inline bool gv_blocker_is_resource(enum gv_blocker blocker)
{
    return blocker >= GV_BLOCKER_DISK && blocker <= GV_BLOCKER_RECLAIM;
}

static inline bool gv_blocker_is_stop(enum gv_blocker blocker)
{
    return blocker == GV_BLOCKER_STOP || blocker == GV_BLOCKER_FREEZE;
}

/* The kernel's scale: -1 is deadline, 0 to 99 real-time, and 100 to 139 nice. Less is higher. */
enum {
    GV_FIRST_NORMAL_PRIORITY = 100,
    GV_NO_PRIORITY = 1000,
};

/* One thread of a chain: where it blocked, and what ended that. Text is not escaped. */
struct gv_hop {
    const struct gv_hop *before; /* the thread that waited for this one, or NULL */
    const struct gv_task *task;
    int priority;
    bool uninterruptible;
    const struct gv_stack *stack; /* or NULL */
    uint64_t futex;               /* its address, or 0 */
    const char *futex_name;       /* or NULL */
    enum gv_blocker blocker;
    bool retried;  /* the wait timed out, and was tried again until `waker` ended it */
    bool inherits; /* priorities */
    enum gv_waker waker;
    const struct gv_task *waker_task; /* with GV_WAKER_THREAD */
    const char *interrupt;            /* its name, or NULL */
    uint64_t likeness; /* the same for chains that differ only in the ids of their threads */
};

struct gv_cause {
    enum gv_cause_kind kind;
    enum gv_cause_detail detail;
    enum gv_blocker blocker; /* the lock, resource or stop that it is charged to, if any */
    uint64_t ns;
    /* Whom it is charged to: who held the CPU, released the lock, ran or slept. May be NULL. */
    const struct gv_task *task;
    const struct gv_hop *chain;   /* its last hop; NULL if the late thread was not blocked */
    const struct gv_task *thread; /* the one at the chain's end, which `detail` is about */
    int priority;
    int thread_priority;
    const struct gv_hop *lock; /* of a lock or an inversion: the hop that waits for the futex */
    uint32_t cpu;              /* or GV_NO_CPU */
    uint32_t others;           /* more threads of the same names, whose time `ns` includes */
    bool inferred;
    bool soft;        /* the interrupt is a softirq */
    const char *name; /* of the interrupt, idle state or cgroup; or NULL */
    const struct gv_gap *gap;

    /*
     * Of whoever ran: the stack of a sample in its most sampled function, or NULL. With
     * GV_DETAIL_IRQS_OFF, that of the sample which was taken as interrupts came on again.
     */
    const struct gv_stack *stack;
    uint32_t samples;
    uint32_t samples_there;
    bool has_usual;
    uint64_t usual_ns; /* how long `thread` runs in a usual cycle or span */

    uint32_t idle_cpu; /* another CPU, which was idle for `idle_ns` of this time */
    uint64_t idle_ns;
    bool one_cpu; /* `thread` ran on no other CPU in the capture */

    uint64_t amount; /* kHz, and the most; a cgroup's quota, and its period; an exit latency */
    uint64_t out_of;
};

/* A stretch of a delay, for drawing. At depth 0 they cover it; a deeper one lies within a sleep. */
struct gv_leg {
    const struct gv_task *task;
    uint64_t from;
    uint64_t to;
    enum gv_thread_state state;
    enum gv_cause_kind kind; /* for a sleep with deeper legs, blocked or lock */
    uint32_t cpu;            /* where it ran or was queued, or GV_NO_CPU */
    uint32_t depth;
    const struct gv_task *holder; /* of that CPU while it was queued, or NULL */
    const struct gv_task *waker;  /* the thread that ended a sleep at `to`, or NULL */
};

struct gv_delay {
    enum gv_delay_kind kind;
    const struct gv_task *task;
    const struct gv_task
        *ender; /* of a span that another thread ended; its causes are that one's */
    int priority;
    uint64_t from;
    uint64_t to;
    const char *name;           /* of a span; not escaped */
    bool preempted;             /* a wait that no wakeup began */
    bool timed;                 /* a wait that runs from when its thread's timer was due */
    bool ongoing;               /* it is unfinished, and `to` is as far as it got */
    bool died;                  /* unfinished, since its thread died */
    bool began_before;          /* a span that began before the capture, whose start is `from` */
    bool triggered;             /* it is what fired a snapshot's trigger */
    uint64_t period;            /* of a cycle */
    uint64_t deadline;          /* or 0 */
    uint64_t latency;           /* of a cycle: from when it was due until it first ran */
    uint64_t usual_ns;          /* the median length of its like, or 0 */
    enum gv_thread_state state; /* of the thread, as it began */

    /* If a timer began it, rtla's two parts of its latency: until the timer's interrupt, and after.
     */
    bool has_timer_latency;
    uint64_t irq_latency;
    uint64_t thread_latency;

    bool notable;       /* it stands out as a fault */
    bool housekeeping;  /* its thread is the kernel's or the recorder's, and was not asked about */
    double score;       /* by which it is ranked among its like */
    uint64_t count;     /* how often the fault occurred; this is the worst time */
    double worst_score; /* of this time alone */
    bool other_threads; /* of its process were delayed by the same cause */
    uint64_t total_ns;  /* of all those */

    GV_VECTOR(struct gv_cause) causes; /* largest first; they add up to `to - from` */
    GV_VECTOR(struct gv_leg) legs;     /* by time at each depth; only the first of very many */
    struct gv_arena arena;             /* holds the hops */
};

/* Of a thread with no cycles: a time in which it could have begun none. */
struct gv_stall {
    uint64_t ns;
    bool on_lock; /* it waited for a lock for most of that time */
};

void gv_delay_clear(struct gv_delay *delay);

/* "wait", "span" and so on; and "cpu", "blocked" and so on. */
const char *gv_delay_kind_name(enum gv_delay_kind kind);
const char *gv_cause_kind_name(enum gv_cause_kind kind);
/* A finer word than its kind's, such as "irqs_off" or "writeback"; or NULL. */
const char *gv_cause_reason(const struct gv_cause *cause);

static inline uint64_t gv_delay_length(const struct gv_delay *delay)
{
    return delay->to - delay->from;
}

static inline bool gv_delay_missed(const struct gv_delay *delay)
{
    return delay->deadline && gv_delay_length(delay) > delay->deadline;
}
