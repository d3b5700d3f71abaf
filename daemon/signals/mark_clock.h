/*
 * A process stamps its markers with its own CLOCK_MONOTONIC, which its time namespace may shift
 * against the capture's clock. The offset comes from the first of these that has it: the ring,
 * where gavial_mark.h notes it if it can; /proc, while the process lives and the daemon may see it;
 * and an estimate from when its markers arrive.
 */
#pragma once

#include <sys/types.h>

#include "common/macros.h"

struct gavial_mark_ring;

struct gv_mark_clock {
    bool known;
    uint64_t offset; /* to take off a marker's time; it wraps if the process's clock is behind */
};

/* `pid` is the ring's process, or 0. `sent` says that the process has just handed the ring over. */
struct gv_mark_clock gv_mark_clock_of(const struct gavial_mark_ring *ring, pid_t pid, bool sent);

/*
 * Estimates the clock of a process from the `time` in a marker that it made between `since` and
 * `until` by the capture's clock. No offset and the daemon's own come out exactly, and so do whole
 * seconds if the marker is less than a second old. Any other offset is right to within that
 * interval, or is under half a second and taken for none.
 */
struct gv_mark_clock gv_mark_clock_estimate(uint64_t time, uint64_t since, uint64_t until);
