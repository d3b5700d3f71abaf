/*
 * How the codec gives a sample's time: as its distance from a base that both sides can work out,
 * in ticks of the capture's resolution. The distance is cut into a size, which repeats and is left
 * to zstd, and the bits below that, which are noise and are packed as they are. docs/format.md
 * gives the coding.
 */
#pragma once

#include "common/macros.h"

enum {
    GV_MAX_RESOLUTION = 1000,
};

/* How long a task usually keeps its CPU. */
struct gv_stay {
    uint32_t last;
    uint32_t expected; /* `last` if the one before was much the same, else 0 */
};

static inline void gv_stay_learn(struct gv_stay *stay, uint64_t length)
{
    uint32_t now = (uint32_t)length, slack = now >> 3;
    stay->expected = now - stay->last + slack < 2 * slack ? now : 0;
    stay->last = now;
}

/* The first beat of a timer that comes after both its last sample and `time`. */
static inline uint64_t gv_next_beat(uint64_t last, uint32_t period, uint64_t time)
{
    uint64_t since = time - last;
    if (since > UINT32_MAX)
        return time > last ? time : last + period;
    return time + (period - (uint32_t)since % period);
}

/* How many of a distance's bits are packed, below the three that its size has. */
static inline unsigned gv_time_bits_of(uint64_t distance)
{
    return 61U - (unsigned)__builtin_clzll(distance | 4);
}

static inline unsigned gv_time_bits_in(uint8_t size)
{
    return size < 4 ? 0 : size / 4U - 1;
}

/*
 * Counts time in ticks of a resolution. It remembers one tick, and divides only the distance from
 * there, since a 64-bit division is a long loop on a 32-bit board. Set the first field, above 0.
 */
struct gv_ticker {
    uint32_t resolution;
    uint64_t ticks;
    uint64_t time; /* those in nanoseconds */
};

static inline uint64_t gv_ticks_at(struct gv_ticker *ticker, uint64_t time)
{
    uint64_t since = time - ticker->time;
    if (GV_LIKELY(time >= ticker->time && since <= UINT32_MAX))
        ticker->ticks += (uint32_t)since / ticker->resolution;
    else
        ticker->ticks = time / ticker->resolution;
    ticker->time = ticker->ticks * ticker->resolution;
    return ticker->ticks;
}

static inline uint64_t gv_round_down(struct gv_ticker *ticker, uint64_t time)
{
    if (GV_LIKELY(ticker->resolution <= 1))
        return time;
    gv_ticks_at(ticker, time);
    return ticker->time;
}
