/* Where a thread that left its CPU was blocked, going by the stack of that switch. */
#pragma once

#include "tools/symbols/symbols.h"

/*
 * The index of the frame that names the blocking call: the innermost that is not the scheduler's
 * own, such as do_nanosleep or pipe_read. It is the last frame if all are the scheduler's.
 */
size_t gv_blocking_call(const struct gv_stack *stack);
