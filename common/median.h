#pragma once

#include "common/macros.h"

/* Of a few values, at least one, which it sorts. */
uint64_t gv_median(uint64_t *values, size_t count);

static inline bool gv_is_near(uint64_t value, uint64_t to, uint64_t margin)
{
    return (value > to ? value - to : to - value) <= margin;
}
