#include "tools/analysis/noise.h"

#include <math.h>
#include <string.h>

enum {
    WINDOW = 5,
    FEWEST_BLOCKS = 8,
};

/* The chance that noise is called a difference anywhere in one list of comparisons. */
#define FALSE_ALARMS 0.001
/* The mean square of a normal value's distance from the median of five that include it. */
#define WINDOW_VARIANCE 0.887

void gv_series_fit(struct gv_series *series, uint64_t length, size_t blocks)
{
    for (; length && gv_block_at(length - 1, series->mergers) >= blocks; series->mergers++) {
        for (size_t i = 0; i < GV_FINE_BLOCKS / 2; i++)
            series->at[i] = series->at[2 * i] + series->at[2 * i + 1];
        memset(series->at + GV_FINE_BLOCKS / 2, 0, sizeof(series->at) / 2);
    }
}

void gv_series_add(struct gv_series *series, uint64_t offset, uint64_t amount)
{
    gv_series_fit(series, offset + 1, GV_FINE_BLOCKS);
    series->at[gv_block_at(offset, series->mergers)] += amount;
}

void gv_series_spread(struct gv_series *series, uint64_t from, uint64_t to)
{
    gv_series_fit(series, to, GV_FINE_BLOCKS);
    while (from < to) {
        uint64_t block = gv_block_at(from, series->mergers);
        uint64_t end = GV_MIN(to, gv_block_start(block + 1, series->mergers));
        series->at[block] += end - from;
        from = end;
    }
}

uint64_t gv_series_sum(const struct gv_series *series)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < GV_FINE_BLOCKS; i++)
        sum += series->at[i];
    return sum;
}

static int by_value(const void *left, const void *right)
{
    return GV_COMPARE(*(const double *)left, *(const double *)right);
}

/* A running median follows a program from phase to phase, but not into a burst. */
static double usual_around(const double *values, size_t count, size_t at)
{
    double window[WINDOW];
    size_t first = GV_MIN(at - GV_MIN(at, WINDOW / 2), count - WINDOW);
    memcpy(window, values + first, sizeof(window));
    qsort(window, WINDOW, sizeof(*window), by_value);
    return window[WINDOW / 2];
}

struct gv_estimate gv_estimate_ratio(const struct gv_series *parts, const struct gv_series *wholes)
{
    double ratios[GV_FINE_BLOCKS], weights[GV_FINE_BLOCKS], part = 0, whole = 0, squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < GV_FINE_BLOCKS; i++) {
        if (!wholes->at[i])
            continue;
        part += (double)parts->at[i];
        whole += weights[count] = (double)wholes->at[i];
        ratios[count++] = (double)parts->at[i] / (double)wholes->at[i];
    }
    if (!count)
        return (struct gv_estimate){NAN};
    for (size_t i = 0; count >= WINDOW && i < count; i++)
        squares += pow((ratios[i] - usual_around(ratios, count, i)) * weights[i], 2);
    return (struct gv_estimate){part / whole, sqrt(squares / WINDOW_VARIANCE) / whole,
                                .blocks = count};
}

struct gv_estimate gv_estimate_share(const struct gv_series *parts, const struct gv_series *wholes)
{
    struct gv_estimate estimate = gv_estimate_ratio(parts, wholes);
    double count = (double)gv_series_sum(wholes);
    /* With two more of each kind, a share of none or of all has an error too. */
    double share = (estimate.value * count + 2) / (count + 4);
    estimate.counting = sqrt(share * (1 - share) / (count + 4));
    return estimate;
}

double gv_noise_critical(size_t comparisons)
{
    double low = 0, high = 10;
    while (high - low > 1e-4) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) * (double)comparisons > FALSE_ALARMS ? &low : &high) = middle;
    }
    return high;
}

double gv_noise_of(struct gv_estimate estimate, double critical)
{
    if (estimate.blocks < FEWEST_BLOCKS)
        return NAN;
    /* The scatter is itself uncertain: this is Student's t, by its series in 1 / freedom. */
    double z = critical, freedom = (double)estimate.blocks - 1;
    double t = z + (pow(z, 3) + z) / (4 * freedom) +
               (5 * pow(z, 5) + 16 * pow(z, 3) + 3 * z) / (96 * freedom * freedom);
    return fmax(t * estimate.scatter, z * estimate.counting);
}

const char *gv_verdict_name(enum gv_verdict verdict)
{
    static const char *const names[] = {
        [GV_VERDICT_NOISE] = "noise",
        [GV_VERDICT_MORE] = "more",
        [GV_VERDICT_LESS] = "less",
        [GV_VERDICT_UNJUDGED] = "unjudged",
    };
    return names[verdict];
}

struct gv_change gv_judge(const double values[GV_SIDES], const double noises[GV_SIDES],
                          double floor)
{
    struct gv_change change = {{values[GV_OLD], values[GV_NEW]},
                               hypot(hypot(noises[GV_OLD], noises[GV_NEW]), floor)};
    double growth = values[GV_NEW] - values[GV_OLD];
    if (isnan(growth) || isnan(change.noise))
        return (struct gv_change){{values[GV_OLD], values[GV_NEW]}, NAN, GV_VERDICT_UNJUDGED};
    if (fabs(growth) > change.noise)
        change.verdict = growth > 0 ? GV_VERDICT_MORE : GV_VERDICT_LESS;
    return change;
}
