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

/* The clock of every time in a capture. */
static inline uint64_t gv_now(void)
{
    return gv_clock_read(CLOCK_MONOTONIC);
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
