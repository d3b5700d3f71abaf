/*
 * Usage: scene
 *
 * A board at work: an audio thread with a period, and a camera whose frames an encoder takes. For
 * each SIGUSR1, a process named "indexer" bursts onto every CPU for 600 ms.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void work(double milliseconds)
{
    for (double end = now() + milliseconds; now() < end;)
        for (volatile int turn = 0; turn < 2000; turn++)
            continue;
}

static _Noreturn void beat(double busy, useconds_t pause, sem_t *done)
{
    for (;;) {
        work(busy);
        if (done)
            sem_post(done);
        usleep(pause);
    }
}

static void *encode(void *frames)
{
    prctl(PR_SET_NAME, "h264-encode");
    while (sem_wait(frames) == 0)
        work(14);
    return NULL;
}

static void *crunch(void *name)
{
    prctl(PR_SET_NAME, name);
    work(600);
    return NULL;
}

static _Noreturn void burst(void)
{
    for (long cpus = sysconf(_SC_NPROCESSORS_ONLN); cpus > 1; cpus--)
        pthread_create(&(pthread_t){0}, NULL, crunch, "index-worker");
    crunch("indexer");
    _exit(0);
}

/* Forks, and is true in the child. */
static int is_child(const char *name)
{
    if (fork() != 0)
        return 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    return 1;
}

int main(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    signal(SIGCHLD, SIG_IGN);
    if (is_child("audio-mixer"))
        beat(1.5, 9000, NULL);
    if (is_child("<img onerror=a>"))
        beat(0.2, 50000, NULL);
    if (is_child("camera")) {
        sem_t frames;
        sem_init(&frames, 0, 0);
        pthread_create(&(pthread_t){0}, NULL, encode, &frames);
        beat(4, 60000, &frames);
    }
    for (int number; sigwait(&wanted, &number) == 0;)
        if (is_child("indexer"))
            burst();
    return 1;
}
