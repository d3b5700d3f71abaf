#include "tools/analysis/histogram.h"

#include <string.h>

#include "common/memory.h"

enum {
    PER_OCTAVE = 1 << GV_HISTOGRAM_BITS
};

void gv_histogram_clear(struct gv_histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct gv_histogram){0};
}

uint64_t gv_histogram_floor(uint32_t bucket)
{
    if (bucket < PER_OCTAVE)
        return bucket;
    if (bucket > gv_histogram_bucket(UINT64_MAX))
        return UINT64_MAX;
    return (uint64_t)(PER_OCTAVE + bucket % PER_OCTAVE) << (bucket / PER_OCTAVE - 1);
}

static void reach(struct gv_histogram *histogram, uint32_t bucket)
{
    uint32_t first = bucket / PER_OCTAVE * PER_OCTAVE, end = first + PER_OCTAVE;
    if (histogram->size) {
        first = GV_MIN(first, histogram->first);
        end = GV_MAX(end, (uint32_t)histogram->first + histogram->size);
    }
    if (end - first == histogram->size)
        return;
    uint64_t *buckets = gv_zalloc(end - first, sizeof(*buckets));
    if (histogram->size)
        memcpy(buckets + (histogram->first - first), histogram->buckets,
               histogram->size * sizeof(*buckets));
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = (uint16_t)first;
    histogram->size = (uint16_t)(end - first);
}

static size_t few_count(const struct gv_histogram *histogram)
{
    return histogram->size ? 0 : (size_t)histogram->count;
}

/* Adds to a bucket, and first moves the few values into theirs. */
static void fill(struct gv_histogram *histogram, uint32_t bucket, uint64_t count)
{
    size_t few = few_count(histogram);
    reach(histogram, bucket);
    for (size_t i = 0; i < few; i++)
        fill(histogram, histogram->few[i], 1);
    histogram->buckets[bucket - histogram->first] += count;
}

void gv_histogram_add_elsewhere(struct gv_histogram *histogram, uint32_t bucket)
{
    if (histogram->size || histogram->count == GV_HISTOGRAM_FEW) {
        fill(histogram, bucket, 1);
        return;
    }
    size_t at = few_count(histogram);
    for (; at && histogram->few[at - 1] > bucket; at--)
        histogram->few[at] = histogram->few[at - 1];
    histogram->few[at] = (uint16_t)bucket;
}

void gv_histogram_merge(struct gv_histogram *into, const struct gv_histogram *from)
{
    for (size_t i = 0; i < few_count(from); i++)
        fill(into, from->few[i], 1);
    for (uint32_t i = 0; i < from->size; i++)
        if (from->buckets[i])
            fill(into, from->first + i, from->buckets[i]);
    into->count += from->count;
    into->sum += from->sum;
    into->max = GV_MAX(into->max, from->max);
    into->unfinished += from->unfinished;
    into->unfinished_max = GV_MAX(into->unfinished_max, from->unfinished_max);
}

void gv_histogram_add_unfinished(struct gv_histogram *histogram, uint64_t value)
{
    histogram->unfinished++;
    histogram->unfinished_max = GV_MAX(histogram->unfinished_max, value);
    gv_histogram_add(histogram, value);
}

static uint64_t highest_in(const struct gv_histogram *histogram, uint32_t bucket)
{
    return GV_MIN(gv_histogram_floor(bucket + 1) - 1, histogram->max);
}

uint64_t gv_histogram_at_rank(const struct gv_histogram *histogram, uint64_t rank)
{
    uint64_t seen = 0, place = GV_MAX(rank, 1) - 1;
    if (place < few_count(histogram))
        return highest_in(histogram, histogram->few[place]);
    for (uint32_t i = 0; i < histogram->size; i++) {
        seen += histogram->buckets[i];
        if (seen && seen >= rank)
            return highest_in(histogram, histogram->first + i);
    }
    return histogram->max;
}

uint64_t gv_histogram_percentile(const struct gv_histogram *histogram, uint32_t permille)
{
    return gv_histogram_at_rank(histogram, (histogram->count * permille + 999) / 1000);
}

uint64_t gv_histogram_below(const struct gv_histogram *histogram, uint64_t limit)
{
    uint64_t count = 0;
    uint32_t end = gv_histogram_bucket(limit);
    for (size_t i = 0; i < few_count(histogram); i++)
        count += histogram->few[i] < end;
    for (uint32_t i = 0; i < histogram->size && histogram->first + i < end; i++)
        count += histogram->buckets[i];
    return count;
}

bool gv_histogram_next_octave(const struct gv_histogram *histogram, struct gv_octave *octave)
{
    if (!histogram->count || octave->to > histogram->max || octave->to == UINT64_MAX)
        return false;
    uint64_t from = octave->to;
    if (!from) {
        uint64_t least = gv_histogram_at_rank(histogram, 1);
        from = least ? 1ULL << (63 - __builtin_clzll(least)) : 0;
    }
    uint64_t to = from >> 63 ? UINT64_MAX : GV_MAX(from * 2, 1);
    uint64_t below = from >> 63 ? histogram->count : gv_histogram_below(histogram, to);
    *octave = (struct gv_octave){from, to, below - gv_histogram_below(histogram, from)};
    return true;
}
