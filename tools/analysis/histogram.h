/*
 * A histogram of times. Each power of two has 32 buckets, and only the range that was hit takes
 * memory; the first few values take none. The count, the sum and the maximum are exact. A
 * percentile is never too low, and at most 1/32 (3.2%) too high.
 */
#pragma once

#include "common/macros.h"
#include "tools/engine/intervals.h"

enum {
    GV_HISTOGRAM_BITS = 5,
    GV_HISTOGRAM_FEW = 10,
};

/* All zeroes is an empty one. */
struct gv_histogram {
    uint64_t count;
    uint64_t sum;
    uint64_t max;
    uint64_t unfinished; /* how many of `count` had not ended, and stand with their time so far */
    uint64_t unfinished_max; /* the longest of those */
    uint64_t *buckets;       /* `size` of them, from number `first` on */
    uint16_t first;
    uint16_t size;
    uint16_t
        few[GV_HISTOGRAM_FEW]; /* until there are buckets: the number of each value's, in order */
};

void gv_histogram_clear(struct gv_histogram *histogram);

static inline uint32_t gv_histogram_bucket(uint64_t value)
{
    int shift = 63 - GV_HISTOGRAM_BITS - __builtin_clzll(value | 1U << GV_HISTOGRAM_BITS);
    return ((uint32_t)shift << GV_HISTOGRAM_BITS) + (uint32_t)(value >> shift);
}

/* The least value of a bucket. */
uint64_t gv_histogram_floor(uint32_t bucket);

/* For gv_histogram_add: counts a value whose bucket is not there. */
void gv_histogram_add_elsewhere(struct gv_histogram *histogram, uint32_t bucket);
void gv_histogram_merge(struct gv_histogram *into, const struct gv_histogram *from);

static inline void gv_histogram_add(struct gv_histogram *histogram, uint64_t value)
{
    uint32_t bucket = gv_histogram_bucket(value);
    if (GV_UNLIKELY(bucket - histogram->first >= histogram->size))
        gv_histogram_add_elsewhere(histogram, bucket);
    else
        histogram->buckets[bucket - histogram->first]++;
    histogram->count++;
    histogram->sum += value;
    histogram->max = GV_MAX(histogram->max, value);
}

/* Adds the time so far of something that has not ended. */
void gv_histogram_add_unfinished(struct gv_histogram *histogram, uint64_t value);

static inline void gv_histogram_add_wait(struct gv_histogram *histogram, const struct gv_wait *wait)
{
    if (wait->unfinished)
        gv_histogram_add_unfinished(histogram, wait->to - wait->from);
    else
        gv_histogram_add(histogram, wait->to - wait->from);
}

/* Whether the maximum is a time so far, so that the true one may be larger. */
static inline bool gv_histogram_max_is_unfinished(const struct gv_histogram *histogram)
{
    return histogram->unfinished && histogram->unfinished_max == histogram->max;
}

/* The value of a rank, where the least has rank 1; 0 if the histogram is empty. */
uint64_t gv_histogram_at_rank(const struct gv_histogram *histogram, uint64_t rank);
/* The least value that `permille` thousandths do not exceed: 990 gives p99. */
uint64_t gv_histogram_percentile(const struct gv_histogram *histogram, uint32_t permille);
/* How many are below `limit`. That is exact where a bucket begins, as at each power of two. */
uint64_t gv_histogram_below(const struct gv_histogram *histogram, uint64_t limit);

/* For showing it: the values from one power of two up to the next. */
struct gv_octave {
    uint64_t from;
    uint64_t to;
    uint64_t count;
};

/* Gives each in turn, from the lowest that was hit to the highest. `octave` starts as zeroes. */
bool gv_histogram_next_octave(const struct gv_histogram *histogram, struct gv_octave *octave);
