/*
 * A snapshot's date. A board without an RTC learns the time well after it has booted, so the date
 * is worked out from CLOCK_BOOTTIME and the wall clock as it was last set in the same boot.
 */
#pragma once

#include "common/clock.h"
#include "protocol/capture.pb-c.h"

/* A step of the wall clock that is smaller than this does not change a saved snapshot. */
#define GV_DATE_TOLERANCE GV_SECOND

/* The clocks at the capture's time `time`, from a reading with no suspend between the two. */
static inline Gv__Clocks gv_clocks_at(const Gv__Clocks *reading, uint64_t time)
{
    Gv__Clocks clocks = GV__CLOCKS__INIT;
    clocks.monotonic = time;
    clocks.boottime = reading->boottime + (time - reading->monotonic);
    clocks.realtime = reading->realtime + (time - reading->monotonic);
    return clocks;
}

/* Dates `moment` by a later reading of the same boot. Returns whether that moved it noticeably. */
static inline bool gv_clocks_redate(Gv__Clocks *moment, const Gv__Clocks *later)
{
    uint64_t before = moment->realtime;
    moment->realtime =
        later->realtime - GV_MIN(later->realtime, later->boottime - moment->boottime);
    return GV_MAX(before, moment->realtime) - GV_MIN(before, moment->realtime) >= GV_DATE_TOLERANCE;
}
