#include "tools/why/delay.h"

void gv_delay_clear(struct gv_delay *delay)
{
    GV_RELEASE(&delay->causes);
    GV_RELEASE(&delay->legs);
    gv_arena_clear(&delay->arena);
}

const char *gv_delay_kind_name(enum gv_delay_kind kind)
{
    return kind == GV_DELAY_WAIT ? "wait" : kind == GV_DELAY_SPAN ? "span" : "cycle";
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
