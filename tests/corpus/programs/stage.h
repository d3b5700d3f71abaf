/* What the corpus's programs share. They tell the truth in lines that tests/corpus reads. */
#ifndef TESTS_CORPUS_STAGE_H
#define TESTS_CORPUS_STAGE_H

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)

static inline int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static inline struct timespec as_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

static inline void sleep_until(int64_t ns)
{
    struct timespec time = as_timespec(ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

/* Reads the clock seldom, since that is slow to emulate. */
static inline void compute_until(clockid_t clock, int64_t ns)
{
    while (read_clock(clock) < ns)
        for (int i = 0; i < 20000; i++)
            __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop");
}

/* Uses this much CPU time. */
static inline void compute(int64_t ns)
{
    compute_until(CLOCK_THREAD_CPUTIME_ID, read_clock(CLOCK_THREAD_CPUTIME_ID) + ns);
}

static inline void require(int holds, const char *what)
{
    if (!holds)
        err(1, "%s", what);
}

/* Names the calling thread, and makes it SCHED_FIFO, or SCHED_OTHER for a priority of 0. */
static inline void become(const char *name, int priority)
{
    prctl(PR_SET_NAME, name);
    errno = pthread_setschedparam(pthread_self(), priority ? SCHED_FIFO : SCHED_OTHER,
                                  &(struct sched_param){.sched_priority = priority});
    require(!errno, "pthread_setschedparam");
}

static inline pthread_t start_thread(void *(*body)(void *))
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, NULL);
    require(!errno, "pthread_create");
    return thread;
}

static inline void tell_fault(int64_t from, int64_t to)
{
    dprintf(1, "fault %lld %lld\n", (long long)from, (long long)to);
}

#endif
