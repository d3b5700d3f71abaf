#include "daemon/signals/mark_clock.h"

#include "common/clock.h"
#include "daemon/system/time_namespace.h"
#include "protocol/gavial_mark.h"

/* A thread may be preempted between reading the clock and publishing its marker. */
#define LEEWAY (500 * GV_MILLISECOND)

struct gv_mark_clock gv_mark_clock_of(const struct gavial_mark_ring *ring, pid_t pid, bool sent)
{
    /* An older note may be stale: a process that is restored from a checkpoint gets a new offset.
     */
    if (sent && ring->knows_clock)
        return (struct gv_mark_clock){.known = true, .offset = (uint64_t)ring->clock_offset};
    struct gv_time_offsets offsets;
    bool known = gv_time_namespace_of(pid, &offsets);
    return (struct gv_mark_clock){.known = known, .offset = (uint64_t)offsets.monotonic};
}

struct gv_mark_clock gv_mark_clock_estimate(uint64_t time, uint64_t since, uint64_t until)
{
    uint64_t interval = until - GV_MIN(since, until);
    const uint64_t usual[] = {0, (uint64_t)gv_monotonic_offset};
    for (size_t i = 0; i < GV_LENGTH(usual); i++)
        if (until + LEEWAY - (time - usual[i]) <= interval + 2 * LEEWAY)
            return (struct gv_mark_clock){.known = true, .offset = usual[i]};
    /* The marker's age at `until`, if the offset is of whole seconds. */
    int64_t remainder = (int64_t)(until - time) % (int64_t)GV_SECOND;
    uint64_t age = (uint64_t)remainder + (remainder < 0 ? GV_SECOND : 0);
    return (struct gv_mark_clock){.known = true,
                                  .offset = time - until + (age <= interval ? age : 0)};
}
