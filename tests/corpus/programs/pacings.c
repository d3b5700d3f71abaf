/* The ways in which the loop of `paced` waits for its next cycle. */
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "tests/corpus/programs/paced.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condvar = PTHREAD_COND_INITIALIZER;
static bool ticked;
static sem_t semaphore;
static int ends[2];

static void wait_condvar(void)
{
    pthread_mutex_lock(&mutex);
    while (!ticked)
        pthread_cond_wait(&condvar, &mutex);
    ticked = false;
    pthread_mutex_unlock(&mutex);
}

static void signal_condvar(void)
{
    pthread_mutex_lock(&mutex);
    ticked = true;
    pthread_cond_signal(&condvar);
    pthread_mutex_unlock(&mutex);
}

static void open_semaphore(void)
{
    sem_init(&semaphore, 0, 0);
}

static void wait_semaphore(void)
{
    sem_wait(&semaphore);
}

static void post_semaphore(void)
{
    sem_post(&semaphore);
}

static void open_pipe(void)
{
    require(!pipe(ends), "pipe");
}

static void open_socket(void)
{
    require(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), "socketpair");
}

static void open_timerfd(void)
{
    struct timespec period = as_timespec(period_ms * MS);
    ends[0] = timerfd_create(CLOCK_MONOTONIC, 0);
    require(!timerfd_settime(ends[0], 0, &(struct itimerspec){period, period}, NULL), "timerfd");
}

static void read_word(void)
{
    uint64_t word;
    require(read(ends[0], &word, sizeof word) == sizeof word, "read");
}

static void write_word(void)
{
    uint64_t word = 1;
    require(write(ends[1], &word, sizeof word) == sizeof word, "write");
}

static void wait_sleep(void)
{
    sleep_until((now() / (period_ms * MS) + 1) * period_ms * MS);
}

static void wait_poll(void)
{
    poll(NULL, 0, period_ms);
}

static void start_alarms(void)
{
    struct timeval period = {.tv_usec = period_ms * 1000L};
    require(!setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL), "setitimer");
}

static void wait_alarm(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigwaitinfo(&signals, NULL);
}

/* A fifth of each period. */
static void reserve_runtime(void)
{
    uint64_t period = (uint64_t)(period_ms * MS);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        uint32_t nice, priority;
        uint64_t runtime, deadline, period;
    } attributes = {sizeof attributes, SCHED_DEADLINE, 0, 0, 0, period / 5, period, period};
    require(!syscall(SYS_sched_setattr, 0, &attributes, 0), "sched_setattr");
}

static void yield_runtime(void)
{
    sched_yield();
}

const struct pacing pacings[] = {
    {"condvar", NULL, wait_condvar, signal_condvar},
    {"semaphore", open_semaphore, wait_semaphore, post_semaphore},
    {"pipe", open_pipe, read_word, write_word},
    {"socket", open_socket, read_word, write_word},
    {"timerfd", open_timerfd, read_word, NULL},
    {"sleep", NULL, wait_sleep, NULL},
    {"poll", NULL, wait_poll, NULL},
    {"signal", start_alarms, wait_alarm, NULL},
    {"deadline", reserve_runtime, yield_runtime, NULL},
    {0},
};
