/*
 * A made capture of a board on which anything may happen: switches, wakeups from threads and
 * interrupts, migrations, samples, counters and markers; forks, exits and reused ids; tasks that no
 * record tells of; switches and wakeups that are left out, samples that come late, gaps, a damaged
 * frame, and an early end.
 */
#pragma once

#include "common/buffer.h"

/* The threads are called "t0" to "t4" and have ids from this on; each pair is a process. */
#define GV_RANDOM_FIRST_TID 100

/* Appends the capture of that seed, which has about `steps` events. With an even seed, every task
 * has its records. */
void gv_random_capture(uint64_t seed, size_t steps, struct gv_buffer *out);
