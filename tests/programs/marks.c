/*
 * Makes markers as each line of its input, or each argument, says; and answers each with a line.
 *
 *   tour       one of each kind, also from a thread and a child; answers with the times around it
 *   count N    N values named "count", from 0 up; answers with the last result
 *   paced N    the same, with a short sleep after each hundred
 *   race N     N from each of four threads at once, with text that must match the value
 *   scribble   fills its own ring with noise, and tries to shrink it
 *   cost N     answers with the CPU time of one marker, in nanoseconds
 */
#include <sys/wait.h>

#include "protocol/gavial_mark.h"

enum {
    RACERS = 4,
};

static unsigned long long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (unsigned long long)now.tv_sec * 1000000000 + (unsigned long long)now.tv_nsec;
}

static void *from_thread(void *unused)
{
    gavial_mark("thread");
    return NULL;
}

static void tour(void)
{
    char accents[121] = "x";
    for (int i = 1; i < 119; i += 2)
        memcpy(accents + i, "é", 3);
    unsigned long long before = read_clock(CLOCK_MONOTONIC);
    errno = EDOM;
    gavial_mark("instant \033[31m\xff");
    gavial_mark_begin("span");
    gavial_mark_value("level", -1.5);
    gavial_mark_end("span");
    gavial_mark(accents);
    gavial_mark(NULL);
    if (errno != EDOM)
        abort();
    pthread_t thread;
    pthread_create(&thread, NULL, from_thread, NULL);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(gavial_mark("child") < 0);
    waitpid(child, NULL, 0);
    printf("%llu %llu %d\n", before, read_clock(CLOCK_MONOTONIC), child);
}

static void *race(void *count)
{
    for (long i = 0; i < *(const long *)count; i++) {
        char text[GAVIAL_MARK_TEXT];
        snprintf(text, sizeof(text), "%ld %80ld", i, i);
        gavial_mark_value(text, (double)i);
    }
    return NULL;
}

static void race_all(long count)
{
    pthread_t threads[RACERS];
    for (int i = 0; i < RACERS; i++)
        pthread_create(&threads[i], NULL, race, &count);
    for (int i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    puts("done");
}

static void scribble(void)
{
    struct gavial_mark_ring *ring = gavial_mark_ring_1;
    struct gavial_mark_slot *slots = (struct gavial_mark_slot *)(ring + 1);
    int shrunk = ftruncate(ring->fd, 0) == 0;
    memset(slots, 0xfe, GAVIAL_MARK_SLOTS * sizeof(*slots));
    uint32_t head = ring->head + 3000000000U;
    for (uint32_t number = head - 10; number != head; number++)
        slots[number % GAVIAL_MARK_SLOTS].stamp = GAVIAL_MARK_STAMP(number);
    ring->slots = UINT32_MAX;
    __atomic_store_n(&ring->head, head, __ATOMIC_RELEASE);
    printf("%d\n", shrunk);
}

static void obey(const char *line)
{
    const char *space = strchr(line, ' ');
    long count = space ? strtol(space, NULL, 10) : 0;
    int result = gavial_mark_init();
    if (!strncmp(line, "tour", 4)) {
        tour();
    } else if (!strncmp(line, "race", 4)) {
        race_all(count);
    } else if (!strncmp(line, "scribble", 8)) {
        scribble();
    } else if (!strncmp(line, "cost", 4)) {
        unsigned long long before = read_clock(CLOCK_THREAD_CPUTIME_ID);
        for (long i = 0; i < count; i++)
            gavial_mark("sixteen bytes ..");
        printf("%.2f\n", (double)(read_clock(CLOCK_THREAD_CPUTIME_ID) - before) / (double)count);
    } else {
        for (long i = 0; i < count; i++) {
            result = gavial_mark_value("count", (double)i);
            if (*line == 'p' && i % 100 == 99)
                usleep(10000);
        }
        printf("%d\n", result);
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    for (char line[64]; argc == 1 && fgets(line, sizeof(line), stdin);)
        obey(line);
    return 0;
}
