/*
 * Runs in many different stacks: 128 functions, each of which calls one of two others
 * at random, to a depth of 4 to 19. The innermost works in the C library or the kernel at times.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FUNCTIONS = 128,
};

static void (*functions[FUNCTIONS])(unsigned path, int depth);
static volatile unsigned sink;

static inline __attribute__((always_inline)) void step(unsigned self, unsigned path, int depth)
{
    for (unsigned i = 0; i < 20 + self % 16; i++)
        sink += i;
    char text[32];
    if (depth > 0)
        functions[(self * 5 + 1 + (path % 8 == 0)) % FUNCTIONS](path >> 1, depth - 1);
    else if (self % 4 == 0)
        sink += (unsigned)snprintf(text, sizeof(text), "%u", path);
    else if (self % 4 == 1)
        sink += (unsigned)getppid();
    sink += self;
}

#define ONE(n)                                                \
    static void function_##n(unsigned path, int depth)        \
    {                                                         \
        step(0##n, path, depth);                              \
    }                                                         \
    __attribute__((constructor)) static void enlist_##n(void) \
    {                                                         \
        functions[0##n] = function_##n;                       \
    }
#define EIGHT(n) ONE(n##0) ONE(n##1) ONE(n##2) ONE(n##3) ONE(n##4) ONE(n##5) ONE(n##6) ONE(n##7)
#define SIXTY_FOUR(n) \
    EIGHT(n##0) EIGHT(n##1) EIGHT(n##2) EIGHT(n##3) EIGHT(n##4) EIGHT(n##5) EIGHT(n##6) EIGHT(n##7)
SIXTY_FOUR(0)
SIXTY_FOUR(1)

/* The argument is how many thousand walks to take. */
int main(int argc, char **argv)
{
    unsigned seed = 1;
    for (long left = argc > 1 ? 1000 * strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        functions[0]((unsigned)rand_r(&seed), 3 + rand_r(&seed) % 16);
    return 0;
}
