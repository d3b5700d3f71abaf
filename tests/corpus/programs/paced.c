/* paced PACING CHORE PRIORITY [CYCLES]: a thread named "control" with a period of 10 ms.
 *
 * After its cycles, or at SIGTERM, it tells the most by which a cycle came late.
 */
#include "tests/corpus/programs/paced.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MIDWAY = 70,
    TICKER_PRIORITY = 95
};

_Atomic int period_ms = 10;

static const struct pacing *pacing = pacings;
static const struct chore *chore = chores;
static int priority;
static long cycles = LONG_MAX;
static _Atomic int64_t last_cycle, harm;

static void note_lateness(void)
{
    int64_t time = now(), late = time - last_cycle - period_ms * MS;
    if (late > harm)
        harm = late;
    last_cycle = time;
}

static void *tick(void *unused)
{
    become("ticker", TICKER_PRIORITY);
    for (int64_t due = now();;) {
        due += period_ms * MS;
        sleep_until(due);
        pacing->tick();
    }
    return unused;
}

static void *control(void *unused)
{
    become("control", priority);
    if (chore->prepare)
        chore->prepare();
    if (pacing->prepare)
        pacing->prepare();
    if (pacing->tick)
        start_thread(tick);
    last_cycle = now();
    for (long i = 0; i < cycles; i++) {
        pacing->wait();
        chore->cycle(i == MIDWAY);
        compute(MS / 5);
        note_lateness();
    }
    kill(getpid(), SIGTERM);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: paced PACING CHORE PRIORITY [CYCLES]");
    while (pacing->name && strcmp(pacing->name, argv[1]) != 0)
        pacing++;
    while (chore->name && strcmp(chore->name, argv[2]) != 0)
        chore++;
    if (!pacing->name || !chore->name)
        errx(2, "no such pacing or chore");
    priority = (int)strtol(argv[3], NULL, 10);
    if (argc > 4)
        cycles = strtol(argv[4], NULL, 10);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    sigdelset(&signals, SIGALRM);
    start_thread(control);
    while (sigwaitinfo(&signals, NULL) != SIGTERM)
        continue;
    note_lateness();
    dprintf(1, "harm %lld\n", (long long)harm);
    return 0;
}
