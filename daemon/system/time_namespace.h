/*
 * A time namespace shifts what its processes read from CLOCK_MONOTONIC and CLOCK_BOOTTIME, and the
 * start times in /proc. It does not shift perf's records, whose clock is that of a capture.
 */
#pragma once

#include <sys/types.h>

#include "common/macros.h"

/* What a namespace adds to the kernel's clocks, in nanoseconds. */
struct gv_time_offsets {
    int64_t monotonic;
    int64_t boottime;
};

/* Puts gv_now on the kernel's clock. Call it once, before any time is read or thread started. */
void gv_time_namespace_init(void);

/* The daemon's own offsets. */
struct gv_time_offsets gv_time_namespace_own(void);

/* Reads another process's offsets. False if it has exited, or /proc does not tell them. */
bool gv_time_namespace_of(pid_t pid, struct gv_time_offsets *offsets);
