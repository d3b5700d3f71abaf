/*
 * Workloads whose answers are known.
 *
 *   workload count N   A thread named "sleeper" sleeps N times; its parent, "parent", once waits
 *                      uninterruptibly (in vfork) and is once stopped. Prints the ids, and the
 *                      sleeper's own counts of its switches, just before and after a time.
 *   workload load      A thread for each CPU, which returns to that CPU whenever it is online,
 *                      and spins and sleeps by turns. Runs until it is killed.
 *   workload clock S   As `count 200`, with the wall clock stepped by S seconds meanwhile.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

static void *sleeper(void *sleeps)
{
    prctl(PR_SET_NAME, "sleeper");
    for (long i = 0; i < *(long *)sleeps; i++)
        usleep(2000);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    uint64_t time = gv_now();
    getrusage(RUSAGE_THREAD, &after);
    printf("{\"pid\": %d, \"tid\": %d, \"time\": %llu, \"voluntary\": [%ld, %ld], "
           "\"involuntary\": [%ld, %ld]}\n",
           getpid(), gettid(), (unsigned long long)time, before.ru_nvcsw, after.ru_nvcsw,
           before.ru_nivcsw, after.ru_nivcsw);
    return NULL;
}

static int linger(void *unused)
{
    return usleep(50000);
}

static int count(long sleeps)
{
    prctl(PR_SET_NAME, "parent");
    pthread_t thread;
    if (pthread_create(&thread, NULL, sleeper, &sleeps) || pthread_join(thread, NULL))
        return 1;

    static _Alignas(16) char stack[65536];
    waitpid(clone(linger, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL), NULL, 0);

    pid_t parent = getpid(), waker = fork();
    if (waker == 0) {
        for (;;) {
            usleep(200000);
            kill(parent, SIGCONT);
        }
    }
    raise(SIGSTOP);
    kill(waker, SIGKILL);
    return waitpid(waker, NULL, 0) < 0;
}

static void *resident(void *cpu)
{
    prctl(PR_SET_NAME, "resident");
    cpu_set_t home;
    CPU_ZERO(&home);
    CPU_SET(*(int *)cpu, &home);
    for (;;) {
        sched_setaffinity(0, sizeof(home), &home);
        for (uint64_t until = gv_now() + GV_MILLISECOND; gv_now() < until;)
            continue;
        usleep(10000);
    }
    return NULL;
}

static int load(void)
{
    static int cpus[CPU_SETSIZE];
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        pthread_t thread;
        cpus[cpu] = cpu;
        if (pthread_create(&thread, NULL, resident, &cpus[cpu]))
            return 1;
    }
    return pause();
}

static int step_clock(long long seconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += seconds;
    return clock_settime(CLOCK_REALTIME, &now) < 0;
}

static int count_in_another_year(long long seconds)
{
    if (step_clock(seconds))
        return 1;
    int result = count(200);
    sleep(2);
    return step_clock(-seconds) || result;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "count") == 0)
        return count(strtol(argv[2], NULL, 10));
    if (argc == 2 && strcmp(argv[1], "load") == 0)
        return load();
    if (argc == 3 && strcmp(argv[1], "clock") == 0)
        return count_in_another_year(strtoll(argv[2], NULL, 10));
    return 2;
}
