/*
 * A periodic thread that marks its cycles in ftrace, as atrace does, and a thread of a higher
 * priority that keeps it from CPU 1 once. tests/guest/traces.py records it.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    CYCLES = 20,
    PERIOD_MS = 10,
    HOG_AFTER_MS = 105,
    HOG_MS = 80,
};

static long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static int become(const char *name, int priority)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    return prctl(PR_SET_NAME, name) || sched_setaffinity(0, sizeof(cpus), &cpus) ||
           sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = priority});
}

static void *hog(void *unused)
{
    if (become("a hog-1 [2]", 60))
        _exit(1);
    usleep(HOG_AFTER_MS * 1000);
    for (long long end = now_ms() + HOG_MS; now_ms() < end;)
        continue;
    return NULL;
}

int main(void)
{
    pthread_t other;
    int fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || become("control", 50) || pthread_create(&other, NULL, hog, NULL))
        return 1;
    dprintf(fd, "hello from the board\n");
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        dprintf(fd, "B|%d|cycle", getpid());
        dprintf(fd, "C|%d|depth|%d", getpid(), cycle);
        dprintf(fd, "B|%d|inner step", getpid());
        dprintf(fd, "E|%d", getpid());
        dprintf(fd, "E");
        usleep(PERIOD_MS * 1000);
    }
    return pthread_join(other, NULL);
}
