/*
 * Gives the samples of a CPU-wide tracepoint their stacks, in a capture that has a scope.
 *
 * Such a tracepoint is opened twice: CPU-wide without stacks, and with them for the scope alone
 * (GV_USE_STACKS). So the kernel decides who is in the scope, and never reads another's stack. At
 * a hit it serves the event that was scheduled in last, which is the scope's, first. That record
 * is held until the CPU-wide one with the same fields follows it in the ring.
 */
#pragma once

#include "daemon/capture/watch.h"

/* Keeps a copy of a sample record of `planned`, a GV_USE_STACKS event. */
void gv_stacks_hold(struct gv_watch *watch, const struct gv_planned *planned,
                    const struct gv_perf_record *record);
/* Drops what is held, since the records that it waited for may have been lost. */
void gv_stacks_drop(struct gv_watch *watch);

/*
 * Sets the stack, the registers and the stack copy of a sample of `planned`, which has a
 * `stack_event`. They lie in `extra` and in the watch, until the next record is taken. Returns
 * false, and leaves them empty, if the running thread was outside the scope.
 */
bool gv_stacks_attach(struct gv_watch *watch, const struct gv_planned *planned,
                      struct gv_sample *sample, struct gv_sample_extra *extra);
