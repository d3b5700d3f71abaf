#include "tools/why/delay.h"

void gv_delay_clear(struct gv_delay *delay)
{
    GV_RELEASE(&delay->causes);
    GV_RELEASE(&delay->legs);
    gv_arena_clear(&delay->arena);
}

const char *gv_delay_kind_name(enum gv_delay_kind kind)
{
    static const char *const names[] = {"wait", "span", "cycle", "stall", "request", "state"};
    return names[__builtin_ctz(kind)];
}

const char *gv_cause_kind_name(enum gv_cause_kind kind)
{
    static const char *const names[] = {
        [GV_CAUSE_UNKNOWN] = "unknown",     [GV_CAUSE_CPU] = "cpu",
        [GV_CAUSE_BLOCKED] = "blocked",     [GV_CAUSE_LOCK] = "lock",
        [GV_CAUSE_INVERSION] = "inversion", [GV_CAUSE_RUNNING] = "running",
        [GV_CAUSE_TIMER] = "timer",         [GV_CAUSE_IRQ] = "irq",
        [GV_CAUSE_POWER] = "power",         [GV_CAUSE_THROTTLED] = "throttled",
    };
    return names[kind];
}

const char *gv_cause_reason(const struct gv_cause *cause)
{
    static const char *const names[GV_BLOCKER_YIELD + 1] = {
        [GV_BLOCKER_FILE_LOCK] = "file_lock",     [GV_BLOCKER_MMAP_LOCK] = "mmap_lock",
        [GV_BLOCKER_KERNEL_LOCK] = "kernel_lock", [GV_BLOCKER_DISK] = "disk",
        [GV_BLOCKER_WRITEBACK] = "writeback",     [GV_BLOCKER_MAJOR_FAULT] = "major_fault",
        [GV_BLOCKER_RECLAIM] = "reclaim",         [GV_BLOCKER_STOP] = "stop",
        [GV_BLOCKER_FREEZE] = "freeze",
    };
    return cause->detail == GV_DETAIL_IRQS_OFF         ? "irqs_off"
           : cause->detail == GV_DETAIL_PREEMPTION_OFF ? "preemption_off"
           : cause->detail == GV_DETAIL_DEADLOCKED     ? "deadlock"
                                                       : names[cause->blocker];
}
