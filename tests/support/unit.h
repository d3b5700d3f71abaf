/* cmocka, with the headers that it needs first, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __clang_analyzer__
/* A failed assertion does not return, which cmocka does not tell the analyser. */
#include <cmocka.h>
#include <stdlib.h>
#undef assert_true
#undef assert_non_null
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#else
#include <cmocka.h>
#endif

/* splitmix64: the same numbers for the same seed, on every machine. */
static inline uint64_t gv_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15ULL;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return value ^ value >> 31;
}

static inline uint32_t gv_random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)((gv_random(state) >> 32) * limit >> 32);
}
