/* The two halves of `paced`: how its loop waits, and what it does in a cycle. */
#ifndef TESTS_CORPUS_PACED_H
#define TESTS_CORPUS_PACED_H

#include <stdbool.h>

#include "tests/corpus/programs/stage.h"

/* Each `prepare` is optional, and runs in the loop's thread. Each table ends with a NULL name. */
struct pacing {
    const char *name;
    void (*prepare)(void);
    void (*wait)(void);
    void (*tick)(void); /* if it has one, another thread calls it once a period */
};

struct chore {
    const char *name;
    void (*prepare)(void);
    void (*cycle)(bool midway); /* true in one cycle, in which a chore may go wrong */
};

extern const struct pacing pacings[];
extern const struct chore chores[];
extern _Atomic int period_ms;

#endif
