/* Sleeps in two places, touches fresh pages in a third, and prints the nanoseconds of each sleep.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "apart.h"

enum {
    PAGES = 500,
};

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* A C library without frame pointers hides its direct caller, so that is this one. */
APART static long long nap(unsigned microseconds)
{
    long long start = now();
    usleep(microseconds);
    return now() - start;
}

APART static void long_nap(long long *slept)
{
    *slept += nap(60000);
}

APART static void short_nap(long long *slept)
{
    *slept += nap(20000);
}

APART static void touch(volatile char *memory, size_t page)
{
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
}

int main(void)
{
    long long slept[2] = {0};
    for (int i = 0; i < 5; i++) {
        long_nap(&slept[0]);
        short_nap(&slept[1]);
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    touch(memory, page);
    printf("%lld %lld\n", slept[0], slept[1]);
    return 0;
}
