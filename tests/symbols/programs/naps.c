/* Sleeps in two places, touches fresh pages in a third, and prints the nanoseconds of each sleep. */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum {
    PAGES = 500,
};

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

APART static long long long_nap(void)
{
    long long start = now();
    usleep(60000);
    return now() - start;
}

APART static long long short_nap(void)
{
    long long start = now();
    usleep(20000);
    return now() - start;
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
        slept[0] += long_nap();
        slept[1] += short_nap();
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    touch(memory, page);
    printf("%lld %lld\n", slept[0], slept[1]);
    return 0;
}
