#pragma once

#include "common/vector.h"

/* How many items of a vector, which is sorted by `field`, have it at or below `value`. */
#define GV_COUNT_UP_TO(vector, field, value)               \
    ({                                                     \
        size_t low_ = 0, high_ = (vector)->count;          \
        while (low_ < high_) {                             \
            size_t middle_ = low_ + (high_ - low_) / 2;    \
            if ((vector)->items[middle_].field <= (value)) \
                low_ = middle_ + 1;                        \
            else                                           \
                high_ = middle_;                           \
        }                                                  \
        low_;                                              \
    })
