#pragma once

#include "tools/analysis/states.h"
#include "tools/model/forget.h"

/*
 * Tells all time up to `time`, and then makes the tracker and its source's model forget what lies
 * before. CPUs and waits go on unbroken; threads' totals, and the state of those that sleep, go.
 */
int gv_states_forget(struct gv_states *states, struct gv_forgetter *forgetter,
                     struct gv_source *source, uint64_t time, struct gv_error *error);
