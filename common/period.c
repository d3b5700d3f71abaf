#include "common/period.h"

#include <string.h>

#include "common/clock.h"
#include "common/median.h"

/* Threads that hand work back and forth faster than this are busy, and not periodic. */
#define LEAST_PERIOD (50 * GV_MICROSECOND)

static bool is_within(uint64_t value, uint64_t to, uint64_t margin)
{
    return (value > to ? value - to : to - value) <= margin;
}

bool gv_period_is_near(uint64_t interval, uint64_t period)
{
    return is_within(interval, period, period / 4);
}

struct gv_period gv_period_find(const uint64_t *intervals, size_t count, bool timed)
{
    uint64_t sorted[GV_PERIOD_MOST_INTERVALS];
    count = GV_MIN(count, GV_LENGTH(sorted));
    if (!count)
        return (struct gv_period){0};
    memcpy(sorted, intervals, count * sizeof(*sorted));
    uint64_t median = gv_median(sorted, count), stray = 0;
    size_t kept_to = 0;
    for (size_t i = 0; i < count; i++) {
        bool near = gv_period_is_near(intervals[i], median);
        bool makes_up = stray && is_within(stray + intervals[i], 2 * median, median / 16);
        kept_to += makes_up ? 2 : near;
        stray = near || makes_up ? 0 : intervals[i];
    }
    return (struct gv_period){
        .median = median,
        .steady = count >= GV_PERIOD_LEAST_INTERVALS && 3 * kept_to >= 2 * count &&
                  (timed || median >= LEAST_PERIOD),
    };
}
