/*
 * planted KIND CPU [SCALE [PATH]]: a real-time thread, "audio", has a cycle every 2 ms on that CPU,
 * and one of them is made about 20 ms late. SCALE stretches every time, for an emulated board. It
 * prints the late cycle as the thread itself timed it, and the other threads' ids.
 *
 *   none       nothing is planted
 *   hog        a thread of higher priority spins
 *   pinned     one of the same priority does, while the other CPUs idle
 *   chain      audio asks "mixer" through a pipe, which asks "decoder", which once sleeps
 *   slow       the same, and "decoder" once computes
 *   mutex      "holder" sleeps with a mutex that audio needs
 *   inversion  "holder" is preempted by "middle" while it has that mutex
 *   inherit    the same, with priority inheritance
 *   compute    audio itself computes for too long
 *   marked     the same, with each cycle in a marker span named "fill"
 *   slack      audio has an ordinary priority, and its timer once has much slack
 *   stuck      "holder" never lets go; the program runs until it is killed
 *   deadlock   the same, with the spans
 *   quota      audio has an ordinary priority, and a sibling uses up their cgroup's time
 *   disk       audio writes to PATH and syncs it, in the late cycle alone
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "protocol/gavial_mark.h"

#define APART __attribute__((noinline))

enum {
    CYCLES = 150,
    LATE_CYCLE = 100,
    AUDIO_PRIORITY = 30,
};

static const char *kind;
static uint64_t period, delay, start;
static int cpu;
static pthread_mutex_t buffer_lock;
static int to_mixer[2], from_mixer[2], to_decoder[2], from_decoder[2];
static sem_t locked, ready;

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(1);
    }
}

static bool is(const char *name)
{
    return !strcmp(kind, name);
}

static void sleep_until(uint64_t time)
{
    struct timespec wake = {(time_t)(time / GV_SECOND), (long)(time % GV_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}

/* Mostly in the caller's own code, so that samples name the caller. */
static inline __attribute__((always_inline)) void spin(clockid_t clock, uint64_t length)
{
    for (uint64_t until = gv_clock_read(clock) + length; gv_clock_read(clock) < until;)
        for (volatile int i = 0; i < 5000; i++)
            continue;
}

static APART void mix(void)
{
    spin(CLOCK_MONOTONIC, period / 10);
}

static APART void resample_everything(void)
{
    spin(CLOCK_THREAD_CPUTIME_ID, delay);
}

static APART void crunch_numbers(void)
{
    spin(CLOCK_MONOTONIC, delay + 1);
}

static APART void fill_buffer(void)
{
    spin(CLOCK_THREAD_CPUTIME_ID, 2 * period);
}

static void become(const char *name, int priority)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    must(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
    must(is("quota") || is("slack") ||
             sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0,
         "SCHED_FIFO");
    prctl(PR_SET_NAME, name);
    printf("\"%s\": %ld, ", name, syscall(SYS_gettid));
    sem_post(&ready);
}

/* Halfway between two cycles, just before the late one. */
static void await_turn(void)
{
    sleep_until(start + LATE_CYCLE * period - period / 2);
}

static void *hog(void *unused)
{
    become("hog", AUDIO_PRIORITY + is("hog"));
    await_turn();
    crunch_numbers();
    return NULL;
}

static void ask(const int *there, const int *back, char question)
{
    must(write(there[1], &question, 1) == 1 && read(back[0], &question, 1) == 1, "pipe");
}

static void *mixer(void *unused)
{
    become("mixer", AUDIO_PRIORITY - 1);
    for (char late; read(to_mixer[0], &late, 1) == 1;) {
        ask(to_decoder, from_decoder, late);
        must(write(from_mixer[1], &late, 1) == 1, "write");
    }
    return NULL;
}

static void *decoder(void *unused)
{
    become("decoder", AUDIO_PRIORITY - 2);
    for (char late; read(to_decoder[0], &late, 1) == 1;) {
        if (late && is("slow"))
            resample_everything();
        else if (late)
            sleep_until(gv_now() + delay);
        must(write(from_decoder[1], &late, 1) == 1, "write");
    }
    return NULL;
}

static void *holder(void *unused)
{
    become("holder", AUDIO_PRIORITY - 20);
    await_turn();
    pthread_mutex_lock(&buffer_lock);
    sem_post(&locked);
    if (is("stuck") || is("deadlock"))
        pause();
    else if (is("mutex"))
        sleep_until(gv_now() + delay);
    else
        fill_buffer();
    pthread_mutex_unlock(&buffer_lock);
    return NULL;
}

static void *middle(void *unused)
{
    become("middle", AUDIO_PRIORITY - 10);
    sem_wait(&locked);
    sleep_until(gv_now() + period);
    crunch_numbers();
    return NULL;
}

static void launch(void *(*work)(void *))
{
    pthread_t thread;
    must(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
    pthread_detach(thread);
    sem_wait(&ready);
}

static APART void save_block(int fd)
{
    static const char block[4096];
    for (int i = 0; i < 4; i++)
        must(write(fd, block, sizeof(block)) > 0 && fsync(fd) == 0, "write");
}

static void cycle(bool late, int fd)
{
    if (is("chain") || is("slow"))
        ask(to_mixer, from_mixer, (char)late);
    pthread_mutex_lock(&buffer_lock);
    mix();
    pthread_mutex_unlock(&buffer_lock);
    if (late && (is("compute") || is("marked")))
        resample_everything();
    if (late && is("disk"))
        save_block(fd);
}

static void prepare(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes,
                                  is("inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutex_init(&buffer_lock, &attributes);
    must(!pipe(to_mixer) && !pipe(from_mixer) && !pipe(to_decoder) && !pipe(from_decoder), "pipe");
    sem_init(&locked, 0, 0);
    sem_init(&ready, 0, 0);
    if (is("hog") || is("pinned") || is("quota"))
        launch(hog);
    if (is("chain") || is("slow")) {
        launch(mixer);
        launch(decoder);
    }
    if (is("inversion") || is("inherit"))
        launch(middle);
    if (is("mutex") || is("inversion") || is("inherit") || is("stuck") || is("deadlock"))
        launch(holder);
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc >= 3, "planted");
    kind = argv[1];
    cpu = (int)strtol(argv[2], NULL, 10);
    period = 2 * GV_MILLISECOND * (argc > 3 ? strtoul(argv[3], NULL, 10) : 1);
    delay = 10 * period;
    start = gv_now() + 20 * period;
    int fd = argc > 4 ? open(argv[4], O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
    printf("{");
    prepare();
    become("audio", AUDIO_PRIORITY);
    bool marks = is("marked") || is("deadlock");
    uint64_t from = 0, worst_from = 0, worst_to = 0;
    for (uint64_t index = 0; index < CYCLES; index++) {
        uint64_t due = start + index * period;
        /* Like a sound card, it drops the periods that it has missed; but never the planted one. */
        bool missed = gv_now() > due;
        if (missed && index != LATE_CYCLE)
            continue;
        /* Without a rest in between, the cycle before goes on. */
        from = missed && from ? from : due;
        if (is("slack"))
            prctl(PR_SET_TIMERSLACK, (unsigned long)(index == LATE_CYCLE ? delay : 1));
        sleep_until(due);
        if (marks)
            gavial_mark_begin("fill");
        cycle(index == LATE_CYCLE, fd);
        if (marks)
            gavial_mark_end("fill");
        uint64_t done = gv_now();
        if (index >= LATE_CYCLE && index < LATE_CYCLE + 10 && done - from > worst_to - worst_from) {
            worst_from = from;
            worst_to = done;
        }
    }
    printf("\"from\": %" PRIu64 ", \"to\": %" PRIu64 "}\n", worst_from, worst_to);
    return 0;
}
