#include "daemon/system/service.h"

#if GV_HAVE_SYSTEMD

#include <systemd/sd-daemon.h>

#include "common/clock.h"

int gv_service_take_sockets(void)
{
    int count = sd_listen_fds(true);
    return GV_MAX(count, 0);
}

void gv_service_ready(void)
{
    /* A gaviald that some other service runs must not speak for it. */
    const char *main_pid = getenv("SYSTEMD_EXEC_PID");
    if (!main_pid || strtol(main_pid, NULL, 10) == getpid())
        sd_notify(false, "READY=1");
}

static void on_watchdog(evutil_socket_t fd, short what, void *context)
{
    sd_notify(false, "WATCHDOG=1");
}

int gv_service_watchdog(struct event_base *base, struct event **timer, struct gv_error *error)
{
    uint64_t microseconds;
    if (sd_watchdog_enabled(true, &microseconds) <= 0)
        return 0;
    struct timeval period = gv_timeval(microseconds / 2 * GV_MICROSECOND);
    *timer = event_new(base, -1, EV_PERSIST, on_watchdog, NULL);
    return *timer && event_add(*timer, &period) == 0 ? 0 : gv_fail_memory(error);
}

#else

int gv_service_take_sockets(void)
{
    return 0;
}

void gv_service_ready(void)
{
}

int gv_service_watchdog(struct event_base *base, struct event **timer, struct gv_error *error)
{
    return 0;
}

#endif
