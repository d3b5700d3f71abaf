/* The values of a sample of kind COUNTERS: a total for each of the attrs' counters, in order. */
#pragma once

#include "protocol/sample.h"

/* On one CPU, since the capture began. */
struct gv_counter_total {
    uint64_t value;
    uint64_t enabled; /* nanoseconds */
    uint64_t running; /* less than that if it had to take turns on its PMU */
};

#define GV_COUNTER_WORDS (sizeof(struct gv_counter_total) / sizeof(uint64_t))
/* The value of a counter that could not be read. */
#define GV_COUNTER_UNREAD UINT64_MAX

/* False if the sample has no good reading of that counter. */
static inline bool gv_counter_total(const struct gv_sample *sample, size_t counter,
                                    struct gv_counter_total *total)
{
    size_t at = counter * GV_COUNTER_WORDS;
    if (!sample->extra || sample->extra->values.count < at + GV_COUNTER_WORDS)
        return false;
    struct gv_words words = sample->extra->values;
    *total = (struct gv_counter_total){gv_word(words, at), gv_word(words, at + 1),
                                       gv_word(words, at + 2)};
    return total->value != GV_COUNTER_UNREAD;
}
