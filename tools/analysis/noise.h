/*
 * How far a figure would differ between two runs of the same program. Scheduler events come in
 * bursts, so their number says little about that; the scatter between blocks of time says more.
 * docs/diff.md gives the method.
 */
#pragma once

#include "common/macros.h"

enum {
    GV_FINE_BLOCKS = 128, /* for samples */
    GV_COARSE_BLOCKS = 32,
    GV_FIRST_BLOCK_BITS = 16, /* of its length in nanoseconds */
};

/*
 * An amount by block of time, counted from the start of what is compared. A capture's length is
 * not known until its end, so blocks merge in pairs whenever time runs past the last.
 */
struct gv_series {
    unsigned mergers;
    uint64_t at[GV_FINE_BLOCKS];
};

/* The block that `offset` lies in, after so many mergers. */
static inline uint64_t gv_block_at(uint64_t offset, unsigned mergers)
{
    return offset >> (GV_FIRST_BLOCK_BITS + mergers);
}

static inline uint64_t gv_block_start(uint64_t block, unsigned mergers)
{
    return block << (GV_FIRST_BLOCK_BITS + mergers);
}

void gv_series_add(struct gv_series *series, uint64_t offset, uint64_t amount);
/* Adds the time from `from` to `to`, each part to its block. */
void gv_series_spread(struct gv_series *series, uint64_t from, uint64_t to);
uint64_t gv_series_sum(const struct gv_series *series);
/* Merges blocks until `length` takes no more than `blocks` of them. */
void gv_series_fit(struct gv_series *series, uint64_t length, size_t blocks);

/* A figure of one capture, with two ideas of its standard error. */
struct gv_estimate {
    double value;
    double scatter;  /* from the blocks */
    double counting; /* if its events were independent */
    size_t blocks;   /* that had any weight */
};

/* The sum of `parts` over that of `wholes`; both are fitted alike. It leaves `counting` zero. */
struct gv_estimate gv_estimate_ratio(const struct gv_series *parts, const struct gv_series *wholes);
/* The same with `counting`, for parts that are some of the things that the wholes count. */
struct gv_estimate gv_estimate_share(const struct gv_series *parts, const struct gv_series *wholes);

/* How many standard errors chance may give to any one of so many comparisons. */
double gv_noise_critical(size_t comparisons);
/* How far chance may have moved an estimate; NaN if it has too few blocks to tell. */
double gv_noise_of(struct gv_estimate estimate, double critical);

enum gv_verdict {
    GV_VERDICT_NOISE,
    GV_VERDICT_MORE,
    GV_VERDICT_LESS,
    GV_VERDICT_UNJUDGED,
};

/* "noise", "more", "less" or "unjudged". */
const char *gv_verdict_name(enum gv_verdict verdict);

enum {
    GV_OLD,
    GV_NEW,
    GV_SIDES,
};

struct gv_change {
    double values[GV_SIDES]; /* NaN where a capture has none */
    double noise;            /* the largest difference that means nothing, or NaN */
    enum gv_verdict verdict;
};

/* `floor` is how far runs differ for reasons that hold throughout each, and so leave no scatter. */
struct gv_change gv_judge(const double values[GV_SIDES], const double noises[GV_SIDES],
                          double floor);

static inline bool gv_change_is_significant(const struct gv_change *change)
{
    return change->verdict == GV_VERDICT_MORE || change->verdict == GV_VERDICT_LESS;
}
