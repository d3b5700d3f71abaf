/* What a running capture does with the hits of probes that patch code. */
#pragma once

#include "daemon/capture/watch.h"
#include "protocol/span_edges.h"

/* Room for the record of one hit. */
struct gv_hit_record {
    uint64_t words[1 + GV_MAX_OPERANDS + 1];
};

/*
 * Turns the kernel's sample into one of the breakpoint's type, whose raw record lies in `room`.
 * Only the values that the type's format lists are kept of the registers and the stack. `rest` is
 * what follows the raw record in the kernel's. Returns false if the hit is outside the scope.
 */
bool gv_probe_hit(const struct gv_watch *watch, const struct gv_planned *planned,
                  struct gv_sample *sample, struct gv_cursor *rest, struct gv_hit_record *room);

/* Under a scope of processes: one of its threads was switched, or some process forked. */
void gv_probe_scope_switch(struct gv_targets *targets, int32_t pid);
void gv_probe_scope_fork(struct gv_targets *targets, const Gv__TaskRecord *fork);
