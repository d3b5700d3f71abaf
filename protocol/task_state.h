/*
 * What the `prev_state` of a switch means. The format of sched_switch names its flags, and kernels
 * differ in those. Some kernels also record something other than the flags that they name: Linux
 * 4.14 began with the flag's index, and from commit 3f5fe9fef5b2 until 3054426dc68e the flag was
 * one bit too high. gv_state_flags turns such a value into the flags.
 */
#pragma once

#include "common/macros.h"
#include "protocol/capture.pb-c.h"

/* Why a task left its CPU. */
enum gv_task_state {
    GV_STATE_RUNNABLE,
    GV_STATE_SLEEPING,
    GV_STATE_UNINTERRUPTIBLE,
    GV_STATE_DEAD,
};

struct gv_state_bits {
    uint32_t blocked, uninterruptible, unloaded, stopped, dead;
};

/* `format` is the format file of sched_switch. */
struct gv_state_bits gv_state_bits_of(const char *format);

/*
 * Returns the encoding of a sched_switch type, as far as its message and its format tell. The
 * result is STATE_UNTESTED if only the events can tell shifted values from right ones.
 */
Gv__StateEncoding gv_state_encoding_of(const Gv__EventType *type);

/*
 * Returns the flags that the kernel should have recorded in place of `recorded`. A shifted kernel
 * records one value for both "idle" and "preempted"; `may_idle` chooses the first.
 */
uint32_t gv_state_flags(Gv__StateEncoding encoding, uint32_t recorded, bool may_idle);

/* Whether a thread of this name is one of the kernel's that wait for work in the idle state. */
bool gv_comm_may_idle(const char *comm);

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
