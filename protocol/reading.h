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

/* These stand in the place of a value. */
#define GV_VALUE_UNREAD UINT64_MAX
#define GV_VALUE_ABSENT (UINT64_MAX - 1)

enum gv_counter_state {
    GV_COUNTER_GOOD,
    GV_COUNTER_UNREAD, /* it could not be opened or read */
    GV_COUNTER_ABSENT, /* it is not counted on this CPU */
};

static inline enum gv_counter_state gv_counter_total(const struct gv_sample *sample, size_t counter,
                                                     struct gv_counter_total *total)
{
    size_t at = counter * GV_COUNTER_WORDS;
    if (!sample->extra || sample->extra->values.count < at + GV_COUNTER_WORDS)
        return GV_COUNTER_UNREAD;
    struct gv_words words = sample->extra->values;
    *total = (struct gv_counter_total){gv_word(words, at), gv_word(words, at + 1),
                                       gv_word(words, at + 2)};
    if (total->value == GV_VALUE_ABSENT)
        return GV_COUNTER_ABSENT;
    return total->value == GV_VALUE_UNREAD ? GV_COUNTER_UNREAD : GV_COUNTER_GOOD;
}

/*
 * What a counter has gained since `last`, which moves on. One that takes turns on its PMU is scaled
 * up piece by piece, since its total, scaled, can fall.
 */
static inline double gv_counter_gain(struct gv_counter_total *last, struct gv_counter_total now)
{
    struct gv_counter_total before = *last;
    if (now.running == before.running)
        return 0;
    *last = now;
    if (now.value < before.value || now.enabled < before.enabled || now.running < before.running)
        return 0;
    return (double)(now.value - before.value) *
           ((double)(now.enabled - before.enabled) / (double)(now.running - before.running));
}
