/*
 * gavial always has a 64-bit time_t, and a 32-bit system's libevent may not (Debian 12's has not).
 * The two then disagree on struct timeval: every timeout would lose its microseconds, and the loop
 * would spin. For such a libevent the build renames the calls that take a timeval to these. Those
 * that are renamed and not defined here fail to link, which is safer than calling them.
 */
#include <event2/bufferevent.h>
#include <event2/event.h>

#include "common/macros.h"

struct narrow_time {
    int32_t seconds;
    int32_t microseconds;
};

static const struct narrow_time *narrow(const struct timeval *time, struct narrow_time *room)
{
    if (!time)
        return NULL;
    /* libevent adds the uptime to it. */
    *room =
        (struct narrow_time){(int32_t)GV_MIN(time->tv_sec, INT32_MAX / 2), (int32_t)time->tv_usec};
    return room;
}

#define NARROW(time) narrow(time, &(struct narrow_time){0})

int narrow_add(struct event *, const struct narrow_time *) __asm__("event_add");
int narrow_exit(struct event_base *, const struct narrow_time *) __asm__("event_base_loopexit");
int narrow_timeouts(struct bufferevent *, const struct narrow_time *,
                    const struct narrow_time *) __asm__("bufferevent_set_timeouts");

int event_add(struct event *event, const struct timeval *timeout)
{
    return narrow_add(event, NARROW(timeout));
}

int event_base_loopexit(struct event_base *base, const struct timeval *delay)
{
    return narrow_exit(base, NARROW(delay));
}

int bufferevent_set_timeouts(struct bufferevent *bufev, const struct timeval *timeout_read,
                             const struct timeval *timeout_write)
{
    return narrow_timeouts(bufev, NARROW(timeout_read), NARROW(timeout_write));
}
