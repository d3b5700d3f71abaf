/*
 * Spends 60, 30 and 10% of its CPU time in heavy(), recursive() and light(), for as many
 * milliseconds of CPU time as its argument says. All three run the same loop. Built with
 * -DLIGHT=225, light() takes 20%.
 */
#include <stdlib.h>
#include <time.h>

#include "apart.h"

#ifndef LIGHT
#define LIGHT 100
#endif

enum {
    RECURSION = 4,
    UNIT = 100000,
};

/* It varies from cycle to cycle, since a steady one can lock onto the timer. */
static unsigned unit;

static inline __attribute__((always_inline)) void spin(unsigned rounds)
{
    /* A chain of multiplications takes the same time wherever the loop happens to lie. */
    for (unsigned value = rounds; rounds > 0; rounds--) {
        value = value * value + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

APART static void heavy(void)
{
    spin(6 * unit);
}

/* It is RECURSION frames deep while it spins. */
APART static void recursive(int depth)
{
    if (depth > 1)
        recursive(depth - 1);
    else
        spin(3 * unit);
    __asm__ volatile("");
}

APART static void light(void)
{
    spin(LIGHT * unit / 100);
}

APART static void work(void)
{
    heavy();
    recursive(RECURSION);
    light();
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    unsigned state = 1;
    for (struct timespec used = {0}; used.tv_sec * 1000 + used.tv_nsec / 1000000 < wanted;) {
        for (int i = 0; i < 10; i++) {
            state = state * 1664525 + 1013904223;
            unit = UNIT / 2 + (state >> 8) % UNIT;
            work();
        }
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    }
    return 0;
}
