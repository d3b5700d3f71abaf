/* The scheduler's tracepoints, as both the board's triggers and the host's analyses know them. */
#pragma once

#include "common/macros.h"

#define GV_SWITCH_NAME "sched:sched_switch"
#define GV_MIGRATE_EVENT "sched:sched_migrate_task"

#define GV_SYSCALL_ENTRY_NAME "raw_syscalls:sys_enter"
#define GV_SYSCALL_EXIT_NAME "raw_syscalls:sys_exit"

/* The numbers of futex and futex_time64 for 32-bit programs, on ARM, x86 and RISC-V alike. */
enum {
    GV_FUTEX_32 = 240,
    GV_FUTEX_32_TIME64 = 422,
};
#define GV_FUTEX_32_FILTER "id == 240 || id == 422"

/* A wakeup begins, in the waker's context. A thread's wait for a CPU runs from this event. */
#define GV_WAKING_NAME "sched:sched_waking"
/* The thread is on a run queue. This event counts only in a capture that lacks the one above. */
#define GV_WAKEUP_NAME "sched:sched_wakeup"
/* A new thread's first wakeup, which has neither of those. */
#define GV_WAKEUP_NEW_NAME "sched:sched_wakeup_new"

/* The fields that name the thread that a wakeup or a migration is about. */
#define GV_TARGET_TID_FIELD "pid"
#define GV_TARGET_COMM_FIELD "comm"
/* Every tracepoint has this field. */
#define GV_FLAGS_FIELD "common_flags"

/* Where the kernel was when an event happened. An interrupt, and not the thread that it came
 * upon, made a wakeup of any context but GV_CONTEXT_THREAD. */
enum gv_context {
    GV_CONTEXT_THREAD,
    GV_CONTEXT_SOFTIRQ,
    GV_CONTEXT_IRQ, /* or an NMI */
};

static inline const char *gv_context_name(enum gv_context context)
{
    return context == GV_CONTEXT_IRQ       ? "interrupt"
           : context == GV_CONTEXT_SOFTIRQ ? "softirq"
                                           : "thread";
}

/* `flags` is the value of GV_FLAGS_FIELD. */
static inline enum gv_context gv_context_of_flags(uint64_t flags)
{
    enum {
        HARD_IRQ = 0x08,
        SOFT_IRQ = 0x10,
        NMI = 0x40,
    };
    if (flags & (HARD_IRQ | NMI))
        return GV_CONTEXT_IRQ;
    return flags & SOFT_IRQ ? GV_CONTEXT_SOFTIRQ : GV_CONTEXT_THREAD;
}

/* By the `vec` of irq:softirq_entry. */
static inline const char *gv_softirq_name(uint64_t vector)
{
    static const char *const names[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                        "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    return vector < GV_LENGTH(names) ? names[vector] : "unknown";
}
