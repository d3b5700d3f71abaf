#pragma once

#include <sys/time.h>
#include <time.h>

#include "common/macros.h"

#define GV_MICROSECOND ((uint64_t)1000)
#define GV_MILLISECOND (1000 * GV_MICROSECOND)
#define GV_SECOND (1000 * GV_MILLISECOND)

static inline uint64_t gv_clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * GV_SECOND + (uint64_t)now.tv_nsec;
}

/* What a time namespace adds to this process's CLOCK_MONOTONIC. Only the daemon sets it. It is weak
 * so that a program can use this header with nothing to link. */
__attribute__((weak)) int64_t gv_monotonic_offset;

/* In the daemon, the clock of every time in a capture: CLOCK_MONOTONIC as perf has it. An absolute
 * deadline for a system call must come from gv_clock_read instead. */
static inline uint64_t gv_now(void)
{
    return gv_clock_read(CLOCK_MONOTONIC) - (uint64_t)gv_monotonic_offset;
}

static inline struct timeval gv_timeval(uint64_t ns)
{
    return (struct timeval){.tv_sec = (time_t)(ns / GV_SECOND),
                            .tv_usec = (suseconds_t)(ns % GV_SECOND / GV_MICROSECOND)};
}

static inline uint64_t gv_timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * GV_SECOND + (uint64_t)time.tv_usec * GV_MICROSECOND;
}
