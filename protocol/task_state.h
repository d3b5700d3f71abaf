/* What the `prev_state` of a switch means. Kernels differ in their bits. */
#pragma once

#include "common/macros.h"

/* Why a task left its CPU. */
enum gv_task_state {
    GV_STATE_RUNNABLE,
    GV_STATE_SLEEPING,
    GV_STATE_UNINTERRUPTIBLE,
    GV_STATE_DEAD,
};

struct gv_state_bits {
    uint32_t blocked, uninterruptible, unloaded, dead;
};

/* `format` is the format file of sched_switch. */
struct gv_state_bits gv_state_bits_of(const char *format);

static inline enum gv_task_state gv_task_state_of(const struct gv_state_bits *meaning,
                                                  uint32_t bits)
{
    if (!(bits & meaning->blocked))
        return GV_STATE_RUNNABLE;
    if (bits & meaning->dead)
        return GV_STATE_DEAD;
    return bits & meaning->uninterruptible && !(bits & meaning->unloaded) ? GV_STATE_UNINTERRUPTIBLE
                                                                          : GV_STATE_SLEEPING;
}
