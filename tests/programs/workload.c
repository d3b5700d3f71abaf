/*
 * Workloads whose answer is known. Each prints what it measured of itself, as JSON.
 *
 *   pingpong COUNT [CPU]     two threads pass a byte back and forth
 *   spin SECONDS CPU         one thread never sleeps
 *   periodic SECONDS CPU     one thread works for a part of every 2 ms
 *   hog SECONDS CPU          as spin, at a real-time priority
 *   name NAME                a thread of this name waits until standard input closes
 *   count CPU ID             a perf event counts this tracepoint, between two lines of input
 *   demo SECONDS             pingpong, periodic and spin together
 */
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/clock.h"

#define PERIOD (2 * GV_MILLISECOND)
#define WORK (320 * GV_MICROSECOND)

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(1);
    }
}

/* A `cpu` below 0 leaves the thread free to move. */
static void become(const char *name, long cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    if (cpu >= 0) {
        CPU_SET((size_t)cpu, &set);
        must(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
    }
    prctl(PR_SET_NAME, name);
}

struct reading {
    uint64_t time;
    uint64_t cpu_time;
    struct rusage usage;
};

static struct reading take_reading(void)
{
    struct reading reading = {gv_now(), gv_clock_read(CLOCK_THREAD_CPUTIME_ID)};
    getrusage(RUSAGE_THREAD, &reading.usage);
    return reading;
}

static void print_since(const struct reading *before)
{
    struct reading now = take_reading();
    printf("{\"pid\": %d, \"tid\": %d, \"from\": %" PRIu64 ", \"to\": %" PRIu64
           ", \"cpu_ns\": %" PRIu64 ", \"voluntary\": %ld, \"involuntary\": %ld}\n",
           getpid(), gettid(), before->time, now.time, now.cpu_time - before->cpu_time,
           now.usage.ru_nvcsw - before->usage.ru_nvcsw,
           now.usage.ru_nivcsw - before->usage.ru_nivcsw);
}

struct table {
    int there[2];
    int back[2];
    long cpu;
};

static void *pong(void *context)
{
    struct table *table = context;
    become("pong", table->cpu);
    for (char ball; read(table->there[0], &ball, 1) == 1;)
        must(write(table->back[1], &ball, 1) == 1, "write");
    return NULL;
}

static void pingpong(long count, uint64_t until, long cpu)
{
    struct table table = {.cpu = cpu};
    pthread_t other;
    must(pipe(table.there) == 0 && pipe(table.back) == 0, "pipe");
    become("ping", cpu);
    must(pthread_create(&other, NULL, pong, &table) == 0, "pthread_create");
    struct reading before = take_reading();
    for (char ball = 0; count-- > 0 || gv_now() < until;)
        must(write(table.there[1], &ball, 1) == 1 && read(table.back[0], &ball, 1) == 1, "pipe");
    if (!until)
        print_since(&before);
    close(table.there[1]);
    pthread_join(other, NULL);
}

static void spin_until(uint64_t time)
{
    while (gv_now() < time)
        continue;
}

static void *spin(void *until)
{
    spin_until(*(uint64_t *)until);
    return NULL;
}

static void *periodic(void *until)
{
    for (uint64_t due = gv_now(); due < *(uint64_t *)until; due += PERIOD) {
        struct timespec wake = {(time_t)(due / GV_SECOND), (long)(due % GV_SECOND)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
        spin_until(gv_now() + WORK);
    }
    return NULL;
}

static void *rally(void *until)
{
    pingpong(0, *(uint64_t *)until, -1);
    return NULL;
}

static void demo(uint64_t until)
{
    pthread_t audio, worker, player;
    become("audio", -1);
    must(pthread_create(&audio, NULL, periodic, &until) == 0, "pthread_create");
    become("number-cruncher", -1);
    must(pthread_create(&worker, NULL, spin, &until) == 0, "pthread_create");
    must(pthread_create(&player, NULL, rally, &until) == 0, "pthread_create");
    become("demo", -1);
    pthread_join(player, NULL);
    pthread_join(audio, NULL);
    pthread_join(worker, NULL);
}

static void wait_for_line(void)
{
    for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1;)
        continue;
}

/* From another CPU, so that the counted one is left alone. */
static void count(long cpu, long id)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr), .config = (uint64_t)id};
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1, 0UL);
    must(fd >= 0, "perf_event_open");
    become("counter", cpu ? 0 : 1);
    for (int reading = 0; reading < 2; reading++) {
        wait_for_line();
        uint64_t before = gv_now(), value;
        must(read(fd, &value, sizeof(value)) == sizeof(value), "read");
        printf("{\"before\": %" PRIu64 ", \"after\": %" PRIu64 ", \"count\": %" PRIu64 "}\n",
               before, gv_now(), value);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc >= 3, "workload");
    const char *kind = argv[1];
    long first = strtol(argv[2], NULL, 10), second = argc > 3 ? strtol(argv[3], NULL, 10) : -1;
    uint64_t until = gv_now() + (uint64_t)(strtod(argv[2], NULL) * (double)GV_SECOND);
    if (!strcmp(kind, "pingpong")) {
        pingpong(first, 0, second);
    } else if (!strcmp(kind, "count")) {
        count(first, second);
    } else if (!strcmp(kind, "demo")) {
        demo(until);
    } else if (!strcmp(kind, "name")) {
        become(argv[2], -1);
        puts("named");
        fflush(stdout);
        while (getchar() != EOF)
            continue;
    } else {
        bool hog = !strcmp(kind, "hog"), spins = hog || !strcmp(kind, "spin");
        must(spins || !strcmp(kind, "periodic"), kind);
        become(kind, second);
        must(!hog || sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10}) == 0,
             "SCHED_FIFO");
        struct reading before = take_reading();
        (spins ? spin : periodic)(&until);
        print_since(&before);
    }
    return 0;
}
