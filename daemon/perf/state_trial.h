/* Finds out how this kernel records `prev_state`, by watching the calling thread go to sleep. */
#pragma once

#include "daemon/perf/abilities.h"
#include "protocol/tracepoint.h"

/*
 * Sets the `state_encoding` of `type`, which is sched_switch and has the format `event`. It stays
 * STATE_UNTESTED if the trial cannot be made. The call blocks for a fraction of a millisecond,
 * provided that the tracepoint is open already: closing its last event takes the kernel far longer.
 */
void gv_try_state_encoding(const struct gv_abilities *abilities, struct tep_event *event,
                           Gv__EventType *type);
