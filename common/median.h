#pragma once

#include "common/macros.h"

/* Of a few values, at least one, which it sorts. */
uint64_t gv_median(uint64_t *values, size_t count);
